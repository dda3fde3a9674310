// Sending records to the loader.
//
// A probe reserves its record first and reads the clock second. So whatever is not yet in a ring at some moment is
// stamped later than that moment, and the loader can put all rings in exact order without waiting for stragglers.
#pragma once

#include "bpf/identity.bpf.h"

#define RECORDS_PER_FILL_CHECK 64

/// This CPU's ring, for one run of a probe.
struct outlet {
  void* ring;
  struct cpu_state* state;
  __u32 cpu;
  __u32 padding;
};

RULE bool open_outlet(struct outlet* outlet) {
  outlet->cpu = bpf_get_smp_processor_id();
  const __u32 index = outlet->cpu % settings.ring_count;
  outlet->ring = bpf_map_lookup_elem(&rings, &index);
  if (!outlet->ring) return false;
  outlet->state = state_of_cpu(outlet->cpu);
  return outlet->state != 0;
}

/// Returns a record whose header has the time, or null, which is counted.
RULE void* begin_record(const struct outlet* outlet, __u64 size, __u8 type, __u32 task) {
  struct record_header* header = bpf_ringbuf_reserve(outlet->ring, size, 0);
  if (UNLIKELY(!header)) {
    __sync_fetch_and_add(&outlet->state->lost[LOSS_RING_FULL], 1);
    return 0;
  }
  header->time_ns = bpf_ktime_get_ns();
  header->task = task;
  header->cpu = (__u16)outlet->cpu;
  header->type = type;
  header->flags = 0;
  return header;
}

RULE void send_record(const struct outlet* outlet, void* record) {
  __u64 wakeup = BPF_RB_NO_WAKEUP;
  if (UNLIKELY(++outlet->state->records % RECORDS_PER_FILL_CHECK == 0)) {
    // A wakeup costs an interrupt, so it is sent only as the fill passes the level, not all the while it is above.
    const bool filling = bpf_ringbuf_query(outlet->ring, BPF_RB_AVAIL_DATA) >= settings.ring_wake_bytes;
    if (filling && outlet->state->records - outlet->state->records_at_wakeup >= settings.ring_wake_bytes / 128) {
      outlet->state->records_at_wakeup = outlet->state->records;
      wakeup = BPF_RB_FORCE_WAKEUP;
    }
  }
  bpf_ringbuf_submit(record, wakeup);
}

enum copy_rank {
  COPY_USUAL,
  COPY_URGENT,  // wakes the loader
  COPY_NEEDED,  // may use all of the ring
};

/// Sends a record of varying size, which must be at most `room`, a constant. It is stamped before it is reserved, so it
/// may be overtaken. These records take at most half of a ring, so that they never cost an event. Returns whether it
/// was sent.
RULE bool send_copy(const struct outlet* outlet, struct record_header* header, __u8 type, __u64 bytes, __u64 room,
                    enum copy_rank rank) {
  const __u64 fill = bpf_ringbuf_query(outlet->ring, BPF_RB_AVAIL_DATA);
  if (rank != COPY_NEEDED && fill + bytes > bpf_ringbuf_query(outlet->ring, BPF_RB_RING_SIZE) / 2) return false;
  const bool filling = (fill + bytes) / settings.ring_wake_bytes != fill / settings.ring_wake_bytes;
  *header = (struct record_header){bpf_ktime_get_ns(), header->task, (__u16)outlet->cpu, type, 0};
  const __u64 wakeup =
      (rank == COPY_URGENT && fill < settings.ring_wake_bytes) || filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
  OPAQUE(bytes);
  return bytes <= room && !bpf_ringbuf_output(outlet->ring, header, bytes, wakeup);
}

/// A failure is not counted here: it costs the event that follows, which is.
CHECKED_ONCE int send_identity(struct thread* thread) {
  struct outlet outlet;
  if (!thread || !open_outlet(&outlet)) return 0;
  struct task_record* record = bpf_ringbuf_reserve(outlet.ring, sizeof(*record), 0);
  if (!record) return 0;
  record->header = (struct record_header){bpf_ktime_get_ns(), thread->identity.id, (__u16)outlet.cpu, RECORD_TASK, 0};
  record->identity = thread->identity;
  send_record(&outlet, record);
  thread->announced = true;
  return 1;
}

/// Null stands for the idle task.
RULE bool announce(struct thread* thread) { return !thread || LIKELY(thread->announced) || send_identity(thread); }

RULE __u32 id_of(const struct thread* thread) { return thread ? thread->identity.id : 0; }

/// Begins a record that names one or two threads, once the loader knows them.
RULE void* begin_event(const struct outlet* outlet, __u64 size, __u8 type, struct thread* task, struct thread* other) {
  if (UNLIKELY(!announce(task) || !announce(other))) {
    __sync_fetch_and_add(&outlet->state->lost[LOSS_RING_FULL], 1);
    return 0;
  }
  return begin_record(outlet, size, type, id_of(task));
}

/// Returns `flag` if the loader has yet to learn of a gap in this thread's scheduler events.
RULE __u8 take_gap(struct thread* thread, __u8 flag) {
  if (!thread || LIKELY(!thread->unsent_gap)) return 0;
  thread->unsent_gap = false;
  return flag;
}

RULE void leave_gap(struct thread* thread) {
  if (thread) thread->unsent_gap = true;
}

/// Whether the rate limit lets another slow span through; if not, that is counted.
RULE bool admit_slow_span(__u64 now_ns) {
  const __u64 second = now_ns / 1000000000;
  if (second > counters.slow_second) {
    counters.slow_second = second;
    counters.slow_spans = 0;
  }
  if (counters.slow_spans >= SLOW_SPANS_PER_SECOND) {
    count_loss(LOSS_RATE_LIMITED);
    return false;
  }
  __sync_fetch_and_add(&counters.slow_spans, 1);
  return true;
}

/// Returns a record with the fields that waits and calls share, or null, which is counted.
RULE struct slow_record* reserve_slow_record(const struct thread* thread, __u64 now_ns, __u64 ns) {
  struct slow_record* record = bpf_ringbuf_reserve(&slow_ring, sizeof(*record), 0);
  if (!record) {
    count_loss(LOSS_RING_FULL);
    return 0;
  }
  record->end_ns = now_ns;
  record->ns = ns;
  record->identity = thread->identity;
  return record;
}

RULE struct slow_record* begin_slow_record(const struct thread* thread, __u64 now_ns, __u64 ns) {
  return admit_slow_span(now_ns) ? reserve_slow_record(thread, now_ns, ns) : 0;
}
