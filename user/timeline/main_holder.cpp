#include "timeline/main_holder.hpp"

#include <algorithm>
#include <span>

namespace waitscope {

std::optional<culprit_share> main_holder(cpu_history& history, const holder& current, window wait) {
  constexpr __u64 reach_ns = 1'000'000'000;           // of the history, however busy the CPU
  constexpr holder outsider{.tgid = HOLDER_UNKNOWN};  // to whom every process is a culprit
  const __u64 from_ns = std::max(wait.from_ns, elapsed_ns(reach_ns, wait.to_ns));
  const __u64 switch_ns = std::clamp(turn_at(&history.recent, history.recent.count - 1)->end_ns, from_ns, wait.to_ns);
  wait_breakdown shares{};
  breakdown_blame(&shares, &current, &outsider, wait.to_ns - switch_ns);
  breakdown_split(&shares, &history, &outsider, from_ns, switch_ns);

  const std::span culprits(shares.culprits, shares.culprit_count);
  const auto longest = std::ranges::max_element(culprits, {}, &culprit_share::ns);
  const __u64 bar_ns =
      std::max({(wait.to_ns - from_ns) / 4, shares.cause_ns[CAUSE_IDLE], shares.cause_ns[CAUSE_UNKNOWN]});
  return longest != culprits.end() && longest->ns > bar_ns ? std::optional(*longest) : std::nullopt;
}

}  // namespace waitscope
