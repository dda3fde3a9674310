#include "cli/run/live_run.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/units.hpp"
#include "capture/prerequisites.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/flags/scope_flags.hpp"
#include "cli/run/diagnostics.hpp"
#include "host/machine.hpp"

namespace waitscope {

FlagGroup run_flags() {
  return {"Run (until Ctrl-C by default; with -- CMD, its tasks are the scope until it ends)",
          {{'d', "duration", "TIME", "stop after TIME, such as 500ms, 10 or 1h; this never ends CMD"},
           {'a', "all", "", "with CMD, keep the whole machine in scope"},
           {0, "run-as", "USER", "run CMD as this user or uid"}}};
}

LiveOptions read_live_options(const Arguments& arguments) {
  LiveOptions options{.duration = duration_value(arguments, "duration")};
  if (options.duration && options.duration->count() == 0) {
    throw UsageError("--duration: it must be above zero", "give a time such as 500ms or 10, or leave it out");
  }
  if (const auto user = arguments.last("run-as")) {
    if (arguments.command.empty()) throw UsageError("--run-as needs a command", "name one, as in: -- make -j8");
    options.run_as = find_user(*user);
  }
  options.keeps_stdout = std::ranges::count(arguments.all("output"), "-") > 0;
  require_room_to_start();
  options.capture.scope = read_scope(arguments);
  return options;
}

void announce_tracing(std::string_view what, const LiveOptions& options) {
  if (isatty(STDERR_FILENO) == 0 || !options.capture.scope.command.empty()) return;
  const std::string limit =
      options.duration ? " for " + format_duration(static_cast<std::uint64_t>(options.duration->count())) : "";
  print_to_stderr(fmt::format("tracing {}{}; Ctrl-C ends it with a summary\n", what, limit));
}

LiveRun::LiveRun(LiveOptions options, Supervisor& supervisor)
    : supervisor_(supervisor), duration_(options.duration), targets_(options.capture.scope) {
  const Scope& scope = options.capture.scope;
  if (!scope.cpus.empty()) require_online(scope.cpus, read_topology());
  supervisor_.begin(scope.command, options.run_as, options.keeps_stdout);
  if (const Child* child = supervisor_.child()) options.capture.command_pid = child->pid();
  options.capture.functions.run_as = options.run_as;
  // After the fork, so that CMD inherits nothing. Loading the probes then shows whether we are kept waiting.
  // Naming a stack takes many turns with the reader of ELF files. A real-time thread would preempt the traced program
  // at each, and so make another stack to name.
  precedence_.emplace(!options.capture.stacks && !options.capture.record_stacks);
  options.capture.before_naming = [this] { review_precedence(); };
  try {
    capture_.emplace(options.capture);
  } catch (const Error& error) {
    // Reasons ask more of the kernel, and of `ulimit -n`, than the rest does.
    if (!options.can_spare_reasons || !std::exchange(options.capture.reasons, false)) throw;
    capture_.emplace(options.capture);
    print_notes({fmt::format("going on without the reasons for stalls: {}", error.what())});
  }
}

void LiveRun::watch_for_the_end() {
  const auto stop = [this] { loop_.stop(); };
  const auto check_targets = [this] {
    if (targets_.all_exited()) loop_.stop();
  };
  if (duration_) loop_.after(*duration_, stop);
  if (const Child* child = supervisor_.child()) loop_.on_readable(child->exit_fd(), stop);
  loop_.on_readable(supervisor_.signal_fd(), stop);
  loop_.every(Capture::service_interval, check_targets);
  for (const int fd : targets_.exit_fds()) {
    loop_.on_readable(fd, [this, fd, check_targets] {
      loop_.forget(fd);
      check_targets();
    });
  }
}

Snapshots LiveRun::run(EventSink* events, std::function<void(const SlowSpan&)> on_slow) {
  watch_for_the_end();
  loop_.on_readable(capture().poll_fd(), [this] { service(); });
  loop_.after({}, [this] { tick(); });
  loop_.every(Capture::service_interval, [this] { tick(); });

  Child* child = supervisor_.child();
  review_precedence();
  capture().start(events, std::move(on_slow));
  // Whoever interrupts while the probes load does not want CMD to start.
  if (!supervisor_.take_signals()) {
    if (child != nullptr) child->release();
    loop_.run();
  }
  command_running_ = child != nullptr && child->is_running();
  Snapshots last = capture().stop();
  // Only now, so that the figures do not hold CMD's reaction to the signal.
  supervisor_.take_signals();
  return last;
}

void LiveRun::review_precedence() { precedence_->review(capture().backlog()); }

void LiveRun::service() {
  review_precedence();
  capture().service();
  if (capture().failure()) loop_.stop();
}

void LiveRun::throw_if_failed() {
  if (const std::optional<Error>& failure = capture().failure()) throw Error(*failure);
}

void LiveRun::tick() {
  // A record that is being written holds later ones back, so the last moments may not have been delivered.
  const std::chrono::nanoseconds delivered = std::max(loop_.elapsed() - Capture::service_interval, {});
  service();
  if (on_tick_) on_tick_(capture().header().start_ns + static_cast<std::uint64_t>(delivered.count()));
}

}  // namespace waitscope
