#include "views/metrics/stall_series.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <tuple>

#include "model/reasons.hpp"
#include "views/metrics/roll_up.hpp"

namespace waitscope {
namespace {

constexpr std::array stall_bounds{-6, -3, 0, 2};
/// With +Inf, the sum, the count and the gauge.
constexpr std::size_t series_per_pair = stall_bounds.size() + 4;
/// With the 33 of a cgroup's waits, 300 cgroups stay under 15,000 series.
constexpr std::size_t stall_series_per_cgroup = 16;
constexpr std::size_t least_stall_budget = 800;

constexpr double stall_half_life_ns = 60e9;
/// From this weight a pair takes a free place. Lighter ones get only the first quarter of the budget.
constexpr double notable_stall_ns = 1e6;
/// An interval is news if it is this bad, and twice as bad as the pair's own recent past. It is also the margin by
/// which any other pair must outweigh the one that it displaces.
constexpr double news_ns = 50e6;

/// How much of a reason's time counts as weight. Every cgroup loses some time around its CPU, and a long poll is rest.
/// Those are minor, and give way to any other reason.
double stall_worth(std::string_view key) {
  const std::optional<Reason> reason = reason_named(key);
  if (!reason) return 1.0 / 1024;
  const bool is_ubiquitous = (is_wait_for_cpu(*reason) && reason != Reason::throttled) ||
                             reason == Reason::interrupts || reason == Reason::steal;
  return is_ubiquitous ? 1.0 / 32 : 1;
}

std::string pair_name(const std::string& cgroup, std::string_view reason) { return std::string(reason) + cgroup; }

}  // namespace

std::size_t StallSeries::Series::size() const { return series_per_pair + (has_blame ? blame.size() : 0); }

bool StallSeries::Claim::outranks(const Claim& other) const {
  return std::tuple(is_news, !pair->is_minor, pair->weight_ns) >
         std::tuple(other.is_news, !other.pair->is_minor, other.pair->weight_ns);
}

StallSeries::StallSeries(const MetricsOptions& options, WaitSeries& cgroups)
    : options_(options),
      cgroups_(cgroups),
      budget_(std::max(least_stall_budget, stall_series_per_cgroup * options.max_cgroups)) {}

void StallSeries::add(const StallTotals& interval) {
  if (expired_.empty()) {
    expired_[long_poll_key];
    for (const ReasonEntry& entry : reason_table) {
      if (is_stall(entry.reason)) expired_[entry.key];
    }
  }
  const std::uint64_t duration_ns = cgroups_.now_ns() - now_ns_;
  now_ns_ = cgroups_.now_ns();
  const double fade = std::exp2(-static_cast<double>(duration_ns) / stall_half_life_ns);
  for (auto& [cgroup, pairs] : pairs_) {
    for (auto& [reason, pair] : pairs) {
      pair.weight_ns *= fade;
      pair.peak_ns *= fade;
      if (pair.series) pair.series->longest_pending_ns = 0;
    }
  }

  std::vector<Claim> claims = claims_of(interval);
  for (Claim& claim : claims) weigh(claim, duration_ns);
  std::ranges::sort(claims, &Claim::outranks);
  place_cgroups(claims);
  follow_cgroups();
  rank_holders();
  for (const Claim& claim : claims) admit(claim);
  for (const Claim& claim : claims) count(claim);
  settle(duration_ns);
  cgroups_.add_owners(interval.owners);
}

void StallSeries::describe_culprits() {
  CulpritWeights weights;
  for_series([&](std::string_view, std::string_view, const Series& series) { series.blame.add_weights(weights); });
  // Half, since with native histograms a pair takes little over half of its places.
  const std::size_t room = expired_.empty() ? 0 : (budget_ - std::min(used_, budget_)) / 2;
  cgroups_.describe_culprits(std::move(weights), room);
}

std::vector<StallSeries::Claim> StallSeries::claims_of(const StallTotals& interval) {
  std::vector<Claim> claims;
  std::map<const Pair*, std::size_t> places;
  for (const auto& [key, entry] : interval.entries) {
    auto& [cgroup, pairs] = *pairs_.try_emplace(rolled_up_label(key.cgroup, options_.roll_up)).first;
    Pair& pair = pairs[key.reason];
    const auto [place, is_new] = places.emplace(&pair, claims.size());
    if (is_new) claims.push_back({.cgroup = &cgroup, .reason = key.reason, .pair = &pair});
    StallTotals::Entry& sum = claims[place->second].stalls;
    sum.ended += entry.ended;
    sum.oldest_ns = std::max(sum.oldest_ns, entry.oldest_ns);
    for (const auto& [culprit, ns] : entry.blame_ns) sum.blame_ns[rolled_up_label(culprit, options_.roll_up)] += ns;
  }
  return claims;
}

void StallSeries::weigh(Claim& claim, std::uint64_t duration_ns) const {
  const StallTotals::Entry& stalls = claim.stalls;
  Pair& pair = *claim.pair;
  std::uint64_t blamed_ns = 0;
  for (const auto& [culprit, ns] : stalls.blame_ns) blamed_ns += ns;
  const std::uint64_t stalled_ns = std::max(blamed_ns, stalls.ended.sum_ns() + std::min(stalls.oldest_ns, duration_ns));
  const double worth = stall_worth(claim.reason);
  pair.is_minor = worth < 1;
  const double weight_ns = worth * static_cast<double>(stalled_ns);
  pair.weight_ns += weight_ns;

  const std::uint64_t longest_ns = std::max(stalls.ended.max_ns().value_or(0), stalls.oldest_ns);
  const double badness_ns = std::max(weight_ns, static_cast<double>(longest_ns));
  if (badness_ns < news_ns || claim.reason == long_poll_key) return;
  claim.is_news = badness_ns > 2 * pair.peak_ns;
  pair.peak_ns = std::max(pair.peak_ns, badness_ns);
  if (claim.is_news) pair.news_at_ns = now_ns_;
}

void StallSeries::place_cgroups(const std::vector<Claim>& claims) {
  // Those that have a place come first, so that none of them is taken for calm when a newcomer needs one.
  for (const bool is_placed : {true, false}) {
    for (const Claim& claim : claims) {
      if (cgroups_.has_series(*claim.cgroup) != is_placed) continue;
      cgroups_.note_stalls(*claim.cgroup, claim.pair->weight_ns, claim.is_news);
    }
  }
  // Only series of its own make sure that a culprit has its names.
  for (const Claim& claim : claims) {
    if (!claim.is_news) break;
    for (const auto& [culprit, ns] : claim.stalls.blame_ns) {
      if (static_cast<double>(ns) >= news_ns && cgroups_.lives(culprit)) cgroups_.make_room_for(culprit);
    }
  }
}

void StallSeries::admit(const Claim& claim) {
  Pair& pair = *claim.pair;
  if (pair.series || !cgroups_.has_series(*claim.cgroup)) return;
  const std::size_t culprits = std::min(claim.stalls.blame_ns.size(), BlameSlots::max_named);
  const std::size_t size = series_per_pair + (culprits > 0 ? culprits + 1 : 0);
  const bool is_notable = claim.is_news || pair.weight_ns >= notable_stall_ns;
  if (!is_notable && used_ + size > budget_ / 4) return;
  if (retired_.holds_back(pair_name(*claim.cgroup, claim.reason), now_ns_)) return;
  // The last eighth is kept for news and for further culprits, which then seldom have to displace anything.
  const std::size_t limit = claim.is_news ? budget_ : std::max(used_, budget_ - budget_ / 8);
  while (used_ + size > limit) {
    if (!evict_for(claim.is_news ? nullptr : &claim)) return;
  }
  pair.series = std::make_unique<Series>();
  used_ += size;
}

void StallSeries::count(const Claim& claim) {
  auto& place = claim.pair->series ? claim.pair->series : pairs_[std::string(overflow_label)][claim.reason].series;
  if (!place) place = std::make_unique<Series>();
  Series& series = *place;
  series.stalls.add(claim.stalls.ended);
  series.longest_pending_ns = std::max(series.longest_pending_ns, claim.stalls.oldest_ns);
  for (const auto& [culprit, ns] : claim.stalls.blame_ns) {
    series.has_blame = true;
    series.blame.add(culprit, ns);
  }
}

bool StallSeries::evict_for(const Claim* rival) {
  if (holders_.empty()) return false;
  const Claim& least = holders_.back();
  if (rival != nullptr) {
    const bool is_far_heavier = rival->pair->weight_ns > 2 * least.pair->weight_ns + news_ns;
    if (!rival->outranks(least) || (rival->pair->is_minor == least.pair->is_minor && !is_far_heavier)) return false;
  }
  retire(*least.cgroup, least.reason, *least.pair);
  holders_.pop_back();
  return true;
}

void StallSeries::rank_holders() {
  holders_.clear();
  for (auto& [cgroup, pairs] : pairs_) {
    for (auto& [reason, pair] : pairs) {
      if (cgroup == overflow_label || !pair.series) continue;
      // News stays until every scraper has seen it, unless there is more of it than fits.
      const bool is_news = pair.news_at_ns && now_ns_ - *pair.news_at_ns < scrape_margin_ns;
      holders_.push_back({.cgroup = &cgroup, .reason = reason, .pair = &pair, .is_news = is_news});
    }
  }
  std::ranges::sort(holders_, &Claim::outranks);
}

void StallSeries::retire(const std::string& cgroup, std::string_view reason, Pair& pair) {
  Expired& expired = expired_[reason];
  expired.stalls += pair.series->stalls.histogram.count();
  expired.ns += pair.series->stalls.sum_ns;
  used_ -= pair.series->size();
  retired_.begin(pair_name(cgroup, reason), now_ns_);
  pair.series.reset();
}

void StallSeries::follow_cgroups() {
  for (auto& [cgroup, pairs] : pairs_) {
    if (cgroup == overflow_label || cgroups_.has_series(cgroup)) continue;
    for (auto& [reason, pair] : pairs) {
      if (pair.series) retire(cgroup, reason, pair);
    }
  }
}

void StallSeries::settle(std::uint64_t duration_ns) {
  const auto lives = [&](const std::string& cgroup) { return cgroup == overflow_label || cgroups_.lives(cgroup); };
  std::erase_if(pairs_, [&](const auto& cgroup) { return !lives(cgroup.first); });
  used_ = 0;
  for (auto& [cgroup, pairs] : pairs_) {
    for (auto& [reason, pair] : pairs) {
      if (!pair.series) continue;
      if (now_ns_ > options_.expiry_ns) pair.series->blame.expire(now_ns_ - options_.expiry_ns, now_ns_, lives);
      pair.series->blame.settle(now_ns_, duration_ns);
      used_ += pair.series->size();
    }
  }
  if (used_ > budget_) rank_holders();
  while (used_ > budget_ && evict_for(nullptr)) continue;
  holders_ = {};
}

std::size_t StallSeries::text_bytes() const {
  std::size_t longest = 0;
  for (const auto& [cgroup, pairs] : pairs_) longest = std::max(longest, cgroup.size());
  return used_ * (longest * 3 / 2 + 100) + expired_.size() * 200;
}

void StallSeries::for_series(const Visitor& visit) const {
  for (const auto& [cgroup, pairs] : pairs_) {
    for (const auto& [reason, pair] : pairs) {
      if (pair.series) visit(cgroup, reason, *pair.series);
    }
  }
}

void StallSeries::write(Exposition& out) const {
  out.family("stall_seconds", MetricType::histogram, "How long threads were stalled, by reason.");
  for_series([&](std::string_view cgroup, std::string_view reason, const Series& series) {
    out.histogram({{"cgroup", cgroup}, {"reason", reason}}, series.stalls, stall_bounds);
  });

  out.family("stall_blame_seconds_total", MetricType::counter,
             "Time spent stalled, other than for a CPU, by the cgroup of whoever was behind it.");
  for_series([&](std::string_view cgroup, std::string_view reason, const Series& series) {
    if (!series.has_blame) return;
    series.blame.for_counters([&](std::string_view culprit, double seconds) {
      out.value({{"cgroup", cgroup}, {"culprit_cgroup", culprit}, {"reason", reason}}, seconds);
    });
  });

  out.family("stall_longest_pending_seconds", MetricType::gauge,
             "The age of the oldest stall that is still under way, or 0.");
  for_series([&](std::string_view cgroup, std::string_view reason, const Series& series) {
    out.value({{"cgroup", cgroup}, {"reason", reason}}, to_seconds(series.longest_pending_ns));
  });

  out.family("expired_stalls_total", MetricType::counter, "Stalls whose series have expired.");
  for (const auto& [reason, expired] : expired_) out.value({{"reason", reason}}, static_cast<double>(expired.stalls));
  out.family("expired_stall_seconds_total", MetricType::counter, "The time of stalls whose series have expired.");
  for (const auto& [reason, expired] : expired_) out.value({{"reason", reason}}, to_seconds(expired.ns));
}

}  // namespace waitscope
