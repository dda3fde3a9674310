#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "views/metrics/exposition.hpp"
#include "views/metrics/idle_series.hpp"

namespace waitscope {

/// By label. The keys last until the next interval is added.
using CulpritWeights = std::map<std::string_view, double>;

/// One cgroup's blame counters: five for the culprits that have lately weighed most, and one for all others.
///
/// A counter holds only what came while it had its name. Time never moves between counters, as that would show as a
/// burst in one and a reset in the other.
class BlameSlots {
 public:
  static constexpr std::size_t max_named = 5;

  void add(const std::string& culprit, std::uint64_t ns) { culprits_[culprit].fresh_ns += ns; }
  void add_nameless(std::uint64_t ns) { others_ns_ += ns; }
  /// Ends an interval: hands out the slots, then counts what was added.
  void settle(std::uint64_t now_ns, std::uint64_t duration_ns);
  /// Frees the slots of culprits that `lives` denies, if they were last blamed before `time_ns`.
  void expire(std::uint64_t time_ns, std::uint64_t now_ns, const std::function<bool(const std::string&)>& lives);

  void for_counters(const std::function<void(std::string_view culprit, double seconds)>& visit) const;
  /// Those of the named.
  void add_weights(CulpritWeights& weights) const;
  /// The number of counters.
  std::size_t size() const;

 private:
  struct Entry {
    bool named = false;
    double weight = 0;           // nanoseconds of blame, fading
    std::uint64_t fresh_ns = 0;  // in this interval
    std::uint64_t blamed_at_ns = 0;
    TotalNs total_ns = 0;  // since it was named
  };
  using Entries = std::map<std::string, Entry>;

  void hand_out_slots(const std::vector<Entries::iterator>& heaviest_first, std::uint64_t now_ns);

  Entries culprits_;  // the named, and a few runners-up
  IdleSeries displaced_;
  TotalNs others_ns_ = 0;
};

}  // namespace waitscope
