#include "views/metrics/blame_slots.hpp"

#include <algorithm>
#include <cmath>

namespace waitscope {
namespace {

constexpr std::size_t max_runners_up = 5;
constexpr double blame_half_life_ns = 60e9;

/// By a wide margin, so that near equals and specks of blame do not take turns.
bool outweighs(double challenger_ns, double holder_ns) { return challenger_ns > 2 * holder_ns + 1e6; }

}  // namespace

void BlameSlots::settle(std::uint64_t now_ns, std::uint64_t duration_ns) {
  if (culprits_.empty()) return;
  const double fade = std::exp2(-static_cast<double>(duration_ns) / blame_half_life_ns);
  std::vector<Entries::iterator> ranked;
  for (auto culprit = culprits_.begin(); culprit != culprits_.end(); ++culprit) {
    Entry& entry = culprit->second;
    entry.weight = entry.weight * fade + static_cast<double>(entry.fresh_ns);
    ranked.push_back(culprit);
  }
  std::ranges::sort(ranked, [](Entries::iterator a, Entries::iterator b) {
    return a->second.weight != b->second.weight ? a->second.weight > b->second.weight : a->first < b->first;
  });
  hand_out_slots(ranked, now_ns);

  std::size_t runners_up = 0;
  for (const Entries::iterator culprit : ranked) {
    Entry& entry = culprit->second;
    if (entry.fresh_ns > 0) entry.blamed_at_ns = now_ns;
    (entry.named ? entry.total_ns : others_ns_) += entry.fresh_ns;
    entry.fresh_ns = 0;
    if (!entry.named && ++runners_up > max_runners_up) culprits_.erase(culprit);
  }
}

void BlameSlots::hand_out_slots(const std::vector<Entries::iterator>& heaviest_first, std::uint64_t now_ns) {
  std::vector<Entries::iterator> holders = heaviest_first;
  std::erase_if(holders, [](Entries::iterator culprit) { return !culprit->second.named; });
  std::size_t free_slots = max_named - holders.size();
  for (const auto challenger : heaviest_first) {
    if (challenger->second.named || challenger->second.fresh_ns == 0) continue;
    if (displaced_.holds_back(challenger->first, now_ns)) continue;
    if (free_slots > 0) {
      --free_slots;
    } else if (!holders.empty() && outweighs(challenger->second.weight, holders.back()->second.weight)) {
      auto& [name, loser] = *holders.back();
      loser.named = false;
      loser.total_ns = 0;
      displaced_.begin(name, now_ns);
      holders.pop_back();
    } else {
      return;
    }
    challenger->second.named = true;
  }
}

void BlameSlots::expire(std::uint64_t time_ns, std::uint64_t now_ns,
                        const std::function<bool(const std::string&)>& lives) {
  std::erase_if(culprits_, [&](const auto& culprit) {
    const bool has_expired =
        culprit.second.fresh_ns == 0 && culprit.second.blamed_at_ns < time_ns && !lives(culprit.first);
    if (has_expired && culprit.second.named) displaced_.begin(culprit.first, now_ns);
    return has_expired;
  });
}

void BlameSlots::for_counters(const std::function<void(std::string_view, double)>& visit) const {
  visit("(others)", to_seconds(others_ns_));
  for (const auto& [name, entry] : culprits_) {
    if (entry.named) visit(name, to_seconds(entry.total_ns));
  }
}

void BlameSlots::add_weights(CulpritWeights& weights) const {
  for (const auto& [name, entry] : culprits_) {
    if (entry.named) weights[name] += entry.weight;
  }
}

std::size_t BlameSlots::size() const {
  std::size_t counters = 1;
  for (const auto& [name, entry] : culprits_) counters += entry.named ? 1 : 0;
  return counters;
}

}  // namespace waitscope
