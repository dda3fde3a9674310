#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "capture/probes.hpp"
#include "host/owner_watch.hpp"
#include "host/owners.hpp"
#include "model/row.hpp"

namespace waitscope {

/// Turns the probes' numbers into the model's names. Cgroup paths come from the probes' own notes, so they are known
/// also for cgroups that have gone or that no mount of ours reaches.
class Namer {
 public:
  Namer(const Probes& probes, const CpuCgroups& cgroups) : probes_(probes), cgroups_(cgroups) {}

  Task task(const identity& who);
  Culprit culprit(const holder& who, std::optional<std::uint32_t> cpu, std::uint64_t ns);
  Limit limit(const struct limit& quota);

  /// From the top of the machine's hierarchy, whatever our cgroup namespace; empty if it is not known.
  std::string cgroup_path(std::uint64_t id);
  /// The same, for a path that will not be shown. The top's own is "".
  std::optional<std::string> machine_path(std::uint64_t id, int depth = 0);
  /// Of the cgroups whose paths it has given.
  OwnerWatch& owners() { return watch_; }
  /// For a path that may never be shown. It is empty where none is known.
  Owner find_owner(std::string_view path, std::uint64_t now_ns) { return owners_.find(path, now_ns).value_or(Owner{}); }

 private:
  const Probes& probes_;
  const CpuCgroups& cgroups_;
  Owners owners_;
  OwnerWatch watch_{[this](std::string_view path, std::uint64_t now_ns) { return owners_.find(path, now_ns); }};
  std::unordered_map<std::uint64_t, std::string> machine_paths_;
};

}  // namespace waitscope
