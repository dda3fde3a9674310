// What applications write to ftrace's trace_marker, as Android's ATRACE macros do.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "abi/event_fields.hpp"
#include "model/event.hpp"

namespace waitscope::import {

inline constexpr std::string_view marker_event_name = "tracing_mark_write";

struct Marker {
  enum class Kind : std::uint8_t { begin, end, counter, instant, async_begin, async_end };

  Kind kind = Kind::end;
  std::string_view pid;  // as the application knows it, which may be in another namespace
  std::string_view name;
  std::string_view key;     // with the pid and the number, it pairs the ends of an asynchronous span
  std::int64_t number = 0;  // a counter's value, or such a span's cookie
};

/// From `B|101|drawFrame`, and so on for E, C, S, F, I, N, G and H. Null for any other text.
std::optional<Marker> parse_marker(std::string_view text);

/// Of an event of any format, if it is a marker. It is valid as long as the event.
std::optional<std::string_view> marker_text(const Event& event, FieldReader& reader);

/// The text of ftrace's own `print` record, from a kernel whose longs have that size.
std::string_view printed_text(std::string_view record, std::size_t long_bytes);

}  // namespace waitscope::import
