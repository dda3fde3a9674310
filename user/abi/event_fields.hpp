#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abi/tracepoint_layout.hpp"
#include "abi/typed_event.hpp"

namespace waitscope {

/// One field of a typed event.
struct FieldValue {
  enum class Kind : std::uint8_t {
    signed_number,
    unsigned_number,
    string,  // raw bytes up to the first NUL, which each output makes safe
    bytes,   // any other array, such as an address or a CPU mask
  };

  std::string_view name;
  Kind kind = Kind::unsigned_number;
  std::uint64_t number = 0;  // sign-extended if it is signed
  std::string_view text;     // of a string or bytes
  /// The room that the value has in the record, a string's NUL included; or, if the event is only text, in that.
  std::uint32_t offset = 0;
  std::uint32_t size = 0;

  bool is_number() const { return kind == Kind::signed_number || kind == Kind::unsigned_number; }
  /// A number in decimal, a string as it is, bytes in hexadecimal.
  std::string to_string() const;
};

/// Reads the typed events of one stream. Types and records may hold anything: what makes no sense is left out.
class FieldReader {
 public:
  /// In the type's order, without the common fields and those that lie outside the record. They are valid until the
  /// next call, and no longer than the event.
  std::span<const FieldValue> fields(const TypedEvent& event);
  const TracepointLayout& layout_of(const EventType& type);

 private:
  std::vector<std::optional<TracepointLayout>> layouts_;  // by the type's index
  std::vector<FieldValue> fields_;
};

/// The length of an event that is a span.
inline std::optional<std::uint64_t> span_ns_of(std::span<const FieldValue> fields) {
  const bool is_span = !fields.empty() && fields[0].name == span_field && fields[0].is_number();
  return is_span ? std::optional(fields[0].number) : std::nullopt;
}

}  // namespace waitscope
