#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "capture/sources/functions/site_table.hpp"

namespace waitscope {

/// What the probes took as they were stopped.
struct ProbeOverload {
  std::uint64_t percent = 0;   // of a CPU
  std::uint32_t function = 0;  // the dearest
  std::uint64_t hits_per_second = 0;

  Error error(const SiteTable& sites) const;
};

/// Watches what the probes of functions cost, in whatever process they are hit.
class CostGuard {
 public:
  CostGuard(const Probes& probes, const SiteTable& sites) : probes_(probes), sites_(sites) {}

  /// Gives something once they have taken more than a tenth of a CPU for more than a moment.
  std::optional<ProbeOverload> check(std::uint64_t now_ns);

 private:
  const Probes& probes_;
  const SiteTable& sites_;
  std::vector<site_hits> counted_;  // by function
  std::uint64_t checked_ns_ = 0;
  std::uint64_t excess_ns_ = 0;
};

}  // namespace waitscope
