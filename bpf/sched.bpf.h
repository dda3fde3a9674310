// The scheduler's probes. Those that change a thread's state run under its run queue's lock, or in the thread itself,
// which orders them. `sched_waking` and the migration of a sleeper do not, and only write a record.
#pragma once

#include "bpf/sched_records.h"
#include "bpf/tasks.bpf.h"
#include "bpf/waits.bpf.h"
#include "bpf/wakers.bpf.h"

const struct holder idle_holder = {.tgid = HOLDER_IDLE};
const struct holder unknown_holder = {.tgid = HOLDER_UNKNOWN};

/// Runs at a thread's first scheduler event in each epoch. The iterator reports the clock as it was at the flip.
CHECKED_ONCE int enter_epoch(struct thread* thread, __u32 epoch, __u32 switches) {
  if (!thread) return 0;
  if (!thread->epoch) {
    clock_presume(&thread->clock, thread->found ? thread->found_state : STATE_UNKNOWN, control.start_ns);
    thread->switches = switches;
    thread->reasons.briefs.since_ns = control.start_ns;
  } else if (settings.watch_identity) {
    thread->described = false;  // which keeps the notes on its cgroups from being evicted
  }
  thread->row_cpu = NO_CACHED_ROW;
  thread->clock_at_flip = thread->clock;
  __sync_lock_test_and_set(&thread->epoch, epoch);
  return 0;
}

/// Gets a thread ready for an event, which is itself `new_switches` of its switches. The kernel counts each task's
/// switches, so one that it did not pass to the probe shows at the task's next event.
RULE void catch_up(struct task_struct* task, struct thread* thread, __u32 epoch, __u32 new_switches) {
  refresh(task, thread);
  const __u32 switches = task_switches(task);
  if (UNLIKELY(thread->epoch != epoch)) enter_epoch(thread, epoch, switches - new_switches);
  if (UNLIKELY(thread->switches + new_switches != switches)) {
    clock_lose_track(&thread->clock);
    leave_gap(thread);
    thread->stack = 0;
  }
  thread->switches = switches;
}

RULE struct thread* follow(struct task_struct* task, __u32 epoch, __u32 new_switches) {
  struct thread* thread = storage_of(task);
  if (thread) catch_up(task, thread, epoch, new_switches);
  return thread;
}

/// Begins a record by the running task about another.
RULE void* begin_event_about(const struct outlet* outlet, __u64 size, __u8 type, struct thread* target) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* current = 0;
  if (task->pid) {
    current = thread_of(task);
    if (!current) return 0;
  }
  // Or the compiler tests a spilled copy of the pid in its place, which Linux 6.1 cannot connect with the pointer.
  OPAQUE(current);
  return begin_event(outlet, size, type, current, target);
}

/// Returns the time.
RULE __u64 record_wake(struct task_struct* task, struct thread* thread, __u8 type, bool on_cpu) {
  struct outlet outlet;
  if (!open_outlet(&outlet)) return 0;
  struct wake_record* record = begin_event_about(&outlet, sizeof(*record), type, thread);
  if (!record) {
    if (type == RECORD_WAKING) return 0;
    leave_gap(thread);
    return bpf_ktime_get_ns();
  }
  const __u64 now_ns = record->header.time_ns;
  if (type != RECORD_WAKING) record->header.flags = take_gap(thread, RECORD_TARGET_GAP) | (on_cpu ? RECORD_ON_CPU : 0);
  // The wakeup itself often runs in an interrupt on the target's CPU, whoever asked for it.
  if (type != RECORD_WAKEUP) record->header.flags |= context_flag();
  record->target = thread->identity.id;
  record->target_cpu = (__u16)task_cpu(task);
  record->prio = (__s16)task->prio;
  send_record(&outlet, record);
  return now_ns;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64* context) {
  struct task_struct* task = (struct task_struct*)context[0];
  if (!READ_ONCE(control.epoch) || !task->pid) return 0;
  struct thread* thread = settings.record_sched ? thread_of(task) : storage_of(task);
  if (thread && settings.record_sched) record_wake(task, thread, RECORD_WAKING, false);
  if (thread && settings.finds_reasons) note_waker(thread);
  return 0;
}

RULE int wake(struct task_struct* task, __u8 type) {
  const __u32 epoch = READ_ONCE(control.epoch);
  if (!epoch || !task->pid) return 0;
  struct thread* thread = storage_of(task);
  if (!thread) return 0;
  // Waking a sleeper touches no row. Who it is, and whether it has missed anything, can wait for its switch.
  if (settings.record_sched || UNLIKELY(thread->epoch != epoch || !clock_is_sleeping(&thread->clock))) {
    catch_up(task, thread, epoch, 0);
  }
  const bool on_cpu = task->on_cpu;
  const __u64 now_ns = settings.record_sched ? record_wake(task, thread, type, on_cpu) : bpf_ktime_get_ns();
  if (type == RECORD_WAKEUP && reason_settings.hooks_queued_wakeups) find_waker(task, thread);
  if (type == RECORD_WAKEUP_NEW) {
    clock_wake_new(&thread->clock, now_ns);
    thread->clock_at_flip.since_ns = 0;
    if (settings.finds_reasons) note_birth(thread, now_ns);
  } else if (!clock_wake(&thread->clock, now_ns, on_cpu)) {
    return 0;
  }
  begin_wait(task, task_queue(task), thread);
  return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64* context) { return wake((struct task_struct*)context[0], RECORD_WAKEUP); }

SEC("tp_btf/sched_wakeup_new")
int on_wakeup_new(__u64* context) {
  struct task_struct* task = (struct task_struct*)context[0];
  // The kernel skips the probe of a birth while another thread is preempted inside it, but never this one.
  if (follows_descent()) beget(task);
  return wake(task, RECORD_WAKEUP_NEW);
}

/// Returns whether the kernel has switched on this CPU since the probe last ran, and counts those switches.
RULE bool missed_switches(struct cpu_state* state, struct cfs_rq* queue) {
  if (!queue) return false;
  struct rq* run_queue = queue->rq;
  const __u64 switches = run_queue->nr_switches;
  const __u64 before = state->switches;
  state->switches = switches;
  if (LIKELY(switches == before + 1)) return false;
  state->run_queue = (__u64)run_queue;
  // Other CPUs' queues show up here while a task is being moved. A CPU's first switch has nothing to compare with.
  if (!before || switches <= before) return false;
  __sync_fetch_and_add(&state->lost[LOSS_MISSED_SWITCH], switches - before - 1);
  return true;
}

CHECKED_ONCE int record_throttle(struct thread* thread, const struct limit* limit) {
  struct outlet outlet;
  if (!thread || !limit || !open_outlet(&outlet)) return 0;
  struct throttle_record* record = begin_event(&outlet, sizeof(*record), RECORD_THROTTLE, thread, 0);
  if (!record) return 0;
  record->limit = *limit;
  send_record(&outlet, record);
  return 0;
}

/// What the hypervisor has taken from this CPU since its last switch.
RULE __u64 take_stolen_ns(struct cpu_state* state, struct cfs_rq* queue, __u64 switches_before) {
  if (!kernel_counts_steal() || !queue) return 0;
  const __u64 before_ns = state->stolen_ns;
  state->stolen_ns = queue->rq->prev_steal_time_rq + 1;
  return before_ns && state->switches == switches_before + 1 ? elapsed_ns(before_ns, state->stolen_ns) : 0;
}

/// Each is a program of its own, so that the lesser ones need not even be verified with the code of the others.
enum switch_extras { PLAIN_SWITCH, WITH_STACKS, WITH_REASONS };

/// Both sides of a switch. A null thread is the idle task, or else `incomplete` is set.
struct handover {
  struct task_struct* prev_task;
  struct task_struct* next_task;
  struct cfs_rq* prev_queue;
  struct cfs_rq* next_queue;
  struct thread* prev;
  struct thread* next;
  __u32 prev_state;
  bool incomplete;
  bool after_gap;
  __u8 padding[2];
};

/// Returns the time.
RULE __u64 record_switch(const struct handover* handover, const struct ended_wait* wait, bool with_stacks) {
  struct outlet outlet;
  if (!open_outlet(&outlet)) return 0;
  if (UNLIKELY(wait->limit.cgroup)) record_throttle(handover->next, &wait->limit);
  const __u64 bytes = with_stacks ? sizeof(struct stack_switch_record) : sizeof(struct switch_record);
  struct switch_record* record =
      handover->incomplete ? 0 : begin_event(&outlet, bytes, RECORD_SWITCH, handover->prev, handover->next);
  if (!record) {
    outlet.state->unsent_gap = true;
    leave_gap(handover->prev);
    leave_gap(handover->next);
    return bpf_ktime_get_ns();
  }
  const __u64 now_ns = record->header.time_ns;
  record->header.flags = take_gap(handover->prev, RECORD_TASK_GAP) | take_gap(handover->next, RECORD_TARGET_GAP);
  if (UNLIKELY(outlet.state->unsent_gap | handover->after_gap)) {
    record->header.flags |= RECORD_TASK_GAP;
    outlet.state->unsent_gap = false;
  }
  record->throttled_ns = wait->throttled_ns;
  record->next = id_of(handover->next);
  record->prev_state = (__u16)handover->prev_state;
  record->prev_prio = (__u8)(handover->prev_task->prio + 1);
  record->next_prio = (__u8)(handover->next_task->prio + 1);
  if (with_stacks) ((struct stack_switch_record*)record)->stack = handover->prev ? handover->prev->stack : 0;
  send_record(&outlet, record);
  return now_ns;
}

RULE bool counts_waits_of(const struct thread* thread, __u32 cpu) {
  return settings.count_waits && thread->identity.in_scope && scope_has_cpu(cpu);
}

/// Returns who held the CPU until now.
RULE const struct holder* switch_out(const struct handover* handover, __u32 cpu, __u32 epoch, __u64 now_ns,
                                     struct span* ended) {
  struct thread* thread = handover->prev;
  if (!thread) return handover->after_gap || handover->incomplete ? &unknown_holder : &idle_holder;
  if (UNLIKELY(handover->after_gap)) clock_lose_track(&thread->clock);
  const struct span ran = clock_switch_out(&thread->clock, now_ns, handover->prev_state);
  *ended = ran;
  if (settings.count_calls) call_add_span(&thread->call, ran);
  if (settings.times_functions && ran.state != STATE_RUNNING) thread->functions.away.state_ns[STATE_UNKNOWN] += ran.ns;
  if (thread->clock.state == STATE_WAITING) begin_wait(handover->prev_task, handover->prev_queue, thread);
  if (UNLIKELY(switch_is_exit(handover->prev_state))) thread->clock.since_ns = 0;
  if (counts_waits_of(thread, cpu)) {
    struct row* row = find_wait_row(thread, cpu, epoch);
    if (row) row_add_span(row, ran);
  }
  return ran.state == STATE_RUNNING ? &thread->identity.process : &unknown_holder;
}

RULE struct arrival switch_in(struct thread* thread, struct cpu_history* history, const struct holder* last,
                              struct ended_wait* wait, bool with_stacks) {
  wait->last_leg.from_ns = leg_start_ns(thread);
  const struct arrival arrival = clock_switch_in(&thread->clock, wait->last_leg.to_ns);
  if (settings.count_calls) {
    call_add_span(&thread->call, arrival.sleep);
    call_add_span(&thread->call, arrival.last);
  }
  if (settings.times_functions) note_time_away(thread, &arrival);
  if (with_stacks && settings.stack_states && thread->identity.in_scope && scope_has_cpu(wait->cpu)) {
    count_under_stack(thread, &arrival, wait->place.epoch);
  }
  if (!history || !counts_waits_of(thread, wait->cpu)) return arrival;
  struct row* row = find_wait_row(thread, wait->cpu, wait->place.epoch);
  if (!row) return arrival;
  wait->place.row = row->fingerprint;
  row_add_span(row, arrival.sleep);
  if (UNLIKELY(!arrival.is_whole_wait)) {
    row_add_span(row, arrival.last);
    return arrival;
  }
  wait->ns = arrival.last.ns;
  wait->place.cpu = thread->migrated ? SEVERAL_CPUS : wait->cpu;
  count_wait(row, thread, history, last, wait);
  return arrival;
}

RULE int follow_switch(__u64* context, __u32 epoch, enum switch_extras extras) {
  const bool with_stacks =
      extras == WITH_STACKS || (extras == WITH_REASONS && (settings.record_stacks | settings.stack_states));
  const __u32 cpu = bpf_get_smp_processor_id();
  struct cpu_state* state = state_of_cpu(cpu);
  if (!state) return 0;

  struct handover handover = {.prev_task = (struct task_struct*)context[1],
                              .next_task = (struct task_struct*)context[2]};
  // Newer verifiers search all of the kernel's types for each pointer taken from a task, on each path that takes it.
  handover.prev_queue = task_queue(handover.prev_task);
  handover.next_queue = task_queue(handover.next_task);
  OPAQUE(handover.prev_queue);
  handover.prev_state = switch_prev_state(context, handover.prev_task);
  const __u64 switches_before = state->switches;
  handover.after_gap = missed_switches(state, handover.next_queue);
  const __u64 stolen_ns = extras == WITH_REASONS ? take_stolen_ns(state, handover.next_queue, switches_before) : 0;
  if (handover.prev_task->pid) {
    handover.prev = follow(handover.prev_task, epoch, 1);
    if (!handover.prev) handover.incomplete = true;
    if (with_stacks && handover.prev) take_stack(context, handover.prev_task, handover.prev, handover.prev_state);
    if (extras == WITH_REASONS && UNLIKELY(switch_is_exit(handover.prev_state))) tell_exit(handover.prev);
  }
  struct ended_wait wait = {.place.epoch = epoch, .cpu = cpu};
  if (handover.next_task->pid) {
    handover.next = follow(handover.next_task, epoch, 0);
    if (!handover.next) handover.incomplete = true;
  }
  if (handover.next && measures_throttling()) {
    wait.throttled_ns = leg_throttled_ns(handover.next_task, handover.next_queue, handover.next);
    if (UNLIKELY(wait.throttled_ns || handover.next->was_throttled)) {
      find_limit(address_of(handover.next_task), handover.next->clock.since_ns, &wait.limit);
    }
  }

  wait.last_leg.to_ns = settings.record_sched ? record_switch(&handover, &wait, with_stacks) : bpf_ktime_get_ns();
  const __u64 now_ns = wait.last_leg.to_ns;
  struct span ran = {};
  __u64 told_ns = 0;
  if (extras == WITH_REASONS && handover.prev && UNLIKELY(has_cut_sleep(handover.prev)) &&
      !switch_is_exit(handover.prev_state)) {
    told_ns = tell_cut_sleep(handover.prev, bpf_get_current_task(), now_ns);
  }
  const struct holder* last = switch_out(&handover, cpu, epoch, now_ns, &ran);
  ran.ns -= told_ns;
  if (extras == WITH_REASONS && handover.prev) account_run(handover.prev, ran, stolen_ns);
  struct cpu_history* history = keeps_histories() ? bpf_map_lookup_elem(&histories, &cpu) : 0;
  if (history) history_push(history, last, now_ns);
  if (handover.next) {
    const bool slept_on = extras == WITH_REASONS && UNLIKELY(clock_is_sleeping(&handover.next->clock));
    told_ns = slept_on ? tell_cut_sleep(handover.next, address_of(handover.next_task), now_ns) : 0;
    struct arrival arrival = switch_in(handover.next, history, last, &wait, with_stacks);
    arrival.last.ns -= told_ns;
    if (extras == WITH_REASONS) account_arrival(handover.next_task, handover.next, &arrival, history, last, &wait);
  }
  // It comes last, where the verifier has few states left to try it in.
  if (extras == WITH_REASONS && handover.prev && clock_is_sleeping(&handover.prev->clock) &&
      handover.prev->clock.since_ns) {
    begin_sleep(context, (struct task_struct*)context[1], handover.prev, handover.prev_state);
  }
  return 0;
}

RULE int take_early_stack(__u64* context) {
  struct task_struct* task = (struct task_struct*)context[1];
  if (!(settings.record_stacks | settings.stack_states) || !READ_ONCE(control.takes_early_stacks) || !task->pid)
    return 0;
  struct thread* thread = thread_of(task);
  if (thread) take_stack(context, task, thread, switch_prev_state(context, task));
  return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64* context) {
  const __u32 epoch = READ_ONCE(control.epoch);
  return epoch ? follow_switch(context, epoch, PLAIN_SWITCH) : 0;
}

SEC("tp_btf/sched_switch")
int on_switch_with_stacks(__u64* context) {
  const __u32 epoch = READ_ONCE(control.epoch);
  return epoch ? follow_switch(context, epoch, WITH_STACKS) : take_early_stack(context);
}

SEC("tp_btf/sched_switch")
int on_switch_with_reasons(__u64* context) {
  const __u32 epoch = READ_ONCE(control.epoch);
  return epoch ? follow_switch(context, epoch, WITH_REASONS) : take_early_stack(context);
}

/// Returns the time.
RULE __u64 record_migration(struct task_struct* task, struct thread* thread, __u32 to_cpu, __u64 throttled_ns) {
  struct outlet outlet;
  if (!open_outlet(&outlet)) return 0;
  struct migrate_record* record = begin_event_about(&outlet, sizeof(*record), RECORD_MIGRATE, thread);
  if (!record) {
    if (thread->clock.state == STATE_WAITING) leave_gap(thread);
    return bpf_ktime_get_ns();
  }
  const __u64 now_ns = record->header.time_ns;
  record->header.flags = take_gap(thread, RECORD_TARGET_GAP);
  record->throttled_ns = throttled_ns;
  record->target = thread->identity.id;
  record->from_cpu = (__u16)task_cpu(task);
  record->to_cpu = (__u16)to_cpu;
  record->prio = (__s16)task->prio;
  send_record(&outlet, record);
  return now_ns;
}

/// Settles the part of a wait that was spent on the CPU which the thread is leaving. The kernel holds that CPU's run
/// queue lock, so its history is ours to extend.
CHECKED_ONCE int close_leg(__u64 address, struct thread* thread, __u32 cpu, __u64 now_ns,
                           const struct throttling* throttled) {
  struct task_struct* task = (struct task_struct*)address;
  struct cpu_history* history = bpf_map_lookup_elem(&histories, &cpu);
  if (!thread || !history || !throttled) return 0;
  struct identity running;
  read_running(task, &running);
  history_push(history, &running.process, now_ns);
  if (!thread->migrated) breakdown_clear(&thread->breakdown);
  const struct window leg = {leg_start_ns(thread), now_ns};
  breakdown_add_leg(&thread->breakdown, history, &thread->identity.process, leg, *throttled);
  return 0;
}

CHECKED_ONCE int begin_leg_on(__u64 address, struct thread* thread, __u32 from_cpu, __u32 to_cpu) {
  struct task_struct* task = (struct task_struct*)address;
  if (!thread || !measures_throttling()) return 0;
  struct cfs_rq* queue = queue_on_cpu(BPF_CORE_READ(task, se.cfs_rq), from_cpu, to_cpu);
  thread->leg.queue = (__u64)queue;
  thread->leg.throttled_clock_ns = queue_throttled_clock_ns(queue, false);
  return 0;
}

SEC("tp_btf/sched_migrate_task")
int on_migrate(__u64* context) {
  struct task_struct* task = (struct task_struct*)context[0];
  const __u32 to_cpu = (__u32)context[1];
  const __u32 epoch = READ_ONCE(control.epoch);
  // Most migrations are of a thread that is about to be woken, and only a recording cares for those.
  if (!epoch || !task->pid || (!settings.record_sched && !task->on_rq)) return 0;
  struct thread* thread = thread_of(task);
  if (!thread) return 0;
  const __u64 throttled_ns = leg_throttled_ns(task, task_queue(task), thread);
  struct limit limit = {};
  if (throttled_ns) find_limit(address_of(task), thread->clock.since_ns, &limit);
  if (settings.record_sched && limit.cgroup) record_throttle(thread, &limit);
  const struct throttling throttled = {throttled_ns, limit.refilled_ns};
  const __u64 now_ns =
      settings.record_sched ? record_migration(task, thread, to_cpu, throttled_ns) : bpf_ktime_get_ns();
  const __u32 from_cpu = task_cpu(task);
  if (thread->clock.state != STATE_WAITING) return 0;
  if (keeps_histories()) close_leg(address_of(task), thread, from_cpu, now_ns, &throttled);
  begin_leg_on(address_of(task), thread, from_cpu, to_cpu);
  thread->leg.start_ns = now_ns;
  thread->migrated = true;
  if (throttled_ns) thread->was_throttled = true;
  return 0;
}
