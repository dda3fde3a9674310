#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "analysis/findings_causes.hpp"
#include "analysis/findings_problem.hpp"
#include "analysis/thresholds.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/histogram_slice.hpp"

namespace waitscope {
namespace {

using threshold::reaches;

bool is_slowed_by_long_waits(const Row& row, const HistogramSlice& long_waits, const Snapshot& snapshot) {
  const std::uint64_t runnable_ns = row.time_ns[STATE_RUNNING] + row.histogram.sum_ns();
  const bool is_habit = snapshot.scope.names_tasks() && long_waits.count >= threshold::habitual_waits &&
                        reaches(long_waits.count, threshold::long_share_of_waits, row.histogram.count());
  return long_waits.ns >= threshold::least_ns &&
         reaches(long_waits.ns, threshold::long_share_of_runnable, runnable_ns) &&
         (is_habit || reaches(long_waits.ns, threshold::long_share_of_duration, snapshot.duration_ns));
}

bool is_crowded(const Row& row, const Snapshot& snapshot) {
  const std::uint64_t waited_ns = row.histogram.sum_ns();
  const std::uint64_t queued_ns = waited_ns - std::min(waited_ns, row.cause_ns[CAUSE_IDLE]);
  if (row.histogram.mean_ns() >= threshold::crowded_mean_ns) {
    return reaches(waited_ns, threshold::crowded_share_of_duration, snapshot.duration_ns) &&
           reaches(waited_ns, threshold::crowded_share_of_duration, row.time_ns[STATE_RUNNING]);
  }
  return queued_ns >= snapshot.duration_ns &&
         reaches(queued_ns, threshold::crowded_waiting_per_running, row.time_ns[STATE_RUNNING]);
}

void check_waits(const RowKey& key, const Row& row, const Snapshot& snapshot, std::vector<Problem>& problems) {
  if (row.histogram.sum_ns() < threshold::least_ns) return;
  const HistogramSlice long_waits = slice_of(row.histogram, threshold::first_long_bucket);
  const std::uint64_t throttled_ns = row.cause_ns[CAUSE_THROTTLED];
  const bool is_throttled = throttled_ns >= threshold::least_ns &&
                            reaches(throttled_ns, threshold::throttled_share_of_duration, snapshot.duration_ns);
  const standing& place = row.waiter.standing;
  const bool is_late_for_real_time = rank_of(&place) < RANK_ORDINARY && (place.flags & STANDING_KERNEL_THREAD) == 0 &&
                                     row.histogram.max_ns() >= threshold::real_time_throttling_ns;
  if (is_throttled || is_late_for_real_time || is_slowed_by_long_waits(row, long_waits, snapshot) ||
      row.histogram.max_ns() >= threshold::stall_ns) {
    problems.push_back(explain_waits(key, row, snapshot, row.histogram.sum_ns() - long_waits.ns));
  } else if (is_crowded(row, snapshot)) {
    problems.push_back(explain_waits(key, row, snapshot, 0));
  }
}

void check_all_waits(const Snapshot& snapshot, std::vector<Problem>& problems) {
  if (follows_command(snapshot.scope)) {
    check_waits({}, snapshot.total(), snapshot, problems);
    if (!problems.empty()) return;
  }
  check_rows(snapshot, problems, [&](const RowKey& key, const Row& row) { check_waits(key, row, snapshot, problems); });
  if (!problems.empty() || snapshot.rows.size() < 2) return;
  const Row total = snapshot.total();
  const std::uint64_t long_ns = slice_of(total.histogram, threshold::first_long_bucket).ns;
  if (snapshot.scope.names_tasks() ||
      reaches(long_ns, threshold::machine_long_share_of_duration, snapshot.duration_ns)) {
    check_waits({}, total, snapshot, problems);
  }
}

/// On a crowded CPU everyone is everyone's culprit. One who sleeps between requests is not to be held back for a
/// victim that never does, or that waits less.
void spare_services(const Snapshot& snapshot, std::vector<Problem>& problems) {
  if (std::ranges::none_of(problems, [](const Problem& problem) { return problem.rival.has_value(); })) return;
  std::map<std::pair<std::string, std::string>, std::uint64_t> services_waited_ns;
  for (const auto& [key, row] : snapshot.rows) {
    if (sleeps_at_times(row)) services_waited_ns[{row.waiter.program, row.waiter.cgroup}] += row.histogram.sum_ns();
  }
  for (Problem& problem : problems) {
    if (!problem.rival) continue;
    const Rival& rival = *problem.rival;
    const auto service = services_waited_ns.find({rival.comm, rival.cgroup});
    if (service == services_waited_ns.end()) continue;
    if (service->second < (rival.victim_sleeps ? problem.ns : threshold::least_ns)) continue;
    problem.findings.at(rival.finding).remedy =
        fmt::format("keep the two on different CPUs; {} waits for a CPU too.", terminal_safe(rival.comm));
  }
}

void check_blocked(const RowKey& key, const Row& row, const Snapshot& snapshot, std::vector<Problem>& problems) {
  const std::uint64_t blocked_ns = row.time_ns[STATE_BLOCKED];
  if (blocked_ns < threshold::least_ns ||
      !reaches(blocked_ns, threshold::blocked_share_of_duration, snapshot.duration_ns)) {
    return;
  }
  const std::string subject = subject_name(key, snapshot);
  Finding finding{
      .cause = Cause::blocked,
      .text = fmt::format("{} spent {} blocked{}, as in disk I/O or on a kernel lock.", subject,
                          format_duration(blocked_ns), share_of_run(blocked_ns, STATE_BLOCKED, key, row, snapshot)),
      .remedy = "see on what with `waitscope why`, and where with `waitscope stacks --state blocked`."};
  if (!reaches(row.time_ns[STATE_WAITING], threshold::second_cause_share, blocked_ns) &&
      !may_hide_a_rival(row, blocked_ns, snapshot)) {
    finding.ruled_out = fmt::format("a lack of CPU ({} waiting).", format_duration(row.time_ns[STATE_WAITING]));
  }
  problems.push_back({.subject = subject, .root = "blocked", .ns = blocked_ns, .findings = {finding}});
}

}  // namespace

std::vector<Problem> wait_problems(const Snapshot& snapshot) {
  std::vector<Problem> problems;
  check_all_waits(snapshot, problems);
  spare_services(snapshot, problems);
  check_rows(snapshot, problems,
             [&](const RowKey& key, const Row& row) { check_blocked(key, row, snapshot, problems); });
  add_unfinished_waits(snapshot, problems);
  return problems;
}

}  // namespace waitscope
