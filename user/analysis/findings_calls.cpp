#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "analysis/findings_problem.hpp"
#include "analysis/thresholds.hpp"
#include "base/units.hpp"
#include "model/histogram_slice.hpp"

namespace waitscope {
namespace {

bool calls_spend_too_long(thread_state state, const Row& row, const Snapshot& snapshot) {
  const auto fills = [&](std::uint64_t ns, double share) {
    return ns >= threshold::least_ns && threshold::reaches(ns, share, snapshot.duration_ns);
  };
  const std::uint64_t ns = row.time_ns[state];
  if (state == STATE_BLOCKED) return fills(ns, threshold::blocked_share_of_duration);
  const std::uint64_t each_ns =
      state == STATE_RUNNING ? threshold::slow_call_running_ns : threshold::slow_call_waiting_ns;
  if (fills(ns, threshold::slow_calls_share_of_duration) && ns / row.histogram.count() >= each_ns) return true;
  // Even if the quick calls did nothing but wait, the rest of the waiting was in long ones.
  const std::uint64_t quick_ns = slice_of(row.histogram, 0, threshold::first_long_bucket - 1).ns;
  return state == STATE_WAITING && fills(ns - std::min(ns, quick_ns), threshold::long_calls_waiting_share_of_duration);
}

/// The state that makes a row's calls a problem, if one does. Sleep never does: it is how a thread waits for work.
std::optional<thread_state> troubled_state(const Row& row, const Snapshot& snapshot) {
  // Even if all of the row's sleep was in its longest call, that call was busy for this long.
  const std::uint64_t max_ns = row.histogram.max_ns().value_or(0);
  const std::uint64_t excused_ns = row.time_ns[STATE_ASLEEP] + row.time_ns[STATE_UNKNOWN];
  const bool stalled = max_ns - std::min(max_ns, excused_ns) >= threshold::stall_ns;

  std::array<thread_state, 3> states = {STATE_BLOCKED, STATE_WAITING, STATE_RUNNING};
  std::ranges::sort(states, std::greater{}, [&](thread_state state) { return row.time_ns[state]; });
  for (const thread_state state : states) {
    if (calls_spend_too_long(state, row, snapshot)) return state;
  }
  return stalled ? std::optional(states[0]) : std::nullopt;
}

std::string_view blocked_call_remedy(const RowKey& key) {
  const std::string name = key.syscall ? syscall_name(*key.syscall) : "";
  if (name.find("sync") != std::string::npos)
    return "sync less often or off the critical thread, or use faster storage.";
  if (name == "vfork" || name.starts_with("clone"))
    return "look at the child: a parent is blocked until its child execs.";
  return "find the storage or kernel lock behind it with `waitscope why`; --slower shows each long call.";
}

/// "60% of it blocked", and then the other delay, if it is large too. Running is no delay unless it is the problem.
std::string call_shares(const Row& row, thread_state state) {
  constexpr auto phrases = std::to_array<std::string_view>({"running in the kernel", "waiting for a CPU", "blocked"});
  const std::uint64_t sum_ns = row.histogram.sum_ns();
  std::string text = fmt::format("{} of it {}", format_percent(row.time_ns[state], sum_ns), phrases.at(state));
  for (const thread_state other : {STATE_BLOCKED, STATE_WAITING}) {
    if (other == state || !threshold::reaches(row.time_ns[other], threshold::second_cause_share, sum_ns)) continue;
    text += fmt::format(" and {} {}", format_percent(row.time_ns[other], sum_ns), phrases.at(other));
  }
  return text;
}

Finding call_finding(const RowKey& key, const Row& row, thread_state state, const Snapshot& snapshot) {
  const std::uint64_t sum_ns = row.histogram.sum_ns();
  Finding finding{.cause = state == STATE_BLOCKED ? Cause::blocked : Cause::slow};
  finding.text =
      fmt::format("{} took {} {} {}, {}: {}, the longest {}.", subject_name(key, snapshot), format_duration(sum_ns),
                  key.tid && sum_ns <= snapshot.duration_ns ? "of" : "in", format_duration(snapshot.duration_ns),
                  call_shares(row, state), counted(row.histogram.count(), "call"),
                  format_duration(row.histogram.max_ns().value_or(0)));
  finding.remedy = state == STATE_BLOCKED   ? blocked_call_remedy(key)
                   : state == STATE_WAITING ? "run `waitscope sched` on the same scope, to see who held the CPU."
                                            : "ask for less in each call, or profile the kernel with perf.";
  if (snapshot.facts.sees_sleeps() && !may_hide_a_rival(row, row.busy_ns(), snapshot) &&
      !threshold::reaches(row.time_ns[STATE_WAITING], threshold::second_cause_share, row.busy_ns())) {
    finding.ruled_out = fmt::format("a lack of CPU ({} waiting).", format_duration(row.time_ns[STATE_WAITING]));
  }
  return finding;
}

}  // namespace

std::vector<Problem> call_problems(const Snapshot& snapshot) {
  std::vector<Problem> problems;
  if (!snapshot.facts.switches || !snapshot.facts.times) return problems;
  check_rows(snapshot, problems, [&](const RowKey& key, const Row& row) {
    const auto state = row.histogram.count() > 0 ? troubled_state(row, snapshot) : std::nullopt;
    if (!state) return;
    // A lack of CPU is one problem, whichever calls it happens to hit.
    const bool is_per_call = key.syscall && *state != STATE_WAITING;
    problems.push_back(
        {.subject = subject_name(key, snapshot),
         .root = fmt::format("{} {}", state_names[*state], is_per_call ? syscall_name(*key.syscall) : ""),
         .ns = row.time_ns[*state],
         .findings = {call_finding(key, row, *state, snapshot)}});
  });
  add_cut_calls(snapshot, problems);
  return problems;
}

}  // namespace waitscope
