// The call state machine: pairs a syscall's entry with its exit and splits the time between them into states.
#pragma once

#include "bpf/rules/thread_clock.h"

enum call_abi { ABI_X86_64, ABI_I386, ABI_ARM64, ABI_ARM, ABI_COUNT };

#define MAX_ERRNO 4095

struct call_clock {
  __u64 entry_ns;
  __s32 number;  // kept from the entry: at the exit of rt_sigreturn or execve the registers hold another
  __u8 abi;
  __u8 open;
  __u8 switched;  // whether `time_ns` holds anything; most calls never leave the CPU
  __u8 padding;
  __u64 time_ns[STATE_COUNT];
};
static_assert(sizeof(struct call_clock) == 56, "");

RULE void call_enter(struct call_clock* call, __u64 now_ns, __u8 abi, __s32 number) {
  call->entry_ns = now_ns;
  call->number = number;
  call->abi = abi;
  call->open = 1;
  call->switched = 0;
}

RULE void call_abandon(struct call_clock* call) { call->open = 0; }

/// Notes a span of the thread that ends now. Running is left out: it is the remainder.
RULE void call_add_span(struct call_clock* call, struct span ended) {
  if (!call->open || ended.state == STATE_RUNNING) return;
  if (!call->switched) {
    for (int i = 0; i < STATE_COUNT; i++) call->time_ns[i] = 0;
    call->switched = 1;
  }
  __u64 state = ended.state;
  OPAQUE(state);
  if (state < STATE_COUNT) call->time_ns[state] += ended.ns;
}

/// In the spans that have ended.
RULE __u64 call_blocked_ns(const struct call_clock* call) {
  return call->open && call->switched ? call->time_ns[STATE_BLOCKED] : 0;
}

/// Ends an open call and returns its length. If `switched` is set, `time_ns` then adds up to that length; otherwise
/// it was all running.
RULE __u64 call_exit(struct call_clock* call, const struct thread_clock* clock, __u64 now_ns) {
  const __u64 length_ns = elapsed_ns(call->entry_ns, now_ns);
  // The thread is on a CPU. If its clock says otherwise, the switch that brought it back was missed.
  if (clock->state != STATE_RUNNING && !clock->presumed &&
      (clock->state == STATE_UNKNOWN || clock->since_ns >= call->entry_ns)) {
    const struct span missed = {elapsed_ns(clock->since_ns, now_ns) + clock->slept_ns, STATE_UNKNOWN, 0};
    call_add_span(call, missed);
  }
  call->open = 0;
  if (!call->switched) return length_ns;
  // After a gap, an unknown span can reach back past the entry. It comes last, so it is the one that is cut.
  __u64 left_ns = length_ns;
  for (int state = STATE_WAITING; state < STATE_COUNT; state++) {
    if (call->time_ns[state] > left_ns) call->time_ns[state] = left_ns;
    left_ns -= call->time_ns[state];
  }
  call->time_ns[STATE_RUNNING] = left_ns;
  return length_ns;
}

/// The result register as the caller sees it: 32-bit calls leave its upper half clear.
RULE __s64 call_result(__u8 abi, __s64 raw) { return abi == ABI_I386 || abi == ABI_ARM ? (__s32)raw : raw; }

/// A return from a signal handler restores the interrupted code's registers, so it has no result of its own.
RULE bool call_is_sigreturn(__u8 abi, __s32 number) {
  if (abi == ABI_X86_64) return number == 15;
  if (abi == ABI_ARM64) return number == 139;
  return abi < ABI_COUNT && (number == 119 || number == 173);
}

/// The errno or restart code in a result, or 0.
RULE __u32 call_error_code(__u8 abi, __s32 number, __s64 result) {
  if (result >= 0 || result < -MAX_ERRNO || call_is_sigreturn(abi, number)) return 0;
  return (__u32)-result;
}

/// ERESTARTSYS, ERESTARTNOINTR, ERESTARTNOHAND and ERESTART_RESTARTBLOCK, which never reach the program.
RULE bool is_restart_code(__u32 code) { return code == 512 || code == 513 || code == 514 || code == 516; }
