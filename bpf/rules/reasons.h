// What a thread's time is put down to. Each nanosecond has one reason.
#pragma once

#include "bpf/rules/causes.h"

/// It starts with the causes of a wait for a CPU.
enum time_reason {
  REASON_UNEXPLAINED = CAUSE_UNKNOWN,
  REASON_INTERRUPTS = CAUSE_COUNT,
  REASON_STEAL,
  REASON_LOCK,
  REASON_DISK,
  REASON_MEMORY,
  REASON_PEER,
  REASON_BACKPRESSURE,
  REASON_STOPPED,
  REASON_CHILD,  // from here on, none is a stall
  REASON_RUNNING,
  REASON_TIMER,
  REASON_NO_WORK,
  REASON_COUNT,
};

// Spans are told one by one from these lengths, and added up below them. The last holds where a CPU has too many to
// tell, and for a thread that is neither in scope nor behind a stall.
#define TOLD_STALL_NS 1000000ULL
#define TOLD_SPAN_NS 8000000ULL
#define TOLD_AT_LATEST_NS 64000000ULL

RULE bool reason_is_stall(__u32 reason) { return reason < REASON_CHILD; }
