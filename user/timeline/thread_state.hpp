#pragma once

#include <cstdint>
#include <optional>

#include "model/span.hpp"
#include "model/stack.hpp"

namespace waitscope {

/// What the scheduler's events have told of a live thread. Only a StateMachine changes it.
struct ThreadState {
  thread_clock clock{};
  std::uint32_t cpu = no_cpu;         // where it runs, waits or last ran
  std::uint32_t running_on = no_cpu;  // by the chain of switches, bridges included
  bool is_named = false;              // an update has introduced it
  bool has_queue = false;             // while it waits: `cpu` is where it is queued, which sched_waking does not tell
  bool has_waking = false;            // `waker` is from a sched_waking whose sched_wakeup is yet to come
  bool is_announced = false;          // and that came after it had left its CPU
  std::optional<std::uint64_t> early_waking_ns;  // its last since it got a CPU, where wakings start waits
  WokenBy waker;
  StackRef stack;  // while it is off the CPU
  Task task;

  bool may_be_woken() const { return early_waking_ns && clock_is_sleeping(&clock); }

  /// Whether a wakeup would start a wait.
  bool is_woken_by(const Event& event, const Wake& wake) const {
    return wake.kind == WakeKind::wakeup_new || wake_starts_wait(&clock, wake.on_cpu || wake.target == event.task);
  }

  /// The one under way.
  Span span_until(std::uint64_t end_ns) const {
    return {.start_ns = clock.since_ns,
            .end_ns = end_ns,
            .state = static_cast<thread_state>(clock.state),
            .cpu = cpu,
            .is_inherited = clock.presumed != 0,
            .waker = clock.state != STATE_RUNNING ? waker : WokenBy{},
            .stack = stack.get()};
  }
};

}  // namespace waitscope
