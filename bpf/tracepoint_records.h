// What the generic probe and its loader tell each other of a tracepoint.
#pragma once

#include "bpf/records.h"

#define MAX_TRACEPOINT_BYTES 8192  // the kernel builds none longer

RECORD_KIND(RECORD_TRACEPOINT, 9);
/// The tracepoint's own record follows, and then unused room.
struct tracepoint_record {
  struct record_header header;
  __u32 index;
  __u32 bytes;
};
static_assert(sizeof(struct tracepoint_record) == 24, "");

enum tracepoint_flag {
  TRACEPOINT_RELATIVE = 1,  // the last dynamic field is a `__rel_loc`
  TRACEPOINT_KEEP_OWN = 2,  // the loader's own events are recorded too
};

/// What the generic probe knows of the tracepoint that it runs at.
union tracepoint_cookie {
  __u64 word;
  struct {
    __u16 index;
    __u16 fixed_bytes;
    __u16 last_place;  // the offset of the last dynamic field, or 0
    __u16 flags;
  };
};
