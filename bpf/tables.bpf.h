// How the probes find an entry in a table of aggregates.
//
// A table is an array in two banks, and a hash map that takes what does not fit and holds no memory until then.
// Entries of a bank are handed out in order, so the loader reads only those in use. An index finds one from its
// fingerprint, a 64-bit keyed hash of its key and the epoch. It is just a cache, without locks or deletion: if a place
// in it is lost, the key gets a second entry, and the loader adds the two.
#pragma once

#include "bpf/maps.bpf.h"

#define INDEX_SIZE (1U << INDEX_BITS)
#define INDEX_PROBES 4
#define NO_SLOT (-1)
#define SPILLED_SLOT 0x10000  // past the end of any array
#define FRESH_SLOT 0x20000

/// Every kind of entry starts with its fingerprint.
struct table {
  void* banks;
  void* spill;
  __u32* used;  // in this epoch's bank
  __u64 capacity;
};

#define TABLE_MAPS(name, spill_name, value_type, presence) \
  ARRAY_MAP(name, value_type, BPF_F_MMAPABLE, presence);   \
  HASH_MAP(spill_name, __u64, value_type, BPF_F_NO_PREALLOC, presence)

/// No entry is larger.
const struct function_row blank_entry = {};

/// A place is the low half of an epoch above a slot. All tables share it: a wrong slot's fingerprint differs.
__u32 slot_index[INDEX_SIZE];

RULE __u32* index_entry(__u64 fingerprint, __u64 probe) {
  return &slot_index[((fingerprint >> (64 - INDEX_BITS)) + probe) % INDEX_SIZE];
}

RULE __u64 fingerprint_of(__u64 hash, __u64 detail, __u32 epoch) {
  return (hash ^ detail) * 0x9e3779b97f4a7c15ULL + epoch * 0xd6e8feb86659fd93ULL;
}

RULE void* entry_with(void* banks, __u32 slot, __u64 fingerprint) {
  __u64* entry = bpf_map_lookup_elem(banks, &slot);
  return entry && *entry == fingerprint ? entry : 0;
}

RULE __u64 spill_key(__u64 fingerprint, __u32 epoch) { return fingerprint << 1 | (epoch & 1); }

/// `slot` is one that `find_or_claim` gave, without FRESH_SLOT.
RULE void* entry_at(struct table table, __u32 slot, __u64 fingerprint, __u32 epoch) {
  if (slot != SPILLED_SLOT) return bpf_map_lookup_elem(table.banks, &slot);
  const __u64 key = spill_key(fingerprint, epoch);
  return bpf_map_lookup_elem(table.spill, &key);
}

/// Before Linux 6.1 a map takes its memory from the general allocator, which can deadlock under a run queue's lock.
RULE bool can_spill(void) { return settings.spills && bpf_core_type_exists(struct bpf_mem_alloc); }

RULE int find_or_spill(struct table table, __u64 fingerprint, __u32 epoch) {
  const __u64 key = spill_key(fingerprint, epoch);
  if (bpf_map_lookup_elem(table.spill, &key)) return SPILLED_SLOT;
  const bool is_fresh = bpf_map_update_elem(table.spill, &key, &blank_entry, BPF_NOEXIST) == 0;
  __u64* entry = bpf_map_lookup_elem(table.spill, &key);
  if (!entry) return NO_SLOT;
  *entry = fingerprint;
  return is_fresh ? SPILLED_SLOT | FRESH_SLOT : SPILLED_SLOT;
}

/// Returns a slot, with FRESH_SLOT set if the caller must label its entry, or NO_SLOT if the table is full.
RULE int find_or_claim(struct table table, __u64 fingerprint, __u32 epoch) {
  __u32* vacancy = 0;
  for (__u64 probe = 0; probe < INDEX_PROBES; probe++) {
    vacancy = index_entry(fingerprint, probe);
    const __u32 entry = READ_ONCE(*vacancy);
    if (entry_with(table.banks, entry & 0xffff, fingerprint)) return (int)(entry & 0xffff);
    if (entry >> 16 != (epoch & 0xffff)) break;
  }
  if (can_spill() && READ_ONCE(*table.used) >= spill_level(table.capacity)) {
    const int spilled = find_or_spill(table, fingerprint, epoch);
    if (spilled != NO_SLOT) return spilled;
  }
  if (READ_ONCE(*table.used) >= table.capacity) return NO_SLOT;
  const __u32 claimed = __sync_fetch_and_add(table.used, 1);
  if (claimed >= table.capacity) return NO_SLOT;
  const __u32 slot = (epoch & 1) * (__u32)table.capacity + claimed;
  __u64* fresh = bpf_map_lookup_elem(table.banks, &slot);
  if (!fresh) return NO_SLOT;
  *fresh = fingerprint;
  *vacancy = epoch << 16 | slot;
  return (int)(slot | FRESH_SLOT);
}
