#include <malloc.h>
#include <sys/signalfd.h>

#include <csignal>
#include <set>

#include "analysis/stall_watch.hpp"
#include "base/signals.hpp"
#include "cli/commands/commands.hpp"
#include "cli/flags/scope_flags.hpp"
#include "cli/flags/serve_flags.hpp"
#include "cli/run/diagnostics.hpp"
#include "serve/capabilities.hpp"
#include "serve/exporter.hpp"
#include "serve/notifier.hpp"

namespace waitscope {
namespace {

/// Without a scrape, an interval ends this often: cgroups expire by intervals, and each holds a limited number of
/// rows. It is just short of the time after which the capture would switch banks by itself.
constexpr std::chrono::seconds longest_served_interval{9};

void count_flights(Metrics& metrics, const FlightCounts& now, const FlightCounts& before) {
  for (std::size_t kind = 0; kind < flight_trigger_names.size(); ++kind) {
    const std::string_view trigger = flight_trigger_names[kind];
    metrics.count_recording(trigger, RecordingOutcome::saved, now.saved[kind] - before.saved[kind]);
    metrics.count_recording(trigger, RecordingOutcome::failed, now.failed[kind] - before.failed[kind]);
    metrics.count_recording(trigger, RecordingOutcome::skipped, now.rate_limited[kind] - before.rate_limited[kind]);
  }
}

/// Gives the events to the watch, and to the flight recorder, which may be null.
class Watchers : public EventSink {
 public:
  Watchers(const ServeOptions& options, FlightRecorder* recorder)
      : flight(recorder),
        stalls({.long_ns = options.live.capture.long_stall_ns,
                .trigger_ns = flight != nullptr ? options.flight->trigger_ns.value_or(UINT64_MAX) : UINT64_MAX,
                .on_long_wait = [this](const LongWait& wait) { flight->notice(wait); },
                .own_pid = getpid()}) {}

  void begin(const StreamHeader& header) override {
    each([&](auto& sink) { sink.begin(header); });
  }
  void event(const Event& event) override {
    each([&](auto& sink) { sink.event(event); });
  }
  void end(std::uint64_t end_ns) override {
    each([&](auto& sink) { sink.end(end_ns); });
  }

  FlightRecorder* const flight;
  StallWatch stalls;

 private:
  void each(const auto& tell) {
    if (flight != nullptr) tell(*flight);
    tell(stalls);
  }
};

/// What the loop does for the exporter and the watchers.
class Service {
 public:
  Service(LiveRun& live, Watchers& watchers, const Listener& listener, const MetricsOptions& options)
      : live_(live),
        stalls_(watchers.stalls),
        flight_(watchers.flight),
        exporter_(listener, options, [this](Metrics& metrics) { describe(metrics); }) {
    live_.loop().on_readable(exporter_.demand_fd(), [this] { publish(); });
    live_.on_tick([this](std::uint64_t delivered_ns) { tick(delivered_ns); });
    if (flight_ == nullptr) return;
    flight_->complete_reasons_with([&capture = live.capture()] { capture.tell_all(); });
    flight_->confirm_waits_with(
        [&capture = live.capture()](std::uint64_t time_ns) { return capture.waiting_since(time_ns); });
  }

 private:
  void describe(Metrics& metrics) const {
    const Facts& facts = live_.capture().header().facts;
    metrics.set_feature("throttling", facts.throttling);
    metrics.set_feature("reasons", facts.reasons);
    metrics.set_feature("samples", facts.samples);
    metrics.set_feature("syscalls", facts.calls);
    metrics.set_feature("named_syscalls", live_.capture().named_calls_obstacle().empty());
    metrics.set_feature("flight_recorder", flight_ != nullptr);
    if (flight_ == nullptr) return;
    for (const std::string_view trigger : flight_trigger_names) metrics.expect_trigger(trigger);
  }

  void tick(std::uint64_t delivered_ns) {
    exporter_.beat();
    if (live_.loop().elapsed() - published_at_ >= longest_served_interval) publish();
    if (flight_ == nullptr) return;
    flight_->tick(delivered_ns);
    print_notes(flight_->take_news());
  }

  void warn() {
    for (const std::string& warning : live_.capture().stack_warnings()) {
      if (warned_.insert(warning).second) print_notes({warning});
    }
  }

  void publish() {
    published_at_ = live_.loop().elapsed();
    warn();
    const auto flights = flight_ != nullptr ? std::optional(flight_->counts()) : std::nullopt;
    Snapshots interval = live_.capture().take_interval();
    if (interval.sched->lost[LossReason::ring_full] > 0) stalls_.keep_only(live_.capture().live_tasks());
    exporter_.publish(
        [interval = std::move(interval), stalls = stalls_.take_totals(), flights, before = flights_](Metrics& metrics) {
          metrics.add(*interval.sched);
          metrics.add(stalls);
          if (interval.syscalls) metrics.add(*interval.syscalls);
          if (flights) count_flights(metrics, *flights, before);
        });
    if (flights) flights_ = *flights;
  }

  LiveRun& live_;
  StallWatch& stalls_;
  FlightRecorder* flight_;
  Exporter exporter_;
  EventLoop::Clock::duration published_at_{};
  FlightCounts flights_;
  std::set<std::string> warned_;
};

void announce_serving(const ListenAddress& address, const Notifier& notifier) {
  const std::string news = "serving http://" + address.text() + "/metrics";
  if (!address.is_loopback()) {
    print_notes({"warning: anyone who can reach " + address.text() +
                 " can read the names of this machine's cgroups; there is no TLS or password, so use a firewall"});
  }
  print_notes({news});
  notifier.send("READY=1\nSTATUS=" + news);
}

void warn_of_private_folder(const std::string& folder) {
  if (!(folder + "/").starts_with("/tmp/") && !(folder + "/").starts_with("/var/tmp/")) return;
  print_notes(
      {"warning: the shipped systemd unit has its own /tmp and /var/tmp, which are deleted when it stops; use "
       "--flight-dir /var/lib/waitscope"});
}

void run_serve(const Arguments& arguments, Supervisor& supervisor) {
  Supervisor::let_writes_fail();
  // From here on SIGUSR1 cannot kill us.
  const Fd sigusr1 = divert_signals({SIGUSR1});
  ServeOptions options = read_serve_options(arguments);
  const Listener listener = listen_on(options.listen);
  const Notifier notifier;
  const auto flight = options.flight ? std::make_unique<FlightRecorder>(*options.flight) : nullptr;
  if (flight && notifier.has_manager()) warn_of_private_folder(options.flight->dir);

  Watchers watchers(options, flight.get());
  options.live.capture.after_visit = [&](std::uint64_t now_ns) {
    watchers.stalls.judge(now_ns);
    if (flight) flight->set_judged(now_ns);
  };
  LiveRun live(options.live, supervisor);
  const bool has_reasons = live.capture().header().facts.reasons;
  print_outside_children(live.capture().outside_children());
  drop_spare_capabilities(options.flight ? std::optional(options.flight->dir) : std::nullopt, has_reasons);
  // Loading took megabytes for the kernel's types.
  malloc_trim(0);
  options.metrics.roll_up.top = live.capture().cgroup_top();
  const Service service(live, watchers, listener, options.metrics);

  EventLoop& loop = live.loop();
  loop.after({}, [&] { announce_serving(listener.address, notifier); });
  if (const auto interval = notifier.watchdog_interval()) loop.every(*interval, [&] { notifier.send("WATCHDOG=1"); });
  loop.on_readable(sigusr1.get(), [&] {
    signalfd_siginfo info{};
    if (read(sigusr1.get(), &info, sizeof info) <= 0) return;
    flight ? flight->trigger() : print_notes({"SIGUSR1 saves nothing without --flight-dir"});
  });
  live.run(flight || has_reasons ? &watchers : nullptr);
  notifier.send("STOPPING=1");
  if (flight) print_notes(flight->take_news());
}

}  // namespace

Command serve_command() {
  return {.name = "serve",
          .summary = "always on: Prometheus metrics and a flight recorder",
          .groups = serve_flags(),
          .examples = {{"sudo waitscope serve", "Metrics for Prometheus, at http://127.0.0.1:9477/metrics"},
                       {"sudo waitscope serve --flight-dir /var/tmp/flights --trigger 100ms",
                        "Also save the seconds around each stall of over 100 ms"},
                       {"sudo waitscope serve --config /etc/waitscope.conf", "Take the flags from a file"}},
          .run = run_serve};
}

}  // namespace waitscope
