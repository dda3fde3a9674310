// What the loader cannot read in /proc: the kernel's names for its own code, and when a process last ran a new program.
#pragma once

#include "bpf/identity.bpf.h"
#include "bpf/symbol_records.h"

const char kernel_name_format[] = "%ps";
char kernel_name[KERNEL_NAME_BYTES];

ARRAY_MAP(exec_notes, struct exec_note, BPF_F_MMAPABLE, ON_DEMAND);

/// The loader runs this, which takes no capability. Returns whether `kernel_name` has the answer.
SEC("raw_tp")
int name_kernel_code(__u64* context) {
  __u64 address = context[0];
  return bpf_snprintf(kernel_name, sizeof(kernel_name), kernel_name_format, &address, sizeof(address)) > 0;
}

/// An exec renames its task between dropping the old program and mapping the new. Its own tracepoint comes only after
/// /proc has begun to show that.
SEC("tp_btf/task_rename")
int on_new_program(__u64* context) {
  struct task_struct* task = (struct task_struct*)context[0];
  struct mm_struct* mm = task->mm;
  if (!mm || mm->start_code) return 0;
  const int pid = shown_tid((__u64)bpf_get_current_task());
  const __u32 index = (__u32)pid % EXEC_NOTES;
  struct exec_note* note = bpf_map_lookup_elem(&exec_notes, &index);
  if (note) *note = (struct exec_note){bpf_ktime_get_ns(), pid};
  return 0;
}
