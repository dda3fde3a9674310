// The tables of waits and calls, and of who or what is to blame for the waits.
#pragma once

#include "bpf/identity.bpf.h"
#include "bpf/tables.bpf.h"

TABLE_MAPS(rows, spilled_rows, struct row, ALWAYS);
TABLE_MAPS(blames, spilled_blames, struct blame, ALWAYS);

/// For each bank, the groups of keys that have had something put in an overflow row.
struct key_groups overflowed[2];

RULE struct table row_table(__u32 epoch) {
  return (struct table){&rows, &spilled_rows, &counters.rows_used[epoch & 1], settings.max_rows};
}

RULE struct table blame_table(__u32 epoch) {
  return (struct table){&blames, &spilled_blames, &counters.blames_used[epoch & 1], settings.max_blames};
}

/// Returns the slot of the overflow row that takes what a thread's own row has no room for.
RULE __u32 overflow(const struct thread* thread, const struct row_label* label, __u32 epoch) {
  const __u8 fields = label->kind == ROW_WAITS ? settings.wait_key : settings.call_key;
  const __s32 id = (fields & KEY_TID) ? thread->identity.tid : (fields & KEY_PID) ? thread->identity.pid : 0;
  const __u32 group = key_group(id < FIRST_OUTSIDE_TID ? id : 0);
  __sync_fetch_and_or(&overflowed[epoch & 1].words[group / 64], 1ULL << (group % 64));

  __u32 kind = label->kind;
  if (label->error_code) kind = is_restart_code(label->error_code) ? ROW_RESTARTED_CALLS : ROW_FAILED_CALLS;
  const __u32 slot = (epoch & 1) * settings.max_rows + (label->cpu & settings.shard_mask) * ROW_KINDS + kind;
  struct row* row = bpf_map_lookup_elem(&rows, &slot);
  if (row) row->fingerprint = slot + 1;
  return slot;
}

CHECKED_ONCE int claim_row(__u64 fingerprint, __u32 epoch, const struct thread* thread, const struct row_label* label) {
  if (!thread || !label) return 0;
  const int found = find_or_claim(row_table(epoch), fingerprint, epoch);
  if (found == NO_SLOT) return (int)overflow(thread, label, epoch);
  const int slot = found & ~FRESH_SLOT;
  struct row* row = (found & FRESH_SLOT) ? entry_at(row_table(epoch), (__u32)slot, fingerprint, epoch) : 0;
  if (row) {
    row->label = *label;
    row->identity = thread->identity;
  }
  return slot;
}

/// A thread's own rows need no shards: it is on one CPU at a time.
RULE __u64 place_detail(__u8 fields, __u32 cpu) {
  if (fields & KEY_CPU) return cpu;
  return (fields & KEY_TID) ? 0 : cpu & settings.shard_mask;
}

/// Never null, except to the verifier: a full table gives an overflow row.
RULE struct row* find_row(const struct thread* thread, struct row_label label, __u32 epoch, __u32* slot) {
  const bool waits = label.kind == ROW_WAITS;
  __u64 detail = place_detail(waits ? settings.wait_key : settings.call_key, label.cpu) | (__u64)label.error_code << 16;
  if (!waits && (settings.call_key & KEY_SYSCALL)) detail |= (__u64)label.abi << 28 | (__u64)label.number << 32;
  const __u64 fingerprint = fingerprint_of(waits ? thread->wait_hash : thread->call_hash, detail, epoch);
  *slot = *index_entry(fingerprint, 0) & 0xffff;
  struct row* row = entry_with(&rows, *slot, fingerprint);
  if (LIKELY(row)) return row;
  const struct row_label in_memory = label;
  const __u32 claimed = (__u32)claim_row(fingerprint, epoch, thread, &in_memory);
  *slot = claimed;
  return entry_at(row_table(epoch), claimed, fingerprint, epoch);
}

CHECKED_ONCE int cache_wait_row(struct thread* thread, __u32 cpu, __u32 epoch) {
  if (!thread) return 0;
  const struct row* row = find_row(thread, (struct row_label){.cpu = cpu, .kind = ROW_WAITS}, epoch, &thread->row_slot);
  if (row) thread->row_key = spill_key(row->fingerprint, epoch);
  thread->row_cpu = cpu;
  return 0;
}

RULE struct row* find_wait_row(struct thread* thread, __u32 cpu, __u32 epoch) {
  if (UNLIKELY(thread->row_cpu != cpu)) cache_wait_row(thread, cpu, epoch);
  struct row* row = bpf_map_lookup_elem(&rows, &thread->row_slot);
  return LIKELY(row) ? row : bpf_map_lookup_elem(&spilled_rows, &thread->row_key);
}

// Where each CPU has a shard to itself, plain updates do: no probe is preempted or runs twice at once on a CPU, and
// each kind of row is written by one probe only.
#define ADD(place, amount)                    \
  do {                                        \
    if (settings.shards_are_shared) {         \
      __sync_fetch_and_add(&(place), amount); \
    } else {                                  \
      (place) += (amount);                    \
    }                                         \
  } while (0)

RULE void raise_to(__u64* place, __u64 value) {
  __u64 seen = *place;
  if (LIKELY(value <= seen)) return;
  if (!settings.shards_are_shared) {
    *place = value;
    return;
  }
  for (int attempt = 0; attempt < 4; attempt++) {
    const __u64 before = __sync_val_compare_and_swap(place, seen, value);
    if (before == seen || before >= value) return;
    seen = before;
  }
}

RULE void row_add_duration(struct row* row, __u64 ns) {
  __u64 bucket = bucket_of(ns);
  OPAQUE(bucket);
  if (bucket < BUCKET_COUNT) ADD(row->buckets[bucket], 1);
  ADD(row->sum_ns, ns);
  raise_to(&row->max_ns, ns);
  raise_to(&row->inverted_min_ns, ~ns);
}

RULE void row_add_span(struct row* row, struct span span) {
  __u64 state = span.state;
  OPAQUE(state);
  if (state < STATE_COUNT) ADD(row->time_ns[state], span.ns);
}

CHECKED_ONCE int claim_blame(__u64 fingerprint, __u32 epoch) {
  const int found = find_or_claim(blame_table(epoch), fingerprint, epoch);
  if (found == NO_SLOT) count_loss(LOSS_CULPRITS_FULL);
  return found;
}

/// Where a wait ended.
struct wait_place {
  __u64 row;  // its fingerprint
  __u32 epoch;
  __u32 cpu;  // SEVERAL_CPUS if it began on another
};

/// If the table is full, the time still counts in its cause.
RULE void add_blame(struct wait_place place, __u64 hash, const struct holder* holder, const struct limit* limit,
                    __u64 ns) {
  const __u64 fingerprint = fingerprint_of(hash, place.row, place.epoch);
  struct blame* blame = entry_with(&blames, *index_entry(fingerprint, 0) & 0xffff, fingerprint);
  if (UNLIKELY(!blame)) {
    const int found = claim_blame(fingerprint, place.epoch);
    if (found == NO_SLOT) return;
    blame = entry_at(blame_table(place.epoch), (__u32)(found & ~FRESH_SLOT), fingerprint, place.epoch);
    if (!blame) return;
    if (found & FRESH_SLOT) {
      blame->row = place.row;
      blame->cpu = place.cpu;
      if (holder) blame->holder = *holder;
      if (limit) blame->limit = *limit;
    }
  }
  if (holder && UNLIKELY(blame->holder.pid != holder->pid)) blame->holder.pid = 0;
  if (UNLIKELY(blame->cpu != place.cpu)) blame->cpu = SEVERAL_CPUS;
  ADD(blame->ns, ns);
}

RULE void blame_culprit(struct wait_place place, const struct holder* holder, __u64 ns) {
  add_blame(place, mix_comm(mix(~settings.seed, holder->cgroup * 2 + is_in_command(holder)), &holder->comm), holder, 0,
            ns);
}

RULE void blame_limit(struct wait_place place, const struct limit* limit, __u64 ns) {
  const __u64 quota = (__u64)limit->quota_us << 32 | limit->period_us;
  add_blame(place, mix(mix(~settings.seed, limit->cgroup), quota), 0, limit, ns);
}
