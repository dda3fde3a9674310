#include "analysis/recent_past.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "analysis/thresholds.hpp"

namespace waitscope {
namespace {

constexpr std::size_t most_sums = 64;
constexpr std::size_t sums_after_coarsening = 48;

}  // namespace

void RecentPast::Sum::absorb(Sum later) {
  end_ns = later.end_ns;
  for (std::size_t state = 0; state < STATE_COUNT; ++state) time_ns[state] += later.time_ns[state];
  const auto worth = [&](const PastSpan& past) {
    const bool is_off_cpu = past.span.state != STATE_RUNNING && past.span.state != STATE_UNKNOWN;
    return std::tuple(is_off_cpu, time_ns[past.span.state], past.span.ns());
  };
  if (worth(later.kept) >= worth(kept)) kept = std::move(later.kept);
}

void RecentPast::add(PastSpan past) {
  if (past.span.ns() == 0) return;
  if (sums_.size() == most_sums) coarsen();
  Sum& sum = sums_.emplace_back(Sum{.start_ns = past.span.start_ns, .end_ns = past.span.end_ns});
  sum.time_ns[past.span.state] = past.span.ns();
  sum.kept = std::move(past);
}

/// Sums up neighbours that are short for their age, so that the sum in which a sleep began is a small part of it.
void RecentPast::coarsen() {
  const std::uint64_t now_ns = sums_.back().end_ns;
  for (double share = 0.125; sums_.size() > sums_after_coarsening; share *= 1.5) {
    std::size_t last = 0;
    for (std::size_t next = 1; next < sums_.size(); ++next) {
      const std::uint64_t end_ns = sums_[next].end_ns;
      const std::uint64_t age_ns = std::max(now_ns - end_ns, threshold::followed_sleep_ns);
      if (!threshold::reaches(end_ns - sums_[last].start_ns, share, age_ns)) {
        sums_[last].absorb(std::move(sums_[next]));
      } else if (++last != next) {
        sums_[last] = std::move(sums_[next]);
      }
    }
    sums_.resize(last + 1);
  }
}

RecentPast::Excerpt RecentPast::between(std::uint64_t from_ns, std::uint64_t to_ns, const PastSpan& open) const {
  Excerpt excerpt;
  std::array<std::pair<std::uint64_t, const PastSpan*>, STATE_COUNT> longest{};
  const auto weigh = [&](const PastSpan& past, std::uint64_t end_ns) {
    const std::uint64_t ns = elapsed_ns(std::max(past.span.start_ns, from_ns), std::min(end_ns, to_ns));
    if (ns > longest[past.span.state].first) longest[past.span.state] = {ns, &past};
    return ns;
  };
  for (const Sum& sum : sums_) {
    const std::uint64_t kept_ns = weigh(sum.kept, sum.kept.span.end_ns);
    if (sum.start_ns >= from_ns && sum.end_ns <= to_ns) {
      for (std::size_t state = 0; state < STATE_COUNT; ++state) excerpt.time_ns[state] += sum.time_ns[state];
    } else {
      excerpt.time_ns[sum.kept.span.state] += kept_ns;
    }
  }
  excerpt.time_ns[open.span.state] += weigh(open, to_ns);

  std::uint64_t known_ns = 0;
  for (std::size_t state = 0; state < STATE_UNKNOWN; ++state) known_ns += excerpt.time_ns[state];
  excerpt.time_ns[STATE_UNKNOWN] = elapsed_ns(known_ns, elapsed_ns(from_ns, to_ns));
  excerpt.mostly = std::ranges::max({STATE_UNKNOWN, STATE_RUNNING, STATE_WAITING, STATE_BLOCKED, STATE_ASLEEP}, {},
                                    [&](thread_state state) { return excerpt.time_ns[state]; });
  if (excerpt.mostly != STATE_UNKNOWN) excerpt.longest = longest[excerpt.mostly].second;
  return excerpt;
}

}  // namespace waitscope
