// Starves a thread for certain. Weights cannot: even at 10,000 to 1, a thread may get another turn within milliseconds.
#pragma once

#include <sys/types.h>

#include <string>

#include "support/workload.hpp"

namespace waitscope::test {

/// A real-time kernel does in threads what others do in interrupts.
bool is_housekeeping(const std::string& name);

void make_realtime(pid_t pid, int priority);

/// Starts it as a real-time hog of priority 1. Ordinary threads on its CPU get nothing for most of each second, and a
/// real-time one of the same priority gets nothing at all.
void start_tyrant(Workload& tyrant);

}  // namespace waitscope::test
