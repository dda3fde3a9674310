// Each thread's sums of its time off a CPU. What they grow by during a function's call is that call's split.
#pragma once

#include "bpf/maps.bpf.h"

RULE void add_state_away(struct time_away* away, struct span span) {
  __u64 state = span.state;
  OPAQUE(state);
  if (state < STATE_COUNT) away->state_ns[state] += span.ns;
}

RULE void add_reason_away(struct time_away* away, __u64 reason, __u64 ns) {
  OPAQUE(reason);
  if (reason < REASON_COUNT) away->reason_ns[reason] += ns;
}

/// For a thread that gets a CPU. The causes of its wait come apart.
RULE void note_time_away(struct thread* thread, const struct arrival* arrival) {
  struct time_away* away = &thread->functions.away;
  add_state_away(away, arrival->sleep);
  add_state_away(away, arrival->last);
  if (settings.finds_reasons && arrival->sleep.state != STATE_UNKNOWN) {
    add_reason_away(away, thread->reasons.reason, arrival->sleep.ns);
  }
}

/// If the switch that brought the running thread back was missed, this much will turn out unknown at its next.
RULE __u64 unseen_ns(const struct thread* thread, __u64 now_ns) {
  const struct thread_clock* clock = &thread->clock;
  if (LIKELY(clock->state == STATE_RUNNING) || clock->presumed || !thread->epoch) return 0;
  return elapsed_ns(clock->since_ns, now_ns) + clock->slept_ns;
}
