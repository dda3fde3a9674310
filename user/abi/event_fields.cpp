#include "abi/event_fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/text.hpp"

namespace waitscope {
namespace {

std::uint64_t read_number(std::string_view bytes, bool big_endian, bool is_signed) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8U | static_cast<unsigned char>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  const std::uint64_t sign = std::uint64_t{1} << (bytes.size() * 8 - 1);
  return is_signed ? (value ^ sign) - sign : value;
}

std::optional<FieldValue> read_event_field(const TracepointField& field, std::string_view record, bool big_endian) {
  if (field.offset + field.size > record.size()) return std::nullopt;
  FieldValue value{.name = field.name, .offset = field.offset, .size = field.size};
  const std::string_view own_bytes = record.substr(field.offset, field.size);
  if (field.is_number) {
    value.kind = field.is_signed ? FieldValue::Kind::signed_number : FieldValue::Kind::unsigned_number;
    value.number = read_number(own_bytes, big_endian, field.is_signed);
    return value;
  }
  if (field.place != TracepointField::Place::fixed) {
    const auto place = static_cast<std::uint32_t>(read_number(own_bytes, big_endian, false));
    value.offset = (place & 0xffffU) + (field.place == TracepointField::Place::rel_loc ? field.offset + field.size : 0);
    value.size = place >> 16U;
    if (value.offset + value.size > record.size()) return std::nullopt;
  } else if (field.size == 0) {
    value.size = static_cast<std::uint32_t>(record.size() - field.offset);
  }
  value.kind = field.is_string ? FieldValue::Kind::string : FieldValue::Kind::bytes;
  value.text = record.substr(value.offset, value.size);
  if (field.is_string) value.text = up_to_nul(value.text);
  return value;
}

void read_record_fields(const TracepointLayout& layout, const TypedEvent& event, std::vector<FieldValue>& values) {
  const std::string_view record(reinterpret_cast<const char*>(event.record.data()), event.record.size());
  values.clear();
  for (const TracepointField& field : layout.fields) {
    if (const auto value = read_event_field(field, record, event.type->big_endian)) values.push_back(*value);
  }
}

/// The length of the name if the text starts with "name=", or else 0.
std::size_t leading_key_size(std::string_view text) {
  const auto size = static_cast<std::size_t>(std::ranges::find_if_not(text, is_name_character) - text.begin());
  return text.substr(size).starts_with('=') ? size : 0;
}

void recognise_number(FieldValue& value) {
  const bool is_negative = value.text.starts_with('-');
  const bool is_hex = value.text.starts_with("0x");
  const std::string_view digits = value.text.substr(is_hex ? 2 : static_cast<std::size_t>(is_negative));
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, is_hex ? 16 : 10);
  if (error != std::errc{} || end != digits.data() + digits.size()) return;
  if (is_negative && number > std::uint64_t{1} << 63U) return;
  value.kind = is_negative ? FieldValue::Kind::signed_number : FieldValue::Kind::unsigned_number;
  value.number = is_negative ? -number : number;
  value.text = {};
}

/// A value runs up to the next name, since task names hold spaces. A number ends before a unit, as in "12 [ns]".
void read_text_fields(std::string_view text, std::vector<FieldValue>& values) {
  constexpr std::string_view before_name = " [(,";
  values.clear();
  std::size_t last_start = 0;
  const auto end_last_value = [&](std::size_t end) {
    if (values.empty()) return;
    FieldValue& value = values.back();
    std::string_view rest = text.substr(value.offset, end - value.offset);
    rest = rest.substr(0, rest.find_last_not_of(before_name) + 1);
    if (last_start > 0 && text[last_start - 1] == '[' && rest.ends_with(']')) rest.remove_suffix(1);
    value.text = rest.substr(0, rest.find(" ["));
    value.size = static_cast<std::uint32_t>(value.text.size());
    recognise_number(value);
    if (value.is_number()) return;
    value.text = rest;
    value.size = static_cast<std::uint32_t>(rest.size());
  };
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (at > 0 && before_name.find(text[at - 1]) == std::string_view::npos) continue;
    const std::size_t size = leading_key_size(text.substr(at));
    if (size == 0) continue;
    end_last_value(at);
    last_start = at;
    values.push_back({.name = text.substr(at, size),
                      .kind = FieldValue::Kind::string,
                      .offset = static_cast<std::uint32_t>(at + size + 1)});
  }
  end_last_value(text.size());
}

}  // namespace

std::string FieldValue::to_string() const {
  if (kind == Kind::signed_number) return std::to_string(static_cast<std::int64_t>(number));
  if (kind == Kind::unsigned_number) return std::to_string(number);
  if (kind == Kind::string) return std::string(text);
  return hex_text(text);
}

const TracepointLayout& FieldReader::layout_of(const EventType& type) {
  if (type.index >= layouts_.size()) layouts_.resize(std::size_t{type.index} + 1);
  std::optional<TracepointLayout>& layout = layouts_[type.index];
  return layout ? *layout : layout.emplace(parse_tracepoint_layout(type.text));
}

std::span<const FieldValue> FieldReader::fields(const TypedEvent& event) {
  if (event.record.empty()) {
    read_text_fields(event.text, fields_);
  } else {
    read_record_fields(layout_of(*event.type), event, fields_);
  }
  return fields_;
}

}  // namespace waitscope
