#include "analysis/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "analysis/compare_reasons.hpp"
#include "analysis/compare_rows.hpp"
#include "analysis/findings_problem.hpp"
#include "analysis/thresholds.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/heavy_loss.hpp"

namespace waitscope {
namespace {

Facts common_facts(const Facts& a, const Facts& b) {
  return {.switches = a.switches && b.switches,
          .wakeups = a.sees_sleeps() && b.sees_sleeps(),
          .calls = a.calls && b.calls,
          .times = a.times && b.times,
          .pids = a.pids && b.pids,
          .cgroups = a.cgroups && b.cgroups,
          .throttling = a.throttling && b.throttling,
          .reasons = a.reasons && b.reasons && a.switches && b.switches,
          .samples = a.samples && b.samples,
          .steal = a.steal && b.steal};
}

/// A file without wakeups lacks most waits, so it would look far better than one with them.
bool waits_compare(const Facts& a, const Facts& b) {
  return a.switches && b.switches && a.sees_sleeps() == b.sees_sleeps();
}

bool has_heavy_loss(const RecordingReport& report) {
  return std::ranges::count(report.findings.list, Cause::lost, &Finding::cause) > 0;
}

/// A thread's lost time is its unknown time. A lost call leaves no trace in its row.
double seen_share_of(const Row& row, const TableKind* kind, const RecordingReport& report) {
  const auto share = [](std::uint64_t seen, std::uint64_t missed) {
    return missed == 0 ? 1 : static_cast<double>(seen) / static_cast<double>(seen + missed);
  };
  const std::uint64_t dropped = report.lost[LossReason::ring_full] + report.lost[LossReason::bad_record];
  if (dropped == 0 || !kind->has_causes || row.all_ns() == 0 || !report.header.facts.sees_sleeps()) {
    return share(report.event_count, dropped);
  }
  return share(row.all_ns() - row.time_ns[STATE_UNKNOWN], row.time_ns[STATE_UNKNOWN]);
}

/// Programs match by name alone, since pods are named anew in each deployment. Text tells where one ran, if in one
/// place.
void add_homes(std::vector<Change>& changes, const Snapshot& before, const Snapshot& after) {
  for (Change& change : changes) {
    const std::string name = terminal_safe(change.subject);
    if (change.subject_kind != "program" || !change.text.starts_with(name + ":")) continue;
    const Snapshot& programs = change.verdict == Verdict::gone ? before : after;
    std::set<std::string> homes;
    for (auto row = programs.rows.lower_bound({.comm = change.subject});
         row != programs.rows.end() && row->first.comm == change.subject; ++row) {
      homes.insert(programs.owners.in_container(row->first.cgroup.value_or("")));
    }
    if (homes.size() == 1) change.text.insert(name.size(), *homes.begin());
  }
}

void compare_by_name(const RecordingReport& baseline, const RecordingReport& recording,
                     Snapshot RecordingReport::* table, const Facts& facts, std::vector<Change>& changes) {
  const Snapshot& before = baseline.*table;
  const Snapshot& after = recording.*table;
  std::map<std::string, std::pair<Row, Row>> named;
  const auto gather = [&](const Snapshot& snapshot, Row std::pair<Row, Row>::* side) {
    for (const auto& [key, row] : snapshot.rows) {
      if (!key.overflow) named[key.syscall ? syscall_name(*key.syscall) : key.comm.value_or("")].*side += row;
    }
  };
  gather(before, &std::pair<Row, Row>::first);
  gather(after, &std::pair<Row, Row>::second);
  for (const auto& [name, rows] : named) {
    const RowPair pair{
        name,
        {rows.first, before.duration_ns, seen_share_of(rows.first, before.kind, baseline), &before.owners},
        {rows.second, after.duration_ns, seen_share_of(rows.second, after.kind, recording), &after.owners},
        facts};
    after.kind->has_causes ? compare_program(pair, changes) : compare_syscall(pair, changes);
  }
}

/// Figures per second would hide that the same work took longer.
void compare_commands(const RecordingReport& before, const RecordingReport& after, std::vector<Change>& changes) {
  const Scope& scope = after.header.scope;
  const Shift length{"duration_ns", before.duration_ns, after.duration_ns};
  if (!covers_command(scope, after.lost) || !covers_command(before.header.scope, before.lost) ||
      scope.command != before.header.scope.command ||
      !has_moved(length, threshold::changed_rate_factor, threshold::least_ns)) {
    return;
  }
  changes.push_back({.verdict = length.after > length.before ? Verdict::worse : Verdict::better,
                     .subject_kind = "command",
                     .subject = command_name(scope),
                     .shift = length,
                     .weight = UINT64_MAX,
                     .text = fmt::format("{}: its recording went from {} to {}.", command_name(scope),
                                         format_duration(length.before), format_duration(length.after))});
  if (before.is_explained() && after.is_explained())
    explain_by_path(before.explanation, after.explanation, changes.back());
}

std::vector<std::string> comparison_notes(const RecordingReport& before, const RecordingReport& after) {
  const Facts& old_facts = before.header.facts;
  const Facts& new_facts = after.header.facts;
  std::vector<std::string> notes;
  const auto note_lack = [&](bool had, bool has, std::string_view what) {
    if (had != has) notes.push_back(fmt::format("{} has no {}", terminal_safe((had ? after : before).name), what));
  };
  const Facts both = common_facts(old_facts, new_facts);
  note_lack(old_facts.switches, new_facts.switches, "scheduler events, so waits are not compared");
  if (both.switches) note_lack(old_facts.sees_sleeps(), new_facts.sees_sleeps(), "wakeups, so waits are not compared");
  note_lack(old_facts.calls, new_facts.calls, "syscalls, so calls are not compared");
  if (waits_compare(old_facts, new_facts)) {
    note_lack(old_facts.reasons, new_facts.reasons,
              "reasons, so of all stalls only waits and blocked time are compared");
    if (!both.wakeups) notes.emplace_back("wakeup latency is missing: only waits after preemption are compared");
    if (!both.pids) notes.emplace_back("processes are not known in both, so threads are matched by their own names");
    if (!both.throttling) notes.emplace_back("quotas are not known in both: throttling may hide in another cause");
  }
  if (both.calls && !both.times) notes.emplace_back("durations are not known in both, so only failures are compared");
  if (both.calls && both.times && !both.sees_sleeps()) {
    notes.emplace_back("sleep is not known in both, so a call that got slower may only have slept longer");
  }
  for (const RecordingReport* report : {&before, &after}) {
    if (!has_heavy_loss(*report)) continue;
    notes.push_back(terminal_safe(report->name) + " lost many events, which may hide a change");
  }
  const std::size_t old_cpus = before.header.cpus.size();
  const std::size_t new_cpus = after.header.cpus.size();
  if (both.switches && old_cpus != new_cpus && old_cpus > 0 && new_cpus > 0) {
    notes.push_back(fmt::format("the number of CPUs went from {} to {}", old_cpus, new_cpus));
  }
  if (before.header.scope.names_tasks() != after.header.scope.names_tasks() ||
      before.header.scope.syscalls != after.header.scope.syscalls) {
    notes.emplace_back("the two were recorded with different scopes");
  }
  return notes;
}

ComparedFile compared_file(const RecordingReport& report) {
  return {report.name, report.header.facts.times ? std::optional(report.duration_ns) : std::nullopt, report.lost};
}

/// Sleep ranks no change, since it is also how threads wait for work. But a program that is stuck only seems better.
std::string sleep_comparison(const RecordingReport& before, const RecordingReport& after, const Facts& facts) {
  if (!facts.sees_sleeps()) return facts.calls ? "" : " Sleep is not judged.";
  const Row old_total = before.programs.total();
  const Row new_total = after.programs.total();
  const auto asleep_ns = [](const Row& row) { return row.time_ns[STATE_ASLEEP]; };
  if (after.header.scope.names_tasks() && asleep_ns(old_total) + asleep_ns(new_total) < threshold::least_ns) return "";
  const auto amount = [&](const Row& row) {
    return fmt::format("{} ({} of the threads' time)", format_duration(asleep_ns(row)),
                       format_percent(asleep_ns(row), row.all_ns()));
  };
  return fmt::format(" Not judged: sleep, whether idle or stuck on a lock, a pipe or a peer. It went from {} to {}. {}",
                     amount(old_total), amount(new_total), sleep_advice(after.header.facts));
}

/// By program, in nanoseconds per second.
std::map<std::string, std::uint64_t> hold_up_rates(const RecordingReport& report) {
  std::map<std::string, std::uint64_t> rates;
  for (const auto& [name, ns] : report.held_up_ns) {
    rates[name] = static_cast<std::uint64_t>(static_cast<double>(ns) * 1e9 /
                                             static_cast<double>(std::max<std::uint64_t>(report.duration_ns, 1)));
  }
  return rates;
}

void compare_hold_ups(const RecordingReport& before, const RecordingReport& after, std::vector<Change>& changes) {
  std::map<std::string, Shift> shifts;
  for (const auto& [name, rate] : hold_up_rates(before)) shifts[name].before = rate;
  for (const auto& [name, rate] : hold_up_rates(after)) shifts[name].after = rate;
  for (auto& [name, shift] : shifts) {
    shift.measure = "held_up_ns_per_s";
    const bool rose = shift.after > shift.before;
    if (!has_moved(shift, threshold::changed_rate_factor, threshold::changed_ns_per_s) ||
        has_heavy_loss(rose ? before : after)) {
      continue;
    }
    changes.push_back(
        {.verdict = rose ? Verdict::worse : Verdict::better,
         .subject_kind = "program",
         .subject = name,
         .shift = shift,
         .weight = shift.size(),
         .text = fmt::format("{}: time held up by other threads {} from {} to {} per second.", terminal_safe(name),
                             rose ? "rose" : "fell", format_duration(shift.before), format_duration(shift.after))});
  }
}

std::string comparison_summary(const Comparison& comparison, std::string_view compared) {
  const auto label = [](const ComparedFile& file) {
    return terminal_safe(file.name) + (file.duration_ns ? " (" + format_duration(*file.duration_ns) + ")" : "");
  };
  std::vector<std::string> counts;
  for (std::size_t verdict = 0; verdict < verdict_names.size(); ++verdict) {
    const auto count = std::ranges::count(comparison.changes, static_cast<Verdict>(verdict), &Change::verdict);
    if (count > 0) counts.push_back(fmt::format("{} {}", count, verdict_names[verdict]));
  }
  if (counts.empty()) counts.push_back(fmt::format("nothing changed beyond noise in {}", compared));
  return fmt::format("From {} to {}: {}.", label(comparison.baseline), label(comparison.recording),
                     fmt::join(counts, ", "));
}

}  // namespace

Comparison compare_reports(const RecordingReport& baseline, const RecordingReport& recording) {
  const Facts facts = common_facts(baseline.header.facts, recording.header.facts);
  const bool has_waits = waits_compare(baseline.header.facts, recording.header.facts);
  Comparison comparison{.baseline = compared_file(baseline),
                        .recording = compared_file(recording),
                        .notes = comparison_notes(baseline, recording)};
  if (!has_waits && !facts.calls) {
    throw Error(fmt::format("nothing can be compared: {}", fmt::join(comparison.notes, "; ")),
                "record both with the same events, or report on each alone");
  }
  std::vector<Change>& changes = comparison.changes;
  compare_commands(baseline, recording, changes);
  const auto waits = facts.pids ? &RecordingReport::programs : &RecordingReport::threads;
  if (has_waits) compare_by_name(baseline, recording, waits, facts, changes);
  if (facts.calls) compare_by_name(baseline, recording, &RecordingReport::calls, facts, changes);
  if (facts.reasons) compare_stalls(baseline.explanation, recording.explanation, facts, changes);
  if (baseline.header.facts.stacks && recording.header.facts.stacks) compare_hold_ups(baseline, recording, changes);
  add_homes(changes, baseline.programs, recording.programs);
  std::ranges::sort(changes, [](const Change& a, const Change& b) {
    return std::tie(a.verdict, b.weight, a.text) < std::tie(b.verdict, a.weight, b.text);
  });
  const std::string stalls = facts.reasons ? "stalls" : "waits for a CPU";
  comparison.summary = comparison_summary(comparison, !has_waits    ? "calls"
                                                      : facts.calls ? stalls + " or busy calls"
                                                                    : stalls) +
                       (facts.reasons ? other_reasons_comparison(baseline.explanation, recording.explanation)
                                      : sleep_comparison(baseline, recording, facts));
  if (has_heavy_loss(baseline) || has_heavy_loss(recording)) comparison.summary.insert(0, heavy_loss_mark);
  return comparison;
}

}  // namespace waitscope
