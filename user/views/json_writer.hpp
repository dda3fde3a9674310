#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/text.hpp"

namespace waitscope {

/// Appends one JSON value to a string, minding the commas and the escapes.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_(out) {}

  /// `members` writes what goes between the braces.
  void object(const std::invocable auto& members) { enclose('{', members, '}'); }
  void array(const std::invocable auto& elements) { enclose('[', elements, ']'); }

  /// The next value is this member's.
  JsonWriter& key(std::string_view name) {
    value(name);
    out_ += ": ";
    needs_comma_ = false;
    return *this;
  }

  void null() { literal("null"); }
  void value(std::monostate /*nothing*/) { null(); }
  void value(std::string_view text) {
    literal("");
    append_json_string(out_, text);
  }
  template <std::integral Number>
  void value(Number number) {
    if constexpr (std::same_as<Number, bool>) {
      literal(number ? "true" : "false");
    } else {
      literal(std::to_string(number));
    }
  }
  template <typename Value>
  void value(const std::optional<Value>& maybe) {
    maybe ? value(*maybe) : null();
  }
  template <typename... Values>
  void value(const std::variant<Values...>& either) {
    std::visit([this](const auto& held) { this->value(held); }, either);
  }
  /// For text where empty means unknown.
  void text_or_null(std::string_view text) { text.empty() ? null() : value(text); }

  /// For a number or a boolean that is already spelled as JSON has it.
  void literal(std::string_view text) {
    if (needs_comma_) out_ += ", ";
    out_ += text;
    needs_comma_ = true;
  }

 private:
  void enclose(char open, const std::invocable auto& content, char close) {
    literal({&open, 1});
    needs_comma_ = false;
    content();
    out_ += close;
    needs_comma_ = true;
  }

  std::string& out_;
  bool needs_comma_ = false;
};

}  // namespace waitscope
