#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "capture/capture.hpp"
#include "cli/run/event_loop.hpp"
#include "cli/run/supervisor.hpp"
#include "host/precedence.hpp"
#include "host/targets.hpp"
#include "usage/command.hpp"

namespace waitscope {

struct LiveOptions {
  CaptureOptions capture;
  std::optional<std::chrono::nanoseconds> duration;
  std::optional<User> run_as;
  bool can_spare_reasons = false;
  bool keeps_stdout = false;  // from CMD, whose output would damage ours
};

/// --duration, --all and --run-as.
FlagGroup run_flags();
/// Reads those and the scope flags, and leaves the choice of probes to the command.
LiveOptions read_live_options(const Arguments& arguments);
/// Tells a person that the silence before the first output is not a hang.
void announce_tracing(std::string_view what, const LiveOptions& options);

/// One run of the probes. It ends with its duration, CMD or the tasks given to -p and -t, on a signal, or when a
/// handler stops the loop.
class LiveRun {
 public:
  /// Checks the scope, forks CMD and loads the probes. Open outputs first: waiting for a pipe's reader can no longer
  /// be interrupted after this.
  LiveRun(LiveOptions options, Supervisor& supervisor);

  /// For the command's own timers and descriptors.
  EventLoop& loop() { return loop_; }
  Capture& capture() { return *capture_; }
  /// The handler runs at the start and each Capture::service_interval, with a time up to which all events have been
  /// passed on.
  void on_tick(std::function<void(std::uint64_t)> handler) { on_tick_ = std::move(handler); }

  /// Starts counting, lets CMD go, and serves the loop until the end. Returns the last interval.
  Snapshots run(EventSink* events = nullptr, std::function<void(const SlowSpan&)> on_slow = {});
  /// For a command that probes functions to call once its outputs are whole: see Capture::failure.
  void throw_if_failed();
  /// Whether CMD outlived the run.
  bool command_running() const { return command_running_; }

 private:
  void watch_for_the_end();
  void review_precedence();
  void service();
  void tick();

  Supervisor& supervisor_;
  std::optional<std::chrono::nanoseconds> duration_;
  Targets targets_;
  EventLoop loop_;
  std::optional<Precedence> precedence_;
  std::optional<Capture> capture_;
  std::function<void(std::uint64_t)> on_tick_;
  bool command_running_ = false;
};

}  // namespace waitscope
