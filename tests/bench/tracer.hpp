#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "bench/process.hpp"

namespace waitscope::bench {

/// One way to trace a workload.
struct Contender {
  /// What --only calls it.
  std::string tool;
  std::string label;
  Command command;
  /// Text in its output that shows it saw the workload. A tracer that filtered everything out would look cheap.
  std::string proof;
  bool needs_tracefs = false;
  /// bpftrace 0.17 now and then carries on after a SIGINT.
  bool misses_signals = false;
  /// It answers /metrics, and the proof is a metric that must be above 0.
  bool serves = false;
  /// All the while that it runs.
  bool is_scraped = false;
};

/// A contender at work. Once constructed, it is attached and idle.
class Tracer {
 public:
  explicit Tracer(const Contender& contender);

  pid_t pid() const { return process_.pid(); }
  /// From the fork until its last hook was attached.
  double start_up_s() const { return attached_s_ - started_s_; }
  /// The most that it has had resident.
  double resident_bytes() const;
  /// The same once it has stopped, which takes in its last report.
  double peak_bytes() const { return process_.peak_bytes(); }
  /// What the kernel charges for the BPF maps and programs that it holds.
  double kernel_bytes() const;

  /// The metrics of one that serves.
  std::string scrape() const;
  /// Interrupts it, checks the proof and returns all that it printed.
  std::string stop();

 private:
  void await_server();

  Contender contender_;
  double started_s_;
  double attached_s_ = 0;
  Process process_;
  std::uint16_t port_ = 0;
  std::optional<Process> scraper_;
};

}  // namespace waitscope::bench
