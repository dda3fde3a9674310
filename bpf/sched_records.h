// The scheduler's records.
#pragma once

#include "bpf/records.h"

RECORD_KIND(RECORD_SWITCH, 1);
struct switch_record {
  struct record_header header;
  __u64 throttled_ns;
  __u32 next;
  __u16 prev_state;
  __u8 prev_prio;  // plus one: deadline tasks have -1
  __u8 next_prio;
};
static_assert(sizeof(struct switch_record) == 32, "");

struct stack_switch_record {
  struct switch_record change;
  __u64 stack;
};

RECORD_KIND(RECORD_WAKING, 2);
RECORD_KIND(RECORD_WAKEUP, 3);
RECORD_KIND(RECORD_WAKEUP_NEW, 4);
struct wake_record {
  struct record_header header;
  __u32 target;
  __u16 target_cpu;
  __s16 prio;
};
static_assert(sizeof(struct wake_record) == 24, "");

RECORD_KIND(RECORD_MIGRATE, 5);
struct migrate_record {
  struct record_header header;
  __u64 throttled_ns;
  __u32 target;
  __u16 from_cpu;
  __u16 to_cpu;
  __s16 prio;
  __u8 padding[6];
};
static_assert(sizeof(struct migrate_record) == 40, "");

RECORD_KIND(RECORD_THROTTLE, 6);
struct throttle_record {
  struct record_header header;
  struct limit limit;
};
