#include "capture/sources/functions/cost_guard.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t cost_check_interval_ns = 100'000'000;
constexpr std::uint64_t allowed_parts_of_a_cpu = 10;
/// So that a burst passes, such as a program's start.
constexpr std::uint64_t allowed_excess_ns = 250'000'000;
/// What a probe's own work takes. It is all there is to a hook in the kernel.
constexpr std::uint64_t site_program_ns = 150;

}  // namespace

std::optional<Error> CostGuard::check(std::uint64_t now_ns) {
  if (checked_ns_ == 0) checked_ns_ = now_ns;
  const std::uint64_t passed_ns = now_ns - checked_ns_;
  if (passed_ns < cost_check_interval_ns) return {};
  checked_ns_ = now_ns;
  counted_.resize(sites_.functions().size());
  std::vector<site_hits> by_cpu(probes_.plan().possible_cpus);
  std::uint64_t cost_ns = 0;
  std::tuple<std::uint64_t, std::uint64_t, std::uint32_t> hottest;  // its cost, hits and number
  for (std::uint32_t function = 0; function < counted_.size(); ++function) {
    if (bpf_map_lookup_elem(bpf_map__fd(probes_.object().maps.site_hits), &function, by_cpu.data()) != 0) continue;
    site_hits sum{};
    for (const site_hits& hits : by_cpu) sum = {sum.trapped + hits.trapped, sum.stepped + hits.stepped};
    const site_hits before = std::exchange(counted_[function], sum);
    const HitCosts costs = sites_.functions()[function].in_kernel ? HitCosts() : user_costs;
    const std::uint64_t hits = elapsed_ns(before.trapped, sum.trapped);
    const std::uint64_t ns =
        hits * (costs.trap_ns + site_program_ns) + elapsed_ns(before.stepped, sum.stepped) * costs.step_ns;
    cost_ns += ns;
    hottest = std::max(hottest, {ns, hits, function});
  }
  excess_ns_ = elapsed_ns(passed_ns / allowed_parts_of_a_cpu, excess_ns_ + cost_ns);
  if (excess_ns_ <= allowed_excess_ns) return {};
  const auto [ns, hits, function] = hottest;
  return Error(fmt::format("stopped, as probing took {}% of a core: the probes of {} were hit {} times a second",
                           cost_ns * 100 / passed_ns, terminal_safe(sites_.functions()[function].name),
                           hits * 1'000'000'000 / passed_ns),
               "probe a function that is called less often, such as its caller, or add --force to accept the cost");
}

}  // namespace waitscope
