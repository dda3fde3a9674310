// What all records in the ring buffers share. Each kind is declared beside its probes, in a NAME_records.h.
#pragma once

#include "bpf/contract.h"

/// Gives a kind of record its number. The second name makes the compiler refuse a number that is used twice.
#define RECORD_KIND(name, number) enum { name = (number), RECORD_NUMBER_##number }

/// A gap travels with the next record that names the task, so it is exact however many records were dropped.
enum record_flag {
  RECORD_TASK_GAP = 1,    // scheduler events of the header's task were missed
  RECORD_TARGET_GAP = 2,  // those of the other task that the record names
  RECORD_CALL_GAP = 4,
  RECORD_ON_CPU = 8,
  RECORD_BY_TASK = 16,
  RECORD_BY_INTERRUPT = 32,
};

struct record_header {
  __u64 time_ns;
  __u32 task;  // 0 for the idle task
  __u16 cpu;
  __u8 type;
  __u8 flags;
};
static_assert(sizeof(struct record_header) == 16, "");

RECORD_KIND(RECORD_TASK, 0);
struct task_record {
  struct record_header header;
  struct identity identity;
};

/// A wait or call above `slower_ns`. These have a ring of their own, which wakes the loader at once.
struct slow_record {
  __u64 end_ns;
  __u64 ns;
  struct identity identity;
  struct row_label label;
  __s64 result;
  __u64 has_args;
  __u64 args[6];
  __u64 time_ns[STATE_COUNT];
  struct limit limit;
  __u64 migrated;
  struct wait_breakdown breakdown;
};
