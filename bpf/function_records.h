// What the probes of functions and their loader tell each other.
#pragma once

#include "bpf/records.h"
#include "bpf/rules/reasons.h"
#include "bpf/rules/sites.h"

#define MAX_SITES 65536
#define MAX_SITE_STEPS 65536  // of all sites
#define MAX_PROBED_FUNCTIONS 8192
#define MAX_OPEN_CALLS 131072
#define MAX_NESTED_PAIRS 64
#define MAX_LANDINGS 16384
#define KERNEL_DRAFTS_PER_CPU 4
#define SITE_PAGE_BYTES 4096  // a file's offset and its address agree in the bits below this

/// Read-only, as `settings` is.
struct function_settings {
  __u64 told_from_ns;
  __u32 max_rows;
  __u32 shard_mask;
  __u8 key_fields;  // how many of the first fields set rows apart
  bool counts;
  bool tells;
  bool counts_hits;
  bool idle_in_scope;
  bool may_set_registers;
  bool reads_user_fields;
  bool never;  // false, which the compiler cannot know
};

/// What the loader writes while the probes run.
struct function_control {
  __u64 gap_ns;           // some probes were off at this time, so an earlier call may have ended unseen
  __u32 trap_ns;          // what the kernel takes for a uprobe's hit
  __u32 step_ns;          // more, where it steps over the instruction
  bool is_attaching;      // so a function may have only some of its probes
  bool finishes_returns;  // the kernel lets a probe stand in for an instruction
  __u8 padding[46];
} __attribute__((aligned(64)));

/// A ProbeSite, under the cookie of its probe.
struct site {
  __u32 function;
  __u32 copy;
  __u32 first_step;  // 0 for none
  __s32 frame_offset;
  __u16 page_offset;
  __u16 turn_offset;
  __u8 role;
  __u8 flags;
  __u8 frame_register;
  bool runs_last;  // of those at its address
};

/// For each function and CPU.
struct site_hits {
  __u64 count;
  __u64 cost_ns;
};

/// Running has no entry, nor has what is unexplained: each is a remainder.
struct time_away {
  __u64 state_ns[STATE_COUNT];
  __u64 reason_ns[REASON_COUNT];
};

/// Kept with each thread.
struct function_notes {
  struct time_away away;  // since the start
  __u32 open;             // no fewer than the calls that it is in
  __u32 padding;
};

#define FIELD_SAVED 0x80  // in a status: the value is only where the exit is to start from

struct call_fields {
  __u64 object;
  __u64 values[MAX_FIELDS];
  __u8 statuses[MAX_FIELDS];
  __u8 first_words[MAX_FIELDS];  // of texts
  __u16 lengths[MAX_FIELDS];
  __u32 words_used;
  __u32 is_dropped;
  __u64 words[CALL_TEXT_BYTES / 8];
};

/// In the order of FunctionCall::Outcome.
enum call_outcome { OUTCOME_RETURNED, OUTCOME_INSTANT, OUTCOME_NEVER_RETURNED, OUTCOME_UNTIMED, OUTCOME_UNDER_WAY };

RECORD_KIND(RECORD_FUNCTION, 15);
/// It ends after the words that are used.
struct function_record {
  struct record_header header;
  __u64 start_ns;
  __u64 ns;
  __u64 strand;
  __u32 function;
  __u8 outcome;
  bool was_away;  // or else `away` means nothing
  __u8 padding[2];
  struct time_away away;
  struct call_fields fields;
};

/// Until it ends, `record.away` is its thread's at the entry.
struct open_call {
  struct identity identity;
  __u64 frame;           // in Go, from the top of the stack
  __u64 return_address;  // 0 if the frame does not hold it
  __u64 stack[2];        // a goroutine's bounds
  __u64 pair_depth;      // between USDT probes, the stack pointer at the first
  __u64 thread_pointer;  // which is at the top of its own stack in any thread but the main one
  __u32 link;            // on arm64, the half of the return address that is never signed; 0 if it is not known
  __u32 switches;
  __u8 turn;
  bool may_end_unseen;
  bool outlasted_run;  // it returned once nothing was counted any more
  __u8 padding[5];
  struct function_record record;
};

/// `row.label.number` is the function. The first row of each bank takes what finds no room.
struct function_row {
  struct row row;
  __u64 reason_ns[REASON_COUNT];
  __u32 outcomes[OUTCOME_UNDER_WAY];
  struct call_fields fields;
  __u8 padding[(64 - (8 * REASON_COUNT + 16 + sizeof(struct call_fields)) % 64)];
};

RECORD_KIND(RECORD_LANDING, 16);
/// Asks for a probe at an address that a call returns to.
struct landing_record {
  struct record_header header;
  __u64 key;  // in the map of landings, where the loader answers with 1
  __u64 address;
  __s32 pid;
  __u32 function;
};

/// A thread that may be in a call.
struct caller_visit {
  struct time_away away;
  struct thread_clock clock;  // has the span under way
  __u64 stack_pointer;        // when it last entered the kernel
  __u32 id;
  __u32 reason;  // of its last sleep
};
