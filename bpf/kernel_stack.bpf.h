// The kernel's part of a stack.
//
// The kernel's unwinder takes about a microsecond, and threads block in the same few places again and again. A
// function's frame has a fixed size, so if each return address of an earlier stack is in its old place, the stack is
// the same. Checking that is several times quicker.
#pragma once

#include "bpf/stack_draft.bpf.h"

/// The probe and its callers, whose return addresses may lie below `kernel_base`.
#define PROBE_FRAMES 3

#ifdef __TARGET_ARCH_arm64
// Its return addresses are signed for each task, so they would not match. And its unwinder only follows frame pointers.
#define REMEMBERS_PATHS false
#else
#define REMEMBERS_PATHS true
#endif

/// Without a branch, which the verifier would follow both ways at each turn of a loop.
RULE __u64 one_if_equal(__u64 a, __u64 b) {
  __u64 below = (a ^ b) - 1;
  OPAQUE(below);
  return (below & ~(a ^ b)) >> 63;
}

RULE bool slot_holds(const struct stack_draft* draft, const struct kernel_path* path, __u64 slot) {
  __u64 value = 0;
  const __s64 place = path->places[slot];
  __s64 from_end = place >> 63;
  OPAQUE(from_end);
  const __u64 origin = draft->kernel_base + ((draft->kernel_end - draft->kernel_base) & (__u64)from_end);
  bpf_probe_read_kernel(&value, sizeof(value), (const __u64*)origin + place);
  return value == path->values[slot];
}

/// Returns whether the thread is on this path, whose frames are then in the draft.
CHECKED_ONCE int recognize_path(struct stack_draft* draft, const struct kernel_path* path) {
  if (!draft || !path || !path->slot_count) return 0;
  for (__u64 slot = 0; slot < PATH_SLOTS && slot < path->slot_count; slot++) {
    if (!slot_holds(draft, path, slot)) return 0;
  }
  __builtin_memcpy(draft->record.kernel, path->frames, sizeof(path->frames));
  draft->record.kernel_frames = path->frame_count;
  draft->kernel_hash = path->hash;
  return 1;
}

/// Notes a word if it is one of the path's return addresses. Returns a bit for each frame that it matches.
CHECKED_ONCE int note_slot(struct kernel_path* path, __u64 value, __u32 place, __u32 words) {
  if (!path) return 0;
  __u64 matches = 0;
  for (__u64 frame = 0; frame < PATH_FRAMES && frame < path->frame_count; frame++) {
    matches |= one_if_equal(path->frames[frame], value) << frame;
  }
  if (!matches) return 0;
  __u64 slot = path->slot_count++;
  OPAQUE(slot);
  if (slot < PATH_SLOTS) {
    // The kernel may leave a gap of random size below the outermost frame.
    path->places[slot] = (__s16)(matches >> (path->frame_count - 1) ? place - words : place);
    path->values[slot] = value;
  }
  return (int)matches;
}

/// Earlier calls leave return addresses behind, which look like the true ones. So every match is noted.
CHECKED_ONCE int learn_path(struct stack_draft* draft, struct kernel_path* path) {
  if (!draft || !path) return 0;
  path->hash = draft->kernel_hash;
  path->frame_count = draft->record.kernel_frames;
  path->slot_count = 0;
  __u64 bytes = draft->kernel_end - draft->kernel_base;
  OPAQUE(bytes);
  if (bytes > sizeof(draft->kernel_words) || path->frame_count > PATH_FRAMES) return 0;
  if (path->frame_count <= PROBE_FRAMES + 1) return 0;
  if (bpf_probe_read_kernel(draft->kernel_words, (__u32)bytes, (const void*)draft->kernel_base)) return 0;
  __builtin_memcpy(path->frames, draft->record.kernel, sizeof(path->frames));
  __u32 found = (1U << PROBE_FRAMES) - 1;
  for (__u64 place = 0; place < PAGE_WORDS; place++) {
    const __u64 words = (draft->kernel_end - draft->kernel_base) / 8;
    if (place >= words) break;
    found |= (__u32)note_slot(path, draft->kernel_words[place], (__u32)place, (__u32)words);
  }
  if (found != (1ULL << path->frame_count) - 1 || path->slot_count > PATH_SLOTS) path->slot_count = 0;
  return 0;
}

/// The stack is that of the path, so a slot that has changed held only a leftover.
CHECKED_ONCE int drop_if_leftover(const struct stack_draft* draft, struct kernel_path* path, __u64 slot) {
  if (!draft || !path) return 0;
  __u64 last = path->slot_count - 1;
  OPAQUE(last);
  if (last >= PATH_SLOTS || slot >= PATH_SLOTS || slot > last || slot_holds(draft, path, slot)) return 0;
  // Unless it was the only one with its value: then a frame on this path varies in size.
  const __u64 value = path->values[slot];
  __u64 copies = 0;
  for (__u64 other = 0; other < PATH_SLOTS && other < path->slot_count; other++) {
    copies += one_if_equal(path->values[other], value);
  }
  const bool of_probe = value == path->frames[0] || value == path->frames[1];
  path->places[slot] = path->places[last];
  path->values[slot] = path->values[last];
  path->slot_count = copies > 1 || of_probe ? (__u32)last : 0;
  return 0;
}

CHECKED_ONCE int hash_kernel_stack(struct stack_draft* draft) {
  if (!draft) return 0;
  __u64 hash = settings.seed;
  for (__u64 frame = 0; frame < MAX_KERNEL_FRAMES && frame < draft->record.kernel_frames; frame++) {
    hash = mix(hash, draft->record.kernel[frame]);
  }
  draft->kernel_hash = hash;
  return 0;
}

/// For a stack that the kernel has just walked. It takes the path's place only if it comes twice in a row.
CHECKED_ONCE int remember_path(struct stack_draft* draft, struct kernel_path* path) {
  if (!draft || !path) return 0;
  hash_kernel_stack(draft);
  const __u64 hash = draft->kernel_hash;
  if (!REMEMBERS_PATHS) return 0;
  if (hash == path->hash) {
    for (__u64 slot = PATH_SLOTS; slot > 0 && path->slot_count; slot--) drop_if_leftover(draft, path, slot - 1);
  } else if (hash == path->rival_hash) {
    learn_path(draft, path);
  }
  path->rival_hash = hash;
  return 0;
}

RULE __u32 frames_in(long bytes) { return bytes > 0 ? (__u32)bytes / sizeof(__u64) : 0; }

/// `hint` picks the path to try: the same hint should mostly mean the same stack.
RULE void take_kernel_stack(__u64* context, struct stack_draft* draft, __u64 hint) {
  __u64 index = hint % KERNEL_PATHS;
  OPAQUE(index);
  struct kernel_path* path = &draft->paths[index % KERNEL_PATHS];
  draft->kernel_base = (__u64)context;
  if (LIKELY(recognize_path(draft, path))) return;
  draft->record.kernel_frames =
      frames_in(bpf_get_stack(context, draft->record.kernel, sizeof(draft->record.kernel), 0));
  remember_path(draft, path);
}
