// What decides a task's share of a CPU, and so which remedy can change it.
#pragma once

#include "bpf/rules/types.h"

#define FIRST_ORDINARY_PRIO 100  // nice -20; below it are real-time tasks, and below 0 deadline tasks
#define WEAKEST_PRIO 139         // nice 19

enum standing_flag {
  STANDING_HAS_PRIO = 1,
  STANDING_HAS_GROUPS = 2,  // `autogroup` and `unweighted_levels` are known
  STANDING_KERNEL_THREAD = 4,
  STANDING_IDLE_POLICY = 8,  // SCHED_IDLE, under which nice has no effect
};

struct standing {
  __u16 autogroup;         // 0 if it is in none; only a task that the CPU controller has at its root can be
  __s16 prio;              // as the kernel counts it
  __u8 unweighted_levels;  // at the end of its cgroup's path: on v2, those that lack the CPU controller
  __u8 flags;
  __u16 lineage;  // shared by the processes that were forked from one exec, and seldom by others; 0 if unknown
#ifndef __bpf__
  bool operator==(const standing&) const = default;
#endif
};
static_assert(sizeof(struct standing) == 8, "");

/// In the order in which the scheduler serves them.
enum sched_rank { RANK_DEADLINE, RANK_REAL_TIME, RANK_ORDINARY, RANK_UNKNOWN };

RULE enum sched_rank rank_of(const struct standing* standing) {
  if (!(standing->flags & STANDING_HAS_PRIO)) return RANK_UNKNOWN;
  return standing->prio < 0 ? RANK_DEADLINE : standing->prio < FIRST_ORDINARY_PRIO ? RANK_REAL_TIME : RANK_ORDINARY;
}
