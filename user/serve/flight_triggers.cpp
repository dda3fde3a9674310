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

bool FlightTriggers::Ration::admit(std::uint64_t wait_ns, std::uint64_t time_ns) {
  const auto outdoes = [&](std::uint64_t other_ns) {
    return is_clearly_worse(static_cast<double>(wait_ns), static_cast<double>(other_ns));
  };
  if (time_ns < paused_until_ns && !outdoes(last_worst_ns)) return false;
  if (waits.take(time_ns)) {
    if (recent_ns.size() == waits.burst) recent_ns.erase(recent_ns.begin());
    return true;
  }
  // Each exception raises the bar for the next, so their number grows only with the logarithm of the waits.
  const auto mildest = std::ranges::min_element(recent_ns);
  if (mildest == recent_ns.end() || !outdoes(*mildest)) return false;
  recent_ns.erase(mildest);
  return true;
}

void FlightTriggers::skip(const LongWait& wait) {
  if (wait.is_news) hold_back(wait.is_over ? FlightTrigger::wait : FlightTrigger::pending);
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
  Ration& ration = rations_[wait.reason];
  // When it passed the trigger tells whether a recording has met it before, so no thread is remembered.
  // A file is ranked by its wait as it was saved, so one that turns out far longer gets another as it ends.
  const bool has_outgrown =
      wait.is_over && is_clearly_worse(static_cast<double>(wait.ns()), static_cast<double>(ration.last_worst_ns));
  if (is_covered(wait.start_ns) && !wait.is_news && !has_outgrown) return;
  const bool is_asked_for = incident_ && incident_->is_signalled;
  if (!is_asked_for && !admitted_ns_.contains(wait.reason) && !ration.admit(wait.ns(), wait.until_ns)) {
    return skip(wait);
  }
  admitted_ns_[wait.reason] = std::max(admitted_ns_[wait.reason], wait.ns());
  if (!incident_) incident_ = Incident{.time_ns = wait.until_ns};
  if (!incident_->worst || wait.ns() >= incident_->worst->ns()) incident_->worst = wait;
}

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
  for (const auto& [reason, longest_ns] : std::exchange(admitted_ns_, {})) {
    Ration& ration = rations_[reason];
    ration.paused_until_ns = end_ns + pause_ns_;
    ration.last_worst_ns = longest_ns;
    if (!closed.is_signalled) ration.recent_ns.push_back(longest_ns);
  }
  return closed;
}

}  // namespace waitscope
