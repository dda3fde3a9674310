// Who ends a sleep.
//
// `sched_waking` always runs in the waker, but one more hook on every wakeup costs as much as all else that reasons
// take. `sched_wakeup` runs there too, unless the wakeup is queued for another CPU to finish. Where the kernel tells of
// that, as from Linux 6.5, the waker leaves a note then.
#pragma once

#include "bpf/accounts.bpf.h"

/// A thread can be queued for its wakeup while it is still leaving its CPU.
#define LEAVING_NS 20000ULL

struct queued_waker {
  __u64 entry;  // the address of the target's place in the queue
  __u64 time_ns;
  struct waker waker;
  __u64 padding[3];
};
static_assert(sizeof(struct queued_waker) == 64, "no two may share a cache line");
ARRAY_MAP(queued_wakers, struct queued_waker, 0, ON_DEMAND);

RULE struct queued_waker* queued_waker_for(__u64 entry) {
  const __u32 index = (__u32)(mix(0, entry) >> 32) % QUEUED_WAKERS;
  return bpf_map_lookup_elem(&queued_wakers, &index);
}

CHECKED_ONCE int read_waker_ports(struct waker* waker, __u32 fd) {
  struct file* file = (struct file*)file_at(fd);
  struct sock* sock = file ? sock_of(file, BPF_CORE_READ(file, f_inode)) : 0;
  if (!waker || !sock) return 0;
  waker->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
  waker->remote_port = BPF_CORE_READ(sock, __sk_common.skc_dport);
  return 1;
}

/// Of the running task, as far as it is the waker. Returns whether it has written anything.
RULE bool read_waker(struct waker* waker) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (!task->pid) return false;
  const __u64 count = interrupt_bits();
  if (count && count != SOFTIRQ_OFFSET && count != ~0ULL) return false;
  const struct pt_regs* registers = (const struct pt_regs*)bpf_task_pt_regs(task);
  const __u8 habit = makes_calls(task) ? habit_of(call_abi(task), call_number(registers)) : CALL_OTHER;
  struct thread* thread = bpf_task_storage_get(&threads, task, 0, 0);
  if (!thread) return false;
  const __u32 fd = (__u32)first_call_arg(registers);
  if (habit == CALL_WRITES) {
    thread->reasons.asked_fd = fd + 1;
    waker->wrote = true;
  }
  if (count && (count != SOFTIRQ_OFFSET || habit < CALL_CONNECTS || !read_waker_ports(waker, fd))) return true;
  waker->who = (struct who){thread->identity.tid, thread->identity.pid};
  waker->on_cpu_since_ns = thread->clock.since_ns;
  waker->in_softirq = count != 0;
  return true;
}

RULE bool needs_waker(const struct thread* target) { return UNLIKELY(bpf_jiffies64() >= target->unasked_until); }

/// For the thread that the running task, or an interrupt, is waking.
RULE void note_waker(struct thread* target) {
  if (needs_waker(target) && read_waker(&target->reasons.waker)) target->reasons.has_waker = true;
}

SEC("tp_btf/csd_queue_cpu")
int on_queued_wakeup(__u64* context) {
  enum { TYPE_BITS = 0xf0, WAKEUP = 0x30 };
  const __u64 entry = address_of((const void*)context[3]);
  if (!READ_ONCE(control.epoch) || (BPF_CORE_READ((struct __call_single_node*)entry, u_flags) & TYPE_BITS) != WAKEUP)
    return 0;
  struct queued_waker* note = queued_waker_for(entry);
  if (!note) return 0;
  *note = (struct queued_waker){.entry = entry, .time_ns = bpf_ktime_get_ns()};
  read_waker(&note->waker);
  return 0;
}

/// As a wakeup is finished, before the thread's clock has it. Nobody takes a note that was not needed, so it stays.
RULE void find_waker(struct task_struct* task, struct thread* thread) {
  if (!needs_waker(thread)) return;
  const __u64 entry = address_of(task) + bpf_core_field_offset(task->wake_entry);
  struct queued_waker* note = queued_waker_for(entry);
  if (!note || note->entry != entry || note->time_ns + LEAVING_NS < thread->clock.since_ns) {
    note_waker(thread);
    return;
  }
  thread->reasons.waker = note->waker;
  thread->reasons.has_waker = true;
  note->entry = 0;
}

RULE void note_birth(struct thread* thread, __u64 now_ns) {
  thread->reasons.briefs.since_ns = now_ns;
  thread->reasons.is_newborn = settings.command_pid != 0;
  note_waker(thread);
  thread->reasons.is_seen = true;
}
