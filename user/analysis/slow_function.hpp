#pragma once

#include <algorithm>

#include "model/snapshot.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {

/// Of a call that `event` tells. It has neither an obstacle nor a chain.
inline SlowSpan slow_span_of(const FunctionCall& call, const Event& event, const Timeline& timeline) {
  return {.kind = &function_table,
          .task = event.task != no_task ? timeline.task(event.task) : Task{.tid = unknown_pid, .pid = unknown_pid},
          .cpu = event.cpu != no_cpu ? std::optional(event.cpu) : std::nullopt,
          .end_ns = call.end_ns,
          .end_unix_ns = timeline.header().unix_ns(call.end_ns),
          .ns = call.ns(),
          .time_ns = call.time_ns,
          .function = call,
          .reason = static_cast<Reason>(std::ranges::max_element(call.reasons_ns) - call.reasons_ns.begin())};
}

}  // namespace waitscope
