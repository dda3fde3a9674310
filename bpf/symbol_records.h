// What the loader asks of the kernel in order to name code.
#pragma once

#include "bpf/records.h"

#define KERNEL_NAME_BYTES 640  // the kernel's longest symbol, and a module's name
#define EXEC_NOTES 4096

/// The latest exec among the pids that are equal modulo EXEC_NOTES.
struct exec_note {
  __u64 time_ns;
  __s64 pid;
};
