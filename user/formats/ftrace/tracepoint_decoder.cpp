#include "formats/ftrace/tracepoint_decoder.hpp"

#include <fmt/core.h>

namespace waitscope::ftrace {

bool TracepointDecoder::can_print(const EventType& type) {
  // More than a kernel has. Each costs a process and a parser, so later types print as `name=value`.
  constexpr std::uint32_t max_printed_types = 4096;
  if (type.index >= max_printed_types) return false;
  if (type.index >= prints_.size()) prints_.resize(std::size_t{type.index} + 1);
  auto& print = prints_[type.index];
  if (!print) print = PrintFormat::compile(type, layout_of(type));
  return *print != nullptr;
}

std::string_view TracepointDecoder::details(const TypedEvent& event) {
  if (event.record.empty()) return event.text;
  const std::span<const FieldValue> values = fields(event);
  const TracepointLayout& layout = layout_of(*event.type);
  details_.clear();
  if (event.record.size() >= layout.fixed_bytes && values.size() == layout.fields.size() && can_print(*event.type)) {
    (*prints_[event.type->index])->print(event.record, padded_record_, details_);
    while (details_.ends_with('\n')) details_.pop_back();
    return details_;
  }
  for (const FieldValue& value : values) {
    details_ += fmt::format("{}{}={}", details_.empty() ? "" : " ", value.name, value.to_string());
  }
  return details_;
}

}  // namespace waitscope::ftrace
