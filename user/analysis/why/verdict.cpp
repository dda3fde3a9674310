#include "analysis/why/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "analysis/findings_problem.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/heavy_loss.hpp"
#include "model/histogram_slice.hpp"
#include "model/known_waits.hpp"

namespace waitscope {
namespace {

using threshold::reaches;

struct RankedStalls {
  StallCase stalls;
  Finding finding;
};

std::uint64_t time_in(const ReasonTimes& times, const auto& is_wanted) {
  std::uint64_t ns = 0;
  for (const ReasonEntry& entry : reason_table) ns += is_wanted(entry.reason) ? times[index_of(entry.reason)] : 0;
  return ns;
}

Reason family_of(Reason reason) { return is_wait_for_cpu(reason) ? Reason::other : reason; }

/// What makes one problem of several places: the files of a disk, the clients of a server and the CPUs are alike.
std::string root_of_place(Reason reason, const Obstacle& on) {
  if (reason == Reason::disk) return on.device;
  if (reason == Reason::peer) return on.name;
  return reason == Reason::lock || reason == Reason::unexplained ? on.kind : "";
}

ProgramKey at_home(const ProgramKey& program, const OwnerTable& owners) {
  return {program.name, owners.home_of(program.place), program.function};
}

ProgramKey program_at(const ChainLink& link, const OwnerTable& owners) {
  return at_home({link.program, link.cgroup.value_or("")}, owners);
}

bool deserves_finding(const StallCase& stalls, const ProgramTimes& program, std::uint64_t duration_ns) {
  const std::uint64_t ns = stalls.victim.ns;
  const Reason reason = stalls.victim.reason;
  if (stalls.incident_ns > 0) return true;
  // What events were lost is said by itself.
  if (ns < threshold::least_ns || (reason == Reason::unexplained && stalls.victim.on.kind.empty())) return false;
  if (stalls.histogram.max_ns() >= threshold::stall_ns && reason != Reason::steal) return true;
  if (is_wait_for_cpu(reason)) {
    return ns >= duration_ns && reaches(ns, threshold::queued_per_running, program.reasons_ns[REASON_RUNNING]);
  }
  const HistogramSlice long_ones = slice_of(stalls.histogram, bucket_of(threshold::long_stall_ns));
  const std::uint64_t active_ns =
      time_in(program.reasons_ns, [](Reason each) { return is_stall(each) || each == Reason::running; });
  if (!reaches(ns, threshold::stalled_share_of_active, active_ns)) return false;
  return reaches(ns, threshold::stalled_share_of_duration, duration_ns) ||
         (long_ones.count >= threshold::habitual_stalls &&
          reaches(long_ones.ns, threshold::long_stalls_share_of_duration, duration_ns));
}

/// The table of waits knows more of a wait for a CPU than its spans do, and has the remedies.
void add_cpu_problems(const ProgramsByHome& programs, const Snapshot& waits, const std::vector<StallCase>& cases,
                      std::uint64_t slower_ns, std::vector<RankedStalls>& ranked) {
  std::vector<Problem> problems = wait_problems(waits);
  std::ranges::sort(problems, [](const Problem& a, const Problem& b) {
    return std::tie(b.ns, a.subject) < std::tie(a.ns, b.subject);
  });
  std::set<std::string> roots;
  for (const Problem& problem : problems) {
    const ProgramKey program = at_home({problem.program, problem.cgroup}, waits.owners);
    const auto stalls = std::ranges::find_if(
        cases, [&](const StallCase& each) { return each.program == program && is_wait_for_cpu(each.victim.reason); });
    const Finding& main = problem.findings.front();
    if (main.cause == Cause::blocked || stalls == cases.end() || stalls->histogram.max_ns() <= slower_ns) continue;
    if (programs.at(program).reasons_ns[REASON_INTERRUPTS] > stalls->victim.ns) continue;
    // A few threads that start at once queue for a moment on any machine.
    if (main.cause == Cause::own && stalls->histogram.max_ns() < threshold::stall_ns &&
        !reaches(stalls->victim.ns, threshold::stalled_share_of_duration, waits.duration_ns))
      continue;
    const auto is_same = [&](const RankedStalls& other) {
      return other.stalls.program == program && is_wait_for_cpu(other.stalls.victim.reason);
    };
    if ((!roots.insert(problem.root).second && stalls->incident_ns == 0) || std::ranges::any_of(ranked, is_same))
      continue;
    Finding finding = main;
    finding.reason = main.cause < Cause::unknown ? static_cast<Reason>(main.cause) : stalls->victim.reason;
    finding.ns = stalls->victim.ns;
    finding.set_obstacle(stalls->victim.reason, stalls->victim.on);
    finding.chain = stalls->chain;
    for (const Finding& lesser : std::span(problem.findings).subspan(1)) finding.steps.push_back(lesser.text);
    finding.ruled_out.clear();
    ranked.push_back({*stalls, std::move(finding)});
  }
}

bool leads_through(const StallCase& stalls, const StallCase& other, const OwnerTable& owners) {
  return std::ranges::any_of(stalls.chain, [&](const ChainLink& link) {
    return !link.is_rival && program_at(link, owners) == other.program &&
           family_of(link.reason) == family_of(other.victim.reason) &&
           root_of_place(link.reason, link.on) == root_of_place(other.victim.reason, other.victim.on) &&
           2 * link.ns >= other.victim.ns;
  });
}

/// By time lost. But users notice one long pause more than the same time in many short ones.
void rank_stalls(std::vector<RankedStalls>& ranked) {
  const auto rank = [](const RankedStalls& each) {
    return std::tuple(!each.stalls.may_be_long_poll(), each.finding.ns, each.finding.text);
  };
  std::ranges::sort(ranked, std::greater{}, rank);
  const auto outweighs = [](const StallCase& pause, const StallCase& many) {
    const std::uint64_t longest_ns = pause.histogram.max_ns().value_or(0);
    return longest_ns >= threshold::pause_ns && !pause.may_be_long_poll() &&
           reaches(pause.victim.ns, threshold::pause_share, many.victim.ns) &&
           reaches(longest_ns, threshold::pause_factor, many.histogram.max_ns().value_or(0));
  };
  for (std::size_t next = 1; next < ranked.size(); ++next) {
    for (std::size_t at = next; at > 0 && outweighs(ranked[at].stalls, ranked[at - 1].stalls); --at)
      std::swap(ranked[at], ranked[at - 1]);
  }
  const auto incident = std::ranges::find_if(ranked, [](const auto& each) { return each.stalls.incident_ns > 0; });
  if (incident != ranked.end()) std::rotate(ranked.begin(), incident, incident + 1);
}

/// 0 if it is too little to mention.
std::uint64_t unexplained_time(const StallBooks& books, const Snapshot& waits) {
  std::uint64_t ns = 0;
  for (const auto& [name, program] : books.programs) {
    if (!program.is_kernel || waits.scope.names_tasks()) ns += program.reasons_ns[REASON_UNEXPLAINED];
  }
  return ns >= threshold::least_ns && reaches(ns, threshold::unexplained_share_of_duration, waits.duration_ns) ? ns : 0;
}

/// A program may be slow in its own code, more than anything holds it up.
std::string busiest_text(const ProgramsByHome& programs, std::uint64_t duration_ns, std::uint64_t least_ns) {
  const auto running_ns = [](const auto& entry) { return entry.second.reasons_ns[REASON_RUNNING]; };
  const auto busiest = std::ranges::max_element(programs, {}, running_ns);
  if (running_ns(*busiest) <= least_ns ||
      !reaches(running_ns(*busiest), threshold::busy_share_of_duration, duration_ns))
    return "";
  const StackRef stack = busiest->second.code.common();
  const std::string code = stack ? code_text(*stack) : "";
  const auto& [name, home, function] = busiest->first;
  return fmt::format("{} was on a CPU for {}{}.", terminal_safe(home.empty() ? name : name + " in " + home),
                     format_duration(running_ns(*busiest)), code.empty() ? "" : ", mostly in " + code);
}

}  // namespace

ProgramsByHome programs_by_home(const StallBooks& books, const OwnerTable& owners) {
  ProgramsByHome programs;
  for (const auto& [program, times] : books.programs) programs[at_home(program, owners)].add(times);
  return programs;
}

std::vector<StallCase> gather_cases(const StallBooks& books, const Scope& scope, const OwnerTable& owners) {
  struct Merged {
    StallSum sum;
    std::map<std::pair<Reason, Obstacle>, std::uint64_t> ns_by_obstacle;
    std::map<std::string, std::uint64_t> ns_by_cgroup;
  };
  std::map<std::tuple<ProgramKey, Reason, std::string>, Merged> merged;
  for (const auto& [place, sum] : books.stalls) {
    const auto& [program, reason, on, key] = place;
    // The kernel's threads wait for disks all day, and whoever they hold up has a finding of its own.
    const auto times = books.programs.find(program);
    if (times == books.programs.end() || (times->second.is_kernel && !scope.names_tasks())) continue;
    Merged& all = merged[{at_home(program, owners), family_of(reason), root_of_place(reason, on)}];
    all.sum.add(sum);
    all.ns_by_cgroup[program.place] += sum.histogram.sum_ns();
    all.ns_by_obstacle[{reason, on}] += sum.histogram.sum_ns();
  }
  std::vector<StallCase> cases;
  const auto by_time = [](const auto& entry) { return entry.second; };
  for (const auto& [key, all] : merged) {
    const auto& [sum, ns_by_obstacle, ns_by_cgroup] = all;
    const std::string& cgroup = std::ranges::max_element(ns_by_cgroup, {}, by_time)->first;
    const ProgramKey& program = std::get<0>(key);
    const std::uint64_t ns = sum.histogram.sum_ns();
    const auto& [reason, on] = std::ranges::max_element(ns_by_obstacle, {}, by_time)->first;
    StallCase& stalls = cases.emplace_back(StallCase{program,
                                                     {program.name, program.name, {}, {}, cgroup, reason, on, ns},
                                                     sum.histogram,
                                                     sum.chains.heaviest(ns),
                                                     sum.under_way});
    const auto& [thread, lead_ns] = *std::ranges::max_element(sum.ns_by_thread, {}, by_time);
    const auto& [comm, pid, tid] = thread;
    stalls.victim.stack = sum.code.heaviest();
    stalls.was_answered = sum.answered > 0;
    stalls.incident_ns = sum.incident_ns;
    std::uint64_t namesakes_ns = 0;
    for (const auto& [other, other_ns] : sum.ns_by_thread) namesakes_ns += std::get<0>(other) == comm ? other_ns : 0;
    stalls.is_one_thread = tid != 0 && reaches(lead_ns, threshold::one_victim_share, ns);
    if (ends_in_deadlock(stalls.chain) && program_at(stalls.chain.back(), owners) == program.whole()) {
      stalls.victim = stalls.chain.back();
      stalls.victim.ns = ns;
      continue;
    }
    if (reaches(namesakes_ns, threshold::one_victim_share, ns)) stalls.victim.comm = comm;
    if (stalls.is_one_thread)
      std::tie(stalls.victim.pid, stalls.victim.tid) = std::pair(shown_pid(pid), shown_pid(tid));
    books.disks.extend(stalls.chain, {program.name, cgroup}, reason, on, ns);
  }
  const auto incident = std::ranges::max_element(cases, {}, &StallCase::incident_ns);
  for (StallCase& stalls : cases) {
    if (&stalls != &*incident) stalls.incident_ns = 0;
  }
  return cases;
}

std::string ruled_out_for(const StallCase& stalls, const ProgramTimes& program, const Facts& facts) {
  const auto is_small = [&](std::uint64_t ns) { return !reaches(ns, threshold::second_cause_share, stalls.victim.ns); };
  if (!is_small(program.reasons_ns[REASON_UNEXPLAINED])) return "";
  std::vector<std::string> topics;
  for (const Reason reason : {Reason::other, Reason::disk, Reason::memory, Reason::lock}) {
    const auto is_alike = [&](Reason each) {
      return family_of(each) == reason ||
             (reason == Reason::other && (each == Reason::interrupts || each == Reason::steal));
    };
    const std::uint64_t ns = time_in(program.reasons_ns, is_alike);
    const bool is_in_chain = std::ranges::any_of(stalls.chain, is_alike, &ChainLink::reason);
    // Inside a call, a condition variable may well stand for a lock.
    const bool may_hide_locks = !program.unsure_ns.empty() || stalls.victim.reason == Reason::no_work;
    const bool is_seen = reason == Reason::other || (facts.reasons && (reason != Reason::lock || !may_hide_locks));
    if (!is_seen || is_in_chain || !is_small(ns)) continue;
    topics.push_back(reason == Reason::other ? fmt::format("a lack of CPU ({})", format_duration(ns))
                                             : std::string(entry_of(reason).topic));
  }
  return topics.empty() ? "" : fmt::format("{}.", fmt::join(topics, ", "));
}

std::set<std::string> blind_spots_of_books(const StallBooks& books, const Snapshot& waits, std::uint64_t unexplained_ns,
                                           std::uint64_t least_ns) {
  std::map<std::string, std::uint64_t> unsure_ns;
  for (const auto& [name, program] : books.programs) {
    if (program.is_kernel && !waits.scope.names_tasks()) continue;
    for (const auto& [kind, ns] : program.unsure_ns) unsure_ns[kind] += ns;
  }
  std::set<std::string> clauses;
  for (const auto& [kind, ns] : unsure_ns) {
    const std::string_view unseen = unseen_behind(kind);
    if (ns < least_ns) continue;
    clauses.emplace(!unseen.empty() ? unseen
                    : kind == unsure_reply_kind
                        ? "whether a Unix socket whose peer is idle still awaits a reply"
                        : "what sleeping threads waited for, which a live `waitscope why` shows");
  }
  if (unexplained_ns > 0) clauses.insert(format_duration(unexplained_ns) + " that is unexplained");
  std::vector<std::string_view> untold;
  for (const Reason reason : {Reason::interrupts, Reason::lock, Reason::disk, Reason::memory, Reason::peer}) {
    if (!entry_of(reason).is_told_by(waits.facts)) untold.push_back(entry_of(reason).topic);
  }
  if (!untold.empty()) clauses.insert(fmt::format("{}, which this source does not tell", fmt::join(untold, ", ")));
  if (waits.lost[LossReason::truncated] > 0) clauses.insert("what was under way where the recording is cut off");
  if (waits.outside_children > 0) clauses.insert(outside_children_text(waits.outside_children));
  return clauses;
}

std::string no_finding_text(std::uint64_t slower_ns) {
  return slower_ns > 0 ? fmt::format("No finding among the stalls above {}.", format_duration(slower_ns))
                       : "No finding, but not all of the time was judged.";
}

Findings judge_stalls(const StallBooks& books, const Snapshot& waits, std::uint64_t slower_ns) {
  if (books.programs.empty()) return {.summary = {"Nothing was judged: no thread was in scope."}};
  const std::vector<StallCase> cases = gather_cases(books, waits.scope, waits.owners);
  const ProgramsByHome programs = programs_by_home(books, waits.owners);
  std::vector<RankedStalls> ranked;
  add_cpu_problems(programs, waits, cases, slower_ns, ranked);
  const std::size_t on_cpus = ranked.size();
  for (const StallCase& stalls : cases) {
    const auto is_told = [&](const RankedStalls& other) {
      return is_wait_for_cpu(stalls.victim.reason) && other.stalls.program == stalls.program;
    };
    if (std::ranges::any_of(std::span(ranked).first(on_cpus), is_told)) continue;
    if (deserves_finding(stalls, programs.at(stalls.program), waits.duration_ns)) {
      ranked.push_back({stalls, describe_stalls(stalls, waits)});
    }
  }
  rank_stalls(ranked);

  Findings findings{.leads_with_incident = !ranked.empty() && ranked.front().stalls.incident_ns > 0};
  std::vector<const StallCase*> told;
  for (auto& [stalls, finding] : ranked) {
    if (told.size() == threshold::max_problems) break;
    if (std::ranges::any_of(told, [&](const StallCase* graver) {
          return leads_through(*graver, stalls, waits.owners) ||
                 (graver->program == stalls.program && !graver->may_be_long_poll() &&
                  !reaches(stalls.victim.ns, threshold::second_cause_share, graver->victim.ns));
        }))
      continue;
    finding.ruled_out = ruled_out_for(stalls, programs.at(stalls.program), waits.facts);
    // The threads of an event loop take turns to wait for one reply.
    if (stalls.incident_ns > 0 && stalls.victim.reason == Reason::peer &&
        books.incident.ns > 2 * stalls.histogram.max_ns().value_or(0)) {
      finding.steps.push_back(fmt::format("One request took {}.", format_duration(books.incident.ns)));
    }
    findings.list.push_back(std::move(finding));
    told.push_back(&stalls);
  }
  if (std::optional<Finding> loss = loss_finding(waits, waits.total())) {
    if (!findings.list.empty()) findings.list.front().text.insert(0, heavy_loss_mark);
    findings.list.push_back(std::move(*loss));
  }
  const std::set<std::string> clauses =
      blind_spots_of_books(books, waits, unexplained_time(books, waits), threshold::least_ns);
  if (findings.list.empty()) {
    findings.is_all_clear = clauses.empty() && slower_ns == 0;
    findings.summary.push_back(findings.is_all_clear ? "Healthy: nothing held it up for long."
                                                     : no_finding_text(slower_ns));
  }
  const std::uint64_t least_ns = findings.list.empty() ? threshold::least_ns : findings.list.front().ns;
  if (std::string busiest = busiest_text(programs, waits.duration_ns, least_ns); !busiest.empty())
    findings.summary.push_back(std::move(busiest));
  for (const std::string& clause : clauses) findings.summary.push_back("Not judged: " + clause + ".");
  return findings;
}

}  // namespace waitscope
