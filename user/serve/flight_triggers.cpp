#include "serve/flight_triggers.hpp"

#include <algorithm>
#include <utility>

namespace waitscope {
namespace {

/// A stall is often a run of long waits, which should not each get a file, unless one is clearly worse.
constexpr std::uint64_t longest_flight_pause_ns = 10'000'000'000;

}  // namespace

FlightTrigger Incident::trigger() const {
  if (is_signalled || !worst) return FlightTrigger::signal;
  return worst->is_over ? FlightTrigger::wait : FlightTrigger::pending;
}

std::uint64_t Incident::first_ns() const { return worst ? std::min(worst->start_ns, time_ns) : time_ns; }

bool FlightTriggers::Allowance::take(std::uint64_t time_ns) {
  if (full_at_ns > time_ns + (burst - 1) * interval_ns) return false;
  full_at_ns = std::max(full_at_ns, time_ns) + interval_ns;
  return true;
}

FlightTriggers::FlightTriggers(const FlightOptions& options)
    : trigger_ns_(options.trigger_ns.value_or(0)), pause_ns_(std::min(options.window_ns, longest_flight_pause_ns)) {}

bool FlightTriggers::admit(std::uint64_t wait_ns, std::uint64_t time_ns) {
  const auto outdoes = [&](std::uint64_t other_ns) {
    return is_clearly_worse(static_cast<double>(wait_ns), static_cast<double>(other_ns));
  };
  if (time_ns < paused_until_ns_ && !outdoes(last_worst_ns_)) return false;
  if (waits_.take(time_ns)) {
    if (recent_ns_.size() == waits_.burst) recent_ns_.erase(recent_ns_.begin());
    return true;
  }
  // Each exception raises the bar for the next, so their number grows only with the logarithm of the waits.
  const auto mildest = std::ranges::min_element(recent_ns_);
  if (mildest == recent_ns_.end() || !outdoes(*mildest)) return false;
  recent_ns_.erase(mildest);
  return true;
}

void FlightTriggers::skip(const LongWait& wait) {
  if (wait.start_ns + trigger_ns_ >= scanned_ns_) {
    hold_back(wait.is_over ? FlightTrigger::wait : FlightTrigger::pending);
  }
  if (!wait.is_over) return;  // it may yet be admitted
  if (!skipped_) {
    skipped_.emplace();
    first_skipped_ns_ = wait.until_ns;
  }
  ++skipped_->count;
  if (wait.ns() > skipped_->longest.ns()) skipped_->longest = wait;
}

std::optional<SkippedWaits> FlightTriggers::take_skipped(std::uint64_t before_ns) {
  return first_skipped_ns_ < before_ns ? std::exchange(skipped_, std::nullopt) : std::nullopt;
}

void FlightTriggers::notice(const LongWait& wait) {
  // When it passed the trigger tells whether a scan or a recording has met it before, so no thread is remembered.
  // A file is ranked by its wait as it was saved, so one that turns out far longer gets another as it ends.
  const bool has_outgrown =
      wait.is_over && is_clearly_worse(static_cast<double>(wait.ns()), static_cast<double>(last_worst_ns_));
  if (is_covered(wait.start_ns) && !has_outgrown) return;
  if (!incident_) {
    if (!admit(wait.ns(), wait.until_ns)) return skip(wait);
    incident_ = Incident{.time_ns = wait.until_ns};
  }
  if (!incident_->worst || wait.ns() >= incident_->worst->ns()) incident_->worst = wait;
}

void FlightTriggers::set_scanned(std::uint64_t time_ns) { scanned_ns_ = std::max(scanned_ns_, time_ns); }

bool FlightTriggers::signal(std::uint64_t time_ns) {
  if (incident_) return true;
  if (!signals_.take(time_ns)) {
    hold_back(FlightTrigger::signal);
    return false;
  }
  incident_ = Incident{.time_ns = time_ns, .is_signalled = true};
  return true;
}

Incident FlightTriggers::close(std::uint64_t end_ns) {
  Incident closed = std::exchange(incident_, std::nullopt).value_or(Incident{});
  covered_ns_ = closed.time_ns;
  if (closed.worst) {
    paused_until_ns_ = end_ns + pause_ns_;
    last_worst_ns_ = closed.worst->ns();
    if (!closed.is_signalled) recent_ns_.push_back(last_worst_ns_);
  }
  return closed;
}

}  // namespace waitscope
