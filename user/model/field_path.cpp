#include "model/field_path.hpp"

#include <fmt/format.h>

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_expression_bytes = 512;
constexpr std::int64_t max_element_index = INT32_MAX;

class FieldPathParser {
 public:
  explicit FieldPathParser(std::string_view whole) : whole_(whole), rest_(whole) {}

  FieldPath parse() {
    if (whole_.size() > max_expression_bytes) fail("a shorter expression");
    if (take("str(")) {
      path_.cast = FieldPath::Cast::to_text;
    } else if (take("int(")) {
      path_.cast = FieldPath::Cast::to_int;
    }
    read_path();
    if (path_.cast != FieldPath::Cast::none) expect(")");
    if (!trim(rest_).empty()) fail("`->`, `.`, `[` or the end");
    return path_;
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    const std::string place = rest_.empty() ? "its end" : "'" + terminal_safe(rest_) + "'";
    throw UsageError(fmt::format("cannot understand '{}': expected {} at {}", terminal_safe(whole_), wanted, place),
                     "write it as in order->items[2].name, *count, retval or str(arg0), in quotes for the shell");
  }

  bool take(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail(fmt::format("`{}`", token));
  }

  /// Go's variables are named with their package's path, as in github.com/go-redis/redis.Nil.
  std::string read_name() {
    rest_ = trim(rest_);
    std::size_t length = 0;
    for (; length < rest_.size(); ++length) {
      const auto letter = static_cast<unsigned char>(rest_[length]);
      const std::string_view from_here = rest_.substr(length);
      const bool is_in_package = letter == '-' && !from_here.starts_with("->") && whole_.find('/') != whole_.npos;
      if (std::isalnum(letter) == 0 && letter < 0x80 && letter != '_' && letter != '$' && letter != '/' &&
          !is_in_package) {
        break;
      }
    }
    if (length == 0) fail("a name");
    const std::string_view name = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return std::string(name);
  }

  std::int64_t read_index() {
    const std::string_view digits = rest_.substr(0, rest_.find(']'));
    const std::optional<std::uint64_t> bits = field_number(trim(digits));
    const auto index = static_cast<std::int64_t>(bits.value_or(0));
    if (!bits || index > max_element_index || index < -max_element_index) fail("a constant index");
    rest_.remove_prefix(digits.size());
    expect("]");
    return index;
  }

  void read_path() {
    if (take("*")) {
      read_path();
      path_.moves.push_back({.kind = FieldMove::Kind::element});
      return;
    }
    if (take("(")) {
      read_path();
      expect(")");
    } else {
      if (take("::")) path_.root = "::";
      if (!rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_.front())) != 0) fail("a name");
      path_.root += read_name();
      while (take("::")) path_.root += "::" + read_name();
    }
    for (;;) {
      if (take("->") || take(".")) {
        path_.moves.push_back({.member = read_name()});
      } else if (take("[")) {
        path_.moves.push_back({.kind = FieldMove::Kind::element, .index = read_index()});
      } else {
        return;
      }
    }
  }

  std::string_view whole_;
  std::string_view rest_;
  FieldPath path_;
};

std::optional<std::uint32_t> number_after_word(std::string_view name, std::string_view word) {
  if (!name.starts_with(word)) return std::nullopt;
  const std::optional<std::uint64_t> number = to_number(name.substr(word.size()));
  if (!number || *number > UINT32_MAX) return std::nullopt;
  return static_cast<std::uint32_t>(*number);
}

}  // namespace

std::optional<std::uint32_t> FieldPath::argument() const { return number_after_word(root, "arg"); }

std::optional<std::uint32_t> FieldPath::result() const {
  return root == "retval" ? 0 : number_after_word(root, "retval");
}

FieldPath parse_field_path(std::string_view expression) { return FieldPathParser(expression).parse(); }

std::optional<std::uint64_t> field_number(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  if (is_hex) text.remove_prefix(2);
  std::uint64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size, is_hex ? 16 : 10);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  if (is_negative && size > 1ULL << 63) return std::nullopt;
  return is_negative ? 0 - size : size;
}

}  // namespace waitscope
