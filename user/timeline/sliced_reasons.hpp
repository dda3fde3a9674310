#pragma once

#include <cstdint>
#include <unordered_set>

#include "model/reason_events.hpp"
#include "timeline/sliced_tasks.hpp"

namespace waitscope {

/// Gives a slice the reasons of its own time and no other. A span is told as it ends or later, so some are among the
/// events after the slice.
class SlicedReasons {
 public:
  /// On the stream's clock. `last_ns` is the latest time that an event of the slice can have.
  SlicedReasons(EventSink& sink, SlicedTasks& tasks, std::uint64_t first_ns, std::uint64_t last_ns);

  /// Takes each event of the slice, those that restate its tasks too. Returns false for one that needs no
  /// clipping, which the caller passes on.
  bool take(const Event& event);
  /// Takes each event after it.
  void take_later(const Event& event);
  /// Whether events from this time on may still hold any of its reasons.
  bool awaits(std::uint64_t time_ns) const;

 private:
  /// Returns false if nothing is left.
  bool clip(ReasonSpan& span) const;
  void pass_on(Event event, const ReasonSpan& span);

  EventSink& sink_;
  SlicedTasks& tasks_;
  std::uint64_t first_ns_;
  std::uint64_t last_ns_;
  ReasonDecoder decoder_;
  ReasonEncoder encoder_;
  std::unordered_set<TaskId> awaited_;  // those in scope that are yet to be told up to the end
  std::unordered_set<TaskId> closed_;   // one span of theirs has reached it
  std::uint64_t settled_ns_;            // when the last was no longer awaited
};

}  // namespace waitscope
