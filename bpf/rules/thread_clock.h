// The wait state machine: which state a thread is in, since when, and what each scheduler event ends.
#pragma once

#include "bpf/rules/types.h"

enum thread_state {
  STATE_RUNNING,
  STATE_WAITING,
  STATE_BLOCKED,
  STATE_ASLEEP,
  STATE_UNKNOWN,
  STATE_COUNT,
};

/// `prev_state` as the sched_switch tracepoint has encoded it since Linux 4.14.
enum switch_state {
  SWITCH_RUNNABLE = 0,
  SWITCH_SLEEPING = 1,
  SWITCH_UNINTERRUPTIBLE = 2,
  SWITCH_STOPPED = 4,
  SWITCH_TRACED = 8,
  SWITCH_DEAD = 16,
  SWITCH_ZOMBIE = 32,
  SWITCH_PARKED = 64,
  SWITCH_IDLE = 128,
  SWITCH_PREEMPTED = 256,
};

struct span {
  __u64 ns;
  __u32 state;
  __u32 padding;
};

struct thread_clock {
  __u64 since_ns;
  __u64 slept_ns;  // the sleep before the wait under way; it is reported with that wait, so a wakeup touches no row
  __u8 state;
  __u8 slept_state;
  __u8 presumed;  // no event has been seen yet: the thread was in `state` when tracing began, if that is not unknown
  __u8 padding[5];
};
static_assert(sizeof(struct thread_clock) == 24, "");

/// What ends when a thread gets a CPU.
struct arrival {
  struct span sleep;
  struct span last;  // the time just before the switch: a wait, unless the wakeup was not seen
  bool is_whole_wait;
  __u8 padding[7];
};

RULE bool switch_is_exit(__u32 prev_state) { return (prev_state & (SWITCH_DEAD | SWITCH_ZOMBIE)) != 0; }

RULE __u8 state_after_switch(__u32 prev_state) {
  // A thread that is preempted on its way to sleep stays on the run queue.
  if (prev_state == SWITCH_RUNNABLE || (prev_state & SWITCH_PREEMPTED)) return STATE_WAITING;
  return (prev_state & SWITCH_UNINTERRUPTIBLE) ? STATE_BLOCKED : STATE_ASLEEP;
}

/// Never negative. Written without a branch, which BPF could not turn into a conditional move.
RULE __u64 elapsed_ns(__u64 from_ns, __u64 to_ns) {
  const __s64 ns = (__s64)(to_ns - from_ns);
  __s64 sign = ns >> 63;
  OPAQUE(sign);
  return (__u64)(ns & ~sign);
}

RULE void clock_enter(struct thread_clock* clock, __u8 state, __u64 now_ns) {
  clock->since_ns = now_ns;
  clock->state = state;
  clock->presumed = 0;
}

/// For a thread that existed when tracing began.
RULE void clock_presume(struct thread_clock* clock, __u8 state, __u64 start_ns) {
  clock_enter(clock, state, start_ns);
  clock->slept_ns = 0;
  clock->presumed = 1;
}

/// Events of this thread were missed, so the span under way cannot be told.
RULE void clock_lose_track(struct thread_clock* clock) {
  clock->state = STATE_UNKNOWN;
  clock->presumed = 0;
}

RULE bool clock_is_sleeping(const struct thread_clock* clock) {
  return clock->state == STATE_BLOCKED || clock->state == STATE_ASLEEP;
}

/// The kernel also wakes threads that have not left their CPU or the run queue yet. `on_cpu` settles that only where
/// the clock cannot.
RULE bool wake_starts_wait(const struct thread_clock* clock, bool on_cpu) {
  return clock->presumed || clock->state == STATE_UNKNOWN ? !on_cpu : clock_is_sleeping(clock);
}

/// Returns whether a wait starts.
RULE bool clock_wake(struct thread_clock* clock, __u64 now_ns, bool on_cpu) {
  if (!wake_starts_wait(clock, on_cpu)) return false;
  clock->slept_ns += elapsed_ns(clock->since_ns, now_ns);
  clock->slept_state = clock->state;
  clock_enter(clock, STATE_WAITING, now_ns);
  return true;
}

/// A new thread has no past: its first wait is the start of its life.
RULE void clock_wake_new(struct thread_clock* clock, __u64 now_ns) {
  clock->slept_ns = 0;
  clock_enter(clock, STATE_WAITING, now_ns);
}

/// Returns the time on the CPU that ends. It is unknown if the switch that began it was missed.
RULE struct span clock_switch_out(struct thread_clock* clock, __u64 now_ns, __u32 prev_state) {
  const bool ran = clock->state == STATE_RUNNING || clock->presumed;
  const struct span ended = {elapsed_ns(clock->since_ns, now_ns) + clock->slept_ns,
                             ran ? (__u32)STATE_RUNNING : (__u32)STATE_UNKNOWN, 0};
  clock->slept_ns = 0;
  clock_enter(clock, state_after_switch(prev_state), now_ns);
  return ended;
}

/// A wait that was under way when tracing began is time spent waiting, but its length is not known: it is not whole.
RULE struct arrival clock_switch_in(struct thread_clock* clock, __u64 now_ns) {
  const bool waited = clock->state == STATE_WAITING;
  const struct arrival ended = {
      {clock->slept_ns, clock->slept_state, 0},
      {elapsed_ns(clock->since_ns, now_ns), waited ? (__u32)STATE_WAITING : (__u32)STATE_UNKNOWN, 0},
      waited && !clock->presumed,
      {}};
  clock->slept_ns = 0;
  clock_enter(clock, STATE_RUNNING, now_ns);
  return ended;
}
