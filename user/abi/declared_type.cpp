#include "abi/declared_type.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace waitscope {
namespace {

/// The length to which texts are cut so that together they fit: only the longest ones lose anything.
std::size_t longest_text_that_fits(std::span<const DeclaredType::Value> values) {
  constexpr std::size_t text_bytes = 3500;
  for (std::size_t longest = text_bytes;;) {
    std::size_t sum = 0;
    for (const DeclaredType::Value& value : values) {
      if (const auto* text = std::get_if<std::string_view>(&value)) sum += std::min(text->size(), longest);
    }
    if (sum <= text_bytes) return longest;
    longest -= std::clamp<std::size_t>((sum - text_bytes) / values.size(), 1, longest);
  }
}

}  // namespace

DeclaredType::DeclaredType(std::uint32_t index, std::string name, const std::vector<Field>& fields)
    : type_{.index = index, .system = "waitscope", .name = std::move(name)} {
  std::uint32_t offset = common_field_bytes;
  for (const auto& [field, kind] : fields) {
    const bool is_text = kind == FieldValue::Kind::string;
    const bool is_signed = kind == FieldValue::Kind::signed_number;
    const std::uint32_t size = is_text ? 4 : 8;
    const std::string_view c_type = is_text ? "__data_loc char[]" : is_signed ? "s64" : "u64";
    type_.text += field_line(fmt::format("{} {}", c_type, field), offset, size, is_signed);
    offset += size;
  }
  fields_ = parse_tracepoint_layout(type_.text).fields;
}

TypedEvent DeclaredType::make(std::span<const Value> values) {
  const auto is_text = [](const Value& value) { return std::holds_alternative<std::string_view>(value); };
  if (!std::ranges::equal(values, fields_, {}, is_text, &TracepointField::is_string)) {
    throw std::logic_error("the values of " + type_.name + " do not match its fields");
  }
  record_.assign(fields_.empty() ? common_field_bytes : fields_.back().offset + fields_.back().size, '\0');
  const std::size_t longest = longest_text_that_fits(values);
  const TracepointField* field = fields_.data();
  for (const Value& value : values) {
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      append_dynamic_string(record_, field->offset, text->substr(0, longest));
    } else {
      std::visit([&](const auto& number) { std::memcpy(&record_[field->offset], &number, field->size); }, value);
    }
    ++field;
  }
  return {.type = &type_, .record = std::as_bytes(std::span(record_))};
}

}  // namespace waitscope
