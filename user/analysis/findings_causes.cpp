#include "analysis/findings_causes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "analysis/platform_remedies.hpp"
#include "analysis/remedies.hpp"
#include "analysis/thresholds.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

using threshold::reaches;

/// How the cgroup that has the limit stands to the one that it throttled.
std::string_view kinship(const std::string& limited, const std::string& victim) {
  if (!victim.starts_with(limited + "/")) return "";
  return victim.find('/', limited.size() + 1) == std::string::npos ? ", its parent" : ", an ancestor";
}

class WaitExplainer {
 public:
  WaitExplainer(const RowKey& key, Row row, const Snapshot& snapshot)
      : key_(key),
        row_(std::move(row)),
        snapshot_(snapshot),
        subject_(subject_name(key, snapshot)),
        victim_(victim_of(key, row_, snapshot)),
        rank_(rank_of(&victim_.waiter.standing)) {}

  Problem explain(std::uint64_t benign_idle_ns) {
    infer_spent_budget(benign_idle_ns);
    adopt_own_processes();
    std::array<std::pair<std::uint64_t, std::size_t>, CAUSE_COUNT> causes;
    for (std::size_t cause = 0; cause < CAUSE_COUNT; ++cause) causes[cause] = {row_.cause_ns[cause], cause};
    causes[CAUSE_OTHER].first += std::exchange(causes[CAUSE_SIBLING].first, 0);
    causes[CAUSE_IDLE].first -= std::min(causes[CAUSE_IDLE].first, benign_idle_ns);
    std::ranges::sort(causes, std::greater{});

    Problem problem{
        .subject = subject_, .ns = waited_ns(), .program = victim_.waiter.program, .cgroup = victim_.waiter.cgroup};
    for (const auto& [ns, cause] : causes) {
      is_main_ = problem.findings.empty();
      if (!is_main_ && (ns < threshold::least_ns || !reaches(ns, threshold::second_cause_share, waited_ns()))) break;
      if (cause == CAUSE_OTHER && has_culprit() && rank_of(&row_.culprits[0].standing) >= RANK_ORDINARY) {
        problem.rival = Rival{row_.culprits[0].comm, row_.culprits[0].cgroup.value_or(""), problem.findings.size(),
                              sleeps_at_times(row_)};
      }
      problem.findings.push_back(finding_for(cause));
      problem.root += root_of(cause) + "\n";
    }
    problem.findings.front().text.insert(0, opening());
    problem.findings.back().ruled_out = ruled_out();
    return problem;
  }

 private:
  std::uint64_t waited_ns() const { return row_.histogram.sum_ns(); }
  std::uint64_t neighbours_ns() const { return row_.cause_ns[CAUSE_SIBLING] + row_.cause_ns[CAUSE_OTHER]; }

  /// Gives a part of each culprit's time to another cause.
  void reassign(wait_cause cause, const std::function<std::uint64_t(const Culprit&)>& part_of) {
    for (Culprit& culprit : row_.culprits) {
      std::uint64_t left_ns = std::min(part_of(culprit), culprit.ns);
      const bool is_sibling = victim_.waiter.cgroup.empty() || culprit.cgroup == victim_.waiter.cgroup;
      for (const wait_cause source : {is_sibling ? CAUSE_SIBLING : CAUSE_OTHER, CAUSE_OTHER, CAUSE_SIBLING}) {
        const std::uint64_t ns = std::min(left_ns, row_.cause_ns[source]);
        left_ns -= ns;
        culprit.ns -= ns;
        row_.cause_ns[source] -= ns;
        row_.cause_ns[cause] += ns;
      }
    }
    std::erase_if(row_.culprits, [](const Culprit& culprit) { return culprit.ns == 0; });
    std::ranges::sort(row_.culprits, std::greater{}, &Culprit::ns);
  }

  /// To the kernel, the processes of a service or of CMD are each other's neighbours.
  void adopt_own_processes() {
    reassign(CAUSE_OWN, [&](const Culprit& culprit) {
      const std::uint64_t ns = own_ns(culprit, victim_, snapshot_);
      if (ns > leading_own_.ns) leading_own_ = {.comm = culprit.comm, .ns = ns};
      adopted_ns_ += ns;
      return ns;
    });
  }

  /// A deadline or real-time task takes a CPU from any lesser one at once, unless its budget is spent.
  void infer_spent_budget(std::uint64_t benign_idle_ns) {
    const bool may_be_spent = rank_ == RANK_DEADLINE || (rank_ == RANK_REAL_TIME &&
                                                         row_.histogram.max_ns() >= threshold::real_time_throttling_ns);
    if (!may_be_spent) return;
    const std::uint64_t idle_ns = row_.cause_ns[CAUSE_IDLE] - std::min(row_.cause_ns[CAUSE_IDLE], benign_idle_ns);
    row_.cause_ns[CAUSE_IDLE] -= idle_ns;
    row_.cause_ns[CAUSE_THROTTLED] += idle_ns;
    reassign(CAUSE_THROTTLED, [&](const Culprit& culprit) {
      const sched_rank theirs = rank_of(&culprit.standing);
      return theirs > rank_ && theirs != RANK_UNKNOWN ? culprit.ns : 0;
    });
  }

  std::string share(std::uint64_t ns) const {
    const std::string percent = format_percent(ns, waited_ns());
    return is_main_ ? percent + " of that" : "another " + percent + " of the wait";
  }

  std::string opening() const {
    // A small share looks harmless until the length of the waits is beside it.
    const bool is_small = !reaches(waited_ns(), threshold::crowded_share_of_duration, snapshot_.duration_ns);
    return fmt::format(
        "{} waited {} for a CPU{}{}. ", subject_, format_duration(waited_ns()),
        share_of_run(waited_ns(), STATE_WAITING, key_, row_, snapshot_),
        is_small ? ", up to " + format_duration(row_.histogram.max_ns().value_or(0)) + " at a time" : "");
  }

  /// In the table's own words.
  Finding plain(std::size_t cause, std::uint64_t ns) const {
    const CauseEntry& entry = cause_table[cause];
    return {.cause = entry.cause, .text = fmt::format(fmt::runtime(entry.finding), share(ns))};
  }

  /// The table's words, but for the causes of which a row tells more.
  Finding finding_for(std::size_t cause) const {
    if (cause == CAUSE_OTHER) return neighbours();
    Finding finding = plain(cause, row_.cause_ns[cause]);
    const std::string part = share(row_.cause_ns[cause]);
    if (cause == CAUSE_THROTTLED) {
      rank_ < RANK_ORDINARY ? name_budget(finding, part) : name_quota(finding, part);
    } else if (cause == CAUSE_OWN) {
      name_own_threads(finding, part);
    } else if (cause == CAUSE_IDLE && !snapshot_.facts.throttling) {
      finding.text = fmt::format("Its CPU was idle for {}, which may be a CPU quota: this source cannot tell.", part);
      finding.remedy = "look for throttling in cpu.stat of its cgroup and of each ancestor.";
    } else if (cause == CAUSE_UNKNOWN && !snapshot_.facts.cgroups) {
      finding.remedy = "trace again, with sched_migrate_task: it changed CPUs unseen, or events were missed.";
    }
    return finding;
  }

  std::string root_of(std::size_t cause) const {
    if (cause == CAUSE_THROTTLED && rank_ < RANK_ORDINARY) return "budget " + victim_.waiter.program;
    if (cause == CAUSE_THROTTLED && !row_.throttled_by.empty()) return "limit " + row_.throttled_by[0].limit.cgroup;
    if (cause == CAUSE_OTHER && has_culprit()) return "culprit " + culprit_name(row_.culprits[0], owners_);
    if (cause == CAUSE_OWN) return "own " + (key_.pid ? std::to_string(*key_.pid) : subject_);
    return std::string(cause_table[cause].key);
  }

  void name_quota(Finding& finding, const std::string& part) const {
    if (row_.throttled_by.empty() || row_.throttled_by[0].limit.cgroup.empty()) return;
    const Limit& limit = row_.throttled_by[0].limit;
    const std::string cgroup = cgroup_name_in_text(limit.cgroup, owners_);
    const std::vector<std::string>& scoped = snapshot_.scope.cgroups;
    finding.text = fmt::format("The CPU quota on {} throttled it for {}.", cgroup, part);
    finding.limit = fmt::format("{} on {}{}", quota_text(limit), cgroup,
                                kinship(limit.cgroup, key_.cgroup.value_or(scoped.size() == 1 ? scoped[0] : "")));
    const std::string remedy = platform_remedy_for_quota(limit, owners_, snapshot_.cpu_count);
    if (!remedy.empty()) finding.remedy = remedy;
    const bool hides_file = limit.file.empty() || (!remedy.empty() && owners_.is_contained(limit.cgroup));
    finding.limit += hides_file ? "." : fmt::format(" ({}).", terminal_safe(limit.file));
  }

  void name_budget(Finding& finding, const std::string& part) const {
    finding.remedy = remedy_for_budget(rank_);
    if (rank_ == RANK_REAL_TIME) {
      finding.text = fmt::format(
          "It is real-time, yet its CPU was idle or ran ordinary tasks for {}: most likely real-time throttling.",
          part);
      return;
    }
    finding.text = fmt::format("Its SCHED_DEADLINE budget was spent, or yielded, for {}.", part);
    if (!row_.throttled_by.empty() && row_.throttled_by[0].limit.period_us != 0) {
      const Limit& limit = row_.throttled_by[0].limit;
      finding.limit = fmt::format("a runtime of {}.", quota_text(limit));
    }
  }

  /// In a crowd of thousands, even the heaviest is nobody to act on.
  bool has_culprit() const {
    return !row_.culprits.empty() && reaches(row_.culprits[0].ns, threshold::named_culprit_share, waited_ns());
  }

  std::string neighbours_text() const {
    const std::vector<Culprit>& culprits = row_.culprits;
    if (!has_culprit()) return plain(CAUSE_OTHER, neighbours_ns()).text;
    const auto percent = [&](const Culprit& culprit) { return format_percent(culprit.ns, waited_ns()); };
    const bool has_second =
        culprits.size() > 1 && reaches(culprits[1].ns, threshold::second_culprit_share, waited_ns());
    if (!reaches(culprits[0].ns + (has_second ? culprits[1].ns : 0), 0.5, neighbours_ns())) {
      return fmt::format("Many processes held the CPU for {}, led by {} with {}.", share(neighbours_ns()),
                         culprit_name(culprits[0], owners_), percent(culprits[0]));
    }
    return fmt::format(
        "{}{} held the CPU for {}{}.", culprits[0].comm == key_.comm ? "Another " : "",
        culprit_name(culprits[0], owners_), share(culprits[0].ns),
        has_second ? fmt::format(", and {} for {}", culprit_name(culprits[1], owners_), percent(culprits[1])) : "");
  }

  Finding neighbours() const {
    const Culprit* top = has_culprit() ? row_.culprits.data() : nullptr;
    const bool is_sibling = top != nullptr && key_.cgroup ? top->cgroup == key_.cgroup
                                                          : row_.cause_ns[CAUSE_SIBLING] > row_.cause_ns[CAUSE_OTHER];
    return {.cause = is_sibling ? Cause::sibling : Cause::other,
            .text = neighbours_text(),
            .remedy = top != nullptr ? remedy_against(*top, victim_, snapshot_)
                                     : remedy_against_crowd(row_.culprits, victim_, owners_)};
  }

  void name_own_threads(Finding& finding, const std::string& part) const {
    const auto duration = static_cast<double>(std::max<std::uint64_t>(snapshot_.duration_ns, 1));
    const double running = static_cast<double>(row_.time_ns[STATE_RUNNING]) / duration;
    const double runnable = running + static_cast<double>(waited_ns()) / duration;
    // Its own threads kept the CPUs at work, so fewer of them would only move the queue out of the kernel.
    const bool fills_machine = snapshot_.cpu_count > 0 && running > snapshot_.cpu_count - 0.5;
    if (fills_machine)
      finding.remedy = "add CPUs, or give it less to do; with fewer at once it would finish no sooner.";
    const bool is_alone = key_.tid || runnable < 1.5;
    if (adopted_ns_ > row_.cause_ns[CAUSE_OWN] / 2 && !follows_command(snapshot_.scope) &&
        (is_alone || leading_own_.comm != victim_.waiter.program)) {
      finding.text =
          fmt::format("Other processes of its own {} held the CPU for {}, led by {}.",
                      snapshot_.facts.cgroups ? "service or scope" : "program", part, terminal_safe(leading_own_.comm));
    } else if (!is_alone) {
      finding.text =
          fmt::format("Its threads waited for each other for {}: on average {:.1f} wanted a CPU and {:.1f} had one.",
                      part, runnable, running);
    } else if (follows_command(snapshot_.scope)) {
      finding.text = fmt::format("Its own threads held the CPU for {}.", part);
    }
  }

  std::string ruled_out() const {
    std::vector<std::string> items;
    const auto add = [&](bool known, std::string_view name, std::uint64_t ns, std::string_view verb) {
      if (!known || reaches(ns, threshold::ruled_out_share, waited_ns())) return;
      items.push_back(fmt::format("{} ({}{})", name, format_duration(ns), verb));
    };
    // A cause may hide in the unknown time.
    const bool complete = !reaches(row_.cause_ns[CAUSE_UNKNOWN], threshold::second_cause_share, waited_ns());
    add(complete && snapshot_.facts.throttling, "CPU quota", row_.cause_ns[CAUSE_THROTTLED], " throttled");
    add(complete, "other processes", neighbours_ns(), "");
    add(snapshot_.facts.sees_sleeps() && !may_hide_a_rival(row_, waited_ns(), snapshot_), "disk",
        row_.time_ns[STATE_BLOCKED], " blocked");
    return items.empty() ? "" : fmt::format("{}.", fmt::join(items, ", "));
  }

  const RowKey& key_;
  Row row_;  // with its causes as the user would count them
  const Snapshot& snapshot_;
  const OwnerTable& owners_ = snapshot_.owners;
  std::string subject_;
  Victim victim_;
  sched_rank rank_;
  std::uint64_t adopted_ns_ = 0;
  Culprit leading_own_;
  bool is_main_ = true;
};

}  // namespace

Problem explain_waits(const RowKey& key, const Row& row, const Snapshot& snapshot, std::uint64_t benign_idle_ns) {
  return WaitExplainer(key, row, snapshot).explain(benign_idle_ns);
}

bool sleeps_at_times(const Row& row) {
  return reaches(row.time_ns[STATE_ASLEEP], threshold::server_share_asleep, row.all_ns());
}

}  // namespace waitscope
