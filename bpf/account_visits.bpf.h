// The loader's visits for the spans that are under way. A total outage fires no probe.
#pragma once

#include "bpf/accounts.bpf.h"

/// By the CPU's history, and whoever has held it since.
CHECKED_ONCE int describe_open_wait(struct reason_draft* draft, __u64 address, const struct sighting* seen) {
  struct task_struct* task = (struct task_struct*)address;
  if (!draft || !seen) return 0;
  struct account_record* account = &draft->account;
  const __u64 ns = account->last.ns;
  const __u64 now_ns = account->header.time_ns;
  const __u32 cpu = seen->cpu;
  struct cpu_history* history = bpf_map_lookup_elem(&histories, &cpu);
  if (seen->is_throttled) return find_limit(address, now_ns - ns, &account->limit);
  if (!history) return 0;
  struct identity running;
  read_running(task, &running);
  __u64 switch_ns = turn_at(&history->recent, history->recent.count - 1)->end_ns;
  if (switch_ns < now_ns - ns) switch_ns = now_ns - ns;
  breakdown_clear(&draft->breakdown);
  breakdown_blame(&draft->breakdown, &running.process, &account->identity.process, elapsed_ns(switch_ns, now_ns));
  breakdown_split(&draft->breakdown, history, &account->identity.process, now_ns - ns, switch_ns);
  account->last.ns = 0;
  name_main_cause(account, &draft->breakdown);
  account->last.ns = ns;
  return 0;
}

RULE __u64 stolen_from_run(struct task_struct* task, __u32 cpu) {
  const struct cpu_state* state = state_of_cpu(cpu);
  if (!kernel_counts_steal() || !state || !state->stolen_ns) return 0;
  return elapsed_ns(state->stolen_ns - 1, BPF_CORE_READ(task, se.cfs_rq, rq, prev_steal_time_rq));
}

RULE __s32 inner_tid(struct task_struct* task) {
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const __u64 level = BPF_CORE_READ(pid, level);
  return BPF_CORE_READ((struct upid*)((__u64)&pid->numbers + level * bpf_core_type_size(struct upid)), nr);
}

enum visit_depth { SKIP_THREAD, TELL_THREAD, LOOK_AT_THREAD };

RULE __u32 mark_of_sleep(const struct reason_draft* draft, const struct reason_notes* notes,
                         const struct sighting* seen) {
  return seen->switches << 9 | (__u32)(is_sparing() && notes->is_followed) << 8 | draft->posture.state | 1U << 31;
}

RULE bool visits_sparingly(void) { return is_sparing() && control.visit_purpose != VISIT_REPORT; }

/// For a sparing visit. Those of a process that is behind a stall are always wanted.
RULE bool owes_sums(const struct reason_notes* notes, const struct sighting* seen) {
  return (control.visit_purpose == VISIT_SUMS || notes->is_followed) && notes->told_switches != seen->switches + 1;
}

/// Returns a visit_depth.
CHECKED_ONCE int fill_open_account(struct reason_draft* draft, struct thread* thread, const struct sighting* seen) {
  if (!draft || !thread || !seen) return SKIP_THREAD;
  const struct posture* posture = &draft->posture;
  struct task_struct* task = (struct task_struct*)posture->task;
  struct reason_notes* notes = &thread->reasons;
  struct account_record* account = &draft->account;
  struct thread_clock clock = thread->clock;
  if (!thread->epoch) clock_presume(&clock, thread->found_state, thread->found ? control.start_ns : 0);
  if (!clock.since_ns) return SKIP_THREAD;
  if (control.epoch && thread->epoch && seen->switches != thread->switches) clock_lose_track(&clock);
  const bool sleeps = clock_is_sleeping(&clock);
  // After the stop, threads move on and their clocks do not.
  const bool is_still =
      sleeps && seen->state >= STATE_BLOCKED && (!thread->epoch || seen->switches == thread->switches);
  const __u64 now_ns = bpf_ktime_get_ns();
  const struct span open = {elapsed_ns(clock.since_ns, now_ns), clock.state, 0};
  const bool is_settled = is_still && notes->visited == mark_of_sleep(draft, notes, seen);
  const bool is_old_news =
      control.visit_purpose != VISIT_REPORT && (is_settled || open.ns + clock.slept_ns < reason_settings.long_ns);
  if (is_old_news && !(is_sparing() && owes_sums(notes, seen))) return SKIP_THREAD;

  begin_account(account, thread, clock.since_ns - clock.slept_ns);
  account->header = (struct record_header){now_ns, thread->identity.id, (__u16)seen->cpu, RECORD_ACCOUNT, 0};
  account->flags |= ACCOUNT_OPEN;
  account->inner_tid = inner_tid(task);
  account->thread_pointer = thread_pointer(task);
  if (is_old_news) return TELL_THREAD;
  if (sleeps) {
    account->sleep = open;
  } else {
    account->sleep = (struct span){clock.slept_ns, clock.slept_state, 0};
    account->last = open;
    if (clock.state == STATE_WAITING) describe_open_wait(draft, posture->task, seen);
    if (clock.state == STATE_RUNNING) account->stolen_ns = stolen_from_run(task, seen->cpu);
  }
  return is_still ? LOOK_AT_THREAD : TELL_THREAD;
}

/// Returns whether it is worth telling, even sparingly.
RULE bool look_again(struct reason_draft* draft, struct reason_notes* notes, const struct sighting* seen) {
  draft->inquiry.asked_within = -1;
  draft->inquiry.rounds = ITEMS_AT_ONCE;
  look_at_sleep(draft, notes);
  struct look* look = &draft->inquiry.look;
  // A request on a Unix socket leaves no trace once the peer has read it.
  if (notes->has_look && notes->look.hears_unix && notes->look.reason == REASON_PEER &&
      look->reason == REASON_NO_WORK) {
    *look = notes->look;
    look->kind = SLEEP_AFTER_REQUEST;
  }
  if (notes->has_look && notes->look.kind == SLEEP_OWNED_MUTEX && look->kind == SLEEP_MUTEX) *look = notes->look;
  draft->account.look = *look;
  draft->account.flags |= ACCOUNT_HAS_LOOK;
  find_suspects(draft->posture.task, look->file, &draft->account.suspects);
  const __u8 counted = notes->is_seen ? notes->reason : REASON_NO_WORK;
  // A chain may lead to a sleep on a timer or for a child, but only in a process that is behind a stall.
  const __u8 least_idle = !is_sparing() ? REASON_RUNNING : notes->is_followed ? REASON_NO_WORK : REASON_CHILD;
  const bool is_stalled = look->reason < least_idle || reason_is_stall(counted) || look->kind == SLEEP_MAYBE_REPLY;
  const bool has_changed = notes->was_stalled != is_stalled;
  notes->was_stalled = is_stalled;
  if (is_stalled || look->may_ask || draft->account.sleep.ns < reason_settings.long_ns)
    return is_stalled || has_changed;
  // Frames may yet make it a stall. Without them, the loader comes back for them and looks again.
  if (notes->stack || look->reason != REASON_NO_WORK || !notes->may_be_stall || !is_sparing()) {
    notes->visited = mark_of_sleep(draft, notes, seen);
    draft->account.flags |= ACCOUNT_SETTLED;
  }
  return has_changed || !notes->is_seen || notes->may_be_stall;
}

SEC("iter/task")
int visit_account(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  struct reason_draft* draft = reason_draft_at(0);
  if (!task || !draft) return 0;
  struct thread* thread = bpf_task_storage_get(&threads, task, 0, 0);
  if (!thread || !is_followed(thread)) return 0;
  read_posture(task, encode_live_state(task->__state), &draft->posture);
  struct sighting seen = {};
  sight(draft->posture.task, &seen);
  const int depth = fill_open_account(draft, thread, &seen);
  if (depth == SKIP_THREAD) return 0;
  struct reason_notes* notes = &thread->reasons;
  if (depth == LOOK_AT_THREAD && !look_again(draft, notes, &seen) && visits_sparingly()) {
    if (!owes_sums(notes, &seen)) return 0;
    draft->account.sleep.ns = 0;
  }
  if (!draft->account.sleep.ns || !draft_obstacle(draft, draft->posture.task)) draft->account.look.file = 0;
  // The kernel visits a task again if its record did not fit.
  if (bpf_seq_write(context->meta->seq, &draft->account, sizeof(struct visited_account))) {
    notes->visited = 0;
    notes->was_stalled = true;
  } else {
    notes->told_switches = seen.switches + 1;
  }
  return 0;
}

/// For the threads that have been asleep since before they were followed. See `visit_stack`.
SEC("iter/task")
int visit_sleep_stack(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || task->on_cpu || !task->__state || (task->__state & TASK_DEAD)) return 0;
  struct thread* thread = bpf_task_storage_get(&threads, task, 0, 0);
  if (!thread || !is_followed(thread)) return 0;
  if (thread->epoch && elapsed_ns(thread->clock.since_ns, bpf_ktime_get_ns()) < reason_settings.long_ns) return 0;
  const __u64 id = (__u64)thread->identity.id << 32 | task_switches(task) << 1;
  return write_found_stack(context, task, thread, &thread->reasons.stack, id);
}
