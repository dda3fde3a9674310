#include "views/metrics/wait_series.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>
#include <vector>

#include "base/text.hpp"
#include "model/cgroup_name.hpp"
#include "views/metrics/roll_up.hpp"

namespace waitscope {
namespace {

/// Every octave from 1 ms to 250 ms, where alerts are set.
constexpr std::array wait_bounds{-17, -14, -12, -10, -9, -8, -7, -6, -5, -4, -3, -2, 0, 2};
constexpr std::size_t series_per_cgroup = 33;
/// A cgroup that has lived this long may take a dead one's place, so that a stream of short jobs keeps no service out.
constexpr std::uint64_t settled_ns = 10'000'000'000;

/// To take a live cgroup's place, one must wait this share of an interval, and by this factor longer than the other
/// has lately. The margins are wide so that near equals do not take turns.
constexpr double suffering_share = 0.05;
constexpr double suffering_factor = 4;
constexpr double wait_half_life_ns = 60e9;

const std::string overflow_cgroup(overflow_label);

}  // namespace

void WaitSeries::add(const Snapshot& interval) {
  now_ns_ += interval.duration_ns;
  // All that live are marked first, so that none of them is taken for dead when a newcomer needs a place.
  std::vector<std::string> labels;
  for (const auto& [key, row] : interval.rows) {
    labels.push_back(key.overflow ? overflow_cgroup : rolled_up_label(key.cgroup.value_or(""), options_.roll_up));
    if (const auto known = cgroups_.find(labels.back()); known != cgroups_.end()) known->second.seen_at_ns = now_ns_;
  }
  expire();
  admit_sufferers(interval, labels);

  FirstSeen unplaced;
  auto label = labels.begin();
  for (const auto& [key, row] : interval.rows) {
    add_row(place(*label, unplaced), *label, key, row);
    if (const auto own = cgroups_.find(*label); own != cgroups_.end() && key.cgroup) {
      const OwnedCgroup* named = interval.owners.find(path_under_label(*key.cgroup, *label));
      if (named != nullptr) own->second.owner = named->owner;
    }
    ++label;
  }
  for (auto& [name, series] : cgroups_) {
    series.blame.settle(now_ns_, interval.duration_ns);
    series.longest_pending_ns = 0;
  }
  for (const PendingWait& wait : interval.pending.oldest) {
    Series& series = place(rolled_up_label(wait.task.cgroup, options_.roll_up), unplaced);
    series.longest_pending_ns = std::max(series.longest_pending_ns, wait.ns);
  }
  unplaced_ = std::move(unplaced);
  owners_ = interval.owners;
}

void WaitSeries::admit_sufferers(const Snapshot& interval, const std::vector<std::string>& labels) {
  const auto duration_ns = static_cast<double>(interval.duration_ns);
  std::map<std::string, double> waited_ns;
  auto next_label = labels.begin();
  for (const auto& [key, row] : interval.rows)
    waited_ns[*next_label++] += static_cast<double>(row.time_ns[STATE_WAITING]);
  const double fade = std::exp2(-duration_ns / wait_half_life_ns);
  for (auto& [label, series] : cgroups_) {
    series.recent_wait_ns *= fade;
    series.stall_weight_ns *= fade;
  }

  std::multimap<double, std::string, std::greater<>> sufferers;
  for (const auto& [label, ns] : waited_ns) {
    if (const auto known = cgroups_.find(label); known != cgroups_.end()) {
      known->second.recent_wait_ns += ns;
    } else if (ns > suffering_share * duration_ns && label != overflow_cgroup && !retired_.holds_back(label, now_ns_)) {
      sufferers.emplace(ns, label);
    }
  }
  for (const auto& [ns, label] : sufferers) {
    if (is_full()) {
      const auto loser = calmest();
      if (loser == cgroups_.end()) return;
      if (loser->second.seen_at_ns == now_ns_ && ns < suffering_factor * loser->second.recent_wait_ns) return;
      retire(loser);
    }
    Series& series = cgroups_[label];
    series.recent_wait_ns = ns;
    series.seen_at_ns = now_ns_;
  }
}

void WaitSeries::note_stalls(const std::string& label, double weight_ns, bool is_news) {
  if (is_news) make_room_for(label);
  Series& series = place(label, unplaced_);
  series.stall_weight_ns = std::max(series.stall_weight_ns, weight_ns);
}

void WaitSeries::make_room_for(const std::string& label) {
  if (!has_series(label)) {
    if (retired_.holds_back(label, now_ns_)) return;
    if (is_full()) {
      const auto loser = calmest();
      if (loser == cgroups_.end()) return;
      retire(loser);
    }
    Series& series = cgroups_[label];
    series.seen_at_ns = now_ns_;
    // Its row has gone by already.
    if (const OwnedCgroup* named = owners_.find(label)) series.owner = named->owner;
  }
  cgroups_[label].news_at_ns = now_ns_;
}

void WaitSeries::describe_culprits(CulpritWeights weights, std::size_t room) {
  room += (BlameSlots::max_named + 1) * (options_.max_cgroups + 1);
  for (const auto& [label, series] : cgroups_) {
    series.blame.add_weights(weights);
    room -= series.blame.size();
  }
  std::multimap<double, std::string, std::greater<>> heaviest;
  for (const auto& [label, weight] : weights) {
    if (label.starts_with('/') && !has_series(std::string(label))) heaviest.emplace(weight, label);
  }
  std::map<std::string, Owner> before = std::exchange(culprits_, {});
  for (const auto& [weight, label] : heaviest) {
    if (culprits_.size() == room) break;
    const OwnedCgroup* named = owners_.find(label);
    culprits_[label] = named != nullptr ? named->owner : before[label];
  }
}

WaitSeries::Table::iterator WaitSeries::calmest() {
  const auto stays = [&](const Table::value_type& cgroup) {
    return cgroup.first == overflow_cgroup || cgroup.second.news_at_ns == now_ns_;
  };
  const auto found = std::ranges::min_element(cgroups_, {}, [&](const Table::value_type& cgroup) {
    const Series& series = cgroup.second;
    const bool is_news = series.news_at_ns && now_ns_ - *series.news_at_ns < scrape_margin_ns;
    return std::tuple(stays(cgroup), series.seen_at_ns == now_ns_, is_news,
                      series.recent_wait_ns + series.stall_weight_ns);
  });
  return found == cgroups_.end() || stays(*found) ? cgroups_.end() : found;
}

bool WaitSeries::is_full() const {
  return cgroups_.size() - (cgroups_.contains(overflow_cgroup) ? 1 : 0) >= options_.max_cgroups;
}

WaitSeries::Series& WaitSeries::place(const std::string& label, FirstSeen& unplaced) {
  const bool has_series = label == overflow_cgroup || cgroups_.contains(label);
  const bool is_held_back = !has_series && retired_.holds_back(label, now_ns_);
  bool fits = has_series || (!is_held_back && !is_full());
  if (!fits) {
    const auto before = unplaced_.find(label);
    const std::uint64_t first_seen_ns = before == unplaced_.end() ? now_ns_ : before->second;
    if (!is_held_back && now_ns_ - first_seen_ns >= settled_ns) {
      const auto stalest = std::ranges::min_element(cgroups_, {}, [&](const auto& cgroup) {
        return cgroup.first == overflow_cgroup ? now_ns_ : cgroup.second.seen_at_ns;
      });
      fits = stalest->first != overflow_cgroup && now_ns_ - stalest->second.seen_at_ns >= scrape_margin_ns;
      if (fits) retire(stalest);
    }
    if (!fits) unplaced.emplace(label, first_seen_ns);
  }
  Series& series = cgroups_[fits ? label : overflow_cgroup];
  series.seen_at_ns = now_ns_;
  return series;
}

void WaitSeries::add_row(Series& series, const std::string& label, const RowKey& key, const Row& row) {
  series.waits.add(row.histogram);
  series.running_ns += row.time_ns[STATE_RUNNING];
  series.blocked_ns += row.time_ns[STATE_BLOCKED];
  unknown_ns_ += row.time_ns[STATE_UNKNOWN];

  CauseTimes cause_ns = row.cause_ns;
  std::uint64_t unblamed_ns = cause_ns[CAUSE_SIBLING] + cause_ns[CAUSE_OTHER];
  for (const Culprit& culprit : row.culprits) {
    const std::uint64_t ns = std::min(culprit.ns, unblamed_ns);
    if (ns == 0 || !culprit.cgroup) continue;
    unblamed_ns -= ns;
    const std::string culprit_label = rolled_up_label(*culprit.cgroup, options_.roll_up);
    series.blame.add(culprit_label, ns);
    if (culprit_label == label && culprit.cgroup != key.cgroup) {
      // Another part of the same service is no neighbour.
      const std::uint64_t moved_ns = std::min(ns, cause_ns[CAUSE_OTHER]);
      cause_ns[CAUSE_OTHER] -= moved_ns;
      cause_ns[CAUSE_SIBLING] += moved_ns;
    }
  }
  series.blame.add_nameless(unblamed_ns);
  for (std::size_t cause = 0; cause < cause_ns.size(); ++cause) series.cause_ns[cause] += cause_ns[cause];
}

void WaitSeries::expire() {
  if (now_ns_ <= options_.expiry_ns) return;
  const std::uint64_t oldest_ns = now_ns_ - options_.expiry_ns;
  for (auto cgroup = cgroups_.begin(); cgroup != cgroups_.end();) {
    const bool is_dead = cgroup->second.seen_at_ns < oldest_ns && cgroup->first != overflow_cgroup;
    cgroup = is_dead ? retire(cgroup) : std::next(cgroup);
  }
  const auto is_alive = [&](const std::string& label) { return lives(label); };
  for (auto& [label, series] : cgroups_) series.blame.expire(oldest_ns, now_ns_, is_alive);
}

WaitSeries::Table::iterator WaitSeries::retire(Table::iterator cgroup) {
  expired_waits_ += cgroup->second.waits.histogram.count();
  expired_ns_ += cgroup->second.waits.sum_ns;
  retired_.begin(cgroup->first, now_ns_);
  culprits_[cgroup->first] = cgroup->second.owner;  // in case it is one
  return cgroups_.erase(cgroup);
}

std::size_t WaitSeries::text_bytes() const {
  std::size_t longest = 0;
  for (const auto& [label, series] : cgroups_) longest = std::max(longest, label.size());
  return cgroups_.size() * ((series_per_cgroup + BlameSlots::max_named + 1) * longest + series_per_cgroup * 110) +
         culprits_.size() * (longest + 300);
}

void WaitSeries::write(Exposition& out) const {
  out.family("runqueue_wait_seconds", MetricType::histogram, "How long runnable threads waited for a CPU.");
  for (const auto& [label, series] : cgroups_) out.histogram({{"cgroup", label}}, series.waits, wait_bounds);

  out.family("runqueue_wait_cause_seconds_total", MetricType::counter, "Time spent waiting for a CPU, by cause.");
  for (const auto& [label, series] : cgroups_) {
    for (std::size_t cause = 0; cause < CAUSE_COUNT; ++cause) {
      out.value({{"cause", cause_table[cause].key}, {"cgroup", label}}, to_seconds(series.cause_ns[cause]));
    }
  }

  out.family("runqueue_blame_seconds_total", MetricType::counter,
             "Time spent waiting for a CPU that another process held, by the cgroup of that process.");
  for (const auto& cgroup : cgroups_) {
    cgroup.second.blame.for_counters([&](std::string_view culprit, double seconds) {
      out.value({{"cgroup", cgroup.first}, {"culprit_cgroup", culprit}}, seconds);
    });
  }

  out.family("runqueue_longest_pending_seconds", MetricType::gauge,
             "The age of the oldest wait for a CPU that is still under way, or 0.");
  for (const auto& [label, series] : cgroups_) out.value({{"cgroup", label}}, to_seconds(series.longest_pending_ns));

  out.family("thread_state_seconds_total", MetricType::counter,
             "Time that threads spent on a CPU, or in uninterruptible sleep.");
  for (const auto& [label, series] : cgroups_) {
    out.value({{"cgroup", label}, {"state", "blocked"}}, to_seconds(series.blocked_ns));
    out.value({{"cgroup", label}, {"state", "running"}}, to_seconds(series.running_ns));
  }

  out.family("cgroup_info", MetricType::gauge, "The pod, container or unit that a cgroup belongs to.");
  const auto describe = [&](const std::string& label, const Owner& owner) {
    const CgroupName name = name_cgroup(label);
    const std::string pod_namespace = valid_utf8(owner.pod_namespace);
    const std::string pod = valid_utf8(owner.pod);
    const std::string container = valid_utf8(owner.container);
    const std::string unit = name_cgroup(path_below_top(label, options_.roll_up)).unit;
    out.value({{"cgroup", label},
               {"container", container},
               {"container_id", name.container_id},
               {"namespace", pod_namespace},
               {"pod", pod},
               {"pod_uid", name.pod_uid},
               {"unit", unit}},
              1);
  };
  for (const auto& [label, series] : cgroups_) describe(label, series.owner);
  for (const auto& [label, owner] : culprits_) describe(label, owner);

  out.family("unknown_thread_seconds_total", MetricType::counter,
             "Time that threads spent in a state that is unknown.");
  out.value({}, to_seconds(unknown_ns_));
  out.family("expired_waits_total", MetricType::counter, "Waits of cgroups whose series have expired.");
  out.value({}, static_cast<double>(expired_waits_));
  out.family("expired_wait_seconds_total", MetricType::counter, "Time waited by cgroups whose series have expired.");
  out.value({}, to_seconds(expired_ns_));
}

}  // namespace waitscope
