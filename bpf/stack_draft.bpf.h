// The room in which a CPU takes a stack.
#pragma once

#include "bpf/rings.bpf.h"
#include "bpf/stack_records.h"

#define PAGE_WORDS 512  // of the smallest page
#define THREAD_LOCAL_WORDS 32
#define KERNEL_PATHS 64
#define PATH_FRAMES 32
#define PATH_SLOTS 48

/// A kernel stack that has been walked, and where on the stack its return addresses lay.
struct kernel_path {
  __u64 hash;
  __u64 rival_hash;  // of the last other stack that came to this place
  __u32 frame_count;
  __u32 slot_count;          // 0 if it cannot be told by its slots
  __s16 places[PATH_SLOTS];  // in words above `kernel_base` or, if negative, from `kernel_end`
  __u64 values[PATH_SLOTS];
  __u64 frames[PATH_FRAMES];
};

struct stack_draft {
  __u64 user_hash;
  __u64 kernel_hash;
  __u64 kernel_base;  // the probe's arguments, which lie on the kernel stack below all frames of interest
  __u64 kernel_end;
  __u64 code_start, code_end, heap_start, heap_end;
  __u64 is_sample;
  __u64 thread_locals[THREAD_LOCAL_WORDS];
  __u64 go_task[8];
  struct stack_record record;
  __u64 words[MAX_USER_FRAMES + MAX_COPY_WORDS + PAGE_WORDS];
  __u64 kernel_words[PAGE_WORDS];
  struct kernel_path paths[KERNEL_PATHS];
};

/// The first is the task iterator's, and then each CPU has one.
ARRAY_MAP(stack_drafts, struct stack_draft, 0, ON_DEMAND);

RULE struct stack_draft* stack_draft_at(__u32 index) { return bpf_map_lookup_elem(&stack_drafts, &index); }
