// The syscall probes for kernels that can preempt a tracepoint's program, as Linux does from 7.2 on.
//
// The kernel runs a program only once at a time on each CPU. So while a thread is preempted inside one, every other
// thread on that CPU goes unseen. And the probes' drafts, plain additions and order of records all assume that nothing
// else runs on their CPU in the meantime.
#pragma once

#include "bpf/calls.bpf.h"

RULE bool details_calls(void) { return settings.record_calls || settings.report_slow; }

/// Goes on two functions beside the tracepoints, where the kernel runs it with preemption off.
SEC("kprobe.multi")
int on_dispatch(void* context) {
  const struct pt_regs* regs = (const struct pt_regs*)bpf_task_pt_regs(bpf_get_current_task_btf());
  if (!bpf_get_attach_cookie(context)) return enter_call(regs, 0, details_calls());
#ifdef __TARGET_ARCH_arm64
  return exit_call(regs->regs[0], details_calls());
#else
  return exit_call(regs->ax, details_calls());
#endif
}

/// The kernel calls those functions only while something is on a syscall tracepoint.
SEC("tp_btf/sys_exit")
int keep_calls_traced(void) { return 0; }

// Without such hooks, the probes stay on the tracepoints and turn preemption off themselves. A few instructions at each
// end remain open to it.

extern void bpf_preempt_disable(void) __ksym __weak;
extern void bpf_preempt_enable(void) __ksym __weak;
extern void bpf_local_irq_save(unsigned long* flags) __ksym __weak;
extern void bpf_local_irq_restore(unsigned long* flags) __ksym __weak;

RULE unsigned long thread_flags(void) { return READ_ONCE(bpf_get_current_task_btf()->thread_info.flags); }

/// Returns what `allow_preemption` needs.
RULE unsigned long forbid_preemption(void) {
  const unsigned long flags = thread_flags();
  bpf_preempt_disable();
  return flags;
}

/// A switch that has fallen due meanwhile changes the thread's flags. With interrupts on, it would happen right here,
/// while the program still counts as running. With them off, it waits for the kernel's next chance, just after.
RULE int allow_preemption(unsigned long flags_before) {
  if (LIKELY(thread_flags() == flags_before)) {
    bpf_preempt_enable();
    return 0;
  }
  unsigned long interrupts;
  bpf_local_irq_save(&interrupts);
  bpf_preempt_enable();
  bpf_local_irq_restore(&interrupts);
  return 0;
}

SEC("tp_btf/sys_enter")
int on_shielded_enter(__u64* context) {
  const unsigned long flags = forbid_preemption();
  enter_call((struct pt_regs*)context[0], &context[1], details_calls());
  return allow_preemption(flags);
}

SEC("tp_btf/sys_exit")
int on_shielded_exit(__u64* context) {
  const unsigned long flags = forbid_preemption();
  exit_call(context[1], details_calls());
  return allow_preemption(flags);
}

// Either way the kernel may still skip a probe: those on functions, while a thread is preempted in the middle of using
// any BPF map. If that takes an exit and the next entry, the exit after them must not end the older call.

/// This CPU's count of skipped exits, at its last switch.
SIZED_MAP(skips_seen, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, __u64, 0, ALWAYS);

/// From that to the kernel's own count. Per-CPU variables lie equally far apart on every CPU.
__u64 skip_counter_distance;

RULE void* object_at(__u64 fd) {
  const struct file* file = (struct file*)file_at((__u32)fd);
  return BPF_CORE_READ(file, private_data);
}

/// The loader runs this once, with its descriptors of the exit probe and of `skips_seen`.
SEC("raw_tp")
int find_skip_counter(const __u64* fds) {
  const struct bpf_prog* program = object_at(fds[0]);
  const struct bpf_array* map = object_at(fds[1]);
  __u64 seen = 0;
  bpf_core_read(&seen, sizeof(seen), &map->pptrs);
  skip_counter_distance =
      (__u64)BPF_CORE_READ(program, stats) + bpf_core_field_offset(struct bpf_prog_stats, misses) - seen;
  return 0;
}

/// Whatever was skipped on this CPU since its last switch belongs to the thread that is leaving it.
SEC("tp_btf/sched_switch")
int on_turn_end(void) {
  const __u32 first = 0;
  __u64* seen = bpf_map_lookup_elem(&skips_seen, &first);
  if (!seen) return 0;
  __u64 skips = 0;
  bpf_probe_read_kernel(&skips, sizeof(skips), (const void*)(address_of(seen) + skip_counter_distance));
  if (LIKELY(skips == *seen)) return 0;
  *seen = skips;
  struct thread* thread = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), 0, 0);
  if (!thread || !thread->call.open) return 0;
  call_abandon(&thread->call);
  count_loss(LOSS_PROBE_SKIPPED);
  return 0;
}
