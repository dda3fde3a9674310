// The places where a function is probed, and the steps by which its fields are read there.
#pragma once

#include "bpf/rules/types.h"

#define MAX_FIELDS 8          // those of --field and --where together
#define MAX_FIELD_STEPS 96    // of one site
#define FIELD_TEXT_BYTES 256  // of one text
#define CALL_TEXT_BYTES 512   // of all texts of one call
#define SITE_REGISTERS 32

/// An entry and an exit belong to one call if they have the same function, copy, process and frame. A site's frame is a
/// register plus an offset, and must come to what the stack pointer was before the call instruction: DWARF's CFA.
enum site_role {
  SITE_ENTRY,
  SITE_EXIT,
  SITE_MARK,  // a moment, without a duration
};

enum site_flag {
  SITE_IN_GO = 1,          // frames count from the top of the goroutine's stack, which moves
  SITE_BY_THREAD = 2,      // the thread stands for the frame, as between two USDT probes
  SITE_HEADS_LOOP = 4,     // an entry that the call's own code can jump back to
  SITE_NEEDS_LANDING = 8,  // an entry of a call that may be seen again only there where it returns to. On x86-64 that
                           // address is just below the frame; on arm64, in x30
  SITE_ON_RET = 16,        // the instruction is x86-64's one-byte `ret`
  SITE_IS_STEPPED = 32,    // the kernel cannot emulate the instruction, and so takes a second trap
  SITE_HEADS_CIRCLE = 64,  // with SITE_HEADS_LOOP: only other functions' tail calls lead back, so each round is a call
  SITE_MAY_JOIN = 128,  // an exit outside the function's own code, which a handler or another call may come to as well
};

/// Among the landings, of one that was planned with its function, at that distance from the entry.
RULE __u64 planned_landing_key(__u32 function, __s32 distance) { return (__u64)function << 32 | (__u32)distance; }

/// Steps work on one value. A field's steps start by setting it, and end with STEP_KEEP, STEP_SAVE or STEP_REQUIRE.
/// After a step that fails, the rest of that field's are passed over.
enum field_op {
  STEP_END,
  STEP_REGISTER,  // register `size`, by DWARF's number, plus `operand`. In the kernel: see KERNEL_RESULT
  STEP_CONSTANT,  // `operand`
  STEP_ADDRESS,   // where the site's instruction is in memory, plus `operand`
  STEP_SAVED,     // at an exit: what STEP_SAVE left for `field` at the entry, or its failure
  STEP_FAIL,      // fails with the field_status in `size`

  STEP_LOAD,         // the `size` bytes, up to 8, at the value plus `operand`. It fails if the value is 0
  STEP_ADD,          // plus `operand`. If `size` is not 0, it fails if the value is 0
  STEP_BITS,         // `size` bits from bit `shift` on
  STEP_SIGNED_BITS,  // the same, with the top one as their sign
  STEP_OBJECT,       // the value is the address of the call's object, unless it has one
  STEP_LENGTH,       // the value is the length of the next text, which otherwise ends at a zero
  STEP_TEXT,         // the text at the value, of at most `operand` bytes. The value becomes its `text_hash`

  STEP_KEEP,     // as `field`
  STEP_SAVE,     // for STEP_SAVED
  STEP_REQUIRE,  // the call is dropped unless the value compares with `operand` as `size` says; `shift` is 1 if signed
};

/// The bits of STEP_REQUIRE's `size`: what the value may be. A field that failed is none of them.
enum field_order { FIELD_LESS = 1, FIELD_EQUAL = 2, FIELD_GREATER = 4 };

/// A kernel function's registers are its arguments' words from 0 on, and this one.
#define KERNEL_RESULT 16

enum field_status {
  FIELD_UNREAD,  // the call did not get to where it is read
  FIELD_READ,
  FIELD_CUT,  // a text, of which there is more
  FIELD_NULL_POINTER,
  FIELD_UNREADABLE,
  FIELD_OPTIMIZED_OUT,
  FIELD_IN_VECTOR_REGISTER,
  FIELD_TOO_COMPLEX,  // the compiler's expression for its place is
  FIELD_NOT_HERE,     // this function has no such name, though another one has
  FIELD_STATUS_COUNT,
};

struct field_step {
  __s64 operand;
  __u8 op;
  __u8 field;
  __u8 size;
  __u8 shift;
  __u32 padding;
};

/// A text's hash starts as its length, and takes in each 8 bytes of it, the last padded with zeros.
RULE __u64 text_hash(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return hash ^ (hash >> 32);
}
