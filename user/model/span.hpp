#pragma once

#include <cstdint>

#include "model/causes.hpp"
#include "model/event.hpp"

namespace waitscope {

/// Who began a wakeup, and when.
struct WokenBy {
  Waker kind = Waker::unknown;
  TaskId task = no_task;  // a thread, if `kind` says so
  std::uint64_t time_ns = 0;
};

/// An unbroken time of one thread in one state.
struct Span {
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
  thread_state state = STATE_UNKNOWN;
  std::uint32_t cpu = no_cpu;
  Cause cause = Cause::unknown;  // that of its largest share; only a wait that has ended has one
  bool is_inherited = false;     // it was under way as the stream began
  WokenBy waker;                 // who ended a sleep, and so began the wait after it
  const Stack* stack = nullptr;  // off the CPU, where it left; null if unknown

  std::uint64_t ns() const { return elapsed_ns(start_ns, end_ns); }
  bool is_sleep() const { return state == STATE_ASLEEP || state == STATE_BLOCKED; }
};

}  // namespace waitscope
