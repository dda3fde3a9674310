// What the probes and their loader tell each other of call stacks.
//
// A stack is known by a keyed hash, its id; 0 stands for none. The probes define an id once, in a record.
#pragma once

#include "bpf/records.h"

#define MAX_KERNEL_FRAMES 64
#define MAX_USER_FRAMES 256
#define MAX_COPY_WORDS 4096
#define RULE_BUCKET_BITS 14
#define RULES_PER_BUCKET 4
#define KNOWN_STACK_BUCKETS 32768
#define RESERVED_STACK_ROWS 1

/// Places in the kernel's `struct pt_regs`, taken as words. Debuggers and perf rely on them, so they do not move.
enum user_register {
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
  USER_FP = 29,
  USER_LINK = 30,
  USER_SP = 31,
  USER_PC = 32,
  USER_MODE = 33,
  USER_CALL = 35,
  USER_REGISTERS = 36,
#else
  USER_FP = 4,
  USER_CALL = 15,
  USER_PC = 16,
  USER_MODE = 17,
  USER_SP = 19,
  USER_REGISTERS = 20,
#endif
};

/// The first five are in the order of StackCut.
enum walk_end {
  WALK_WHOLE,
  WALK_NO_FRAME_POINTER,
  WALK_NO_UNWIND_TABLE,
  WALK_TOO_DEEP,
  WALK_UNREADABLE,
  WALK_HANDED_OVER,  // the loader goes on from `registers`
};

/// The stack of a Go program's thread that the walk was not on.
struct other_stack {
  __u64 task;  // the runtime's `g`, whose second word is `end`
  __u64 start;
  __u64 end;
};

RECORD_KIND(RECORD_STACK, 11);
/// The user frames follow, innermost first, and then the words that were copied from the stack pointer up.
struct stack_record {
  struct record_header header;
  __u64 id;
  __u64 space;       // stands for a process, until it execs or the amount of code that it maps changes
  __u64 stack_room;  // bytes from the stack pointer to the stack's end; all ones if that is not known
  __s32 pid;
  __s32 tid;
  __u32 kernel_frames;
  __u32 user_frames;
  __u32 copied_words;
  __u16 other_words;  // the last of those are from `other`
  __u8 has_holes;     // pages that were not in memory are zeros in the copy
  __u8 end;           // a walk_end
  struct other_stack other;
  __u64 registers[USER_REGISTERS];  // after any user frames, only pc, sp and fp hold
  __u64 kernel[MAX_KERNEL_FRAMES];
};

enum frame_kind {
  FRAME_GUESSED,  // no table covers the code, so it is taken to keep a frame pointer
  FRAME_FROM_SP,
  FRAME_FROM_FP,
  FRAME_OUTERMOST,
};

enum return_place { RETURN_IN_LINK, RETURN_BELOW_CFA, RETURN_ABOVE_FP };

/// How to get from one address to its caller. The CFA is the caller's stack pointer. A rule is one word, so that the
/// loader can replace it while probes read it.
union frame_rule {
  __u64 word;
  struct {
    __u64 kind : 2;
    __u64 return_place : 2;
    __u64 cfa_words : 14;  // above sp or fp
    __u64 fp_words : 14;   // the caller's fp is saved this far below the CFA; 0 if it is still in its register
    __u64 tag : 32;
  };
};
#define MAX_RULE_WORDS ((1 << 14) - 1)

struct rule_bucket {
  union frame_rule rules[RULES_PER_BUCKET];
};

/// For a return address, `pc` is one less.
RULE __u64 rule_key(__u64 space, __u64 pc) {
  const __u64 key = (space ^ pc) * 0x9e3779b97f4a7c15ULL;
  return (key ^ (key >> 32)) * 0xd6e8feb86659fd93ULL;
}

RULE __u32 rule_bucket_of(__u64 key) { return (__u32)(key >> (64 - RULE_BUCKET_BITS)); }

/// Never 0, as that of an empty place is.
RULE __u32 rule_tag_of(__u64 key) { return (__u32)(key >> 16) | 1; }

/// A thread's time under one stack. The first row of each bank takes whatever finds no room.
struct stack_row {
  __u64 fingerprint;
  __u64 stack;
  struct {
    __u64 ns;
    __u64 count;
  } spans[STATE_UNKNOWN - STATE_WAITING];  // by state, from STATE_WAITING on
  struct identity identity;
};
