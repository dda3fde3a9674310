// Counting a wait that ends: its length, its causes and who or what is to blame.
#pragma once

#include "bpf/rings.bpf.h"
#include "bpf/rows.bpf.h"

RULE bool measures_throttling(void) { return watches_standing() && kernel_counts_throttling(); }

CHECKED_ONCE int has_spent_deadline_budget(__u64 address) {
  struct sched_dl_entity* budget = &((struct task_struct*)address)->dl;
  return BPF_CORE_READ_BITFIELD_PROBED(budget, dl_throttled) != 0;
}

RULE void begin_wait(struct task_struct* task, struct cfs_rq* queue, struct thread* thread) {
  thread->migrated = false;
  thread->was_throttled = false;
  if (!measures_throttling()) return;
  if (UNLIKELY(task->prio < 0)) thread->was_throttled = has_spent_deadline_budget(address_of(task));
  thread->leg.queue = (__u64)queue;
  thread->leg.throttled_clock_ns = queue_throttled_clock_ns(queue, true);
}

RULE __u64 leg_start_ns(const struct thread* thread) {
  return thread->migrated ? thread->leg.start_ns : thread->clock.since_ns;
}

/// Real-time tasks are not subject to the quota. If a thread was moved to another cgroup while it waited, the two
/// queues' counters cannot be compared. A deadline task that is out of budget runs as soon as it has more.
RULE __u64 leg_throttled_ns(struct task_struct* task, struct cfs_rq* queue, const struct thread* thread) {
  if (!measures_throttling() || thread->clock.state != STATE_WAITING) return 0;
  if (UNLIKELY(thread->was_throttled) && task->prio < 0) return elapsed_ns(leg_start_ns(thread), bpf_ktime_get_ns());
  const __u64 ns = elapsed_ns(thread->leg.throttled_clock_ns, queue_throttled_clock_ns(queue, true));
  return LIKELY(ns == 0) || (__u64)queue != thread->leg.queue || task->prio < MAX_RT_PRIO ? 0 : ns;
}

/// A group's quota in millionths of a CPU, or 0 if it has none.
RULE __u64 quota_share(struct task_group* group) {
  const __u64 quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota);
  return quota_ns == RUNTIME_INF ? 0 : quota_ns * 1000 / ((__u64)BPF_CORE_READ(group, cfs_bandwidth.period) / 1000);
}

/// A child's part of its parent's quota: its own quota, nothing if it has none but is idle, and otherwise all there is.
CHECKED_ONCE int share_claimed(__u64 address) {
  enum { IDLE_LOAD = 16, EVERYTHING = 0x7fffffff };  // a busy thread has a load of 1024
  struct task_group* group = (struct task_group*)address;
  const __u64 share = quota_share(group);
  if (share) return share < EVERYTHING ? (int)share : EVERYTHING;
  return bpf_core_field_exists(group->load_avg) && BPF_CORE_READ(group, load_avg.counter) > IDLE_LOAD ? EVERYTHING : 0;
}

/// Whether a group's quota covers those of its children, as a pod's does its containers'. It still throttles them
/// whenever its period is out of step with theirs, but to raise it would give them nothing.
CHECKED_ONCE int covers_children(__u64 address) {
  enum { MAX_CHILDREN = 32 };
  struct task_group* group = (struct task_group*)address;
  __s64 left = (__s64)quota_share(group);
  // On v1 a cgroup may have threads beside its children.
  if (!left || has_own_threads(BPF_CORE_READ(group, css.cgroup))) return 0;
  struct list_head* link = BPF_CORE_READ(group, children.next);
  for (int seen = 0; seen < MAX_CHILDREN; seen++) {
    if ((__u64)link == address + bpf_core_field_offset(struct task_group, children)) return left >= 0;
    left -= share_claimed((__u64)link - bpf_core_field_offset(struct task_group, siblings));
    link = BPF_CORE_READ(link, next);
  }
  return 0;
}

/// Returns 0 for a cgroup without a quota, 1 for one with, and 2 if that quota has throttled since `since_ns`.
/// `limit` has what was found below it.
CHECKED_ONCE int read_limit(__u64 address, __u64 since_ns, struct limit* limit, int only_covers) {
  struct task_group* group = (struct task_group*)address;
  if (!limit || !kernel_counts_throttling()) return 0;
  const __u64 quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota);
  if (quota_ns == RUNTIME_INF || quota_ns == 0) return 0;
  const __u64 id = BPF_CORE_READ(group, css.cgroup, kn, id);
  const __u64 throttled_ns = BPF_CORE_READ(group, cfs_bandwidth.throttled_time);
  struct cgroup_note* note = bpf_map_lookup_elem(&cgroup_notes, &id);
  if (note && note->throttled_ns != throttled_ns) {
    note->throttled_ns = throttled_ns;
    note->throttled_at_ns = bpf_ktime_get_ns();
  }
  const bool applied = note ? note->throttled_at_ns >= since_ns : throttled_ns > 0;
  const __u64 period_ns = (__u64)BPF_CORE_READ(group, cfs_bandwidth.period);
  if (applied || !limit->cgroup) {
    limit->refilled_ns = (__u64)BPF_CORE_READ(group, cfs_bandwidth.period_timer._softexpires) - period_ns;
  }
  const bool is_tighter = quota_ns / 1000 * limit->period_us < period_ns / 1000 * limit->quota_us;
  if (!limit->cgroup || is_tighter || (applied && !only_covers)) {
    limit->cgroup = id;
    limit->quota_us = (__u32)(quota_ns / 1000);
    limit->period_us = (__u32)(period_ns / 1000);
  }
  return applied ? 2 : 1;
}

/// The nearest quota above a task that has throttled during its wait, or failing that the tightest. One that only
/// covers those below it leaves the blame with them.
CHECKED_ONCE int find_limit(__u64 address, __u64 since_ns, struct limit* limit) {
  struct task_struct* task = (struct task_struct*)address;
  if (!limit || !kernel_counts_throttling()) return 0;
  if (BPF_CORE_READ(task, prio) < 0) {
    *limit = (struct limit){.cgroup = DEADLINE_BUDGET,
                            .quota_us = (__u32)(BPF_CORE_READ(task, dl.dl_runtime) / 1000),
                            .period_us = (__u32)(BPF_CORE_READ(task, dl.dl_period) / 1000)};
    return 0;
  }
  struct task_group* group = BPF_CORE_READ(task, se.cfs_rq, tg);
  for (int depth = 0; depth < MAX_CGROUP_DEPTH && group; depth++) {
    if (read_limit((__u64)group, since_ns, limit, covers_children((__u64)group)) == 2) break;
    group = BPF_CORE_READ(group, parent);
  }
  return 0;
}

/// Who holds the CPU whose queue a task is on.
RULE void read_running(struct task_struct* task, struct identity* running) {
  *running = (struct identity){.process.tgid = HOLDER_UNKNOWN};
  if (!bpf_core_field_exists(task->se.cfs_rq)) return;
  struct task_struct* current = BPF_CORE_READ(task, se.cfs_rq, rq, curr);
  running->process.tgid = HOLDER_IDLE;
  if (BPF_CORE_READ(current, pid)) read_identity((__u64)current, running, false);
}

/// A wait as it ends.
struct ended_wait {
  struct window last_leg;
  __u64 ns;
  __u64 throttled_ns;  // of the last leg
  struct limit limit;
  struct wait_place place;
  __u32 cpu;
  __u32 is_split;  // the thread's breakdown holds it
};

RULE void report_slow_wait(const struct thread* thread, const struct ended_wait* wait) {
  struct slow_record* record = begin_slow_record(thread, wait->last_leg.to_ns, wait->ns);
  if (!record) return;
  record->label = (struct row_label){.cpu = wait->cpu, .kind = ROW_WAITS};
  record->limit = wait->limit;
  record->migrated = thread->migrated;
  bpf_probe_read_kernel(&record->breakdown, sizeof(record->breakdown), &thread->breakdown);
  bpf_ringbuf_submit(record, 0);
}

CHECKED_ONCE int blame_share(const struct ended_wait* wait, const struct culprit_share* share) {
  if (wait && share) blame_culprit(wait->place, &share->holder, share->ns);
  return 0;
}

CHECKED_ONCE int split_wait(struct thread* thread, struct cpu_history* history, struct ended_wait* wait) {
  if (!thread || !history || !wait) return 0;
  if (!thread->migrated) breakdown_clear(&thread->breakdown);
  const struct throttling throttled = {wait->throttled_ns, wait->limit.refilled_ns};
  breakdown_add_leg(&thread->breakdown, history, &thread->identity.process, wait->last_leg, throttled);
  wait->is_split = true;
  return 0;
}

CHECKED_ONCE int explain_wait(struct row* row, struct thread* thread, const struct ended_wait* wait) {
  if (!row || !thread || !wait) return 0;
  const struct wait_breakdown* breakdown = &thread->breakdown;
  for (int cause = 0; cause < CAUSE_COUNT; cause++) ADD(row->cause_ns[cause], breakdown->cause_ns[cause]);
  if (wait->limit.cgroup) blame_limit(wait->place, &wait->limit, breakdown->cause_ns[CAUSE_THROTTLED]);
  if (settings.report_slow && wait->ns > settings.slower_ns) report_slow_wait(thread, wait);
  for (__u64 i = 0; i < WAIT_CULPRITS && i < breakdown->culprit_count; i++) blame_share(wait, &breakdown->culprits[i]);
  return 0;
}

/// Most waits lie within the newest turn on their CPU, so they have one cause and need no breakdown.
RULE bool has_one_cause(const struct thread* thread, struct cpu_history* history, const struct ended_wait* wait) {
  return !thread->migrated && wait->throttled_ns == 0 &&
         turn_at(&history->recent, history->recent.count - 2)->end_ns <= wait->last_leg.from_ns &&
         !(settings.report_slow && wait->ns > settings.slower_ns);
}

RULE void count_wait(struct row* row, struct thread* thread, struct cpu_history* history, const struct holder* last,
                     struct ended_wait* wait) {
  row_add_duration(row, wait->ns);
  if (UNLIKELY(!has_one_cause(thread, history, wait))) {
    split_wait(thread, history, wait);
    explain_wait(row, thread, wait);
    return;
  }
  const __u32 cause = cause_of(last, &thread->identity.process);
  ADD(row->cause_ns[cause], wait->ns);
  if (cause_has_culprit(cause)) blame_culprit(wait->place, last, wait->ns);
}
