// The syscall probes.
//
// Where the scope names calls, the loader may put copies of them on those calls' functions, as fentry and fexit
// programs. Their context is the tracepoints', except that an entry's holds no number.
#pragma once

#include "bpf/call_details.bpf.h"
#include "bpf/rings.bpf.h"
#include "bpf/rows.bpf.h"

bool hooks_functions;

RULE bool scope_has_call(__u8 abi, __u32 number) {
  if (!settings.by_calls) return true;
  if (number >= MAX_CALL_NUMBER) return false;
  __u64 word = number / 64;
  OPAQUE(word);
  return (settings.calls[abi % ABI_COUNT][word % (MAX_CALL_NUMBER / 64)] >> (number % 64)) & 1;
}

/// Returns the time. `links` is null for a call without text, which gets the shorter record.
RULE __u64 send_entry(struct thread* thread, const struct pt_regs* regs, __u8 abi, __s32 number,
                      const struct call_links* links) {
  struct outlet outlet;
  if (!open_outlet(&outlet)) return 0;
  const __u64 size = links ? sizeof(struct linked_enter_record) : sizeof(struct call_enter_record);
  struct linked_enter_record* record = begin_event(&outlet, size, RECORD_CALL_ENTER, thread, 0);
  thread->unsent_call_gap = !record;
  if (!record) return bpf_ktime_get_ns();
  const __u64 now_ns = record->call.header.time_ns;
  record->call.number = number;
  record->call.abi = abi;
  read_call_args(regs, abi, record->call.args);
  if (links) record->links = *links;
  send_record(&outlet, record);
  return now_ns;
}

/// Returns the time.
RULE __u64 detail_entry(struct thread* thread, const struct pt_regs* regs, __u8 abi, __s32 number) {
  const struct call_shape shape = shape_of(abi, number);
  const bool has_text = shape.files[0] | shape.paths[0];
  if (settings.record_calls && !settings.report_slow && !has_text) return send_entry(thread, regs, abi, number, 0);
  struct call_args args;
  read_call_args(regs, abi, args.values);
  if (settings.report_slow) note_entry(&shape, &args);
  if (!settings.record_calls) return bpf_ktime_get_ns();
  struct call_links links = {};
  link_entry(thread, &shape, &args, &links);
  return send_entry(thread, regs, abi, number, &links);
}

/// `given_number` is null where the hook is given none.
RULE int enter_call(const struct pt_regs* regs, const __u64* given_number, bool detailed) {
  if (!READ_ONCE(control.epoch)) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = thread_of(task);
  if (!thread) return 0;
  // If another tracer hooks a function, the kernel drops the exits of the calls then in it, and does not count them.
  if (settings.by_calls && UNLIKELY(thread->call.open) && hooks_functions) count_loss(LOSS_PROBE_SKIPPED);
  const __s32 number = settings.by_calls || !given_number ? call_number(regs) : (__s32)READ_ONCE(*given_number);
  const __u8 abi = call_abi(task);
  if (!thread->identity.calls_in_scope || !scope_has_call(abi, (__u32)number)) {
    // If the last exit was missed, this call's exit must not be paired with that entry.
    call_abandon(&thread->call);
    return 0;
  }
  const __u64 now_ns = detailed ? detail_entry(thread, regs, abi, number) : bpf_ktime_get_ns();
  call_enter(&thread->call, now_ns, abi, number);
  return 0;
}

/// Returns the time.
RULE __u64 send_exit(struct thread* thread, __s64 result, const struct call_links* links) {
  struct outlet outlet;
  if (!open_outlet(&outlet)) return 0;
  const __u64 size = links ? sizeof(struct linked_exit_record) : sizeof(struct call_exit_record);
  struct call_exit_record* record = begin_event(&outlet, size, RECORD_CALL_EXIT, thread, 0);
  if (!record) return bpf_ktime_get_ns();
  const __u64 now_ns = record->header.time_ns;
  if (UNLIKELY(thread->unsent_call_gap)) record->header.flags |= RECORD_CALL_GAP;
  if (UNLIKELY(thread->unsent_gap)) record->header.flags |= RECORD_TASK_GAP;
  record->number = thread->call.number;
  record->abi = thread->call.abi;
  record->result = result;
  if (links) ((struct linked_exit_record*)record)->links = *links;
  send_record(&outlet, record);
  return now_ns;
}

/// Returns the time.
RULE __u64 record_exit(struct thread* thread, __s64 result) {
  const struct call_shape shape = shape_of(thread->call.abi, thread->call.number);
  if (!shape.paths[0] && !(shape.flags & (SHAPE_RETURNS_FILE | SHAPE_CHANGES_FILE)))
    return send_exit(thread, result, 0);
  struct call_links links = {};
  link_exit(thread, &shape, result, &links);
  return send_exit(thread, result, &links);
}

CHECKED_ONCE int report_slow_call(const struct thread* thread, const struct row_label* label, __s64 result,
                                  __u64 now_ns, __u64 ns) {
  if (!thread || !label || !admit_slow_span(now_ns)) return 0;
  const struct call_shape shape = shape_of(label->abi, label->number);
  struct call_args args = {};
  const bool has_args = send_slow_texts(&shape, result, now_ns, &args);
  struct slow_record* record = reserve_slow_record(thread, now_ns, ns);
  if (!record) return 0;
  record->has_args = has_args;
  __builtin_memcpy(record->args, args.values, sizeof(record->args));
  record->label = *label;
  record->result = result;
  for (int state = 0; state < STATE_COUNT; state++) {
    record->time_ns[state] = thread->call.switched ? thread->call.time_ns[state] : 0;
  }
  if (!thread->call.switched) record->time_ns[STATE_RUNNING] = ns;
  // Left to itself the kernel would wake nobody, since the texts are still unread.
  bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
  return 0;
}

/// A thread that is being killed, as when another exits, never sees its EINTR. That counts as a restart code does.
RULE __s64 seen_result(struct task_struct* task, __s64 result) {
  enum { INTERRUPTED = 4, RESTART_WITHOUT_HANDLER = 514, KILL_SIGNAL_BIT = 1 << 8 };
  return UNLIKELY(result == -INTERRUPTED) && (task->pending.signal.sig[0] & KILL_SIGNAL_BIT) ? -RESTART_WITHOUT_HANDLER
                                                                                             : result;
}

RULE int exit_call(__u64 raw_result, bool detailed) {
  const __u32 epoch = READ_ONCE(control.epoch);
  if (!epoch) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = storage_of(task);
  // A new thread returns from a call that it never entered.
  if (!thread || !thread->call.open) return 0;
  refresh(task, thread);
  struct call_clock* call = &thread->call;
  const __s64 result = seen_result(task, call_result(call->abi, (__s64)raw_result));
  const __u64 now_ns = detailed && settings.record_calls ? record_exit(thread, result) : bpf_ktime_get_ns();
  const __u64 ns = call_exit(call, &thread->clock, now_ns);
  if (!settings.count_calls || !thread->identity.calls_in_scope) return 0;

  const __u32 cpu = task_cpu(task);
  if (!scope_has_cpu(cpu)) return 0;
  const struct row_label label = {cpu,       call->number, (__u16)call_error_code(call->abi, call->number, result),
                                  call->abi, ROW_CALLS,    0};
  __u32 slot;
  struct row* row = find_row(thread, label, epoch, &slot);
  if (!row) return 0;
  row_add_duration(row, ns);
  if (UNLIKELY(call->switched)) {
    for (int state = STATE_WAITING; state < STATE_COUNT; state++) ADD(row->time_ns[state], call->time_ns[state]);
  }
  if (detailed && settings.report_slow && UNLIKELY(ns > settings.slower_ns)) {
    const struct row_label in_memory = label;
    report_slow_call(thread, &in_memory, result, now_ns, ns);
  }
  return 0;
}

// Before Linux 6.8 the verifier checks every function that a program names, even in dead code. So counting alone has
// programs of its own.

SEC("tp_btf/sys_enter")
int on_call_enter(__u64* context) { return enter_call((struct pt_regs*)context[0], &context[1], false); }

SEC("tp_btf/sys_exit")
int on_call_exit(__u64* context) { return exit_call(context[1], false); }

SEC("tp_btf/sys_enter")
int on_detailed_enter(__u64* context) { return enter_call((struct pt_regs*)context[0], &context[1], true); }

SEC("tp_btf/sys_exit")
int on_detailed_exit(__u64* context) { return exit_call(context[1], true); }
