#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "bpf/contract.h"
#include "capture/options.hpp"
#include "host/cgroups.hpp"

namespace waitscope {

/// What to load: the probes' settings and the sizes of their maps.
struct ProbePlan {
  settings values{};
  std::vector<scope_key> scope_members;                // but for cgroups
  std::map<std::string, std::uint64_t> scope_cgroups;  // their ids at the start, by path
  std::vector<EventType> tracepoints;
  std::vector<Syscall> named_calls;  // empty unless calls are traced
  bool takes_stacks = false;
  bool may_hook_dispatch = true;
  std::uint32_t possible_cpus = 0;
  std::uint32_t max_spilled = 1;  // entries of a table beyond its banks
  std::uint32_t ring_bytes = 0;   // of each ring of events

  bool records() const { return values.record_sched || values.record_calls || values.record_tracepoints; }
  bool has_rings() const { return records() || takes_stacks; }
  bool traces_calls() const { return values.count_calls || values.record_calls; }
  bool details_calls() const { return values.record_calls || (values.count_calls && values.report_slow); }
  /// The overflow rows at the start of each bank.
  std::uint32_t reserved_rows() const { return (values.shard_mask + 1) * ROW_KINDS; }
};

ProbePlan plan_probes(const CaptureOptions& options, const CpuCgroups& cgroups, std::uint32_t online_cpus);

}  // namespace waitscope
