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

RULE bool reason_is_stall(__u32 reason) { return reason < REASON_CHILD; }
