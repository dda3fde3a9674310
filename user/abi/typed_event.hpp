// The one generic event. Files, viewers, plots and redaction carry it by its type's fields, without knowing the type.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace waitscope {

/// A kernel's tracepoint, such as irq:softirq_entry, or a DeclaredType. It lives as long as its stream.
struct EventType {
  std::uint32_t index = 0;  // from 0, in the order in which the stream first uses or lists them
  std::string system;       // empty if the source does not tell
  std::string name;
  std::string text;  // its fields, as tracefs's `format` file gives them; empty if its events are only text
  bool big_endian = false;
  std::uint8_t long_bytes = 8;

  bool operator==(const EventType&) const = default;
};

/// An event whose first field has this name is a span of that length, which ends at the event's time. Any other is a
/// sample. Being a field, it lasts through every format.
inline constexpr std::string_view span_field = "span_ns";

/// Either a record, laid out as its type says, or the text that was printed for it.
struct TypedEvent {
  const EventType* type = nullptr;
  std::span<const std::byte> record;  // with the common fields, whose values mean nothing
  std::string_view text;
};

}  // namespace waitscope
