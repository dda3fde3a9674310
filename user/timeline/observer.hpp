#pragma once

#include <cstdint>
#include <optional>

#include "model/cut_calls.hpp"
#include "model/event.hpp"
#include "model/row.hpp"
#include "model/span.hpp"
#include "model/stream.hpp"

namespace waitscope {

class Timeline;
struct ThreadState;

/// A wait with its causes.
struct Wait : Span {
  const Task& task;
  const wait_breakdown& breakdown;  // Timeline::culprit names its culprits
  const Limit* throttled_by;        // or null
  bool migrated;                    // it began on another CPU
};

struct Call {
  const Task& task;
  std::uint32_t cpu;  // or no_cpu
  std::uint64_t start_ns;
  std::uint64_t end_ns;
  const CallEnter& entry;  // its detail includes the exit's
  std::int64_t result;
  std::uint32_t error_code;  // an errno or restart code, or 0
  StateTimes time_ns;
  const Stack* stack = nullptr;  // of its longest time off the CPU; null if it had none, or that is unknown
};

/// Takes what a Timeline makes of a stream. For each event, `on_event` comes first, then what the event ends.
class TimelineObserver {
 public:
  virtual ~TimelineObserver() = default;

  /// The timeline outlives the stream; keep the reference to look up tasks.
  virtual void on_begin(const Timeline& /*timeline*/) {}
  /// Time has reached this point; nothing that happens at it has been applied yet. Called only once the time given
  /// to Timeline::set_alarm has come.
  virtual void on_alarm(std::uint64_t /*time_ns*/) {}
  /// Every task's scheduler events, with bridging switches among them, and the calls that are in scope.
  /// Timeline::task knows each task that the event names, and has already taken in a TaskUpdate.
  virtual void on_event(const Event& /*event*/) {}

  /// Any thread, in scope or not, has a new state or CPU, or is lost track of. The span that this ends may be empty.
  /// It comes only after Timeline::follow_changes.
  virtual void on_change(const ThreadState& /*thread*/, const Span& /*ended*/) {}
  /// Any thread's wait, in scope or not, whole or not, after the change that ends it. It comes only after
  /// Timeline::follow_all_waits.
  virtual void on_any_wait(const Wait& /*wait*/) {}

  // These five come only for what is in scope.
  /// As the probes count it: a sleep comes with the wait after it, and on that wait's CPU.
  virtual void on_span(const Task& /*task*/, const Span& /*span*/) { wants_spans = false; }
  /// Its start and end were both seen.
  virtual void on_wait(const Wait& /*wait*/) {}
  /// One that was under way as the stream began has ended. Its causes are those since then.
  virtual void on_inherited_wait(const Wait& /*wait*/) {}
  virtual void on_call(const Call& /*call*/) {}
  /// A call that was under way as the stream began has returned.
  virtual void on_inherited_call(const CutCall& /*call*/) {}
  /// In place of `on_event`, for a function's call that began before a slice.
  virtual void on_earlier_function_call(const Event& /*event*/) {}

  /// The task has exited, and no later event names it.
  virtual void on_task_gone(const Task& /*task*/) {}
  virtual void on_end(std::uint64_t /*end_ns*/) {}

  bool wants_spans = true;  // there are three to a switch, so one that ignores them is called only once
};

}  // namespace waitscope
