#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "serve/flight_recorder.hpp"
#include "serve/flight_verdict.hpp"

namespace waitscope {

/// A recording that has been triggered, and is not saved yet.
struct Incident {
  std::uint64_t time_ns = 0;  // of its first trigger
  bool is_signalled = false;  // that trigger was not a wait
  std::optional<LongWait> worst;
  OwnerTable owners;  // from when it is saved

  FlightTrigger trigger() const;
  /// From when on events are needed to explain it.
  std::uint64_t first_ns() const;
};

/// Waits that ended with no recording of their own.
struct SkippedWaits {
  std::uint64_t count = 0;
  LongWait longest;
};

/// Decides which triggers start a recording. There is one incident at a time, and triggers that come meanwhile join it.
/// No limit holds back a wait that is clearly worse than one of those which used it up. Each reason has its own limits,
/// so that a service's usual waits for its database cost no recording of a quota or a lock.
class FlightTriggers {
 public:
  explicit FlightTriggers(const FlightOptions& options);

  /// Whether a wait that began then was already above the trigger when the last recording was triggered.
  bool is_covered(std::uint64_t start_ns) const { return start_ns + trigger_ns_ < covered_ns_; }
  /// A wait above the trigger. It may be told of many times while it is under way, and once more as it ends.
  void notice(const LongWait& wait);
  /// Returns false if there have been too many.
  bool signal(std::uint64_t time_ns);

  const std::optional<Incident>& incident() const { return incident_; }
  /// Its recording reaches up to `end_ns`. A wait that joined it late starts another if it goes on to be clearly worse.
  Incident close(std::uint64_t end_ns);

  const FlightCounts::ByTrigger& rate_limited() const { return rate_limited_; }
  /// Those since the last call, if the first of them ended before this time.
  std::optional<SkippedWaits> take_skipped(std::uint64_t before_ns);

 private:
  /// A token bucket.
  struct Allowance {
    std::uint64_t burst;
    std::uint64_t interval_ns;
    std::uint64_t full_at_ns = 0;

    bool take(std::uint64_t time_ns);
  };

  struct Ration {
    Allowance waits{.burst = 5, .interval_ns = 600'000'000'000};
    std::uint64_t paused_until_ns = 0;
    std::uint64_t last_worst_ns = 0;
    std::vector<std::uint64_t> recent_ns;  // the longest wait of each recording that counts against `waits`

    bool admit(std::uint64_t wait_ns, std::uint64_t time_ns);
  };

  void skip(const LongWait& wait);
  void hold_back(FlightTrigger trigger) { ++rate_limited_.at(static_cast<std::size_t>(trigger)); }

  std::uint64_t trigger_ns_;
  std::uint64_t pause_ns_;
  std::map<Reason, Ration> rations_;
  Allowance signals_{.burst = 10, .interval_ns = 10'000'000'000};
  std::optional<Incident> incident_;
  std::map<Reason, std::uint64_t> admitted_ns_;  // the longest wait of each reason that the incident has
  std::uint64_t covered_ns_ = 0;
  std::optional<SkippedWaits> skipped_;
  std::uint64_t first_skipped_ns_ = 0;
  FlightCounts::ByTrigger rate_limited_{};
};

}  // namespace waitscope
