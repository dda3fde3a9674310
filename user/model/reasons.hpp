// The one table of reasons. The probes' records, findings, comparisons and every view read it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "bpf/rules/reasons.h"
#include "model/facts.hpp"

namespace waitscope {

enum class Reason : std::uint8_t {
  throttled = CAUSE_THROTTLED,
  idle = CAUSE_IDLE,
  own = CAUSE_OWN,
  sibling = CAUSE_SIBLING,
  other = CAUSE_OTHER,
  unexplained = REASON_UNEXPLAINED,
  interrupts = REASON_INTERRUPTS,
  steal = REASON_STEAL,
  lock = REASON_LOCK,
  disk = REASON_DISK,
  memory = REASON_MEMORY,
  peer = REASON_PEER,
  backpressure = REASON_BACKPRESSURE,
  stopped = REASON_STOPPED,
  child = REASON_CHILD,
  running = REASON_RUNNING,
  timer = REASON_TIMER,
  no_work = REASON_NO_WORK,
};

struct ReasonEntry {
  Reason reason;
  std::string_view key;     // in JSON, CSV, recordings and tables
  std::string_view phrase;  // "nginx waited for a lock", without the subject
  std::string_view topic;   // "time lost to locks", "Ruled out: locks"
  bool (*is_told_by)(const Facts&) = [](const Facts& facts) { return facts.sees_sleeps(); };
};

inline constexpr bool tells_waits(const Facts& facts) { return facts.switches; }
/// A sleep's reason is recorded, or else shows in its stack or its call. Otherwise it counts as `no_work` or, if it is
/// blocked, as `unexplained`.
inline constexpr bool tells_sleeps(const Facts& facts) {
  return facts.reasons || (facts.sees_sleeps() && (facts.stacks || facts.calls));
}

inline constexpr auto reason_table = std::to_array<ReasonEntry>({
    {Reason::throttled, "throttled", "was throttled by a CPU quota", "a CPU quota",
     [](const Facts& facts) { return facts.throttling; }},
    {Reason::idle, "idle", "waited on an idle CPU", "an idle CPU", tells_waits},
    {Reason::own, "own", "waited for a CPU behind its own threads", "its own threads",
     [](const Facts& facts) { return facts.switches && facts.pids; }},
    {Reason::sibling, "sibling", "waited for a CPU", "its cgroup's other processes",
     [](const Facts& facts) { return facts.switches && facts.cgroups; }},
    {Reason::other, "other", "waited for a CPU", "other processes", tells_waits},
    {Reason::unexplained, "unexplained", "was held up", "unexplained stalls", [](const Facts&) { return true; }},
    {Reason::interrupts, "interrupts", "lost its CPU to interrupts", "interrupts",
     [](const Facts& facts) { return facts.reasons && facts.samples; }},
    {Reason::steal, "steal", "lost its CPU to the hypervisor", "steal", [](const Facts& facts) { return facts.steal; }},
    {Reason::lock, "lock", "waited for a lock", "locks", tells_sleeps},
    {Reason::disk, "disk", "waited for the disk", "disk", tells_sleeps},
    {Reason::memory, "memory", "waited for memory", "memory",
     [](const Facts& facts) { return facts.reasons || (facts.sees_sleeps() && facts.stacks); }},
    {Reason::peer, "peer", "waited for replies", "peers", tells_sleeps},
    {Reason::backpressure, "backpressure", "waited for a reader", "full pipes and sockets", tells_sleeps},
    {Reason::stopped, "stopped", "was stopped", "stops"},
    {Reason::child, "child", "waited for a child", "children", tells_sleeps},
    {Reason::running, "running", "was running", "running", tells_waits},
    {Reason::timer, "timer", "slept on a timer", "timers", tells_sleeps},
    {Reason::no_work, "no_work", "had no work", "idleness", tells_waits},
});
static_assert(reason_table.size() == REASON_COUNT);

constexpr std::size_t index_of(Reason reason) { return static_cast<std::size_t>(reason); }
constexpr const ReasonEntry& entry_of(Reason reason) { return reason_table.at(index_of(reason)); }
inline bool is_stall(Reason reason) { return reason_is_stall(static_cast<std::uint32_t>(reason)); }
constexpr bool is_wait_for_cpu(Reason reason) { return reason < Reason::unexplained; }

constexpr std::optional<Reason> reason_named(std::string_view key) {
  for (const ReasonEntry& entry : reason_table) {
    if (entry.key == key) return entry.reason;
  }
  return std::nullopt;
}

consteval bool has_each_reason_in_order() {
  for (const ReasonEntry& entry : reason_table) {
    if (&entry_of(entry.reason) != &entry) return false;
  }
  return true;
}
static_assert(has_each_reason_in_order(), "each reason needs its entry, in the order of the enum");

/// Indexed by `index_of`.
using ReasonTimes = std::array<std::uint64_t, REASON_COUNT>;

}  // namespace waitscope
