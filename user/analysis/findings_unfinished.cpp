// Findings on spans that reach past an end of the trace, and so are in no histogram.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/findings_problem.hpp"
#include "analysis/platform_remedies.hpp"
#include "analysis/remedies.hpp"
#include "analysis/thresholds.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

/// A recording tells of throttling only as a wait ends.
bool may_be_throttled(const PendingWait& wait, const Snapshot& snapshot) {
  return !wait.throttled && snapshot.facts.throttling && wait.task.cgroup != "/";
}

std::string likely_quota_of(const PendingWait& wait, const Snapshot& snapshot) {
  const auto row = snapshot.rows.find(make_key(snapshot.by, wait.task, wait.cpu));
  return may_be_throttled(wait, snapshot) && row != snapshot.rows.end() ? likely_quota(row->second) : "";
}

/// The kernel does not tell whose quota it is until the wait ends, so this goes by the waits that did.
std::string remedy_for_pending_quota(const PendingWait& wait, const Snapshot& snapshot) {
  const std::string& own = wait.task.cgroup;
  if (const auto row = snapshot.rows.find(make_key(snapshot.by, wait.task, wait.cpu)); row != snapshot.rows.end()) {
    for (const LimitShare& share : row->second.throttled_by) {
      const Limit& limit = share.limit;
      if (limit.cgroup.empty() || !in_subtree(limit.cgroup, own)) continue;
      const std::string remedy = platform_remedy_for_quota(limit, snapshot.owners, snapshot.cpu_count);
      return !remedy.empty() ? remedy
                             : fmt::format("raise the quota on {}, or shorten the period.",
                                           cgroup_name_in_text(limit.cgroup, snapshot.owners));
    }
  }
  return fmt::format("raise the quota on {} or on its ancestor, or shorten the period.",
                     own.empty() ? "its cgroup" : cgroup_name_in_text(own, snapshot.owners));
}

void check_starved(const PendingWait& wait, const Snapshot& snapshot, std::vector<Problem>& problems) {
  if (wait.ns < threshold::starved_ns) return;
  const std::string subject = thread_name(wait.task, snapshot.owners);
  Finding finding{.cause = Cause::starved,
                  .text = fmt::format("{} is starved: it has been waiting {} for CPU {}", subject,
                                      format_duration(wait.ns), wait.cpu)};
  std::string root = "starved";
  const std::string quota = likely_quota_of(wait, snapshot);
  const Victim victim = victim_of(wait.task);
  const sched_rank rank = rank_of(&wait.task.standing);
  const sched_rank holders_rank = wait.holder ? rank_of(&wait.holder->standing) : RANK_ORDINARY;
  if (rank < RANK_ORDINARY && holders_rank > rank && holders_rank != RANK_UNKNOWN) {
    finding.text += rank == RANK_DEADLINE ? ", most likely as its SCHED_DEADLINE budget is spent."
                                          : ", most likely under real-time throttling.";
    finding.remedy = remedy_for_budget(rank);
    root += " of budget";
  } else if (wait.throttled.value_or(false) || !quota.empty()) {
    finding.text += quota.empty() ? ", throttled by a CPU quota." : ". " + quota;
    finding.remedy = remedy_for_pending_quota(wait, snapshot);
    root += " in " + wait.task.cgroup;
  } else if (wait.holder) {
    finding.text += fmt::format(", which {} holds.", culprit_name(*wait.holder, snapshot.owners));
    const bool is_own = own_ns(*wait.holder, victim, snapshot) > wait.holder->ns / 2;
    finding.remedy = is_own ? "allow it more CPUs, or give it the holder's priority: the holder is one of its own."
                            : remedy_against(*wait.holder, victim, snapshot);
    if (may_be_throttled(wait, snapshot)) finding.text += fmt::format(" {}", unseen_quota);
    root += " by " + wait.holder->comm;
  } else {
    finding.text += ".";
  }
  // A thread that may never run outranks any that did.
  problems.push_back({.subject = subject,
                      .root = root,
                      .ns = wait.ns + (UINT64_MAX >> 1U),
                      .findings = {finding},
                      .program = victim.waiter.program,
                      .cgroup = victim.waiter.cgroup});
}

/// A row's time in waits that are not whole, and that no other finding covers.
struct PartialWaits {
  std::uint64_t ns = 0;
  const PendingWait* longest = nullptr;  // of those that are listed
};

PartialWaits partial_waits_of(const RowKey& key, const Row& row, const Snapshot& snapshot) {
  PartialWaits partial{elapsed_ns(row.histogram.sum_ns(), row.time_ns[STATE_WAITING])};
  if (partial.ns < threshold::least_ns) return partial;
  for (const Pending* list : {&snapshot.pending, &snapshot.inherited}) {
    for (const PendingWait& wait : list->oldest) {
      if (make_key(snapshot.by, wait.task, wait.cpu) != key) continue;
      // A later interval will have the whole of a pending wait.
      if (list == &snapshot.pending && (!snapshot.final || wait.ns >= threshold::starved_ns)) {
        partial.ns -= std::min(partial.ns, wait.ns);
      } else if (partial.longest == nullptr || wait.ns > partial.longest->ns) {
        partial.longest = &wait;
      }
    }
  }
  return partial;
}

Problem partial_problem(const RowKey& key, const Row& row, const PartialWaits& partial, const Snapshot& snapshot) {
  const std::string subject = subject_name(key, snapshot);
  Finding finding{
      .cause = Cause::partial,
      .text = fmt::format("{} waited {} for a CPU{}, in waits that reach past the trace's start or end.", subject,
                          format_duration(partial.ns), share_of_run(partial.ns, STATE_WAITING, key, row, snapshot))};
  std::string root = "partial";
  const std::string quota = partial.longest != nullptr ? likely_quota_of(*partial.longest, snapshot) : "";
  if (partial.longest != nullptr && partial.longest->throttled.value_or(false)) {
    finding.text += " A CPU quota throttled it.";
  } else if (!quota.empty()) {
    finding.text += " " + quota;
  } else if (partial.longest != nullptr && partial.longest->holder) {
    finding.text += fmt::format(" {} held the CPU longest.", culprit_name(*partial.longest->holder, snapshot.owners));
    root += " by " + partial.longest->holder->comm;
    // Such a holder explains a wait, however little of it was seen.
    const Culprit& holder = *partial.longest->holder;
    const Victim victim = victim_of(partial.longest->task);
    if (rank_of(&holder.standing) < RANK_ORDINARY && own_ns(holder, victim, snapshot) == 0) {
      finding.remedy = remedy_against(holder, victim, snapshot);
    }
  }
  return {.subject = subject,
          .root = root,
          .ns = partial.ns,
          .findings = {finding},
          .program = key.comm.value_or(""),
          .cgroup = key.cgroup.value_or(row.waiter.cgroup)};
}

}  // namespace

std::string likely_quota(const Row& ended) {
  const std::uint64_t throttled_ns = ended.cause_ns[CAUSE_THROTTLED];
  if (throttled_ns <= ended.histogram.sum_ns() / 2) return "";
  return fmt::format("A CPU quota is the likely cause: it explains {} of the waits that ended.",
                     format_percent(throttled_ns, ended.histogram.sum_ns()));
}

void add_unfinished_waits(const Snapshot& snapshot, std::vector<Problem>& problems) {
  for (const PendingWait& wait : snapshot.pending.oldest) check_starved(wait, snapshot, problems);
  const bool would_be_healthy = problems.empty();
  check_rows(snapshot, problems, [&](const RowKey& key, const Row& row) {
    const PartialWaits partial = partial_waits_of(key, row, snapshot);
    const bool is_long = partial.ns >= threshold::stall_ns ||
                         (partial.ns >= threshold::least_ns &&
                          threshold::reaches(partial.ns, threshold::crowded_share_of_duration, snapshot.duration_ns));
    if (is_long && (would_be_healthy || partial.ns > row.histogram.sum_ns())) {
      problems.push_back(partial_problem(key, row, partial, snapshot));
    }
  });
}

void add_cut_calls(const Snapshot& snapshot, std::vector<Problem>& problems) {
  const auto add = [&](const std::optional<CutCall>& cut, bool has_returned) {
    if (!cut || cut->blocked_ns < threshold::stall_ns || (cut->is_asleep && !snapshot.final)) return;
    const std::string subject = thread_name(cut->task, snapshot.owners);
    const std::string_view fate = !cut->is_inherited ? "has not returned"
                                  : has_returned     ? "began before the trace"
                                                     : "began before the trace and has not returned";
    const Finding finding{.cause = Cause::blocked,
                          .text = fmt::format("{} {} blocked for {}, {}.", subject, has_returned ? "was" : "has been",
                                              format_duration(cut->blocked_ns),
                                              cut->call ? fmt::format("in {}, which {}", syscall_name(*cut->call), fate)
                                                        : "outside any call or in one that began before the trace"),
                          .remedy = "see on what with `waitscope why`; only whole calls are in the table."};
    problems.push_back({.subject = subject, .root = "stuck", .ns = cut->blocked_ns, .findings = {finding}});
  };
  add(snapshot.open_calls.most_blocked, false);
  add(snapshot.inherited_calls.most_blocked, true);
}

}  // namespace waitscope
