// One accessor for each fact whose place differs between kernels or machines.
#pragma once

#include "bpf/maps.bpf.h"

/// Linux 5.16 moved it into thread_info.
RULE __u32 task_cpu(struct task_struct* task) {
  if (bpf_core_field_exists(task->thread_info.cpu)) return task->thread_info.cpu;
  return ((struct task_struct___old*)task)->cpu;
}

// These two are for a pointer that the verifier has not followed.

RULE __u32 task_cpu_at(struct task_struct* task) {
  if (bpf_core_field_exists(task->thread_info.cpu)) return BPF_CORE_READ(task, thread_info.cpu);
  return BPF_CORE_READ((struct task_struct___old*)task, cpu);
}

RULE bool is_on_cpu_at(struct task_struct* task) { return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) != 0; }

/// Null without CONFIG_FAIR_GROUP_SCHED. Tasks of every scheduling class have one.
RULE struct cfs_rq* task_queue(struct task_struct* task) {
  return bpf_core_field_exists(task->se.cfs_rq) ? task->se.cfs_rq : 0;
}

RULE __u32 task_switches(struct task_struct* task) { return (__u32)(task->nvcsw + task->nivcsw); }

RULE void read_raw_comm(struct task_struct* task, union comm* comm) {
  const __u64* words = (const __u64*)task->comm;
  comm->words[0] = words[0];
  comm->words[1] = words[1];
}

/// Encodes a task's state as the sched_switch tracepoint does, but takes a dead task for one that sleeps.
RULE __u32 encode_live_state(__u32 state) {
  if (LIKELY(state <= SWITCH_SLEEPING)) return state;
  if (state & (TASK_RTLOCK_WAIT | TASK_FROZEN)) return SWITCH_UNINTERRUPTIBLE;
  if ((state & TASK_UNINTERRUPTIBLE) && (state & TASK_NOLOAD)) return SWITCH_IDLE;
  state &= TASK_REPORTED;
  return state ? state & -state : SWITCH_SLEEPING;
}

/// A thread that is exiting can still sleep, so it is dead only once it says so itself.
RULE __u32 encode_state(struct task_struct* task, __u32 state) {
  if (UNLIKELY(state & TASK_DEAD)) return task->exit_state == EXIT_ZOMBIE ? SWITCH_ZOMBIE : SWITCH_DEAD;
  return encode_live_state(state);
}

/// Linux 5.18 added the argument, since a waker on another CPU may already have overwritten the task's own field.
/// But until 6.15 the argument is stale when a pending signal cancels the sleep, which only the field shows.
RULE __u32 switch_prev_state(__u64* context, struct task_struct* prev) {
  if ((bool)context[0]) return SWITCH_PREEMPTED;
  const __u32 state = prev->__state;
  if (state == 0 || !bpf_core_type_exists(btf_trace_sched_switch___with_state)) return encode_state(prev, state);
  return encode_state(prev, (__u32)READ_ONCE(context[3]));
}

/// Decided for each call: a 64-bit x86 program can make 32-bit calls.
RULE __u8 call_abi(struct task_struct* task) {
#ifdef __TARGET_ARCH_arm64
  return (task->thread_info.flags & ARM64_TIF_32BIT) ? ABI_ARM : ABI_ARM64;
#else
  return (task->thread_info.status & X86_TS_COMPAT) ? ABI_I386 : ABI_X86_64;
#endif
}

RULE __s32 call_number(const struct pt_regs* regs) {
#ifdef __TARGET_ARCH_arm64
  return regs->syscallno;
#else
  return (__s32)regs->orig_ax;
#endif
}

/// The others make no calls, whatever their registers hold.
RULE bool makes_calls(struct task_struct* task) {
  return task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER));
}

#ifdef __TARGET_ARCH_arm64
RULE __u64 user_pc(const struct pt_regs* regs) { return regs->pc; }
RULE __u64 thread_pointer(const struct task_struct* task) { return BPF_CORE_READ(task, thread.uw.tp_value); }
RULE __u64 first_call_arg(const struct pt_regs* regs) { return regs->orig_x0; }
#else
RULE __u64 user_pc(const struct pt_regs* regs) { return regs->ip; }
RULE __u64 thread_pointer(const struct task_struct* task) { return BPF_CORE_READ(task, thread.fsbase); }
/// Of a 64-bit call.
RULE __u64 first_call_arg(const struct pt_regs* regs) { return regs->di; }
#endif

RULE void read_call_args(const struct pt_regs* regs, __u8 abi, __u64* args) {
#ifdef __TARGET_ARCH_arm64
  const __u64 mask = abi == ABI_ARM ? 0xffffffffULL : ~0ULL;
  args[0] = regs->orig_x0 & mask;
  args[1] = regs->regs[1] & mask;
  args[2] = regs->regs[2] & mask;
  args[3] = regs->regs[3] & mask;
  args[4] = regs->regs[4] & mask;
  args[5] = regs->regs[5] & mask;
#else
  if (abi == ABI_I386) {
    args[0] = (__u32)regs->bx;
    args[1] = (__u32)regs->cx;
    args[2] = (__u32)regs->dx;
    args[3] = (__u32)regs->si;
    args[4] = (__u32)regs->di;
    args[5] = (__u32)regs->bp;
    // Otherwise the compiler joins the two branches' loads, into ones whose offset the verifier cannot follow.
    asm volatile("" ::: "memory");
    return;
  }
  args[0] = regs->di;
  args[1] = regs->si;
  args[2] = regs->dx;
  args[3] = regs->r10;
  args[4] = regs->r8;
  args[5] = regs->r9;
#endif
}

/// The bits of the preempt count that are set in an interrupt; all of them if that cannot be told.
RULE __u64 interrupt_bits(void) {
  if (!settings.interrupts.mask) return ~0ULL;
  struct task_struct* task = bpf_get_current_task_btf();
#ifdef __TARGET_ARCH_arm64
  const __u64 count = task->thread_info.preempt_count;
#else
  __u32 count = 0;
  if (!bpf_core_field_exists(task->se.cfs_rq)) return ~0ULL;
  const char* run_queue = (const char*)BPF_CORE_READ(task, se.cfs_rq, rq);
  if (bpf_probe_read_kernel(&count, sizeof(count), run_queue + settings.interrupts.from_run_queue)) return ~0ULL;
#endif
  return count & settings.interrupts.mask;
}

/// A flag that says whether the running task itself is at work here, or an interrupt; 0 if that cannot be told.
RULE __u8 context_flag(void) {
  const __u64 bits = interrupt_bits();
  return bits == ~0ULL ? 0 : bits ? RECORD_BY_INTERRUPT : RECORD_BY_TASK;
}

/// The CPU controller's entry in a `subsys` array.
RULE struct cgroup_subsys_state* cpu_controller_in(const void* subsys) {
  struct cgroup_subsys_state* css = 0;
  if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, cpu_cgrp_id)) return 0;
  const __u64 index = bpf_core_enum_value(enum cgroup_subsys_id, cpu_cgrp_id);
  bpf_probe_read_kernel(&css, sizeof(void*), (const char*)subsys + index * sizeof(void*));
  return css;
}

RULE struct cgroup* cgroup_in(struct css_set* set) {
  // On cgroup v2 a task's cgroup need not have the controller enabled, and then the controller's entry is an ancestor.
  if (!settings.cgroup_v1) return BPF_CORE_READ(set, dfl_cgrp);
  struct cgroup_subsys_state* css = cpu_controller_in(&set->subsys);
  return BPF_CORE_READ(css, cgroup);
}

/// Not counting those below it. By Linux 7.3 the count has moved into the cgroup's css.
RULE bool has_own_threads(struct cgroup* cgroup) {
  if (bpf_core_field_exists(cgroup->nr_populated_csets)) return BPF_CORE_READ(cgroup, nr_populated_csets) != 0;
  return !bpf_core_field_exists(cgroup->self.nr_populated_csets) || BPF_CORE_READ(cgroup, self.nr_populated_csets) != 0;
}

RULE struct cgroup* task_cgroup(struct task_struct* task) { return cgroup_in(BPF_CORE_READ(task, cgroups)); }

/// For a pointer that the verifier has not followed, `direct` must be false.
#define QUEUE_FIELD(direct, pointer, field) ((direct) ? (pointer)->field : BPF_CORE_READ(pointer, field))

RULE bool kernel_counts_steal(void) {
  return bpf_core_field_exists(struct rq, prev_steal_time_rq) && bpf_core_field_exists(struct sched_entity, cfs_rq);
}

RULE bool kernel_counts_throttling(void) {
  return bpf_core_field_exists(struct cfs_rq, throttled_clock_self_time) ||
         bpf_core_field_exists(struct cfs_rq, throttled_clock_pelt_time);
}

/// How long a queue has been throttled in all, by its own quota or an ancestor's. Linux 6.6 added a counter for just
/// that; before it, the time for which the queue's load-tracking clock was stopped is the same thing.
RULE __u64 queue_throttled_clock_ns(struct cfs_rq* queue, bool direct) {
  if (bpf_core_field_exists(queue->throttled_clock_self_time)) {
    const __u64 total_ns = QUEUE_FIELD(direct, queue, throttled_clock_self_time);
    const __u64 since_ns = QUEUE_FIELD(direct, queue, throttled_clock_self);
    if (LIKELY(!since_ns)) return total_ns;
    struct rq* run_queue = QUEUE_FIELD(direct, queue, rq);
    return total_ns + elapsed_ns(since_ns, QUEUE_FIELD(direct, run_queue, clock));
  }
  if (!bpf_core_field_exists(queue->throttled_clock_pelt_time)) return 0;
  const __u64 total_ns = QUEUE_FIELD(direct, queue, throttled_clock_pelt_time);
  if (LIKELY(!QUEUE_FIELD(direct, queue, throttle_count))) return total_ns;
  struct rq* run_queue = QUEUE_FIELD(direct, queue, rq);
  const __u64 now_ns = QUEUE_FIELD(direct, run_queue, clock_pelt) - QUEUE_FIELD(direct, run_queue, lost_idle_time);
  return total_ns + elapsed_ns(QUEUE_FIELD(direct, queue, throttled_clock_pelt), now_ns);
}

/// The same cgroup's queue on another CPU, or null. A cgroup has an array of them, or in Linux 7.3 a per-CPU
/// variable, whose copies lie as far apart as the CPUs' run queues do.
RULE struct cfs_rq* queue_on_cpu(struct cfs_rq* queue, __u32 own_cpu, __u32 cpu) {
  struct cfs_rq* const* array = (struct cfs_rq* const*)BPF_CORE_READ(queue, tg, cfs_rq);
  struct cfs_rq* found = 0;
  bpf_probe_read_kernel(&found, sizeof(void*), array + own_cpu);
  if (found == queue) {
    bpf_probe_read_kernel(&found, sizeof(void*), array + cpu);
    return found;
  }
  const struct cpu_state* state = state_of_cpu(cpu);
  if (!state || !state->run_queue) return 0;
  return (struct cfs_rq*)((__u64)queue + state->run_queue - (__u64)BPF_CORE_READ(queue, rq));
}
