#include "host/checks.hpp"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "host/cgroups.hpp"
#include "host/machine.hpp"
#include "host/tracefs.hpp"

namespace waitscope {
namespace {

bool is_before_release(unsigned major, unsigned minor, std::string_view release) {
  const auto parts = split(release, ".-+");
  if (parts.size() < 2) return false;
  const auto version = to_number(parts[0]);
  return version && (*version < major || (*version == major && to_number(parts[1]).value_or(minor) < minor));
}

}  // namespace

bool has_capability(unsigned capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(capability)].effective & (1U << (capability % 32))) != 0;
}

Check check_kernel(const Machine& machine, bool probes_work) {
  const Check check{.name = "kernel", .required = true};
  const std::string found = fmt::format("Linux {} on {}", machine.release, machine.arch);
  // Until 5.18, arm64's JIT knew no atomic operation that returns a value.
  const unsigned oldest_minor = machine.arch == "aarch64" ? 18 : 15;
  if (probes_work || !is_before_release(5, oldest_minor, machine.release)) return check.ok(found);
  return check.lacking(found + " is too old", fmt::format("use Linux 5.{} or later", oldest_minor));
}

std::string preemption_remedy(const Machine& machine) {
  // From Linux 7.0, x86-64 and arm64 can choose only between full and lazy preemption.
  if (machine.version.find(" PREEMPT_DYNAMIC") != std::string::npos &&
      machine.version.find(" PREEMPT_RT") == std::string::npos && is_before_release(7, 0, machine.release)) {
    return "boot with preempt=voluntary";
  }
  return "this kernel always preempts, so trace briefly where the cost of syscalls matters";
}

Check check_cgroups(const CpuCgroups& cgroups) {
  const Check check{.name = "cgroups"};
  const std::string layout = cgroups.is_v1() ? "cgroup v1's cpu hierarchy" : "cgroup v2";
  if (const auto point = cgroups.mount_point()) return check.ok(fmt::format("{}, at {}", layout, *point));
  return check.lacking(layout + " is not mounted, so limits cannot be named with their files",
                       cgroups.is_v1() ? "mount it under /sys/fs/cgroup, with the controllers that /proc/self/cgroup "
                                         "lists beside cpu"
                                       : "run: sudo mount -t cgroup2 cgroup2 /sys/fs/cgroup");
}

Check check_tracefs() {
  const Check check{.name = "tracefs"};
  try {
    return check.ok("lists tracepoints in " + find_tracefs_events());
  } catch (const Error& error) {
    return check.lacking(error.what(), error.hint());
  }
}

}  // namespace waitscope
