// The scratch space of the probes on functions.
#pragma once

#include "bpf/fields.bpf.h"

struct call_draft {
  struct field_machine machine;
  struct open_call call;  // at an entry
  __u64 key;
  __u64 read_for;  // the key, plus the site's number, once that site's fields have been read
};

TASK_MAP(call_drafts, struct call_draft);

/// The program that reads fields must not create a draft. It could sleep in the allocator, and until it woke, the
/// kernel would refuse storage to other tasks on that CPU.
RULE void provide_call_draft(struct task_struct* task) {
  if (function_settings.reads_user_fields) bpf_task_storage_get(&call_drafts, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
}
