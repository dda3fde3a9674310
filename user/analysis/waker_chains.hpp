#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "analysis/hold_ups.hpp"
#include "analysis/recent_past.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {

/// Follows each long sleep in scope to whoever ended it, and that thread's own sleep to its waker, and so on.
class WakerChains {
 public:
  /// The timeline has begun.
  explicit WakerChains(const Timeline& timeline) : timeline_(timeline) { timeline.follow_changes(); }

  /// Takes what TimelineObserver::on_change does.
  void add(const ThreadState& thread, const Span& ended);
  void forget(const Task& task);

  /// The longest sleep in the call that has just ended; null if none was long enough to follow.
  const Sleep* sleep_in(const Call& call) const;
  const HoldUps& hold_ups() const { return hold_ups_; }

 private:
  struct Thread {
    std::unique_ptr<Sleep> call_sleep;  // the longest in the last call that had one
    std::uint64_t call_start_ns = 0;
    RecentPast past;
    std::unique_ptr<Task> exited;
  };

  PastSpan with_whereabouts(TaskId id, const Span& span) const;
  PastSpan span_of_waker(const WokenBy& waker, std::uint64_t now_ns) const;
  void end_sleep(const ThreadState& thread, const PastSpan& sleep);
  std::vector<WakeLink> wakers_of(const PastSpan& sleep) const;

  const Timeline& timeline_;
  std::unordered_map<TaskId, Thread> threads_;
  std::deque<TaskId> exited_;  // oldest first. A chain may still lead through them
  HoldUps hold_ups_;
};

}  // namespace waitscope
