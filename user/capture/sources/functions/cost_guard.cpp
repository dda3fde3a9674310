#include "capture/sources/functions/cost_guard.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t cost_check_interval_ns = 100'000'000;
constexpr std::uint64_t allowed_parts_of_a_cpu = 10;
/// So that a burst passes, such as a program's start.
constexpr std::uint64_t allowed_excess_ns = 250'000'000;

}  // namespace

Error ProbeOverload::error(const SiteTable& sites) const {
  return {fmt::format("stopped, as probing took {}% of a core: the probes of {} were hit {} times a second", percent,
                      terminal_safe(sites.functions().at(function).name), hits_per_second),
          "probe a function that is called less often, such as its caller, or add --force to accept the cost"};
}

std::optional<ProbeOverload> CostGuard::check(std::uint64_t now_ns) {
  if (checked_ns_ == 0) checked_ns_ = now_ns;
  const std::uint64_t passed_ns = now_ns - checked_ns_;
  if (passed_ns < cost_check_interval_ns) return {};
  checked_ns_ = now_ns;
  counted_.resize(sites_.function_count());
  std::vector<site_hits> by_cpu(probes_.plan().possible_cpus);
  std::uint64_t cost_ns = 0;
  std::tuple<std::uint64_t, std::uint64_t, std::uint32_t> hottest;  // its cost, hits and number
  for (std::uint32_t function = 0; function < counted_.size(); ++function) {
    if (bpf_map_lookup_elem(bpf_map__fd(probes_.object().maps.site_hits), &function, by_cpu.data()) != 0) continue;
    site_hits sum{};
    for (const site_hits& hits : by_cpu) sum = {sum.count + hits.count, sum.cost_ns + hits.cost_ns};
    const site_hits before = std::exchange(counted_[function], sum);
    const std::uint64_t ns = elapsed_ns(before.cost_ns, sum.cost_ns);
    cost_ns += ns;
    hottest = std::max(hottest, {ns, elapsed_ns(before.count, sum.count), function});
  }
  excess_ns_ = elapsed_ns(passed_ns / allowed_parts_of_a_cpu, excess_ns_ + cost_ns);
  if (excess_ns_ <= allowed_excess_ns) return {};
  const auto [ns, hits, function] = hottest;
  return ProbeOverload{cost_ns * 100 / passed_ns, function, hits * 1'000'000'000 / passed_ns};
}

}  // namespace waitscope
