#pragma once

#include <cstdint>
#include <vector>

#include "bpf/contract.h"
#include "capture/options.hpp"
#include "host/cgroups.hpp"

namespace waitscope {

/// The settings and sizes that do not depend on which sources are in use.
struct ProbePlan {
  settings values{};
  std::vector<scope_key> scope_members;  // but for cgroups
  std::uint32_t possible_cpus = 0;
  std::uint32_t online_cpus = 0;
  std::uint32_t ring_bytes = 0;  // of each ring of events
};

ProbePlan plan_probes(const CaptureOptions& options, const CpuCgroups& cgroups, std::uint32_t online_cpus);

}  // namespace waitscope
