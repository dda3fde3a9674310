// Why a thread waited: a history of who held each CPU, and the split of a wait among them.
#pragma once

#include "bpf/rules/standing.h"
#include "bpf/rules/thread_clock.h"

enum wait_cause { CAUSE_THROTTLED, CAUSE_IDLE, CAUSE_OWN, CAUSE_SIBLING, CAUSE_OTHER, CAUSE_UNKNOWN, CAUSE_COUNT };

#define HOLDER_IDLE 0U
#define HOLDER_UNKNOWN 0xffffffffU
#define HOLDER_IN_COMMAND 0x80000000U  // added to the tgid of a thread in a scope of CMD, pids or names

#define HISTORY_TURNS 512
#define HISTORY_TICK_BITS 21  // 2.1 ms, so that the coarse ring reaches back over a second
#define EXACT_TURNS 4
#define MAX_SAMPLES 32
#define SAMPLE_SPACING_BITS 19  // one sample per half millisecond of a wait
#define WAIT_CULPRITS 8

/// A process, as the holder of a CPU.
struct holder {
  __u64 cgroup;
  __u32 tgid;  // unique on the machine, or a HOLDER_ constant
  __s32 pid;   // as it is shown; 0 if it has none
  union comm comm;
  struct standing standing;  // of the thread
};
static_assert(sizeof(struct holder) == 40, "");

/// One process's unbroken time on a CPU. It starts where the turn before it ends.
struct turn {
  __u64 end_ns;
  struct holder holder;
};

struct turn_ring {
  __u64 count;
  struct turn turns[HISTORY_TURNS];
};

struct cpu_history {
  struct turn_ring recent;  // every turn
  struct turn_ring coarse;  // only the turns that span a tick
};

struct culprit_share {
  struct holder holder;
  __u64 ns;
};

struct wait_breakdown {
  __u64 cause_ns[CAUSE_COUNT];
  __u64 culprit_count;
  struct culprit_share culprits[WAIT_CULPRITS];
};

RULE struct turn* turn_at(struct turn_ring* ring, __u64 index) { return &ring->turns[index & (HISTORY_TURNS - 1)]; }

RULE void turn_ring_push(struct turn_ring* ring, const struct holder* holder, __u64 end_ns) {
  struct turn* turn = turn_at(ring, ring->count - 1);
  const struct holder* last = &turn->holder;
  if (last->tgid != holder->tgid || last->cgroup != holder->cgroup || !same_comm(&last->comm, &holder->comm) ||
      last->standing.prio != holder->standing.prio || ring->count == 0) {
    turn = turn_at(ring, ring->count++);
    turn->holder = *holder;
  }
  turn->end_ns = end_ns;
}

/// `holder` had the CPU from the end of the last turn until now. The first turn reaches back to the start of tracing.
RULE void history_push(struct cpu_history* history, const struct holder* holder, __u64 now_ns) {
  const __u64 start_ns = turn_at(&history->recent, history->recent.count - 1)->end_ns;
  turn_ring_push(&history->recent, holder, now_ns);
  if ((start_ns ^ now_ns) >> HISTORY_TICK_BITS) turn_ring_push(&history->coarse, holder, now_ns);
}

/// The first turn that ends at or after a time, or null if the ring no longer reaches back to it.
RULE const struct holder* turn_ring_find(struct turn_ring* ring, __u64 time_ns) {
  // Unused entries end at 0, so the search runs over the whole ring, oldest first, however full it is.
  __u64 before = ring->count;
  if (turn_at(ring, before)->end_ns >= time_ns) return 0;
  for (__u64 step = HISTORY_TURNS / 2; step > 0; step /= 2) {
    const __u64 ends_earlier = (turn_at(ring, before + step)->end_ns - time_ns) >> 63;
    before += step * ends_earlier;
  }
  return &turn_at(ring, before + 1)->holder;
}

RULE __u32 cause_of(const struct holder* holder, const struct holder* victim) {
  if (holder->tgid == HOLDER_IDLE) return CAUSE_IDLE;
  if (holder->tgid == HOLDER_UNKNOWN) return CAUSE_UNKNOWN;
  if (((holder->tgid ^ victim->tgid) & ~HOLDER_IN_COMMAND) == 0) return CAUSE_OWN;
  return holder->cgroup == victim->cgroup ? CAUSE_SIBLING : CAUSE_OTHER;
}

RULE bool is_in_command(const struct holder* holder) { return holder->tgid & HOLDER_IN_COMMAND; }

RULE bool cause_has_culprit(__u32 cause) { return cause == CAUSE_SIBLING || cause == CAUSE_OTHER; }

RULE void breakdown_clear(struct wait_breakdown* breakdown) {
  for (int cause = 0; cause < CAUSE_COUNT; cause++) breakdown->cause_ns[cause] = 0;
  breakdown->culprit_count = 0;
}

// The verifier checks a global function once, not once per call, and in exchange treats its pointers as nullable.
#ifdef __bpf__
#define CHECKED_ONCE __attribute__((noinline))
#else
#define CHECKED_ONCE inline
#endif

/// Culprits past the first WAIT_CULPRITS names of one wait count in their cause, but are not listed.
CHECKED_ONCE int breakdown_blame(struct wait_breakdown* breakdown, const struct holder* holder,
                                 const struct holder* victim, __u64 ns) {
  if (!breakdown || !holder || !victim) return 0;
  const __u32 cause = cause_of(holder, victim);
  breakdown->cause_ns[cause] += ns;
  if (!cause_has_culprit(cause)) return 0;
  for (__u64 i = 0; i < WAIT_CULPRITS; i++) {
    struct culprit_share* share = &breakdown->culprits[i];
    if (i >= breakdown->culprit_count) {
      share->holder = *holder;
      share->ns = ns;
      breakdown->culprit_count = i + 1;
      break;
    }
    if (share->holder.cgroup == holder->cgroup && is_in_command(&share->holder) == is_in_command(holder) &&
        same_comm(&share->holder.comm, &holder->comm)) {
      if (share->holder.tgid != holder->tgid) share->holder.pid = 0;
      share->ns += ns;
      break;
    }
  }
  return 0;
}

/// The time from `from_ns` to `to_ns`.
struct window {
  __u64 from_ns;
  __u64 to_ns;
};

/// Gives a whole window to whoever held the CPU at one moment in it. The moment is scattered by the window's own
/// start, so that it cannot lock on to a rhythm in the load, yet a replay picks the same one.
CHECKED_ONCE int breakdown_sample(struct wait_breakdown* breakdown, struct cpu_history* history,
                                  const struct holder* victim, __u64 from_ns, __u64 ns) {
  if (!breakdown || !history || !victim) return 0;
  const __u64 scatter = (from_ns * 0x9e3779b97f4a7c15ULL) >> 48;
  const __u64 time_ns = from_ns + 1 + ((ns * scatter) >> 16);
  const struct holder* holder = turn_ring_find(&history->recent, time_ns);
  if (!holder) {
    const __u64 next_tick_ns = ((time_ns >> HISTORY_TICK_BITS) + 1) << HISTORY_TICK_BITS;
    // If that tick is still to come, the oldest of the recent turns is the nearest that is known.
    const bool has_ticked = next_tick_ns <= turn_at(&history->coarse, history->coarse.count - 1)->end_ns;
    holder = has_ticked ? turn_ring_find(&history->coarse, next_tick_ns)
                        : &turn_at(&history->recent, history->recent.count)->holder;
  }
  if (holder) return breakdown_blame(breakdown, holder, victim, ns);
  breakdown->cause_ns[CAUSE_UNKNOWN] += ns;
  return 0;
}

/// Splits a window exactly where it lies in the last few turns, and by sampling before them.
CHECKED_ONCE int breakdown_split(struct wait_breakdown* breakdown, struct cpu_history* history,
                                 const struct holder* victim, __u64 from_ns, __u64 to_ns) {
  if (!breakdown || !history || !victim) return 0;
  struct turn_ring* recent = &history->recent;
  for (__u64 back = 1; back <= EXACT_TURNS && to_ns > from_ns; back++) {
    __u64 start_ns = turn_at(recent, recent->count - back - 1)->end_ns;
    if (start_ns < from_ns) start_ns = from_ns;
    if (start_ns >= to_ns) continue;
    breakdown_blame(breakdown, &turn_at(recent, recent->count - back)->holder, victim, to_ns - start_ns);
    to_ns = start_ns;
  }
  if (to_ns <= from_ns) return 0;
  __u64 samples = ((to_ns - from_ns) >> SAMPLE_SPACING_BITS) + 1;
  if (samples > MAX_SAMPLES) samples = MAX_SAMPLES;
  const __u64 each_ns = (to_ns - from_ns) / samples;
  for (__u64 i = 1; i < MAX_SAMPLES && i < samples; i++) {
    to_ns -= each_ns;
    breakdown_sample(breakdown, history, victim, to_ns, each_ns);
  }
  return breakdown_sample(breakdown, history, victim, from_ns, to_ns - from_ns);
}

/// How long a queue was throttled during a leg, and the last refill of the quota, at which that ended.
struct throttling {
  __u64 ns;
  __u64 until_ns;
};

/// Adds the part of a wait that was spent on one CPU's queue, and whose end is the end of that CPU's newest turn.
/// The kernel adds throttled time up, so it is taken to be in one piece. Who ran during it is not to blame.
RULE void breakdown_add_leg(struct wait_breakdown* breakdown, struct cpu_history* history, const struct holder* victim,
                            struct window leg, struct throttling throttled) {
  const __u64 length_ns = elapsed_ns(leg.from_ns, leg.to_ns);
  if (throttled.ns > length_ns) throttled.ns = length_ns;
  if (throttled.ns == 0 || throttled.until_ns < leg.from_ns + throttled.ns) {
    throttled.until_ns = leg.from_ns + throttled.ns;
  } else if (throttled.until_ns > leg.to_ns) {
    throttled.until_ns = leg.to_ns;
  }
  breakdown->cause_ns[CAUSE_THROTTLED] += throttled.ns;
  breakdown_split(breakdown, history, victim, throttled.until_ns, leg.to_ns);
  if (throttled.ns) breakdown_split(breakdown, history, victim, leg.from_ns, throttled.until_ns - throttled.ns);
}
