// The probes' state.
#pragma once

#include "vmlinux/kernel.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/function_records.h"
#include "bpf/reason_records.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define READ_ONCE(place) (*(const volatile typeof(place)*)&(place))

// Weak rather than volatile: the compiler still cannot assume the values, but need not load them at every mention.
const struct settings settings __weak = {};
const struct function_settings function_settings __weak = {};
struct control control;
struct counters counters;

/// The part of a wait that a thread spends on one CPU's queue.
struct leg {
  __u64 start_ns;
  __u64 throttled_clock_ns;  // the queue's, at the start
  __u64 queue;
};

#define NO_CACHED_ROW 0xffffffffU

/// Kept with the task itself, so it follows a change of tid and cannot outlive the task. Hot fields come first.
struct thread {
  struct thread_clock clock;
  __u32 epoch;     // of the last scheduler event; 0 before the first
  __u32 switches;  // the task's own count then
  __u64 css_set;   // plus the scope's generation; this and the next two are what the identity was read from
  union comm raw_comm;
  __s32 kernel_tid;
  bool described;
  bool announced;
  bool migrated;  // in this wait, so `breakdown` holds its earlier legs
  bool was_throttled;
  __u32 row_slot;  // of its waits, while it stays on `row_cpu` in this epoch
  __u32 row_cpu;
  __u64 task_group;  // this and the next are what its standing was read from
  __s64 normal_prio;
  __u64 wait_hash;
  __u64 call_hash;
  struct leg leg;
  __u64 unasked_until;  // in jiffies: until then, nobody will want to know who ends its sleep
  struct identity identity;
  struct call_clock call;
  bool in_family;  // it is CMD or a process of `-p --children`, or descends from one
  bool found;
  __u8 found_state;
  bool unsent_gap;
  bool unsent_call_gap;
  __u8 padding[3];
  __u64 stack;    // the id of the one that it last left a CPU with
  __u64 row_key;  // in place of `row_slot`, if the row has spilled
  struct thread_clock clock_at_flip;
  struct wait_breakdown breakdown;
  struct reason_notes reasons;
  struct function_notes functions;
};

#define ALWAYS 1     // the map has one entry, unless the loader gives it more
#define ON_DEMAND 0  // it is created only if the loader gives it a size
#define SIZED_MAP(name, map_type, key_type, value_type, flags, presence) \
  struct {                                                               \
    __uint(type, map_type);                                              \
    __uint(map_flags, flags);                                            \
    __uint(max_entries, presence);                                       \
    __type(key, key_type);                                               \
    __type(value, value_type);                                           \
  } name SEC(".maps")
#define ARRAY_MAP(name, ...) SIZED_MAP(name, BPF_MAP_TYPE_ARRAY, __u32, __VA_ARGS__)
#define HASH_MAP(name, ...) SIZED_MAP(name, BPF_MAP_TYPE_HASH, __VA_ARGS__)
#define TASK_MAP(name, value_type) SIZED_MAP(name, BPF_MAP_TYPE_TASK_STORAGE, int, value_type, BPF_F_NO_PREALLOC, 0)

TASK_MAP(threads, struct thread);
ARRAY_MAP(cpus, struct cpu_state, BPF_F_MMAPABLE, ALWAYS);
ARRAY_MAP(histories, struct cpu_history, 0, ALWAYS);
HASH_MAP(scope_members, struct scope_key, __u8, 0, ALWAYS);
SIZED_MAP(cgroup_notes, BPF_MAP_TYPE_LRU_HASH, __u64, struct cgroup_note, 0, ALWAYS);

/// The ids of new notes, for the loader to hold against the scope.
struct {
  __uint(type, BPF_MAP_TYPE_QUEUE);
  __uint(max_entries, ON_DEMAND);
  __uint(value_size, sizeof(__u64));
} new_cgroups SEC(".maps");

/// A thread outside the loader's pid namespace, as it was found at the start.
struct outsider {
  __u32 id;
  __u32 state;
};

HASH_MAP(outsiders, __u64, struct outsider, 0, ALWAYS);

struct ring {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 65536);
} slow_ring SEC(".maps");

/// The loader also updates this map just to wait: the kernel returns from that only once running probes have ended.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
  __uint(max_entries, 1);
  __type(key, __u32);
  __array(values, struct ring);
} rings SEC(".maps");

/// Returns the bytes read, with the closing zero, or an error. Older kernels do not count that of an empty string.
RULE long read_user_text(void* to, __u32 room, __u64 address) {
  const long bytes = bpf_probe_read_user_str(to, room, (const void*)address);
  return bytes == 0 ? 1 : bytes;
}

RULE struct cpu_state* state_of_cpu(__u32 cpu) { return bpf_map_lookup_elem(&cpus, &cpu); }

RULE void count_losses(__u32 reason, __u64 count) {
  struct cpu_state* state = state_of_cpu(bpf_get_smp_processor_id());
  if (state) __sync_fetch_and_add(&state->lost[reason], count);
}

RULE void count_loss(__u32 reason) { count_losses(reason, 1); }
