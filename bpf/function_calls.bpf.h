// Pairs the entries and exits of functions, and counts and tells their calls.
//
// An open call is kept under its frame, not its thread. So recursion, fibers and goroutines need no stack of ours, and
// a second entry at one frame shows that the first has not returned. These probes can be preempted: all that they
// share is updated atomically.
#pragma once

#include "bpf/call_drafts.bpf.h"
#include "bpf/rings.bpf.h"
#include "bpf/rows.bpf.h"
#include "bpf/time_away.bpf.h"

#define SITE_PROGRAM_NS 250  // roughly what one of these programs takes

struct function_control function_control;
__u32 function_rows_used[2];

ARRAY_MAP(sites, struct site, 0, ON_DEMAND);
SIZED_MAP(site_hits, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct site_hits, 0, ON_DEMAND);
HASH_MAP(open_calls, __u64, struct open_call, BPF_F_NO_PREALLOC, ON_DEMAND);
TABLE_MAPS(function_rows, spilled_function_rows, struct function_row, ON_DEMAND);

RULE __u64 open_call_key(const struct site* site, __u64 owner, __u64 frame) {
  return mix(mix(mix(settings.seed, (__u64)site->function << 32 | site->copy), owner), frame);
}

RULE void count_hits(const struct site* site, __u64 count, __u64 cost_ns) {
  const __u32 function = site->function;
  struct site_hits* hits = function_settings.counts_hits ? bpf_map_lookup_elem(&site_hits, &function) : 0;
  if (!hits) return;
  hits->count += count;
  hits->cost_ns += cost_ns;
}

RULE struct table function_row_table(__u32 epoch) {
  return (struct table){&function_rows, &spilled_function_rows, &function_rows_used[epoch & 1],
                        function_settings.max_rows};
}

CHECKED_ONCE int claim_function_row(__u64 fingerprint, __u32 epoch, const struct thread* thread,
                                    const struct function_record* call) {
  if (!function_settings.counts || !thread || !call) return 0;
  const int found = find_or_claim(function_row_table(epoch), fingerprint, epoch);
  if (found == NO_SLOT) return (int)((epoch & 1) * function_settings.max_rows);
  const int slot = found & ~FRESH_SLOT;
  if (!(found & FRESH_SLOT)) return slot;
  struct function_row* row = entry_at(function_row_table(epoch), (__u32)slot, fingerprint, epoch);
  if (!row) return slot;
  row->row.label = (struct row_label){.cpu = call->header.cpu, .number = (__s32)call->function};
  row->row.identity = thread->identity;
  if (function_settings.key_fields) bpf_probe_read_kernel(&row->fields, sizeof(row->fields), &call->fields);
  return slot;
}

CHECKED_ONCE int count_function_call(const struct thread* thread, const struct function_record* call, __u32 epoch) {
  // Linux 6.1 verifies a global function that nothing calls too, and the table may not exist.
  if (!function_settings.counts || !thread || !call) return 0;
  __u64 hash = mix(thread->call_hash, call->function);
  for (__u64 field = 0; field < MAX_FIELDS && field < function_settings.key_fields; field++) {
    hash = mix(mix(hash, call->fields.values[field]), call->fields.statuses[field]);
  }
  const __u32 place = (settings.call_key & KEY_CPU) ? ~0U : function_settings.shard_mask;
  const __u64 fingerprint = fingerprint_of(hash, call->header.cpu & place, epoch);
  struct function_row* row = entry_with(&function_rows, *index_entry(fingerprint, 0) & 0xffff, fingerprint);
  if (UNLIKELY(!row)) {
    const __u32 slot = (__u32)claim_function_row(fingerprint, epoch, thread, call);
    row = entry_at(function_row_table(epoch), slot, fingerprint, epoch);
    if (!row) return 0;
  }
  if (call->outcome != OUTCOME_RETURNED) __sync_fetch_and_add(&row->outcomes[call->outcome % OUTCOME_UNDER_WAY], 1);
  if (call->outcome > OUTCOME_INSTANT) return 0;
  row_add_duration(&row->row, call->ns);
  if (LIKELY(!call->was_away)) return 0;
  for (int state = 0; state < STATE_COUNT; state++) ADD(row->row.time_ns[state], call->away.state_ns[state]);
  for (int reason = 0; reason < REASON_COUNT; reason++) ADD(row->reason_ns[reason], call->away.reason_ns[reason]);
  return 0;
}

CHECKED_ONCE int tell_function_call(struct thread* thread, struct function_record* call) {
  struct outlet outlet;
  if (!thread || !call || !open_outlet(&outlet)) return 0;
  const bool is_slow = function_settings.told_from_ns != 0;
  if (is_slow && (call->ns <= function_settings.told_from_ns || !admit_slow_span(call->start_ns + call->ns))) return 0;
  call->header.task = thread->identity.id;
  const __u64 bytes = __builtin_offsetof(struct function_record, fields.words) + call->fields.words_used * 8ULL;
  if (!announce(thread) ||
      !send_copy(&outlet, &call->header, RECORD_FUNCTION, bytes, sizeof(*call), is_slow ? COPY_URGENT : COPY_USUAL)) {
    count_loss(LOSS_RING_FULL);
  }
  return 0;
}

RULE void settle_call(struct thread* thread, struct function_record* call, __u8 outcome, __u32 epoch) {
  const __u32 cpu = bpf_get_smp_processor_id();
  if (call->fields.is_dropped || !scope_has_cpu(cpu)) return;
  call->outcome = outcome;
  call->header.cpu = (__u16)cpu;
  if (function_settings.counts) count_function_call(thread, call, epoch);
  if (function_settings.tells) tell_function_call(thread, call);
}

RULE void close_call(struct thread* thread, struct open_call* call, const __u64* key, __u8 outcome, __u32 epoch) {
  const bool spans_gap = call->record.start_ns < READ_ONCE(function_control.gap_ns);
  if (UNLIKELY(spans_gap)) call->record.ns = call->record.was_away = 0;
  settle_call(thread, &call->record, spans_gap ? OUTCOME_UNTIMED : outcome, epoch);
  if (call->identity.id == thread->identity.id && thread->functions.open) thread->functions.open--;
  bpf_map_delete_elem(&open_calls, key);
}

/// The draft has the call's key and fields, and what tells of its frame.
RULE void begin_function_call(struct thread* thread, struct call_draft* draft, const struct site* site, __u32 epoch) {
  struct open_call* call = &draft->call;
  struct open_call* before = bpf_map_lookup_elem(&open_calls, &draft->key);
  // A frame holds one call of a function, so of a circle's rounds only the first is timed.
  const bool is_round = before && (site->flags & SITE_HEADS_LOOP) && before->return_address == call->return_address;
  if (is_round && !(site->flags & SITE_HEADS_CIRCLE)) return;
  if (UNLIKELY(before) && !is_round) {
    close_call(thread, before, &draft->key, before->may_end_unseen ? OUTCOME_UNTIMED : OUTCOME_NEVER_RETURNED, epoch);
  }
  struct function_record* record = &call->record;
  // The rounds of a dropped call's loop are no calls either, and the end of a dropped pair is no other's.
  if (record->fields.is_dropped && !(site->flags & (SITE_HEADS_LOOP | SITE_BY_THREAD))) return;
  call->identity = thread->identity;
  call->may_end_unseen |= READ_ONCE(function_control.is_attaching);
  record->function = site->function;
  record->away = thread->functions.away;
  record->start_ns = bpf_ktime_get_ns();
  record->away.state_ns[STATE_UNKNOWN] += unseen_ns(thread, record->start_ns);
  if (site->role == SITE_MARK) {
    settle_call(thread, record, OUTCOME_INSTANT, epoch);
  } else if (UNLIKELY(is_round || bpf_map_update_elem(&open_calls, &draft->key, call, BPF_ANY))) {
    settle_call(thread, record, OUTCOME_UNTIMED, epoch);
  } else {
    thread->functions.open++;
  }
}

/// Turns the thread's sums at the entry into the call's own. Without a thread, none of its time is known.
CHECKED_ONCE int split_function_call(const struct thread* thread, struct function_record* call) {
  if (!call) return 0;
  call->was_away = true;
  if (thread) {
    const struct time_away* now = &thread->functions.away;
    call->away.state_ns[STATE_UNKNOWN] -= unseen_ns(thread, call->start_ns + call->ns);
    __u64 away_ns = 0;
    for (int state = 0; state < STATE_COUNT; state++) {
      away_ns += call->away.state_ns[state] = now->state_ns[state] - call->away.state_ns[state];
    }
    for (int reason = 0; reason < REASON_COUNT; reason++) {
      call->away.reason_ns[reason] = now->reason_ns[reason] - call->away.reason_ns[reason];
    }
    // After a gap, a span can reach back past the entry.
    if (away_ns <= call->ns) return 0;
  }
  __builtin_memset(&call->away, 0, sizeof(call->away));
  call->away.state_ns[STATE_UNKNOWN] = call->ns;
  return 0;
}

/// `kept_thread` is false if its goroutine may have let others run. Without an epoch, the call is left for the loader
/// to find.
RULE void end_function_call(struct thread* thread, struct open_call* call, const __u64* key, bool kept_thread,
                            __u32 epoch) {
  if (UNLIKELY(!epoch)) {
    call->outlasted_run = true;
    return;
  }
  struct function_record* record = &call->record;
  // A switch from here on comes after the end.
  const __u32 switches = task_switches(bpf_get_current_task_btf());
  record->ns = elapsed_ns(record->start_ns, bpf_ktime_get_ns());
  const bool is_same_thread = call->identity.id == thread->identity.id;
  if (UNLIKELY(!is_same_thread || !kept_thread)) {
    split_function_call(0, record);
  } else if (UNLIKELY(switches != call->switches)) {
    split_function_call(thread, record);
  }
  close_call(thread, call, key, OUTCOME_RETURNED, epoch);
}

SEC("iter/task")
int visit_caller(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || (task->flags & PF_EXITING)) return 0;
  const struct thread* thread = bpf_task_storage_get(&threads, task, 0, 0);
  if (!thread || !thread->functions.open) return 0;
  struct caller_visit visit = {.away = thread->functions.away, .id = thread->identity.id};
  visit.stack_pointer = ((const struct pt_regs*)bpf_task_pt_regs(task))->sp;
  visit.reason = settings.finds_reasons ? thread->reasons.reason : REASON_UNEXPLAINED;
  if (thread->epoch) visit.clock = thread->clock;
  bpf_seq_write(context->meta->seq, &visit, sizeof(visit));
  return 0;
}
