// Samples of running code. They also tell what no switch does: interrupts, reclaim and spinning for a lock.
#pragma once

#include "bpf/accounts.bpf.h"

RULE struct sample_record* sample_in(struct reason_draft* draft) { return (struct sample_record*)&draft->file - 1; }

/// Returns the bytes of the file that follows the record.
CHECKED_ONCE int describe_spin(struct reason_draft* draft) {
  if (!draft) return 0;
  const struct posture* posture = &draft->posture;
  struct sample_record* sample = sample_in(draft);
  const bool has_file = habit_of(posture->abi, posture->call) > CALL_EPOLL;
  const __u64 file = has_file ? file_of(posture->task, (__u32)posture->args[0]) : 0;
  find_suspects(posture->task, file, &sample->suspects);
  if (!sample->suspects.inode_lock.tid) return 0;
  draft_file_of(&draft->file, file, posture->task);
  return (int)sizeof(struct text_record) + draft->file.record.length;
}

// No sample can fall in a device's interrupt. So those are timed, and each period that they take is given to a sample.

SEC("raw_tp/irq_handler_entry")
int on_interrupt(void) {
  struct reason_draft* draft = reason_draft_at(bpf_get_smp_processor_id() + 1);
  if (draft) draft->interrupt_since_ns = bpf_ktime_get_ns();
  return 0;
}

SEC("raw_tp/irq_handler_exit")
int on_interrupt_end(__u64* context) {
  struct irqaction* action = (struct irqaction*)context[1];
  struct reason_draft* draft = reason_draft_at(bpf_get_smp_processor_id() + 1);
  if (!draft || !draft->interrupt_since_ns || !READ_ONCE(control.epoch)) return 0;
  // The one that completes a period names it, so each device gets its share.
  if (draft->interrupted_ns < reason_settings.sample_period_ns)
    draft->interrupt_name = (__u64)BPF_CORE_READ(action, name);
  draft->interrupted_ns += elapsed_ns(draft->interrupt_since_ns, bpf_ktime_get_ns());
  return 0;
}

/// It runs in a timer's interrupt, which no switch probe can be under, so they share their drafts.
SEC("perf_event")
int on_sample(void* context) {
  struct outlet outlet;
  if (!READ_ONCE(control.epoch) || !open_outlet(&outlet)) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = task->pid ? bpf_task_storage_get(&threads, task, 0, 0) : 0;
  if (thread) refresh(task, thread);
  const bool follows = thread && is_followed(thread) && announce(thread);
  struct stack_draft* stack = stack_draft_at(outlet.cpu + 1);
  struct reason_draft* draft = reason_draft_at(outlet.cpu + 1);
  if (!stack || !draft) return 0;
  struct sample_record* sample = sample_in(draft);
  *sample = (struct sample_record){};
  if (draft->interrupted_ns >= reason_settings.sample_period_ns) {
    draft->interrupted_ns -= reason_settings.sample_period_ns;
    bpf_probe_read_kernel_str(sample->interrupt.text, COMM_BYTES, (const void*)draft->interrupt_name);
  }
  // Interrupts also delay whoever waits for this CPU.
  if (!follows && !sample->interrupt.text[0] && !(interrupt_bits() & SOFTIRQ_OFFSET)) return 0;
  __u64 file_bytes = 0;
  skip_user_stack(stack);
  stack->record.kernel_frames =
      frames_in(bpf_get_stack(context, stack->record.kernel, sizeof(stack->record.kernel), 0));
  // Without a recording, only what the kernel does can matter.
  if (is_sparing() && !settings.record_sched && !stack->record.kernel_frames && !sample->interrupt.text[0]) return 0;
  stack->is_sample = true;
  hash_kernel_stack(stack);
  if (thread && follows) {
    sample->header.task = thread->identity.id;
    sample->who = (struct who){thread->identity.tid, thread->identity.pid};
    sample->parent_pid = thread->identity.parent_pid;
    if (!is_sparing() || (settings.record_sched && thread->reasons.is_followed)) {
      begin_user_stack(task, thread, stack);
      if (stack->record.end == WALK_HANDED_OVER) walk_user_stack(stack);
    }
    read_posture(task, SWITCH_RUNNABLE, &draft->posture);
    if (stack->record.kernel_frames) file_bytes = (__u32)describe_spin(draft);
  }
  name_stack(stack, &sample->stack);
  stack->is_sample = false;
  send_copy(&outlet, &sample->header, RECORD_SAMPLE, sizeof(*sample) + file_bytes,
            sizeof(*sample) + sizeof(draft->file), COPY_USUAL);
  return 0;
}
