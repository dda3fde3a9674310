// The life of a task: its birth, its execs, and the loader's visits.
#pragma once

#include "bpf/identity.bpf.h"

/// Creates the child's storage here, since allocating under a run queue's lock can fail.
SEC("tp_btf/task_newtask")
int on_new_task(__u64* context) {
  struct thread* child = storage_of((struct task_struct*)context[0]);
  if (!child || !settings.command_pid) return 0;
  const struct thread* parent = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), 0, 0);
  child->in_command = parent && parent->in_command;
  child->described = false;
  return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64* context) {
  struct task_struct* task = (struct task_struct*)context[0];
  if (shown_tid(address_of(task)) != settings.command_pid) return 0;
  struct thread* thread = storage_of(task);
  if (!thread) return 0;
  thread->in_command = true;
  thread->described = false;
  return 0;
}

RULE __u8 observed_state(struct task_struct* task) {
  return task->on_cpu ? STATE_RUNNING : state_after_switch(encode_state(task, task->__state));
}

RULE bool is_throttled(struct task_struct* task) {
  return kernel_counts_throttling() && task->prio >= MAX_RT_PRIO && task_queue(task)->throttle_count > 0;
}

/// A thread's clock at the last flip, though its events go on. Before its first event in the new epoch changes the
/// clock, that event saves it and then sets the epoch; so the clock is read first here, and the epoch second.
RULE void read_clock_at_flip(struct task_struct* task, struct thread* thread, struct thread_clock* clock) {
  *clock = thread->clock;
  // Without this check, a missed switch would make a thread look starved. After the stop, all switches are missed.
  const bool has_moved_on = task_switches(task) != thread->switches || (task->on_cpu && clock->state == STATE_WAITING);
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
RULE bool is_still_waiting(struct task_struct* task, const struct thread* thread) {
  if (observed_state(task) != STATE_WAITING) return false;
  return !thread->epoch || (thread->clock.state == STATE_WAITING && task_switches(task) == thread->switches);
}

/// Names the call that a thread sleeps in, whose entry no probe saw, from the registers that the entry saved.
RULE void find_call(struct task_struct* task, struct visit* visit) {
  enum { PF_IO_WORKER = 0x10, PF_USER_WORKER = 0x4000 };
  // Those threads make no calls, whatever their registers hold. One that is stopped has left its call.
  if (task->on_cpu || !task->mm || (task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER))) return;
  if (!(task->__state & (SWITCH_SLEEPING | SWITCH_UNINTERRUPTIBLE)) ||
      (task->__state & (SWITCH_STOPPED | SWITCH_TRACED)))
    return;
  // A fault or an interrupt saves -1 in place of a number.
  visit->call_number = call_number((const struct pt_regs*)bpf_task_pt_regs(task));
  visit->call_abi = call_abi(task);
  visit->in_call = visit->call_number >= 0;
}

RULE void read_open_call(const struct call_clock* call, struct visit* visit) {
  visit->in_call = true;
  visit->call_abi = call->abi;
  visit->call_number = call->number;
  visit->call_entry_ns = call->entry_ns;
  visit->call_blocked_ns = call_blocked_ns(call);
  visit->call_asleep_ns = call->switched ? call->time_ns[STATE_ASLEEP] : 0;
}

/// A clock whose `since_ns` is 0 has no span under way: its thread was not born yet, or is dead.
SEC("iter/task")
int visit_task(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task) return 0;
  struct thread* thread = storage_of(task);
  if (!thread) return 0;
  // Once the probes run, describing a thread is left to them, unless none has.
  if (control.visit_purpose == VISIT_PREPARE || !thread->described) refresh(task, thread);
  if (control.visit_purpose == VISIT_PREPARE) {
    if (thread->identity.tid == settings.own_pid) counters.own_cgroup = thread->identity.process.cgroup;
    counters.counts_throttling = kernel_counts_throttling();
    return 0;
  }
  if (control.visit_purpose == VISIT_RESCOPE) {
    thread->css_set = 0;  // as if it had changed cgroups
    return 0;
  }
  if (control.visit_purpose == VISIT_FIND) {
    if (READ_ONCE(thread->epoch) || (task->__state & TASK_DEAD)) return 0;
    thread->found_state = observed_state(task);
    thread->found = true;
  }

  struct visit visit = {.identity = thread->identity, .cpu = task_cpu(task), .on_cpu = task->on_cpu};
  visit.stack = thread->stack;
  if (!identity_is_current(task, thread)) read_scoped_identity(address_of(task), thread, &visit.identity);
  if (control.visit_purpose == VISIT_FIND) {
    clock_presume(&visit.clock, thread->found_state, control.start_ns);
    if ((settings.count_calls || settings.record_calls) && visit.identity.calls_in_scope) find_call(task, &visit);
    if (!settings.record_sched && !(settings.count_calls && visit.in_call)) return 0;
  } else if (control.visit_purpose == VISIT_WAITING) {
    if (!visit.identity.in_scope || !is_still_waiting(task, thread)) return 0;
    visit.clock = thread->clock;
    visit.throttled = is_throttled(task);
  } else if (settings.count_calls && control.visit_purpose == VISIT_CALLS) {
    read_clock_at_flip(task, thread, &visit.clock);
    if (!visit.identity.calls_in_scope) return 0;
    if (thread->call.open) {
      read_open_call(&thread->call, &visit);
    } else if (clock_is_sleeping(&visit.clock)) {
      find_call(task, &visit);
    } else {
      return 0;
    }
    read_comm(task, &visit.identity.comm);  // where no row needs names, the probes do not follow them
  } else if (control.visit_purpose == VISIT_REPORT) {
    read_clock_at_flip(task, thread, &visit.clock);
    if (!visit.identity.in_scope && visit.clock.state != STATE_RUNNING) return 0;
    // A thread that is stuck fires no probe, so only this keeps the notes on its cgroup's ancestors from being evicted.
    if (visit.clock.state != STATE_ASLEEP || !bpf_map_lookup_elem(&cgroup_notes, &visit.identity.process.cgroup)) {
      note_lineage((__u64)task_cgroup(task));
    }
    visit.throttled = is_throttled(task);
  }
  bpf_seq_write(context->meta->seq, &visit, sizeof(visit));
  return 0;
}
