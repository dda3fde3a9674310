#pragma once

#include <optional>

#include "timeline/timeline.hpp"

// Perfetto starts every wait at sched_waking.

namespace waitscope {

/// It wakes a thread that has been running since before the trace, and the viewer cannot know that.
inline bool is_misleading_waking(const Timeline& timeline, const Event& event, const Wake& wake) {
  if (wake.kind != WakeKind::waking || wake.target == idle_task || (!wake.on_cpu && wake.target != event.task))
    return false;
  const thread_clock& clock = timeline.state_of(wake.target).clock;
  return clock.presumed != 0 && clock.state != STATE_WAITING;
}

/// For a wakeup that starts a wait which no sched_waking has announced since the thread left its CPU.
inline std::optional<Event> missing_waking(const Timeline& timeline, const Event& event, const Wake& wake) {
  if (wake.kind == WakeKind::waking || wake.target == idle_task) return std::nullopt;
  const ThreadState& thread = timeline.state_of(wake.target);
  const bool is_queued = thread.clock.state == STATE_WAITING && wake.kind != WakeKind::wakeup_new;
  if (thread.is_announced || is_queued || !thread.is_woken_by(event, wake)) {
    return std::nullopt;
  }
  Event waking = event;
  std::get<Wake>(waking.payload).kind = WakeKind::waking;
  return waking;
}

}  // namespace waitscope
