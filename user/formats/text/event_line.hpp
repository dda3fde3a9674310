#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/text/scanner.hpp"
#include "model/event.hpp"

namespace waitscope::text {

/// The columns that every event's line has, in the kernel's layouts and in trace-cmd's.
struct EventLine {
  std::string_view whole;
  std::string_view instance;  // empty for the top buffer
  std::string_view comm;      // empty if the line does not have it whole
  std::int32_t tid = 0;
  std::int32_t pid = unknown_pid;
  std::uint32_t cpu = 0;
  std::string_view flags;
  std::uint64_t time_ns = 0;
  bool is_time = true;           // else the clock counts something else
  std::string_view body;         // the event's name and details
  const Stack* stack = nullptr;  // from the lines below it, in perf's text
};

/// False if it is no such line.
bool parse_event_line(std::string_view line, EventLine& parsed);

/// `12.345678`, with at least one decimal.
bool take_seconds(Scanner& scan, std::uint64_t& ns);

/// Whether a line is the start of a name column that a newline in the name has broken, given the text after it.
bool starts_broken_name(std::string_view line, std::string_view upcoming);

/// `CPU:1 [LOST 12 EVENTS]`, or trace-cmd's `CPU:1 [12 EVENTS DROPPED]`.
struct DropLine {
  std::uint32_t cpu = 0;
  std::optional<std::uint64_t> count;
};

std::optional<DropLine> parse_drop_line(std::string_view line);

}  // namespace waitscope::text
