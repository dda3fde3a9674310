// What the probes and their loader agree on: settings, tables and counters. Records are in records.h.
#pragma once

#include "bpf/rules/buckets.h"
#include "bpf/rules/call_clock.h"
#include "bpf/rules/causes.h"
#include "bpf/rules/key_groups.h"

#define MAX_CPUS 8192
#define MAX_COMM_PATTERNS 16
#define MAX_CALL_NUMBER 1024
#define MAX_SHARDS 16
#define MAX_ROWS 16384  // per bank; a slot in either bank must fit 16 bits
#define INDEX_BITS 15
#define CGROUP_NAME_BYTES 256
#define MAX_CGROUP_DEPTH 32
#define FIRST_OUTSIDE_TID (1 << 22)
#define SEVERAL_CPUS 0xffffffffU
#define SLOW_SPANS_PER_SECOND 100

/// In the order of LossReason.
enum loss_reason {
  LOSS_RING_FULL,
  LOSS_MISSED_SWITCH,
  LOSS_PROBE_SKIPPED,
  LOSS_NO_TASK_STORAGE,
  LOSS_TRUNCATED,
  LOSS_BAD_RECORD,
  LOSS_RATE_LIMITED,
  LOSS_CULPRITS_FULL,
  LOSS_STACKS_FULL,
  LOSS_FAILED_WALK,
  LOSS_COUNT,
};

/// Bits for the fields that set rows apart.
enum key_field {
  KEY_TID = 1,
  KEY_PID = 2,
  KEY_COMM = 4,
  KEY_PROCESS_COMM = 8,
  KEY_CGROUP = 16,
  KEY_CPU = 32,
  KEY_SYSCALL = 64,
};

enum scope_kind { SCOPE_PID, SCOPE_TID, SCOPE_CGROUP };

struct scope_key {
  __u64 kind;
  __u64 value;
};

struct comm_pattern {
  union comm text;
  union comm mask;
};

/// The kernel's preempt count.
struct interrupt_count {
  __u64 mask;            // the bits that are set in an interrupt; 0 if they are not to be read
  __s64 from_run_queue;  // on x86, where it is a per-CPU variable, as the run queue is
};

/// Read-only once the probes are loaded, so the verifier drops the code for whatever is off.
struct settings {
  __u64 seed;
  __u64 slower_ns;
  __u64 pid_namespace;  // 0 for the machine's own
  __u64 ring_wake_bytes;
  __u64 stack_slower_ns;
  __u64 named_ns;  // when the pids and tids were named; a task that is born later only has the same number
  struct interrupt_count interrupts;
  __s32 own_pid;
  __s32 command_pid;  // 0 unless CMD narrows the scope
  __u32 max_rows;
  __u32 max_blames;
  __u32 max_stack_rows;
  __u32 shard_mask;
  __u32 ring_count;
  __u32 comm_count;
  __u8 wait_key;
  __u8 call_key;
  bool count_waits;
  bool count_calls;
  bool record_sched;
  bool record_calls;
  bool report_slow;
  bool shards_are_shared;  // some CPUs have the same shard, so updates must be atomic
  bool watch_identity;     // something depends on a task's current name or cgroup
  bool by_pids;
  bool by_tids;
  bool by_cgroups;
  bool by_cpus;
  bool by_calls;
  bool cgroup_v1;
  bool sends_events;
  bool record_stacks;
  bool copies_stacks;  // all of them, rather than those that the probes have no rules for
  bool spills;         // tables grow past their banks
  bool with_children;  // of the pids
  __u8 stack_states;   // a bit for each state whose time is added up by stack
  bool finds_reasons;
  bool times_functions;
  __u8 padding;
  struct comm_pattern comms[MAX_COMM_PATTERNS];
  __u64 cpus[MAX_CPUS / 64];
  __u64 calls[ABI_COUNT][MAX_CALL_NUMBER / 64];
};
static_assert(sizeof(struct settings) == 2168, "");

enum visit_purpose {
  VISIT_PREPARE,  // before the start: give each task its storage, outside the scheduler's locks
  VISIT_FIND,     // just after it: note the state of each task that no event has shown yet
  VISIT_REPORT,   // after a flip: tell the spans that were under way at that moment
  VISIT_CALLS,    // after a flip: tell the calls in scope that are under way
  VISIT_WAITING,  // at any time: tell the waits in scope that are truly under way
  VISIT_STALLS,   // at any time: tell the spans under way, but for idle sleeps that were told before
  VISIT_SUMS,     // the same, and the short spans that have not been told
  VISIT_LIST,     // at any time: tell who is alive
};

/// What the loader writes while the probes run. Every event reads it, so it has a cache line to itself.
struct control {
  __u64 start_ns;
  __u32 epoch;  // 0 while nothing is counted; its lowest bit picks the bank
  __u32 visit_purpose;
  __u32 stack_generation;   // goes into the ids of stacks, so that the loader can forget old ones
  __u32 scope_generation;   // rises after the scope's cgroups change, so that every identity is read again
  __u32 follow_generation;  // rises after the processes change that are followed outside the scope
  bool takes_early_stacks;  // while the epoch is 0
  __u8 padding[35];
} __attribute__((aligned(64)));

/// What the probes write, other than tables.
struct counters {
  __u32 rows_used[2];
  __u32 blames_used[2];
  __u32 stack_rows_used[2];
  __u32 last_task_id;
  __u32 slow_spans;
  __u64 slow_second;
  __u64 namespace_top;     // of the loader's cgroup namespace
  __u64 outside_children;  // of the scope's pids
  bool counts_throttling;
  bool counts_steal;
  __u8 padding[6];
} __attribute__((aligned(64)));

struct cpu_state {
  __u64 switches;  // the run queue's own count, when we last saw it
  __u64 run_queue;
  __u32 records;
  __u32 records_at_wakeup;
  __u64 unsent_gap;
  __u64 stolen_ns;        // the run queue's total, plus one, when we last saw it
  __u64 effort_until_ns;  // see `can_afford`
  __u64 lost[LOSS_COUNT];
};
static_assert(sizeof(struct cpu_state) == 128, "");

/// Who a thread is. Its tid and pids are those of the loader's namespace, or else from FIRST_OUTSIDE_TID on.
struct identity {
  struct holder process;
  union comm comm;
  __u32 id;
  __s32 tid;
  __s32 pid;
  __s32 parent_pid;
  bool in_scope;
  bool calls_in_scope;
  __u8 padding[6];
};
static_assert(sizeof(struct identity) == 80, "");

/// New entries go to a table's hash map once its bank is this full. The rest of the bank is for the moments in which
/// the kernel has no memory at hand.
RULE __u64 spill_level(__u64 capacity) { return capacity - capacity / 8; }

/// Each bank starts with one overflow row of each kind for each shard. Only those use the last two kinds.
enum row_kind { ROW_WAITS, ROW_CALLS, ROW_FAILED_CALLS, ROW_RESTARTED_CALLS, ROW_KINDS };

/// The first wait or call of a row. The loader takes from it just the fields that rows are grouped by.
struct row_label {
  __u32 cpu;
  __s32 number;
  __u16 error_code;  // calls that fail differently have rows of their own
  __u8 abi;
  __u8 kind;
  __u32 padding;
};

struct row {
  __u64 fingerprint;
  __u64 sum_ns;
  __u64 max_ns;
  __u64 inverted_min_ns;       // so that a zeroed row is empty
  __u64 time_ns[STATE_COUNT];  // without what `sum_ns` implies: whole waits, or the running part of calls
  __u64 cause_ns[CAUSE_COUNT];
  __u32 buckets[BUCKET_COUNT];
  struct row_label label;
  struct identity identity;
  __u8 padding[64 - (48 + 8 * CAUSE_COUNT) % 64];
};
static_assert(sizeof(struct row) % 64 == 0, "no two rows may share a cache line");

#define DEADLINE_BUDGET (~0ULL)

struct limit {
  __u64 cgroup;  // or DEADLINE_BUDGET
  __u32 quota_us;
  __u32 period_us;
  __u64 refilled_ns;
};

/// A row's time behind one culprit or, if `limit.cgroup` is set, under one quota.
struct blame {
  __u64 fingerprint;
  __u64 ns;
  __u64 row;  // its fingerprint
  __u32 cpu;
  __u32 padding;
  struct holder holder;
  struct limit limit;
};
static_assert(sizeof(struct blame) == 96, "");

/// Noted when a task is first seen in a cgroup, so that the name outlives the cgroup.
struct cgroup_note {
  __u64 parent;        // 0 at the top
  __u64 throttled_ns;  // its quota's total when we last looked
  __u64 throttled_at_ns;
  __u64 complete;
  char name[CGROUP_NAME_BYTES];
};

/// What the task iterator tells of one thread.
struct visit {
  struct identity identity;
  struct thread_clock clock;
  __u64 stack;
  __u64 sleep_stack;
  __u64 call_entry_ns;  // 0 if the entry was not seen
  __u64 call_blocked_ns;
  __u64 call_asleep_ns;
  __s32 call_number;
  __u32 cpu;
  bool on_cpu;
  bool throttled;
  bool in_call;
  __u8 call_abi;
  __u8 padding[4];
};
static_assert(sizeof(struct visit) == 160, "");

#define VISITS_PER_RUN 32

/// How far the visits to the tasks outside the loader's pid namespace have come, and the latest of them.
struct outside_walk {
  __u32 next_pid;  // as the machine has it
  __u32 count;
  struct visit visits[VISITS_PER_RUN];
};
