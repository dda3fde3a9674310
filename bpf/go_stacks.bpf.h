// A thread of a Go program has two stacks: its goroutine's, and its own for the scheduler and for C. A chain of calls
// can lead from either to the other, so a copy of one comes with the part of the other that is in use.
#pragma once

#include "bpf/stack_draft.bpf.h"

#define MAX_OTHER_STACK_WORDS 1024

/// The start of the runtime's `g`, which is the same from Go 1.16 on.
struct go_task {
  __u64 stack_start, stack_end;
  __u64 unused[4];
  __u64 thread;    // the runtime's `m`, whose first word is the `g` of the thread's own stack
  __u64 saved_sp;  // when the stack was last left
};

/// The place of `curg` in `m` from Go 1.25 on. It was one word further before.
#define GO_THREAD_GOROUTINE 184

/// A read that faults is slow.
RULE bool may_be_pointer(__u64 word) { return word % 8 == 0 && word > 0xffff && word >> 48 == 0; }

/// 0 if there is none.
RULE __u64 user_pointer_at(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof(word), (const void*)address);
  return may_be_pointer(word) ? word : 0;
}

RULE bool is_task_of(struct stack_draft* draft, __u64 task, __u64 thread) {
  struct go_task* read = (struct go_task*)draft->go_task;
  return task && bpf_probe_read_user(read, sizeof(*read), (const void*)task) == 0 && read->thread == thread;
}

/// Returns whether this thread-local word is a `g`. If so, the record tells of the stack that the walk is not on.
CHECKED_ONCE int try_go_task(struct stack_draft* draft, __u64 index) {
  if (!draft || index >= THREAD_LOCAL_WORDS || !may_be_pointer(draft->thread_locals[index])) return 0;
  const __u64 thread = user_pointer_at(draft->thread_locals[index] + __builtin_offsetof(struct go_task, thread));
  if (!thread) return 0;
  struct stack_record* record = &draft->record;
  const struct go_task* read = (struct go_task*)draft->go_task;
  const __u64 own = user_pointer_at(thread);
  __u64 task = user_pointer_at(thread + GO_THREAD_GOROUTINE);
  if (!is_task_of(draft, own, thread)) return 0;
  if (!is_task_of(draft, task, thread)) {
    task = user_pointer_at(thread + GO_THREAD_GOROUTINE + 8);
    if (!is_task_of(draft, task, thread)) return 1;
  }
  if (record->registers[USER_SP] - read->stack_start <= read->stack_end - read->stack_start) {
    task = own;
    if (!is_task_of(draft, task, thread)) return 1;
  }
  // On arm64 a frame pointer is saved below the stack pointer.
  __u64 start = read->saved_sp - 8;
  // A signal, or a call into the vDSO, leaves a stack without saying where. Most goroutines' fit whole.
  if (start < read->stack_start || start >= read->stack_end) start = read->stack_end - MAX_OTHER_STACK_WORDS * 8ULL;
  record->other = (struct other_stack){task, start > read->stack_start ? start : read->stack_start, read->stack_end};
  const __u64 words = (record->other.end - record->other.start) / 8;
  record->other_words = words < MAX_OTHER_STACK_WORDS ? (__u16)words : MAX_OTHER_STACK_WORDS;
  return 1;
}

/// The runtime keeps the current `g` in a thread-local variable, which a linker may put among those of C.
RULE void find_other_stack(struct stack_draft* draft, __u64 thread_pointer) {
#ifdef __TARGET_ARCH_arm64
  bpf_probe_read_user(draft->thread_locals, sizeof(draft->thread_locals), (const void*)thread_pointer);
  // Without cgo, it is only in this register.
  draft->thread_locals[0] = draft->record.registers[28];
  for (__u64 index = 0; index < THREAD_LOCAL_WORDS && !try_go_task(draft, index); index++) continue;
#else
  bpf_probe_read_user(draft->thread_locals, sizeof(draft->thread_locals),
                      (const void*)(thread_pointer - sizeof(draft->thread_locals)));
  for (__u64 index = THREAD_LOCAL_WORDS; index > 0 && !try_go_task(draft, index - 1); index--) continue;
#endif
}

/// After the copy of the stack that the walk is on, which has left room for it.
CHECKED_ONCE int copy_other_stack(struct stack_draft* draft) {
  if (!draft) return 0;
  struct stack_record* record = &draft->record;
  __u64 first = (__u64)record->user_frames + record->copied_words;
  __u64 count = record->other_words;
  OPAQUE(first);
  OPAQUE(count);
  if (count == 0 || count > MAX_OTHER_STACK_WORDS || first > MAX_USER_FRAMES + MAX_COPY_WORDS) return 0;
  if (bpf_probe_read_user(&draft->words[first], (__u32)(count * 8), (const void*)record->other.start)) {
    record->other_words = 0;
  }
  record->copied_words += record->other_words;
  return 0;
}
