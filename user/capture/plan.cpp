#include "capture/plan.hpp"

#include <bpf/libbpf.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <random>

#include "base/error.hpp"
#include "host/machine.hpp"
#include "model/comm.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t machine_pid_namespace = 0xeffffffc;  // the kernel's PROC_PID_INIT_INO
constexpr std::uint32_t max_rings = 32;
constexpr std::uint32_t max_endless_rings = 24;  // beside the tables and the maps of reasons
constexpr std::uint64_t default_ring_bytes = 4 << 20;
constexpr std::uint64_t default_bytes_in_all_rings = 64 << 20;
constexpr std::uint64_t bytes_in_rings_beside_tables = 32 << 20;  // so that both stay within 128 MB
constexpr std::uint64_t bytes_in_rings_for_reasons = 16 << 20;
constexpr std::uint64_t min_ring_bytes = 64 << 10;  // a page, on any machine
constexpr std::uint64_t max_ring_bytes = 1 << 30;

static_assert(MAX_CPUS == max_cpus && FIRST_OUTSIDE_TID == first_outside_tid && LOSS_COUNT == loss_names.size());

void plan_comms(const std::vector<std::string>& comms, settings& values) {
  if (comms.size() > MAX_COMM_PATTERNS) {
    throw UsageError(fmt::format("--comm has {} names, and the limit is {}", comms.size(), MAX_COMM_PATTERNS),
                     "match several at once with a prefix, such as 'worker*'");
  }
  for (const std::string& typed : comms) {
    const CommPattern pattern = parse_comm_pattern(typed);
    const std::string mask(pattern.is_prefix ? pattern.text.size() : COMM_BYTES, '\xff');
    values.comms[values.comm_count++] = {make_comm(pattern.text), make_comm(mask)};
  }
}

void plan_scope(const Scope& scope, ProbePlan& plan) {
  settings& values = plan.values;
  for (const std::int32_t pid : scope.pids) plan.scope_members.push_back({SCOPE_PID, static_cast<__u64>(pid)});
  for (const std::int32_t tid : scope.tids) plan.scope_members.push_back({SCOPE_TID, static_cast<__u64>(tid)});
  for (const std::uint32_t cpu : scope.cpus) {
    if (cpu < MAX_CPUS) values.cpus[cpu / 64] |= 1ULL << (cpu % 64);
  }
  for (const Syscall call : scope.syscalls) {
    const auto number = static_cast<std::uint32_t>(call.number);
    if (number >= MAX_CALL_NUMBER) {
      throw UsageError(fmt::format("--syscall takes numbers below {}, not {}", MAX_CALL_NUMBER, call.number),
                       "leave the flag out to see every call");
    }
    values.calls[static_cast<std::size_t>(call.abi)][number / 64] |= 1ULL << (number % 64);
  }
  plan_comms(scope.comms, values);
  values.by_pids = !scope.pids.empty();
  values.with_children = scope.children;
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  values.named_ns = static_cast<__u64>(now.count() - monotonic_offset_ns());
  values.by_tids = !scope.tids.empty();
  values.by_cgroups = scope.names_cgroups();
  values.by_cpus = !scope.cpus.empty();
  values.by_calls = !scope.syscalls.empty();
  values.watch_identity = values.by_cgroups || values.by_tids || values.comm_count > 0;
}

void plan_rings(const CaptureOptions& options, ProbePlan& plan) {
  const std::uint32_t count = std::min(plan.online_cpus, options.endless ? max_endless_rings : max_rings);
  const std::uint64_t cpus_per_ring = (plan.online_cpus + count - 1) / count;
  std::uint64_t bytes = options.ring_bytes != 0
                            ? std::bit_ceil(std::min(options.ring_bytes, max_ring_bytes) * cpus_per_ring)
                            : std::bit_floor(std::min(default_ring_bytes, default_bytes_in_all_rings / count));
  if (options.endless) bytes = std::min(bytes, std::bit_floor(bytes_in_rings_beside_tables / count));
  // Their records are rationed.
  if (options.reasons && !options.record_sched && !options.stacks)
    bytes = std::min(bytes, std::bit_floor(bytes_in_rings_for_reasons / count));
  plan.ring_bytes = static_cast<std::uint32_t>(std::clamp(bytes, min_ring_bytes, max_ring_bytes));
  plan.values.ring_count = count;
  plan.values.ring_wake_bytes = plan.ring_bytes / 16;
}

}  // namespace

ProbePlan plan_probes(const CaptureOptions& options, const CpuCgroups& cgroups, std::uint32_t online_cpus) {
  const int possible_cpus = libbpf_num_possible_cpus();
  if (possible_cpus <= 0) throw errno_error("cannot count the CPUs", -possible_cpus, "mount sysfs on /sys");
  ProbePlan plan{.possible_cpus = static_cast<std::uint32_t>(possible_cpus), .online_cpus = std::max(online_cpus, 1U)};
  settings& values = plan.values;
  std::random_device random;
  values.seed = std::uint64_t{random()} << 32 | random();
  const std::uint64_t pid_namespace = own_pid_namespace();
  values.pid_namespace = pid_namespace == machine_pid_namespace ? 0 : pid_namespace;
  values.own_pid = getpid();
  values.command_pid = options.scope.all ? 0 : options.command_pid.value_or(0);
  values.cgroup_v1 = cgroups.is_v1();
  values.spills = options.max_rows == 0;
  plan_scope(options.scope, plan);
  plan_rings(options, plan);
  return plan;
}

}  // namespace waitscope
