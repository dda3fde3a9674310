// The program's part of a stack.
//
// The walk follows a rule for each address, which the loader has learned from unwind tables. Where there is none yet,
// the rest of the stack is copied: the loader unwinds that, and adds the rules that it used.
#pragma once

#include "bpf/go_stacks.bpf.h"
#include "bpf/stack_draft.bpf.h"

#define HASHED_AT_ONCE 32
#define MAX_LIKELY_STACK_BYTES (64 << 20)

ARRAY_MAP(frame_rules, struct rule_bucket, BPF_F_MMAPABLE, ON_DEMAND);

#ifdef __TARGET_ARCH_arm64
RULE bool is_32_bit(const __u64* registers) { return registers[USER_MODE] & ARM64_PSR_MODE32; }
RULE __u64 link_register(const __u64* registers) { return registers[USER_LINK]; }
RULE __u64 without_signature(__u64 address) { return address & ((1ULL << 48) - 1); }
#else
RULE bool is_32_bit(const __u64* registers) { return (__u16)registers[USER_MODE] == X86_USER32_CS; }
RULE __u64 link_register(const __u64* registers __attribute__((unused))) { return 0; }
RULE __u64 without_signature(__u64 address) { return address; }
#endif

RULE void skip_user_stack(struct stack_draft* draft) {
  struct stack_record* record = &draft->record;
  record->user_frames = record->copied_words = record->other_words = record->has_holes = 0;
  record->end = WALK_WHOLE;
  record->space = draft->user_hash = 0;
}

/// Leaves `end` at WALK_HANDED_OVER if there is a user stack to walk.
RULE void begin_user_stack(struct task_struct* task, const struct thread* thread, struct stack_draft* draft) {
  struct stack_record* record = &draft->record;
  record->pid = thread->identity.pid;
  record->tid = thread->identity.tid;
  skip_user_stack(draft);
  draft->kernel_end = (__u64)bpf_task_pt_regs(task);
  bpf_probe_read_kernel(record->registers, sizeof(record->registers), (const void*)READ_ONCE(draft->kernel_end));
  struct mm_struct* mm = task->mm;
  // In the middle of an exec, the registers are still those of the old program.
  if (!mm || (task->flags & PF_KTHREAD) || !mm->start_code || !record->registers[USER_PC]) return;
  const __u64 process = mix(mix(settings.seed, (__u64)task->tgid), task->group_leader->start_time);
  record->space = draft->user_hash = mix(mix(process, task->self_exec_id), mm->exec_vm);
  record->end = WALK_HANDED_OVER;
  if (UNLIKELY(is_32_bit(record->registers))) {
    draft->words[0] = record->registers[USER_PC];
    draft->user_hash = mix(draft->user_hash, draft->words[0]);
    record->user_frames = 1;
    record->end = WALK_NO_UNWIND_TABLE;
  }
}

/// The main thread's stack ends where the kernel began it, and that of a pthread below its thread pointer.
RULE __u64 stack_room(struct task_struct* task, __u64 sp) {
  const __u64 main_end = BPF_CORE_READ(task, mm, start_stack);
  const __u64 thread_end = thread_pointer(task);
  const __u64 main_room = main_end >= sp ? main_end - sp : ~0ULL;
  return thread_end >= sp && thread_end - sp < main_room ? thread_end - sp : main_room;
}

RULE union frame_rule find_rule(__u64 space, __u64 pc) {
  const __u64 key = rule_key(space, pc);
  const __u32 index = rule_bucket_of(key);
  const struct rule_bucket* bucket = bpf_map_lookup_elem(&frame_rules, &index);
  for (int way = 0; bucket && way < RULES_PER_BUCKET; way++) {
    const union frame_rule rule = {READ_ONCE(bucket->rules[way].word)};
    if (rule.tag == rule_tag_of(key)) return rule;
  }
  return (union frame_rule){0};
}

RULE int end_walk(struct stack_draft* draft, __u8 end) {
  draft->record.end = end;
  draft->user_hash = mix(draft->user_hash, end);
  return 0;
}

RULE bool read_user_words(__u64* words, __u32 count, __u64 address) {
  return bpf_probe_read_user(words, count * sizeof(__u64), (const void*)address) == 0;
}

/// Adds the frame that the registers are in, and moves them to its caller. Returns whether the walk goes on.
CHECKED_ONCE int step_out(struct stack_draft* draft) {
  if (!draft) return 0;
  __u64* registers = draft->record.registers;
  __u64 depth = draft->record.user_frames;
  const union frame_rule rule = find_rule(draft->record.space, registers[USER_PC] - (depth != 0));
  if (!rule.word) return 0;
  OPAQUE(depth);
  if (depth >= MAX_USER_FRAMES) return 0;
  draft->words[depth] = registers[USER_PC];
  draft->record.user_frames++;
  draft->user_hash = mix(draft->user_hash, registers[USER_PC]);
  if (rule.kind == FRAME_OUTERMOST) return end_walk(draft, WALK_WHOLE);

  const bool guessed = rule.kind == FRAME_GUESSED;
  const __u8 failure = guessed ? WALK_NO_UNWIND_TABLE : WALK_UNREADABLE;
  const __u64 cfa = (rule.kind == FRAME_FROM_SP ? registers[USER_SP] : registers[USER_FP]) + rule.cfa_words * 8ULL;
  // A table may lead to another stack, as Go's does from C to its goroutine.
  if (guessed && cfa < registers[USER_SP]) return end_walk(draft, failure);
  __u64 saved[2] = {registers[USER_FP], depth ? 0 : link_register(registers)};
  const __u64 fp_place = cfa - rule.fp_words * 8ULL;
  if (rule.return_place == RETURN_ABOVE_FP) {
    if (!read_user_words(saved, 2, fp_place)) return end_walk(draft, failure);
  } else {
    if (rule.fp_words && !read_user_words(&saved[0], 1, fp_place)) return end_walk(draft, failure);
    if (rule.return_place == RETURN_BELOW_CFA && !read_user_words(&saved[1], 1, cfa - 8)) {
      return end_walk(draft, failure);
    }
  }
  if (!saved[1]) return end_walk(draft, guessed ? failure : WALK_WHOLE);
  registers[USER_FP] = saved[0];
  registers[USER_PC] = without_signature(saved[1]);
  registers[USER_SP] = cfa;
  return 1;
}

/// Copies up to the end of a page. Returns whether there is more.
CHECKED_ONCE int copy_page(struct stack_draft* draft) {
  if (!draft) return 0;
  struct stack_record* record = &draft->record;
  const __u64 most = MAX_COPY_WORDS - record->other_words;
  const __u64 room = record->stack_room / 8 < most ? record->stack_room / 8 : most;
  const __u64 from = record->registers[USER_SP] + record->copied_words * 8ULL;
  __u64 count = PAGE_WORDS - from / 8 % PAGE_WORDS;
  if (count > room - record->copied_words) count = room - record->copied_words;
  __u64 first = (__u64)record->user_frames + record->copied_words;
  OPAQUE(count);
  OPAQUE(first);
  if (count == 0 || count > PAGE_WORDS || first > MAX_USER_FRAMES + MAX_COPY_WORDS) return 0;
  if (bpf_probe_read_user(&draft->words[first], (__u32)(count * 8), (const void*)from)) {
    // A large buffer on the stack has no pages until it is used. Without a known end, this is more likely the end.
    if (record->stack_room > MAX_LIKELY_STACK_BYTES) return 0;
    record->has_holes = true;
  }
  record->copied_words += (__u32)count;
  return 1;
}

/// All ones if so. It has no branch, since the verifier would try both ways for every word.
RULE __u64 mask_if_within(__u64 word, __u64 start, __u64 end) {
  __s64 sign = (__s64)((word - end) & ~(word - start));
  OPAQUE(sign);
  sign >>= 63;
  OPAQUE(sign);
  return (__u64)sign;
}

/// Turns counters and pointers into the heap into 0, so that copies of one stack mostly get one id, and are sent once.
RULE __u64 if_it_may_be_code(const struct stack_draft* draft, __u64 word) {
  const __u64 data = mask_if_within(word, 0, 1ULL << 32) | mask_if_within(word, draft->heap_start, draft->heap_end);
  return word & (~data | mask_if_within(word, draft->code_start, draft->code_end));
}

/// Returns whether there is more.
CHECKED_ONCE int hash_copy(struct stack_draft* draft, __u64 part) {
  if (!draft) return 0;
  const __u64 end = (__u64)draft->record.user_frames + draft->record.copied_words;
  __u64 first = draft->record.user_frames + part * HASHED_AT_ONCE;
  const __u64 left = end - first;
  if (first >= end) return 0;
  OPAQUE(first);
  if (first > MAX_USER_FRAMES + MAX_COPY_WORDS) return 0;
  const __u64* words = &draft->words[first];
  __u64 sum = 0;
  for (__u64 i = 0; i < HASHED_AT_ONCE && i < left; i++)
    sum += mix(mix(settings.seed, i), if_it_may_be_code(draft, words[i]));
  draft->user_hash = mix(draft->user_hash, sum);
  return 1;
}

CHECKED_ONCE int copy_user_stack(struct stack_draft* draft) {
  if (!draft) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  struct mm_struct* mm = task->mm;
  draft->code_start = mm->start_code;
  draft->code_end = mm->end_code;
  draft->heap_start = mm->start_brk;
  draft->heap_end = mm->brk;
  const __u64* registers = draft->record.registers;
  draft->record.stack_room = stack_room(task, registers[USER_SP]);
  for (int page = 0; page <= MAX_COPY_WORDS / PAGE_WORDS && copy_page(draft); page++) continue;
  copy_other_stack(draft);
  const __u64 hash = mix(mix(mix(draft->user_hash, registers[USER_PC]), registers[USER_SP]), link_register(registers));
  draft->user_hash = mix(hash, if_it_may_be_code(draft, registers[USER_FP]));
  for (__u64 part = 0; part < MAX_COPY_WORDS / HASHED_AT_ONCE && hash_copy(draft, part); part++) continue;
  return 0;
}

CHECKED_ONCE int walk_user_stack(struct stack_draft* draft) {
  if (!draft) return 0;
  if (!settings.copies_stacks) {
    for (int depth = 0; depth < MAX_USER_FRAMES; depth++) {
      if (!step_out(draft)) break;
    }
  }
  if (LIKELY(draft->record.end != WALK_HANDED_OVER)) return 0;
  if (draft->record.user_frames >= MAX_USER_FRAMES) return end_walk(draft, WALK_TOO_DEEP);
  find_other_stack(draft, thread_pointer(bpf_get_current_task_btf()));
  return copy_user_stack(draft);
}
