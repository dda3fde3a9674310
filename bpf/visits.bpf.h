// The loader's visits to every task, which tell what no event does: the spans and calls that are under way.
#pragma once

#include "bpf/call_drafts.bpf.h"
#include "bpf/identity.bpf.h"

/// What the kernel says of a task at this moment.
struct sighting {
  __u32 switches;
  __u32 cpu;
  __s32 call_number;  // of the call that it sleeps in; negative for none
  __u8 call_abi;
  __u8 state;
  bool on_cpu;
  bool is_dead;
  bool is_throttled;
  bool is_described;  // the identity in its storage is current
  __u8 padding[2];
};

/// Leaves out what takes a pointer that the verifier has followed: the call, and `is_described`.
CHECKED_ONCE int sight(__u64 address, struct sighting* seen) {
  struct task_struct* task = (struct task_struct*)address;
  if (!seen) return 0;
  const __u32 state = BPF_CORE_READ(task, __state);
  seen->switches = (__u32)(BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw));
  seen->cpu = task_cpu_at(task);
  seen->call_number = -1;
  seen->on_cpu = is_on_cpu_at(task);
  seen->is_dead = state & TASK_DEAD;
  seen->state = seen->on_cpu ? STATE_RUNNING : state_after_switch(encode_live_state(state));
  seen->is_throttled = kernel_counts_throttling() && BPF_CORE_READ(task, prio) >= MAX_RT_PRIO &&
                       BPF_CORE_READ(task, se.cfs_rq, throttle_count) > 0;
  return 0;
}

/// Names the call that a thread sleeps in, whose entry no probe saw, from the registers that the entry saved.
RULE void sight_call(struct task_struct* task, struct sighting* seen) {
  // One that is stopped has left its call.
  if (task->on_cpu || !makes_calls(task)) return;
  if (!(task->__state & (SWITCH_SLEEPING | SWITCH_UNINTERRUPTIBLE)) ||
      (task->__state & (SWITCH_STOPPED | SWITCH_TRACED)))
    return;
  // A fault or an interrupt saves -1 in place of a number.
  seen->call_number = call_number((const struct pt_regs*)bpf_task_pt_regs(task));
  seen->call_abi = call_abi(task);
}

/// A thread's clock at the last flip, though its events go on. Before its first event in the new epoch changes the
/// clock, that event saves it and then sets the epoch; so the clock is read first here, and the epoch second.
RULE void read_clock_at_flip(struct thread* thread, const struct sighting* seen, struct thread_clock* clock) {
  *clock = thread->clock;
  // Without this check, a missed switch would make a thread look starved. After the stop, all switches are missed.
  const bool has_moved_on = seen->switches != thread->switches || (seen->on_cpu && clock->state == STATE_WAITING);
  const bool missed = control.epoch && has_moved_on;
  const __u32 epoch = __sync_val_compare_and_swap(&thread->epoch, 0, 0);
  if (!epoch) {
    clock_presume(clock, thread->found_state, thread->found ? control.start_ns : 0);
  } else if (epoch == control.epoch) {
    *clock = thread->clock_at_flip;
  } else if (missed) {
    clock_lose_track(clock);
  }
}

/// Whether the kernel agrees that the wait on the thread's clock goes on, as it does not after a missed switch.
RULE bool is_still_waiting(const struct thread* thread, const struct sighting* seen) {
  if (seen->state != STATE_WAITING) return false;
  return !thread->epoch || (thread->clock.state == STATE_WAITING && seen->switches == thread->switches);
}

RULE void read_seen_call(const struct sighting* seen, struct visit* visit) {
  visit->in_call = seen->call_number >= 0;
  visit->call_abi = seen->call_abi;
  visit->call_number = seen->call_number;
}

RULE void read_open_call(const struct call_clock* call, struct visit* visit) {
  visit->in_call = true;
  visit->call_abi = call->abi;
  visit->call_number = call->number;
  visit->call_entry_ns = call->entry_ns;
  visit->call_blocked_ns = call_blocked_ns(call);
  visit->call_asleep_ns = call->switched ? call->time_ns[STATE_ASLEEP] : 0;
}

/// Returns whether the loader wants to hear of the thread. A clock whose `since_ns` is 0 has no span under way: its
/// thread was not born yet, or is dead.
CHECKED_ONCE int fill_visit(__u64 address, struct thread* thread, const struct sighting* seen, struct visit* visit) {
  struct task_struct* task = (struct task_struct*)address;
  if (!thread || !seen || !visit) return 0;
  const __u32 purpose = control.visit_purpose;
  if (purpose == VISIT_FIND) {
    if (READ_ONCE(thread->epoch) || seen->is_dead) return 0;
    thread->found_state = seen->state;
    thread->found = true;
  }
  *visit = (struct visit){.identity = thread->identity,
                          .stack = thread->stack,
                          .sleep_stack = thread->reasons.stack,
                          .cpu = seen->cpu,
                          .on_cpu = seen->on_cpu};
  if (!seen->is_described) read_scoped_identity(address, thread, &visit->identity);

  if (purpose == VISIT_FIND) {
    clock_presume(&visit->clock, thread->found_state, control.start_ns);
    if (visit->identity.calls_in_scope) read_seen_call(seen, visit);
    return settings.record_sched || (settings.count_calls && visit->in_call);
  }
  if (purpose == VISIT_WAITING) {
    visit->clock = thread->clock;
    visit->throttled = seen->is_throttled;
    return visit->identity.in_scope && is_still_waiting(thread, seen);
  }
  read_clock_at_flip(thread, seen, &visit->clock);
  if (settings.count_calls && purpose == VISIT_CALLS) {
    if (!visit->identity.calls_in_scope || !(thread->call.open || clock_is_sleeping(&visit->clock))) return 0;
    thread->call.open ? read_open_call(&thread->call, visit) : read_seen_call(seen, visit);
    read_comm(task, &visit->identity.comm);  // where no row needs names, the probes do not follow them
  } else if (purpose == VISIT_REPORT) {
    if (!visit->identity.in_scope && visit->clock.state != STATE_RUNNING) return 0;
    // A thread that is stuck fires no probe, so only this keeps the notes on its cgroup's ancestors from being evicted.
    const __u64 cgroup = visit->identity.process.cgroup;
    if (visit->clock.state != STATE_ASLEEP || !bpf_map_lookup_elem(&cgroup_notes, &cgroup)) {
      note_lineage((__u64)task_cgroup(task));
    }
    visit->throttled = seen->is_throttled;
  }
  return 1;
}

SEC("iter/task")
int visit_task(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task) return 0;
  struct thread* thread = storage_of(task);
  if (!thread) return 0;
  provide_call_draft(task);
  // Once the probes run, describing a thread is left to them, unless none has.
  if (control.visit_purpose == VISIT_PREPARE || !thread->described) refresh(task, thread);
  if (control.visit_purpose == VISIT_PREPARE) {
    if (thread->identity.tid == settings.own_pid) note_namespace_top(address_of(task));
    counters.counts_throttling = kernel_counts_throttling();
    counters.counts_steal = kernel_counts_steal();
    return 0;
  }
  const __u64 address = address_of(task);
  struct sighting seen = {};
  sight(address, &seen);
  seen.is_described = identity_is_current(task, thread);
  if (settings.count_calls || settings.record_calls) sight_call(task, &seen);
  struct visit visit = {};
  if (fill_visit(address, thread, &seen, &visit)) bpf_seq_write(context->meta->seq, &visit, sizeof(visit));
  return 0;
}
