// One probe for any tracepoint: it copies the record that the kernel has built for it.
#pragma once

#include "bpf/preemptible_calls.bpf.h"
#include "bpf/rings.bpf.h"
#include "bpf/tracepoint_records.h"

/// Dynamic values follow the fixed fields in order, so the last one ends the record.
RULE __u32 tracepoint_bytes(const char* fields, union tracepoint_cookie cookie) {
  __u32 place = 0;
  if (cookie.last_place) bpf_probe_read_kernel(&place, sizeof(place), fields + cookie.last_place);
  const __u32 base = (cookie.flags & TRACEPOINT_RELATIVE) ? cookie.last_place + 4U : 0;
  const __u32 end = base + (place & 0xffff) + (place >> 16);
  return end > cookie.fixed_bytes ? end : cookie.fixed_bytes;
}

/// The kernel reserves only constant sizes, so `room` must be one.
RULE void send_tracepoint(const struct outlet* outlet, struct thread* thread, const char* fields, __u16 index,
                          __u64 bytes, __u64 room) {
  struct tracepoint_record* record = begin_event(outlet, sizeof(*record) + room, RECORD_TRACEPOINT, thread, 0);
  if (!record) return;
  OPAQUE(bytes);
  if (bytes > room) bytes = room;
  record->index = index;
  record->bytes = (__u32)bytes;
  bpf_probe_read_kernel(record + 1, (__u32)bytes, fields);
  // In place of the common fields, the kernel leaves one of its own addresses.
  *(__u64*)(record + 1) = 0;
  send_record(outlet, record);
}

RULE bool scope_has_idle_task(void) {
  return !settings.by_pids && !settings.by_tids && !settings.by_cgroups && !settings.comm_count &&
         !settings.command_pid;
}

RULE void record_tracepoint(void* context) {
  if (!READ_ONCE(control.epoch) || !scope_has_cpu(bpf_get_smp_processor_id())) return;
  const union tracepoint_cookie cookie = {.word = bpf_get_attach_cookie(context)};
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = 0;
  if (task->pid) {
    // This may be an interrupt, or the allocator itself, so nothing is created. Tasks get their storage at birth.
    thread = bpf_task_storage_get(&threads, task, 0, 0);
    if (!thread) return count_loss(LOSS_NO_TASK_STORAGE);
    refresh(task, thread);
    if (!((cookie.flags & TRACEPOINT_KEEP_OWN) ? thread->identity.in_scope : thread->identity.calls_in_scope)) return;
    // It runs on for a moment after its last switch, when no event may name it any more.
    if (task->__state & TASK_DEAD) thread = 0;
  } else if (!scope_has_idle_task()) {
    return;
  }

  struct outlet outlet;
  if (!open_outlet(&outlet)) return;
  const __u32 bytes = tracepoint_bytes(context, cookie);
  if (bytes <= 40) return send_tracepoint(&outlet, thread, context, cookie.index, bytes, 40);
  if (bytes <= 96) return send_tracepoint(&outlet, thread, context, cookie.index, bytes, 96);
  if (bytes <= 256) return send_tracepoint(&outlet, thread, context, cookie.index, bytes, 256);
  if (bytes <= 1024) return send_tracepoint(&outlet, thread, context, cookie.index, bytes, 1024);
  if (bytes > MAX_TRACEPOINT_BYTES) return count_loss(LOSS_BAD_RECORD);
  send_tracepoint(&outlet, thread, context, cookie.index, bytes, MAX_TRACEPOINT_BYTES);
}

SEC("tracepoint")
int on_tracepoint(void* context) {
  record_tracepoint(context);
  // Returning 0 would hide the event from everyone who is running perf.
  return 1;
}

/// For those of `syscalls`, where the kernel leaves preemption on.
SEC("tracepoint")
int on_shielded_tracepoint(void* context) {
  const unsigned long flags = forbid_preemption();
  record_tracepoint(context);
  allow_preemption(flags);
  return 1;
}
