#pragma once

#include <unistd.h>

#include <memory>
#include <vector>

#include "base/fd.hpp"
#include "bench/process.hpp"

namespace waitscope::bench {

/// A way to make events as fast as one CPU can.
struct Load {
  /// Pairs of threads that pass a byte through pipes, each with one thread runnable. With none, a loop of `call`.
  int pairs = 0;
  /// Calls, or round trips for each pair, in one burst.
  int repeats = 0;
  pid_t (*call)() = getppid;
  /// In place of all that: threads that only wake and sleep again in a burst.
  int sleepers = 0;
};

constexpr Load kSyscallLoop{.pairs = 0, .repeats = 5000};
constexpr Load kOtherSyscallLoop{.pairs = 0, .repeats = 5000, .call = getpid};
constexpr Load kPingPong{.pairs = 1, .repeats = 750};
constexpr Load kCrowd{.pairs = 128, .repeats = 16};

/// A process on the measured CPU that runs a burst of one of its loads on request, and otherwise sleeps.
class Workload {
 public:
  explicit Workload(const std::vector<Load>& loads);

  pid_t pid() const { return process_->pid(); }
  /// Returns nanoseconds of CPU time per call or per switch. Unlike wall time, that leaves out other processes.
  double burst(std::size_t load);

 private:
  Fd socket_;
  std::unique_ptr<Process> process_;
};

}  // namespace waitscope::bench
