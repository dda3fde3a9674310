#include "analysis/findings_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

#include "analysis/findings_problem.hpp"
#include "analysis/thresholds.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

/// With the parts of calls that are in no row.
StateTimes times_of(const Snapshot& snapshot, const Row& total) {
  StateTimes time_ns = total.time_ns;
  for (const CutCalls* cut : {&snapshot.open_calls, &snapshot.inherited_calls}) {
    time_ns[STATE_BLOCKED] += cut->blocked_ns;
    time_ns[STATE_ASLEEP] += cut->asleep_ns;
  }
  return time_ns;
}

std::string waits_text(const Snapshot& snapshot, const Row& total) {
  const Histogram& waits = total.histogram;
  const std::string duration = format_duration(snapshot.duration_ns);
  if (const std::uint64_t ns = total.time_ns[STATE_WAITING]; waits.count() == 0) {
    return fmt::format("{} for a CPU in {}", ns == 0 ? "no waits" : format_duration(ns) + " of waiting", duration);
  }
  return fmt::format("{} took {} in {}; p99 {}, the longest {}", counted(waits.count(), "wait"),
                     format_duration(waits.sum_ns()), duration, format_duration(waits.percentile_ns(990).value_or(0)),
                     format_duration(waits.max_ns().value_or(0)));
}

/// For a source that cannot tell sleep from the rest, and so can rule nothing out.
std::string blind_summary(const Snapshot& snapshot) {
  const Row total = snapshot.total();
  const std::string duration = format_duration(snapshot.duration_ns);
  const std::string sum = format_duration(total.histogram.sum_ns());
  if (snapshot.kind->has_causes) {
    if (!snapshot.facts.switches) return "This source has no scheduler events, so it shows no waits.";
    return fmt::format("Sleep is not judged, and wakeup latency is missing: {} after preemption took {} in {}.",
                       counted(total.histogram.count(), "wait"), sum, duration);
  }
  const std::string calls = counted(total.histogram.count(), "call");
  if (!snapshot.facts.times) return fmt::format("{}, {} failed.", calls, format_count(total.errors));
  if (total.histogram.count() == 0) return fmt::format("No call in scope returned in {}.", duration);
  return fmt::format("{} took {} in {}, sleep included.", calls, sum, duration);
}

/// ", mostly in futex", or nothing.
std::string sleepiest_call_text(const Snapshot& calls, std::uint64_t asleep_ns) {
  std::map<Syscall, std::uint64_t> slept_ns;
  for (const auto& [key, row] : calls.rows) {
    if (key.syscall) slept_ns[*key.syscall] += row.time_ns[STATE_ASLEEP];
  }
  for (const CutCalls* list : {&calls.open_calls, &calls.inherited_calls}) {
    for (const CutCall& cut : list->longest) {
      if (cut.call) slept_ns[*cut.call] += cut.asleep_ns;
    }
  }
  const auto most = std::ranges::max_element(slept_ns, {}, [](const auto& entry) { return entry.second; });
  if (most == slept_ns.end() || most->second <= asleep_ns / 2) return "";
  return ", mostly in " + terminal_safe(syscall_name(most->first));
}

class VerdictWriter {
 public:
  VerdictWriter(const Snapshot* waits, const Snapshot* calls)
      : waits_(waits),
        calls_(calls),
        main_(waits != nullptr ? *waits : *calls),
        total_(main_.total()),
        time_ns_(times_of(main_, total_)) {}

  void write(Findings& findings) {
    if (waits_ != nullptr) judge_waits();
    if (calls_ != nullptr) judge_calls();
    judge_blocking();
    const bool has_sleep = !knows_all_sleep() || matters(time_ns_[STATE_ASLEEP]);
    const bool has_unknown = matters(time_ns_[STATE_UNKNOWN]);
    // Calls are only a part of a thread's time, and a source must know of quotas to vouch for a run.
    findings.is_all_clear = waits_ != nullptr && main_.facts.throttling && !has_sleep && !has_unknown &&
                            minor_.empty() && main_.outside_children == 0 && main_.scope.cpus.empty();
    std::vector<std::string>& sentences = findings.summary;
    if (has_sleep) sentences.push_back(sleep_sentence());
    if (main_.inherited_calls.most_blocked) {
      sentences.emplace_back("Not judged: a call that was blocked as the trace began.");
    }
    if (has_unknown) {
      sentences.push_back(
          fmt::format("Not judged: {} in a state that is unknown.", format_duration(time_ns_[STATE_UNKNOWN])));
    }
    if (!main_.scope.cpus.empty()) sentences.emplace_back("Not judged: the CPUs that -C leaves out.");
    if (leaves_out_calls()) sentences.emplace_back("Not judged: the calls that --syscall leaves out.");
    if (waits_ == nullptr && total_.histogram.count() == 0) {
      sentences.push_back(fmt::format("No call both began and returned in {}.", format_duration(main_.duration_ns)));
    }
    if (!minor_.empty()) sentences.push_back(fmt::format("Too little for a finding: {}.", fmt::join(minor_, ", ")));
    if (!ruled_out_.empty()) {
      const bool is_partly_seen = has_unknown || !main_.scope.cpus.empty() || (waits_ == nullptr && leaves_out_calls());
      const std::string_view opening = findings.is_all_clear ? "Healthy: ruled out"
                                       : is_partly_seen      ? "Ruled out for the rest:"
                                                             : "Ruled out:";
      sentences.push_back(fmt::format("{} {}.", opening, fmt::join(ruled_out_, ", ")));
    }
    if (has_sleep) sentences.push_back(fmt::format("Try: {}", sleep_advice(main_.facts)));
  }

  /// Findings that explain little of the time must not pass for the whole answer.
  void qualify(Findings& findings) const {
    const std::uint64_t explained_ns =
        time_ns_[STATE_WAITING] + time_ns_[STATE_BLOCKED] + (waits_ == nullptr ? time_ns_[STATE_RUNNING] : 0);
    if (!main_.scope.names_tasks() || !matters(time_ns_[STATE_ASLEEP]) ||
        threshold::reaches(explained_ns, threshold::unjudged_share, time_ns_[STATE_ASLEEP])) {
      return;
    }
    findings.unjudged = fmt::format("{} {}", sleep_sentence(), sleep_advice(main_.facts));
  }

 private:
  /// On a whole machine, threads that sleep throughout are in no figure. Nor is all of a call whose entry was missed.
  bool knows_all_sleep() const { return main_.scope.names_tasks() && main_.inherited_calls.count == 0; }

  bool leaves_out_calls() const { return calls_ != nullptr && !calls_->scope.syscalls.empty(); }

  bool matters(std::uint64_t ns) const {
    return ns >= threshold::least_ns ||
           (ns > 0 && threshold::reaches(ns, threshold::unjudged_share, main_.duration_ns));
  }

  void judge_waits() {
    const std::uint64_t unfinished_ns = elapsed_ns(total_.histogram.sum_ns(), time_ns_[STATE_WAITING]);
    if (unfinished_ns < threshold::stall_ns) {
      ruled_out_.push_back(fmt::format("a lack of CPU ({})", waits_text(main_, total_)));
    } else {
      minor_.push_back(format_duration(time_ns_[STATE_WAITING]) + " waiting for a CPU");
    }
  }

  void judge_calls() {
    const Row total = calls_->total();
    if (total.histogram.count() == 0) return;
    ruled_out_.push_back(fmt::format("calls that run long or lack a CPU ({} began and returned in {}, busy for {})",
                                     format_count(total.histogram.count()), format_duration(main_.duration_ns),
                                     format_duration(total.busy_ns())));
  }

  void judge_blocking() {
    const std::string blocked =
        format_duration(time_ns_[STATE_BLOCKED]) + (waits_ != nullptr ? " blocked" : " blocked in calls");
    if (time_ns_[STATE_BLOCKED] >= threshold::stall_ns) {
      minor_.push_back(blocked);
    } else if (!main_.inherited_calls.most_blocked) {
      ruled_out_.push_back("disk (" + blocked + ")");
    }
  }

  std::string sleep_sentence() const {
    const std::uint64_t ns = time_ns_[STATE_ASLEEP];
    std::string text = ns == 0 ? "sleep" : format_duration(ns) + " asleep";
    if (ns > 0 && !knows_all_sleep()) {
      text.insert(0, "at least ");
    } else if (ns > 0 && waits_ != nullptr) {
      text += fmt::format(" ({} of the threads' time)", format_percent(ns, total_.all_ns()));
    }
    if (calls_ != nullptr) text += sleepiest_call_text(*calls_, ns);
    return fmt::format("Not judged: {}, whether idle or stuck on a lock, a pipe or a peer.", text);
  }

  const Snapshot* waits_;
  const Snapshot* calls_;
  const Snapshot& main_;
  Row total_;
  StateTimes time_ns_;
  std::vector<std::string> ruled_out_;
  std::vector<std::string> minor_;  // below the thresholds, yet too much to be ruled out
};

}  // namespace

std::string command_summary(const Snapshot& snapshot, bool command_running) {
  const Scope& scope = snapshot.scope;
  const std::string name = command_name(scope);
  std::string text = command_running                        ? name + " is still running after "
                     : covers_command(scope, snapshot.lost) ? name + " took "
                                                            : "The trace of " + name + " lasts ";
  text += format_duration(snapshot.duration_ns) + ".";
  // Functions call each other, so their times do not add up.
  if (snapshot.kind->has_functions) return text;
  if (!follows_command(scope) || !scope.cpus.empty() || !snapshot.facts.sees_sleeps()) return text;
  const StateTimes time_ns = times_of(snapshot, snapshot.total());
  const auto time = [&](thread_state state) { return format_duration(time_ns[state]); };
  return fmt::format("{} Its {} ran {}, waited {} for a CPU, were blocked {} and slept {}.", text,
                     snapshot.kind->has_causes ? "threads"
                     : scope.syscalls.empty()  ? "calls"
                                               : "selected calls",
                     time(STATE_RUNNING), time(STATE_WAITING), time(STATE_BLOCKED), time(STATE_ASLEEP));
}

void add_verdict(const Snapshot* waits, const Snapshot* calls, Findings& findings) {
  const Snapshot& main = waits != nullptr ? *waits : *calls;
  if (!findings.list.empty()) {
    if (main.facts.sees_sleeps()) VerdictWriter(waits, calls).qualify(findings);
  } else if (!main.facts.sees_sleeps() || !main.facts.times) {
    for (const Snapshot* snapshot : {waits, calls}) {
      if (snapshot != nullptr) findings.summary.push_back(blind_summary(*snapshot));
    }
  } else if (waits != nullptr && waits->rows.empty()) {
    findings.summary.push_back(
        fmt::format("No thread in scope ran or waited in {}.", format_duration(main.duration_ns)));
    findings.summary.push_back(fmt::format("Try: {}", sleep_advice(main.facts)));
  } else {
    VerdictWriter(waits, calls).write(findings);
  }
}

}  // namespace waitscope
