// The one table of causes. Rows, findings, comparisons, viewers' slices and metrics all read it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "bpf/rules/causes.h"
#include "model/facts.hpp"

namespace waitscope {

/// First those of wait_cause, among which time is split. The rest only findings have.
enum class Cause : std::uint8_t {
  throttled = CAUSE_THROTTLED,
  idle = CAUSE_IDLE,
  own = CAUSE_OWN,
  sibling = CAUSE_SIBLING,
  other = CAUSE_OTHER,
  unknown = CAUSE_UNKNOWN,
  blocked = CAUSE_COUNT,
  starved,
  slow,
  lost,
  partial,
  held_up
};

/// The words are those for when no more is known. A finding that can name a culprit or a limit does.
struct CauseEntry {
  Cause cause;
  std::string_view key;           // in JSON, CSV, metrics and viewers
  std::string_view name;          // in a row
  std::string_view slice;         // of a wait, in a viewer
  std::string_view compared;      // "time on an idle CPU" rose from ...
  std::string_view finding;       // {} is its share of the wait
  std::string_view remedy;        // follows "Try: "
  bool Facts::* needs = nullptr;  // without this it is null, and its time counts in other causes
};

inline constexpr auto cause_table = std::to_array<CauseEntry>({
    {.cause = Cause::throttled,
     .key = "throttled",
     .name = "throttled",
     .slice = "throttled",
     .compared = "time throttled by a CPU quota",
     .finding = "A CPU quota throttled it for {}.",
     .remedy = "raise that quota or remove it, or use less CPU time.",
     .needs = &Facts::throttling},
    {.cause = Cause::idle,
     .key = "idle",
     .name = "idle CPU",
     .slice = "waiting on an idle CPU",
     .compared = "time on an idle CPU",
     .finding = "Its CPU was idle for {}, but slow to pick it up.",
     .remedy = "check steal time, interrupt load and deep idle states."},
    {.cause = Cause::own,
     .key = "own",
     .name = "own threads",
     .slice = "waiting for its own process",
     .compared = "time behind its own threads",
     .finding = "Its own process's other threads held the CPU for {}.",
     .remedy = "allow it more CPUs, or give it less to do; with fewer at once it would finish no sooner.",
     .needs = &Facts::pids},
    // In words, a sibling is its culprit, or else one of the others.
    {.cause = Cause::sibling, .key = "sibling", .slice = "waiting", .needs = &Facts::cgroups},
    {.cause = Cause::other,
     .key = "other",
     .name = "others",
     .slice = "waiting",
     .compared = "time behind many other processes",
     .finding = "Other processes held the CPU for {}."},
    {.cause = Cause::unknown,
     .key = "unknown",
     .name = "unknown",
     .slice = "waiting",
     .compared = "time of unknown cause",
     .finding = "The cause is unknown for {}.",
     .remedy = "trace again: events were missed, or the waits outlasted the history of their CPU."},
    {.cause = Cause::blocked, .key = "blocked"},
    {.cause = Cause::starved,
     .key = "starved",
     .remedy = "check its CPU affinity, its cgroup's quota and real-time throttling."},
    {.cause = Cause::slow, .key = "slow"},
    {.cause = Cause::lost, .key = "lost", .remedy = "capture again; the lost line tells what was missed."},
    {.cause = Cause::partial,
     .key = "partial",
     .remedy = "trace for longer, or widen --from and --to: only whole waits are split into causes."},
    {.cause = Cause::held_up,
     .key = "held_up",
     .remedy = "shorten what that thread does meanwhile; the list of hold-ups has the stacks of both."},
});

constexpr const CauseEntry& entry_of(Cause cause) { return cause_table.at(static_cast<std::size_t>(cause)); }

consteval bool has_each_cause_in_order() {
  for (const CauseEntry& entry : cause_table) {
    if (&entry_of(entry.cause) != &entry) return false;
  }
  return true;
}
static_assert(has_each_cause_in_order(), "each cause needs its entry, in the order of the enums");

/// Indexed by wait_cause.
using CauseTimes = std::array<std::uint64_t, CAUSE_COUNT>;

}  // namespace waitscope
