#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "capture/options.hpp"
#include "model/snapshot.hpp"
#include "model/stack_profile.hpp"
#include "model/stream.hpp"

namespace waitscope {

/// One snapshot for each kind that is aggregated.
struct Snapshots {
  std::optional<Snapshot> sched;
  std::optional<Snapshot> syscalls;
  std::optional<Snapshot> functions;
};

/// The probes, from loading to detaching. Nothing is pinned, so they also go when the process dies.
class Capture {
 public:
  /// The longest that a caller may leave between calls of `service`.
  static constexpr std::chrono::milliseconds service_interval{200};

  /// Loads and attaches, but counts nothing yet. Throws an Error that names the remedy.
  explicit Capture(const CaptureOptions& options);
  ~Capture();

  /// Starts counting. Recorded events go to `events`, and spans above `slower_ns` to `on_slow`.
  void start(EventSink* events = nullptr, std::function<void(const SlowSpan&)> on_slow = {});
  /// Known from construction on, except for the times, which `start` sets. If the wall clock is set, `start_unix_ns`
  /// moves with it.
  const StreamHeader& header() const;
  /// The path of our cgroup namespace's top; empty for the machine's own.
  const std::string& cgroup_top() const;
  /// Why calls that the scope does not name still run the probes, as a phrase; empty if they do not.
  std::string named_calls_obstacle() const;
  /// Whether the syscall probes are where the kernel skips them while a thread is preempted inside.
  bool may_skip_calls() const;

  /// Readable when `service` has work: a ring is filling, or holds a slow span.
  int poll_fd() const;
  /// Passes on what the rings held when it was called, and empties the kernel's tables if they are filling.
  void service();
  /// The share of the fullest ring that is unread. A sixteenth makes `poll_fd` readable.
  double backlog() const;

  /// Everything since the last interval, or the start. Waits for running probes, which takes some milliseconds.
  Snapshots take_interval();
  /// Tells the reasons of all threads' time up to now, as a recording must have them at its end. Not for the sink to
  /// call.
  void tell_all();
  /// In order.
  std::vector<TaskId> live_tasks();
  /// See Session::processes_in_scope.
  std::vector<pid_t> processes_in_scope();
  /// Stops counting, ends the stream of events, and returns the last interval.
  Snapshots stop();
  /// The whole run, after `stop`. Until then: up to the last interval.
  Snapshots totals() const;
  /// The whole run, after `stop`, if CaptureOptions::stacks is set.
  const StackProfile& stack_profile() const;
  StackProfile take_stack_profile();
  /// What has cost the stacks their names so far, a sentence each with its remedy.
  std::vector<std::string> stack_warnings() const;
  /// After `stop`, if stacks were taken: puts the names that JITs listed late into the stacks that events have had.
  /// Copies of those, as in a profile, need the result, which must not outlive this.
  Hindsight name_late();
  /// The threads in scope that have been waiting since before this time, by the kernel's own word, and whether a quota
  /// is throttling each. It visits every task, and may be called from the sink until `stop`.
  std::map<TaskId, bool> waiting_since(std::uint64_t time_ns);
  /// How many children of the scope's `pids` it has left out so far.
  std::uint64_t outside_children() const;
  /// Why the run must end, or has failed to find what it was to probe; null while all is well.
  const std::optional<Error>& failure() const;
  /// Everything lost so far.
  Losses lost() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope
