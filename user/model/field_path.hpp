// The syntax of what --field and --where read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace waitscope {

struct FieldMove {
  enum class Kind : std::uint8_t { member, element };  // `*p` is `p[0]`

  Kind kind = Kind::member;
  std::string member;
  std::int64_t index = 0;

  bool operator==(const FieldMove&) const = default;
};

/// `order->items[2].name`: a name, and the moves from there.
struct FieldPath {
  enum class Cast : std::uint8_t { none, to_text, to_int };  // `str()` and `int()`

  std::string root;  // with any namespaces
  std::vector<FieldMove> moves;
  Cast cast = Cast::none;

  /// The N of `argN`.
  std::optional<std::uint32_t> argument() const;
  /// The N of `retvalN`, and 0 for `retval`.
  std::optional<std::uint32_t> result() const;
};

/// Throws a UsageError.
FieldPath parse_field_path(std::string_view expression);

/// Decimal, or hex after `0x`, with an optional minus; a negative number's bits are its two's complement.
std::optional<std::uint64_t> field_number(std::string_view text);

}  // namespace waitscope
