// Taking a thread's stack as it leaves the CPU, and adding up its time under that stack when it returns.
#pragma once

#include "bpf/kernel_stack.bpf.h"
#include "bpf/rows.bpf.h"
#include "bpf/user_stack.bpf.h"

/// Ids that the loader has been told of, the newer first. One that is pushed out is just defined again.
struct known_pair {
  __u64 ids[2];
};
ARRAY_MAP(known_stacks, struct known_pair, 0, ON_DEMAND);
TABLE_MAPS(stack_rows, spilled_stacks, struct stack_row, ON_DEMAND);

/// Returns whether it was sent.
RULE bool define_stack(struct stack_draft* draft) {
  struct stack_record* record = &draft->record;
  struct outlet outlet;
  if (!open_outlet(&outlet)) return false;
  const __u64 bytes = sizeof(*record) + ((__u64)record->user_frames + record->copied_words) * 8;
  // The sooner the loader learns the rules, the fewer stacks are copied. But it must not keep waking itself, and where
  // stacks are taken only now and then, a wakeup costs more than the copies do.
  const bool teaches = record->end == WALK_HANDED_OVER && !settings.copies_stacks && record->pid != settings.own_pid &&
                       !draft->is_sample && (settings.record_stacks || settings.stack_states);
  return send_copy(&outlet, &record->header, RECORD_STACK, bytes, sizeof(*record) + sizeof(draft->words),
                   teaches ? COPY_URGENT : COPY_USUAL);
}

/// Gives the id of the stack in the draft, once the loader knows that.
CHECKED_ONCE int name_stack(struct stack_draft* draft, __u64* name) {
  if (!draft || !name) return 0;
  const __u64 id = mix(mix(draft->user_hash, draft->kernel_hash), READ_ONCE(control.stack_generation)) | 1;
  const __u32 index = (__u32)(id >> 32) % KNOWN_STACK_BUCKETS;
  struct known_pair* known = bpf_map_lookup_elem(&known_stacks, &index);
  if (!known) return 0;
  if (UNLIKELY(known->ids[0] != id && known->ids[1] != id)) {
    draft->record.id = id;
    if (!(draft->record.kernel_frames | draft->is_sample) || !define_stack(draft)) {
      *name = 0;
      count_loss(LOSS_FAILED_WALK);
      return 0;
    }
    known->ids[1] = known->ids[0];
    known->ids[0] = id;
  }
  *name = id;
  return 0;
}

/// For the thread that is leaving this CPU.
RULE void draft_stack(__u64* context, struct task_struct* task, struct thread* thread, struct stack_draft* draft,
                      __u32 prev_state, bool with_user) {
  begin_user_stack(task, thread, draft);
  if (!with_user) skip_user_stack(draft);
  if (draft->record.end == WALK_HANDED_OVER) walk_user_stack(draft);
  // A program can be preempted anywhere, but the kernel gets to that in few ways.
  __u64 hint = draft->user_hash + thread->identity.process.tgid;
  if (state_after_switch(prev_state) == STATE_WAITING) hint = draft->record.registers[USER_CALL];
  take_kernel_stack(context, draft, mix(hint, prev_state) >> 32);
}

RULE void take_stack(__u64* context, struct task_struct* task, struct thread* thread, __u32 prev_state) {
  struct stack_draft* draft = stack_draft_at(bpf_get_smp_processor_id() + 1);
  const __u8 state = state_after_switch(prev_state);
  // Any sleep can be followed by a wait.
  const bool wanted = settings.record_stacks || (settings.stack_states & (1 << state | 1 << STATE_WAITING));
  if (!draft || !wanted || !thread->identity.in_scope || switch_is_exit(prev_state)) {
    thread->stack = 0;
    return;
  }
  draft_stack(context, task, thread, draft, prev_state, true);
  name_stack(draft, &thread->stack);
}

RULE bool counts_span(struct span span) {
  return (settings.stack_states >> span.state & 1) && span.ns > settings.stack_slower_ns;
}

RULE struct table stack_table(__u32 epoch) {
  return (struct table){&stack_rows, &spilled_stacks, &counters.stack_rows_used[epoch & 1], settings.max_stack_rows};
}

CHECKED_ONCE int claim_stack_row(const struct thread* thread, __u64 fingerprint, __u32 epoch) {
  if (!thread) return 0;
  const int found = find_or_claim(stack_table(epoch), fingerprint, epoch);
  if (found == NO_SLOT) {
    count_loss(LOSS_STACKS_FULL);
    return (int)((epoch & 1) * settings.max_stack_rows);
  }
  const __u32 slot = (__u32)(found & ~FRESH_SLOT);
  struct stack_row* row = (found & FRESH_SLOT) ? entry_at(stack_table(epoch), slot, fingerprint, epoch) : 0;
  if (row) {
    row->stack = thread->stack;
    row->identity = thread->identity;
  }
  return (int)slot;
}

RULE void add_to_stack_row(struct stack_row* row, struct span span) {
  __u64 index = span.state - STATE_WAITING;
  OPAQUE(index);
  if (index >= STATE_UNKNOWN - STATE_WAITING || !counts_span(span)) return;
  // Only the overflow row, which has no fingerprint, is shared between threads.
  if (LIKELY(row->fingerprint)) {
    row->spans[index].ns += span.ns;
    row->spans[index].count++;
  } else {
    __sync_fetch_and_add(&row->spans[index].ns, span.ns);
    __sync_fetch_and_add(&row->spans[index].count, 1);
  }
}

/// The wait after a wakeup counts under the stack of the sleep.
CHECKED_ONCE int count_under_stack(const struct thread* thread, const struct arrival* arrival, __u32 epoch) {
  if (!thread || !arrival || !(counts_span(arrival->sleep) || counts_span(arrival->last))) return 0;
  const __u64 hash = hash_key(&thread->identity, KEY_TID | KEY_PID | KEY_COMM, ROW_KINDS);
  const __u64 fingerprint = fingerprint_of(hash, thread->stack, epoch);
  struct stack_row* row = entry_with(&stack_rows, *index_entry(fingerprint, 0) & 0xffff, fingerprint);
  if (UNLIKELY(!row)) {
    row = entry_at(stack_table(epoch), (__u32)claim_stack_row(thread, fingerprint, epoch), fingerprint, epoch);
    if (!row) return 0;
  }
  add_to_stack_row(row, arrival->sleep);
  add_to_stack_row(row, arrival->last);
  return 0;
}

/// For a thread that is off the CPU, unless `name` has a stack. The loader reads its memory itself. If it moves on
/// meanwhile, its next switch replaces whatever came of that. The id must be even, as those of other stacks are not.
RULE int write_found_stack(struct bpf_iter__task* context, struct task_struct* task, const struct thread* thread,
                           __u64* name, __u64 id) {
  struct stack_draft* draft = stack_draft_at(0);
  if (!draft) return 0;
  const __u64 before = __sync_val_compare_and_swap(name, 0, id);
  // The kernel visits a task again if its record did not fit.
  if (before && (before != id || draft->record.id != id)) return 0;
  struct stack_record* record = &draft->record;
  begin_user_stack(task, thread, draft);
  record->header.time_ns = bpf_ktime_get_ns();
  record->id = id;
  record->user_frames = 0;
  record->stack_room = stack_room(task, record->registers[USER_SP]);
  record->kernel_frames = frames_in(bpf_get_task_stack(task, record->kernel, sizeof(record->kernel), 0));
  bpf_seq_write(context->meta->seq, record, sizeof(*record));
  return 0;
}

/// Runs just before the start, while switches already take stacks, for the threads in scope that have had none.
SEC("iter/task")
int visit_stack(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || task->on_cpu || (task->__state & TASK_DEAD)) return 0;
  struct thread* thread = thread_of(task);
  if (!thread || !thread->identity.in_scope) return 0;
  return write_found_stack(context, task, thread, &thread->stack, (__u64)thread->identity.id << 1);
}
