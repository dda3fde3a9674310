#include "serve/flight_recorder.hpp"

#include <fmt/core.h>
#include <malloc.h>
#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <future>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/wscope/encoder.hpp"
#include "serve/flight_folder.hpp"
#include "serve/flight_triggers.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t min_flight_window_ns = 100'000'000;
constexpr std::uint64_t max_flight_window_ns = 3'600'000'000'000;
constexpr std::uint64_t min_flight_folder_bytes = std::uint64_t{64} << 10U;
/// A window is made of about this many parts, by time and by size.
constexpr std::uint64_t parts_per_window = 4;
constexpr std::uint64_t longest_scan_interval_ns = 1'000'000'000;
/// How long a recording waits for the one before it to be written.
constexpr std::uint64_t disk_patience_ns = 30'000'000'000;
/// Longer than any record stays in a ring.
constexpr std::uint64_t doubt_ns = 1'000'000'000;
constexpr std::uint64_t sweep_interval_ns = 10'000'000'000;
/// Waits that get no recording share a line of the log.
constexpr std::uint64_t skipped_line_interval_ns = 10'000'000'000;

/// A block must be a small part of the window, whatever its size.
wscope::EncoderOptions flight_encoding(const FlightOptions& options) {
  const std::uint64_t most = wscope::EncoderOptions{}.frame_events;
  return {.frame_events = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(options.memory_bytes / 256, 64, most)),
          .checkpoint_events = std::uint64_t{1} << 20U};
}

/// Changes only when the wall clock is set, as it often is just after boot, or the machine is suspended.
std::chrono::nanoseconds wall_clock_lead() {
  return std::chrono::system_clock::now().time_since_epoch() - std::chrono::steady_clock::now().time_since_epoch();
}

struct FlightOutcome {
  FlightTrigger trigger;
  FlightCounts::ByTrigger FlightCounts::* counter;
  std::string line;
  std::vector<std::string> removed;
};

FlightOutcome unsaved_flight(const Incident& incident, std::string_view cause,
                             FlightCounts::ByTrigger FlightCounts::* counter = &FlightCounts::failed) {
  return {incident.trigger(), counter,
          fmt::format("a flight recording was not saved: {}{}", terminal_safe(cause),
                      incident.worst ? ". " + describe_long_wait(*incident.worst, incident.owners) : "")};
}

FlightOutcome saved_flight(const Incident& incident, const FlightFolder::Saved& saved) {
  return {incident.trigger(), &FlightCounts::saved,
          fmt::format("saved {} ({}): {}", terminal_safe(saved.path), format_bytes(saved.bytes), saved.verdict)};
}

/// Runs on the worker thread.
FlightOutcome save_flight(FlightFolder& folder, FlightFolder::Flight flight, const Incident& incident) {
  std::vector<std::string> removed;
  FlightOutcome outcome{};
  try {
    const auto saved = folder.save(std::move(flight), removed);
    outcome = saved ? saved_flight(incident, *saved)
                    : unsaved_flight(incident, "worse incidents fill --flight-max-size", &FlightCounts::rate_limited);
  } catch (const std::exception& error) {
    outcome = unsaved_flight(incident, error.what());
  }
  outcome.removed = std::move(removed);
  malloc_trim(0);  // or this thread's heap would stay as large as its analysis made it
  return outcome;
}

}  // namespace

FlightOptions checked_flight_options(FlightOptions options) {
  if (options.window_ns < min_flight_window_ns || options.window_ns > max_flight_window_ns) {
    throw UsageError("--flight-window: " + format_duration(options.window_ns) + " is out of range",
                     "give from 100ms to 1h; a bare number is seconds");
  }
  if (options.max_bytes < min_flight_folder_bytes) {
    throw UsageError("--flight-max-size: " + format_bytes(options.max_bytes) + " is too small",
                     "give 64K or more; a bare number is bytes");
  }
  if (options.trigger_ns == 0)
    throw UsageError("--trigger is 0, which every wait exceeds", "give a time, such as 100ms");
  // So a recording fits the folder, and leaves room for the one before it.
  options.memory_bytes = std::min(options.memory_bytes, options.max_bytes / 2);
  return options;
}

class FlightRecorder::State {
 public:
  explicit State(FlightOptions options)
      : options_(checked_flight_options(std::move(options))),
        folder_(options_.dir, options_.max_bytes),
        triggers_(options_),
        encoder_(
            [this](const wscope::Label& label, std::string_view block) {
              window_.add(label, block);
              has_grown_ = true;
            },
            flight_encoding(options_)) {}

  void begin(const StreamHeader& header) {
    header_ = header;
    wall_clock_lead_ = wall_clock_lead();
    checkpointed_ns_ = swept_ns_ = scanned_ns_ = header.start_ns;
    encoder_.begin(header);
    if (!options_.trigger_ns) return;
    encoder_.threads().watch_waits(*options_.trigger_ns,
                                   [this](const KnownThread& thread, std::uint64_t start_ns, std::uint64_t end_ns) {
                                     if (is_in_scope(thread)) notice_wait(thread, start_ns, end_ns, true);
                                   });
  }

  void event(const Event& event) {
    encoder_.event(event);
    if (std::holds_alternative<Loss>(event.payload)) last_loss_ns_ = event.time_ns;
    if (has_grown_) fit_memory();
  }

  void tick(std::uint64_t now_ns) {
    collect(false);
    take_signal(now_ns);
    const std::uint64_t part_ns = options_.window_ns / parts_per_window;
    if (now_ns >= scanned_ns_ + std::min(part_ns, longest_scan_interval_ns)) scan(now_ns);
    if (const auto& incident = triggers_.incident()) {
      const std::uint64_t patience_ns = worker_.valid() ? disk_patience_ns : 0;
      if (is_crowded_ || now_ns >= incident->time_ns + options_.after_ns + patience_ns) {
        if (tell_all) tell_all();
        save(now_ns);
      }
    }
    log_skipped(elapsed_ns(skipped_line_interval_ns, now_ns));
    if (now_ns >= swept_ns_ + sweep_interval_ns) sweep(now_ns);
    if (now_ns >= checkpointed_ns_ + part_ns) {
      checkpointed_ns_ = now_ns;
      encoder_.checkpoint();
    }
    for (const std::uint64_t needed_ns = needed_from(now_ns); window_.can_drop_before(needed_ns);)
      window_.drop_oldest();
    if (has_grown_) fit_memory();
  }

  void end(std::uint64_t end_ns) {
    has_ended_ = true;
    collect(true);
    take_signal(end_ns);
    if (triggers_.incident()) save(end_ns);
    collect(true);
    log_skipped(UINT64_MAX);
  }

  FlightCounts counts() const {
    FlightCounts counts = counts_;
    for (std::size_t kind = 0; kind < counts.rate_limited.size(); ++kind) {
      counts.rate_limited[kind] += triggers_.rate_limited()[kind];
    }
    return counts;
  }

  bool is_saving() const { return worker_.valid(); }

  void notice(const LongWait& wait) { triggers_.notice(wait); }

  WaitingSince waiting_since;
  std::function<void()> tell_all;
  std::uint64_t judged_ns = UINT64_MAX;
  bool is_signalled = false;
  std::vector<std::string> news;

 private:
  bool is_in_scope(const KnownThread& thread) const {
    return thread.is_named && thread.task.in_scope && header_.scope.has_cpu(thread.cpu);
  }

  void notice_wait(const KnownThread& thread, std::uint64_t start_ns, std::uint64_t until_ns, bool is_over) {
    if (!header_.scope.can_be_victim(thread.task)) return;
    triggers_.notice({thread.task, start_ns, until_ns, is_over, start_ns + *options_.trigger_ns >= scanned_ns_});
  }

  void take_signal(std::uint64_t now_ns) {
    if (std::exchange(is_signalled, false) && !triggers_.signal(now_ns)) {
      news.emplace_back("a flight recording was not saved: too many were asked for; ask again in 10 s");
    }
  }

  void log_skipped(std::uint64_t before_ns) {
    const std::optional<SkippedWaits> skipped = triggers_.take_skipped(before_ns);
    if (!skipped) return;
    news.push_back(fmt::format("no flight recording of {}, no worse than those just saved. The longest: {}",
                               counted(skipped->count, "long wait"),
                               describe_long_wait(skipped->longest, encoder_.threads().owners())));
  }

  /// Those in scope that the stream shows as waiting for longer than the trigger, and that no recording covers.
  std::vector<const KnownThread*> long_waiters(std::uint64_t now_ns, std::uint64_t trigger_ns) {
    std::vector<const KnownThread*> waiters;
    for (const auto& [id, thread] : encoder_.threads().threads()) {
      const std::uint64_t since_ns = thread.clock.since_ns;
      if (thread.clock.state != STATE_WAITING || elapsed_ns(since_ns, now_ns) <= trigger_ns) continue;
      if (is_in_scope(thread) && !triggers_.is_covered(since_ns)) waiters.push_back(&thread);
    }
    return waiters;
  }

  /// Looks for threads that are still waiting.
  void scan(std::uint64_t now_ns) {
    const std::uint64_t trigger_ns = options_.trigger_ns.value_or(0);
    std::vector<const KnownThread*> waiters;
    if (options_.trigger_ns) waiters = long_waiters(now_ns, trigger_ns);
    std::map<TaskId, bool> confirmed;
    if (waiting_since && !waiters.empty()) confirmed = waiting_since(now_ns - trigger_ns);

    const std::map<TaskId, std::uint64_t> doubted = std::exchange(doubted_, {});
    for (const KnownThread* thread : waiters) {
      const TaskId id = thread->task.id;
      if (!waiting_since || confirmed.contains(id)) {
        notice_wait(*thread, thread->clock.since_ns, now_ns, false);
        continue;
      }
      // The end of its wait may be on its way. If it does not come, it was missed.
      const auto doubt = doubted.find(id);
      const bool is_new = doubt == doubted.end() || doubt->second < thread->clock.since_ns;
      if (is_new || now_ns < doubt->second + doubt_ns) {
        doubted_[id] = is_new ? now_ns : doubt->second;
      } else {
        encoder_.event({0, no_cpu, id, Gap{.scheduler = true, .calls = false}});
      }
    }
    scanned_ns_ = std::max(scanned_ns_, now_ns);
  }

  /// Threads whose exits were lost would pile up over months. One that the kernel no longer knows is forgotten a sweep
  /// later, when none of its events can still be in a ring.
  void sweep(std::uint64_t now_ns) {
    for (const TaskId id : std::exchange(gone_, {})) encoder_.threads().forget(id);
    if (last_loss_ns_ < std::exchange(swept_ns_, now_ns)) return;
    for (const auto& [id, thread] : encoder_.threads().threads()) {
      const std::int32_t tid = shown_pid(thread.task.tid).value_or(0);
      if (!thread.is_named || (tid > 0 && sched_getscheduler(tid) < 0 && errno == ESRCH)) gone_.push_back(id);
    }
  }

  /// The start of the window, or of a wait that is longer.
  std::uint64_t needed_from(std::uint64_t now_ns) const {
    const std::optional<Incident>& incident = triggers_.incident();
    const std::uint64_t window_ns = elapsed_ns(options_.window_ns, incident ? incident->time_ns : now_ns);
    const std::uint64_t unscanned_ns = elapsed_ns(options_.trigger_ns.value_or(0), std::min(scanned_ns_, judged_ns));
    return std::min({window_ns, unscanned_ns, incident ? incident->first_ns() : now_ns});
  }

  void fit_memory() {
    const std::uint64_t part_bytes = options_.memory_bytes / parts_per_window;
    if (window_.newest_exceeds(part_bytes)) encoder_.checkpoint();
    if (!triggers_.incident()) calm_bytes_ = window_.added_bytes();
    while (window_.bytes() > options_.memory_bytes && window_.can_drop()) {
      // What follows a trigger must not push out what led to it.
      const std::optional<Incident>& incident = triggers_.incident();
      is_crowded_ =
          incident && !worker_.valid() &&
          (!window_.can_drop_before(incident->first_ns()) || window_.added_bytes() - calm_bytes_ > part_bytes);
      if (is_crowded_) break;
      window_.drop_oldest();
    }
    has_grown_ = false;
  }

  /// Otherwise a recording tells of throttling only as a wait ends.
  void tell_who_is_throttled(std::uint64_t now_ns) {
    const auto& threads = encoder_.threads().threads();
    const auto waits = [&](const auto& entry) {
      return entry.second.clock.state == STATE_WAITING && is_in_scope(entry.second);
    };
    if (!waiting_since || std::ranges::none_of(threads, waits)) return;
    const Limit unknown;
    for (const auto& [id, is_throttled] : waiting_since(now_ns)) {
      if (is_throttled && threads.contains(id)) encoder_.event({0, no_cpu, id, Throttle{&unknown}});
    }
  }

  /// Ends the incident, and hands its recording to the worker.
  void save(std::uint64_t now_ns) {
    is_crowded_ = false;
    if (!has_ended_) tell_who_is_throttled(now_ns);
    encoder_.flush(now_ns);
    if (!has_ended_) scan(encoder_.flushed_ns());
    Incident incident = triggers_.close(encoder_.flushed_ns());
    incident.owners = encoder_.threads().owners();
    if (worker_.valid()) return report(unsaved_flight(incident, "the one before it is still being written"));

    StreamHeader header = header_;
    const std::chrono::nanoseconds step = wall_clock_lead() - wall_clock_lead_;
    if (header.start_unix_ns && std::chrono::abs(step) > std::chrono::milliseconds(100)) {
      *header.start_unix_ns += step.count();
    }
    if (incident.worst) header.incident = {incident.worst->ns(), incident.worst->until_ns, incident.worst->task.tid};
    FlightFolder::Flight flight{window_.clip(header), header.unix_ns(incident.time_ns).value_or(0), incident.trigger(),
                                incident.worst};
    try {
      worker_ = std::async(std::launch::async, save_flight, std::ref(folder_), std::move(flight), incident);
    } catch (const std::system_error& error) {
      report(unsaved_flight(incident, fmt::format("cannot start a thread: {}", error.what())));
    }
  }

  void collect(bool waits) {
    if (!worker_.valid()) return;
    if (waits || worker_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) report(worker_.get());
  }

  void report(FlightOutcome outcome) {
    ++(counts_.*outcome.counter).at(static_cast<std::size_t>(outcome.trigger));
    for (const std::string& path : outcome.removed) {
      news.push_back(fmt::format("removed {} to stay under --flight-max-size", terminal_safe(path)));
    }
    news.push_back(std::move(outcome.line));
  }

  FlightOptions options_;
  FlightFolder folder_;
  FlightTriggers triggers_;
  FlightWindow window_;
  wscope::Encoder encoder_;
  StreamHeader header_;
  FlightCounts counts_;
  std::chrono::nanoseconds wall_clock_lead_{};  // when the stream began
  bool has_grown_ = false;                      // the window, since it was last fitted
  std::uint64_t calm_bytes_ = 0;                // added to it before the incident
  bool is_crowded_ = false;                     // it keeps more than it may, until the next tick has saved the incident
  std::uint64_t checkpointed_ns_ = 0;
  std::uint64_t scanned_ns_ = 0;  // every wait that was under way and above the trigger then has been noticed
  std::uint64_t last_loss_ns_ = 0;
  std::uint64_t swept_ns_ = 0;
  std::vector<TaskId> gone_;
  std::map<TaskId, std::uint64_t> doubted_;  // threads whose waits the kernel denies, and since when
  bool has_ended_ = false;
  std::future<FlightOutcome> worker_;  // last, since its destructor waits for the thread
};

FlightRecorder::FlightRecorder(FlightOptions options) : state_(std::make_unique<State>(std::move(options))) {}

FlightRecorder::~FlightRecorder() = default;

void FlightRecorder::confirm_waits_with(WaitingSince waiting_since) {
  state_->waiting_since = std::move(waiting_since);
}

void FlightRecorder::complete_reasons_with(std::function<void()> tell_all) { state_->tell_all = std::move(tell_all); }

void FlightRecorder::notice(const LongWait& wait) { state_->notice(wait); }

void FlightRecorder::set_judged(std::uint64_t time_ns) { state_->judged_ns = time_ns; }

void FlightRecorder::begin(const StreamHeader& header) { state_->begin(header); }

void FlightRecorder::event(const Event& event) { state_->event(event); }

void FlightRecorder::end(std::uint64_t end_ns) { state_->end(end_ns); }

void FlightRecorder::tick(std::uint64_t now_ns) { state_->tick(now_ns); }

void FlightRecorder::trigger() { state_->is_signalled = true; }

std::vector<std::string> FlightRecorder::take_news() { return std::exchange(state_->news, {}); }

FlightCounts FlightRecorder::counts() const { return state_->counts(); }

bool FlightRecorder::is_saving() const { return state_->is_saving(); }

}  // namespace waitscope
