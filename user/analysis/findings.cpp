#include "analysis/findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "analysis/findings_functions.hpp"
#include "analysis/findings_problem.hpp"
#include "analysis/findings_summary.hpp"
#include "analysis/thresholds.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/heavy_loss.hpp"

namespace waitscope {
namespace {

/// The findings of the gravest problems. One that shares its root with a graver one is only named there.
std::vector<Finding> rank_problems(std::vector<Problem> problems) {
  std::ranges::sort(
      problems, [](const Problem& a, const Problem& b) { return a.ns != b.ns ? a.ns > b.ns : a.subject < b.subject; });
  std::vector<Finding> findings;
  for (std::size_t reported = 0; reported < threshold::max_problems && !problems.empty(); ++reported) {
    Problem gravest = std::move(problems.front());
    problems.erase(problems.begin());
    const auto is_alike = [&](const Problem& other) { return other.root == gravest.root; };
    const auto next = std::ranges::find_if(problems, is_alike);
    if (next != problems.end()) {
      const std::string subject = next->subject;
      const std::size_t more = std::erase_if(problems, is_alike) - 1;
      gravest.findings.front().text +=
          fmt::format(" Likewise {}{}.", subject, more > 0 ? fmt::format(" and {} more", format_count(more)) : "");
    }
    findings.insert(findings.end(), gravest.findings.begin(), gravest.findings.end());
  }
  return findings;
}

/// A file need not say how many events a gap stands for.
bool is_mostly_lost(const Snapshot& snapshot, const Row& total) {
  const std::uint64_t unknown_ns = total.time_ns[STATE_UNKNOWN];
  return snapshot.lost[LossReason::ring_full] > 0 && snapshot.facts.sees_sleeps() &&
         unknown_ns >= threshold::least_ns &&
         threshold::reaches(unknown_ns, threshold::mostly_unknown_share, total.all_ns());
}

std::uint64_t busy_ns_of(const SlowSpan& call) { return Row{.time_ns = call.time_ns}.busy_ns(); }

/// Rows cannot tell a stalled call from a sleep beside it, but the call itself does.
std::optional<Finding> stalled_call_finding(const RecordingReport& report) {
  if (!report.header.facts.sees_sleeps() || report.worst_calls.empty()) return std::nullopt;
  const WorstCall& call = report.worst_calls.front();
  if (busy_ns_of(call) < threshold::stall_ns) return std::nullopt;
  const Grouping by{{GroupKey::thread, GroupKey::syscall}};
  const bool was_blocked = call.time_ns[STATE_BLOCKED] > busy_ns_of(call) / 2;
  return Finding{.cause = was_blocked ? Cause::blocked : Cause::slow,
                 .text = fmt::format("One {} was {} for {}.",
                                     subject_name(make_key(by, call.task, std::nullopt, call.call), report.calls) +
                                         call.owners.in_home(call.task.cgroup),
                                     was_blocked ? "blocked" : "busy",
                                     format_duration(was_blocked ? call.time_ns[STATE_BLOCKED] : busy_ns_of(call))),
                 .remedy = "see it among the worst calls, and the time around it with --from and --to."};
}

Finding hold_up_finding(const HoldUp& hold_up, const RecordingReport& report) {
  const Sleep& sleep = hold_up.longest;
  const auto name = [&](const Task& task) { return thread_name(task, report.programs.owners); };
  const std::string more = fmt::format(", the longest of {} times there ({} in all)", format_count(hold_up.count),
                                       format_duration(hold_up.total_ns));
  return {.cause = Cause::held_up,
          .text = fmt::format("{} was held up by {} for {}{}{}.", name(sleep.task), name(sleep.wakers.front().task),
                              format_duration(sleep.ns),
                              sleep.where.call ? " in " + terminal_safe(syscall_name(*sleep.where.call)) : "",
                              hold_up.count > 1 ? more : "")};
}

/// Adds what every diagnosis ends with to the findings on waits, calls or both.
Findings concluded(std::vector<Finding> list, const Snapshot* waits, const Snapshot* calls, bool command_running) {
  const Snapshot& main = waits != nullptr ? *waits : *calls;
  Findings findings{.list = std::move(list)};
  const std::optional<Finding> loss = loss_finding(main, main.total());
  if (main.final && !main.scope.command.empty()) findings.summary.push_back(command_summary(main, command_running));
  if (loss) {
    // Whoever reads one line reads one of these two.
    if (!findings.summary.empty()) findings.summary.front().insert(0, heavy_loss_mark);
    if (!findings.list.empty()) findings.list.front().text.insert(0, heavy_loss_mark);
    findings.list.push_back(*loss);
  }
  if (main.outside_children > 0) {
    findings.summary.push_back("Not judged: " + outside_children_text(main.outside_children) + ".");
  }
  main.kind->has_functions ? add_function_summary(main, findings) : add_verdict(waits, calls, findings);
  return findings;
}

/// The explanation's verdict, with the findings on calls after those on stalls.
Findings with_call_findings(Findings findings, const std::vector<Finding>& of_calls) {
  if (of_calls.empty()) return findings;
  // Without findings, its first sentence says that there are none.
  if (findings.list.empty() && !findings.summary.empty()) findings.summary.erase(findings.summary.begin());
  findings.is_all_clear = false;
  findings.list.insert(std::ranges::find(findings.list, Cause::lost, &Finding::cause), of_calls.begin(),
                       of_calls.end());
  return findings;
}

}  // namespace

std::optional<Finding> loss_finding(const Snapshot& snapshot, const Row& total) {
  // Lines that --slower held back are still in the tables.
  std::uint64_t lost = snapshot.lost.total() - snapshot.lost[LossReason::rate_limited];
  // Nor does any figure of a function rest on a stack.
  if (snapshot.kind->has_functions)
    lost -= snapshot.lost[LossReason::failed_walk] + snapshot.lost[LossReason::stacks_full];
  // Missed switches are counted over the whole machine. What they cost this scope is its unknown time.
  const std::uint64_t unknown_ns = total.time_ns[STATE_UNKNOWN];
  if (unknown_ns == 0 ||
      !threshold::reaches(unknown_ns, threshold::heavy_unknown_share, unknown_ns + total.busy_ns())) {
    lost -= snapshot.lost[LossReason::missed_switch];
  }
  std::string text;
  if (is_heavy_loss(lost, total.histogram.count())) {
    text = fmt::format("{} were lost beside the {} counted", counted(lost, "event"),
                       counted(total.histogram.count(), snapshot.kind->noun));
  } else if (is_mostly_lost(snapshot, total)) {
    text = fmt::format("Events were lost, and {} of the time is unknown", format_percent(unknown_ns, total.all_ns()));
  } else {
    return std::nullopt;
  }
  Finding finding{.cause = Cause::lost, .text = text + ", so these figures may fall short."};
  if (snapshot.lost[LossReason::ring_full] > lost / 2) {
    finding.remedy = "capture again with a larger --buffer-size or a narrower scope.";
  }
  return finding;
}

Findings diagnose(const Snapshot& snapshot, bool command_running) {
  if (snapshot.kind->has_causes) {
    return concluded(rank_problems(wait_problems(snapshot)), &snapshot, nullptr, command_running);
  }
  const auto problems_of = snapshot.kind->has_functions ? function_problems : call_problems;
  return concluded(rank_problems(problems_of(snapshot)), nullptr, &snapshot, command_running);
}

Findings diagnose(const RecordingReport& report) {
  const Facts& facts = report.header.facts;
  if (facts.functions && !facts.switches && !facts.calls) return diagnose(report.functions, false);
  const Snapshot* calls = facts.calls ? &report.calls : nullptr;
  const Snapshot* waits = facts.switches || !facts.calls ? &report.programs : nullptr;
  std::vector<Finding> list;
  const bool is_explained = report.is_explained();
  if (waits != nullptr && !is_explained) list = rank_problems(wait_problems(*waits));
  if (calls != nullptr) std::ranges::move(rank_problems(call_problems(*calls)), std::back_inserter(list));
  if (facts.functions) std::ranges::move(rank_problems(function_problems(report.functions)), std::back_inserter(list));
  // Each half's advice to look at the other is needless here.
  for (Finding& finding : list) {
    if (finding.remedy.starts_with("run `waitscope")) finding.remedy.clear();
  }
  if (list.empty() && (!is_explained || report.explanation.findings.list.empty())) {
    if (const auto stalled = stalled_call_finding(report)) list.push_back(*stalled);
  }
  if (is_explained) return with_call_findings(report.explanation.findings, list);
  if (!report.hold_ups.empty()) {
    const HoldUp& heaviest = *std::ranges::max_element(report.hold_ups, {}, &HoldUp::total_ns);
    const StateTimes time_ns = report.programs.total().time_ns;
    const bool is_gravest = heaviest.total_ns > time_ns[STATE_WAITING] + time_ns[STATE_BLOCKED];
    list.insert(is_gravest ? list.begin() : list.end(), hold_up_finding(heaviest, report));
  }
  Findings findings = concluded(std::move(list), waits, calls, false);
  if (!report.hold_ups.empty()) findings.unjudged.clear();
  return findings;
}

}  // namespace waitscope
