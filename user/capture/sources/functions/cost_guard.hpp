#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "capture/sources/functions/uprobes.hpp"

namespace waitscope {

/// Watches what the probes of functions cost, in whatever process they are hit.
class CostGuard {
 public:
  CostGuard(const Probes& probes, const SiteTable& sites) : probes_(probes), sites_(sites) {}

  HitCosts user_costs;
  /// Gives an error once they have taken more than a tenth of a CPU for more than a moment.
  std::optional<Error> check(std::uint64_t now_ns);

 private:
  const Probes& probes_;
  const SiteTable& sites_;
  std::vector<site_hits> counted_;  // by function
  std::uint64_t checked_ns_ = 0;
  std::uint64_t excess_ns_ = 0;
};

}  // namespace waitscope
