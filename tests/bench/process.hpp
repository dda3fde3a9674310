#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/fd.hpp"

namespace waitscope::bench {

using Command = std::vector<std::string>;

/// The measured process has one CPU to itself. Tracers, clients and the benchmark share the rest, if there are any.
enum class Cpus { measured, others, all };
/// Keeps the caller to those.
void move_to(Cpus cpus);

/// Replaces this process, or throws.
void execute(Command command);

/// A child that ends with its owner. Both of its outputs are kept.
class Process {
 public:
  Process(std::string name, const Command& command, Cpus cpus);
  /// Runs `body` in a fork of this program.
  Process(std::string name, const std::function<void()>& body, Cpus cpus);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t pid() const { return pid_; }
  std::string output() const;
  /// The most that it had resident, once it has ended.
  double peak_bytes() const { return peak_bytes_; }

  /// Polls until `condition` holds. Throws if the process ends first, or takes too long to do `what`.
  void await(const std::string& what, const std::function<bool()>& condition);
  /// Waits for the end, and throws unless it is a clean one.
  void finish();
  /// The same after SIGINT. With `insist`, the signal is sent again every few seconds.
  void interrupt(bool insist);
  [[noreturn]] void fail(const std::string& problem) const;

 private:
  bool has_ended();

  std::string name_;
  Fd output_;
  pid_t pid_ = -1;
  bool ended_ = false;
  int status_ = 0;
  double peak_bytes_ = 0;
};

/// Seconds on the monotonic clock.
double now_s();
void sleep_s(double seconds);

}  // namespace waitscope::bench
