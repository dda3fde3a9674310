// The lines that `perf script` prints.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/event.hpp"
#include "model/stack.hpp"

namespace waitscope::perf {

/// `comm pid/tid [cpu] time: period event: details`, of which only the name, the tid and the event are always there.
struct ScriptLine {
  std::string_view comm;
  std::int32_t pid = unknown_pid;
  std::int32_t tid = 0;  // -1 for a thread that is about to end
  std::uint32_t cpu = no_cpu;
  std::optional<std::uint64_t> time_ns;
  std::optional<std::uint64_t> period;
  std::string_view event;    // without a tracepoint's system
  std::string_view details;  // all that follows it
  bool is_tracepoint = false;

  /// From the event's name on, as ftrace prints it.
  std::string_view body() const { return {event.begin(), details.end()}; }
};

std::optional<ScriptLine> parse_script_line(std::string_view line);

/// `ffffffff81001408 schedule+0x27 ([kernel.kallsyms])`
std::optional<Frame> parse_script_frame(std::string_view line);

}  // namespace waitscope::perf
