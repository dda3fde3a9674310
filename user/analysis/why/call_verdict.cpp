#include "analysis/why/call_verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/why/verdict.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/function_rows.hpp"

namespace waitscope {
namespace {

constexpr std::size_t most_functions_in_a_clause = 3;

struct CallFinding {
  Finding finding;
  std::string function;
  bool explains_slowest = false;
};

std::uint64_t least_delay_of(Reason reason) {
  const bool is_of_cpu = (is_wait_for_cpu(reason) && reason != Reason::throttled) || reason == Reason::interrupts ||
                         reason == Reason::steal || reason == Reason::running;
  return is_of_cpu ? threshold::least_cpu_delay_ns : threshold::least_delay_ns;
}

/// What the slowest calls spent more for a reason, if that matters; or null.
const CallPart* telling_difference(const JudgedCalls& calls, Reason reason) {
  const auto part = std::ranges::find_if(calls.differences, [&](const CallPart& each) {
    return each.reason == reason || (is_wait_for_cpu(each.reason) && is_wait_for_cpu(reason));
  });
  const std::uint64_t least_ns = least_delay_of(reason);
  const bool matters = part != calls.differences.end() && part->ns * calls.slowest.count >= least_ns &&
                       part->ns >= least_ns / threshold::least_delay_fraction &&
                       threshold::reaches(part->ns, threshold::delay_per_typical_call, calls.typical.ns);
  return matters ? &*part : nullptr;
}

/// The time may also lie in the calls inside them, or on another obstacle of the same reason.
bool explains_slowest(const JudgedCalls& calls, Reason reason, std::uint64_t ns) {
  const CallPart* part = telling_difference(calls, reason);
  return part != nullptr && threshold::reaches(ns, threshold::followed_share, part->ns * calls.slowest.count);
}

bool delays_calls(const JudgedCalls& calls, Reason reason, const Histogram& stalls) {
  const std::uint64_t longest_ns = stalls.max_ns().value_or(0);
  if (stalls.sum_ns() < least_delay_of(reason)) return false;
  return longest_ns >= threshold::stall_ns ||
         threshold::reaches(stalls.sum_ns(), threshold::delay_share_of_calls, calls.judged_ns()) ||
         (longest_ns >= least_delay_of(reason) &&
          threshold::reaches(longest_ns, threshold::delay_per_typical_call, calls.typical.ns)) ||
         explains_slowest(calls, reason, stalls.sum_ns());
}

std::string code_that_ran(const StallBooks& books, const std::string& function) {
  CodeTally code;
  for (const auto& [program, times] : books.programs) {
    if (program.function == function) code.add(times.code);
  }
  const StackRef stack = code.common();
  return stack ? code_text(*stack) : "";
}

std::string running_sentence(const JudgedCalls& calls, const std::string& code) {
  return fmt::format(
      "{} was on a CPU for {}{}{}.", brief_function_name(calls.function),
      format_duration(calls.reasons_ns[REASON_RUNNING]),
      calls.histogram.count() > 1
          ? fmt::format(", {} in a typical call", format_duration(calls.typical.reasons_ns[REASON_RUNNING]))
          : "",
      code.empty() ? "" : ", mostly in " + code);
}

/// Running is what calls are for, so it takes long ones, or some that run for much longer than the rest.
std::optional<CallFinding> slow_code_finding(const StallBooks& books, const FunctionAccount& account) {
  const JudgedCalls& calls = account.calls;
  const std::uint64_t running_ns = calls.reasons_ns[REASON_RUNNING];
  CallFinding found{{.reason = Reason::running, .ns = running_ns}, calls.function};
  const bool is_slow_anyway = calls.typical.reasons_ns[REASON_RUNNING] >= threshold::slow_code_ns &&
                              running_ns >= threshold::slow_code_ns &&
                              threshold::reaches(running_ns, threshold::delay_share_of_calls, calls.judged_ns());
  const CallPart* more = telling_difference(calls, Reason::running);
  std::string code;
  if (more != nullptr && explains_slowest(calls, Reason::running, running_ns)) {
    code = more->stack ? code_text(*more->stack) : "";
    found.explains_slowest = true;
    found.finding.ns = std::min(running_ns, more->ns * calls.slowest.count);
    found.finding.text = fmt::format("In {}, {} ran for {} longer than usual{}.", brief_function_name(calls.function),
                                     counted(calls.slowest.count, "call"), format_duration(found.finding.ns),
                                     code.empty() ? "" : ", mostly in " + code);
  } else if (is_slow_anyway || account.longest_running_ns >= threshold::stall_ns) {
    code = code_that_ran(books, calls.function);
    found.finding.text = running_sentence(calls, code);
  } else {
    return std::nullopt;
  }
  const std::string innermost = code.substr(0, code.find(" < "));
  found.finding.remedy = code.empty() ? "trace for longer, so that samples name the code."
                                      : fmt::format("make {} quicker, or call it less.", innermost);
  return found;
}

/// "12 calls of a, 1 call of b".
std::string list_by_function(const std::vector<FunctionAccount>& accounts, const auto& text_of) {
  std::vector<std::string> items;
  std::size_t more = 0;
  for (const FunctionAccount& account : accounts) {
    const std::string text = text_of(account);
    if (text.empty()) continue;
    if (items.size() == most_functions_in_a_clause) ++more;
    if (more == 0) items.push_back(text + " of " + brief_function_name(account.calls.function));
  }
  return fmt::format("{}{}", fmt::join(items, ", "),
                     more > 0 ? ", and those of " + counted(more, "more function") : "");
}

bool matters_to_calls(const JudgedCalls& calls, std::uint64_t ns) {
  Histogram one;
  one.add(ns);
  return delays_calls(calls, Reason::unexplained, one);
}

void add_unjudged_calls(const std::vector<FunctionAccount>& accounts, const FunctionQuery& query,
                        std::vector<std::string>& clauses) {
  const auto add = [&](std::string_view rest, const auto& text_of) {
    const std::string list = list_by_function(accounts, text_of);
    if (!list.empty()) clauses.push_back(list + std::string(rest));
  };
  const auto count_of = [](std::uint64_t JudgedCalls::* count, const char* noun = "call") {
    return [=](const FunctionAccount& each) { return each.calls.*count > 0 ? counted(each.calls.*count, noun) : ""; };
  };
  add(" that never returned, as after an exception or an exit; only sleeps that stacks show in them count",
      count_of(&JudgedCalls::never_returned));
  add(" whose return was not seen; only sleeps that stacks show in them count", count_of(&JudgedCalls::untimed));
  add(", as a lone probe has no length: name a pair, as in usdt:PROVIDER:BEGIN..END",
      count_of(&JudgedCalls::instants, "hit"));
  const auto untracked = [](bool of_markers) {
    return [=](const FunctionAccount& each) {
      if (each.is_marker != of_markers || !matters_to_calls(each.calls, each.untracked_ns)) return std::string();
      return fmt::format("{} in {}", format_duration(each.untracked_ns), counted(each.untracked, "call"));
    };
  };
  add(", whose goroutine left its thread, or may have: `go tool trace` shows what for", untracked(false));
  add(" that another thread ended, or whose thread's state is unknown", untracked(true));
  const bool has_conditions = std::ranges::any_of(query.fields, &FieldQuery::allowed);
  add(has_conditions ? " from before the run, which --where cannot test" : " that stacks show, but no probe timed",
      [](const FunctionAccount& each) {
        // A goroutine may well sleep on its thread, in a call that has been mentioned.
        const bool is_news = each.unseen_ns > each.untracked_ns && matters_to_calls(each.calls, each.unseen_ns);
        return is_news ? format_duration(each.unseen_ns) + " asleep in calls" : "";
      });
}

std::vector<std::string> targets_without_calls(const std::vector<FunctionAccount>& accounts,
                                               const FunctionQuery& query) {
  std::vector<std::string> missing;
  // A function may go by another of its names.
  if (query.targets.size() == 1 && !accounts.empty()) return missing;
  for (const FunctionTarget& target : query.targets) {
    const auto is_named = [&](const FunctionAccount& each) { return names_function(target, each.calls.function); };
    if (std::ranges::none_of(accounts, is_named)) missing.push_back(terminal_safe(target.typed));
  }
  return missing;
}

/// By time lost. What sets the slowest calls apart is shown however little it cost in all.
std::vector<Finding> gravest_of(std::vector<CallFinding> found) {
  std::ranges::sort(found, [](const CallFinding& a, const CallFinding& b) {
    return std::tie(b.finding.ns, a.finding.text) < std::tie(a.finding.ns, b.finding.text);
  });
  std::vector<Finding> list;
  std::map<std::string, std::uint64_t> gravest_ns;
  for (auto& [finding, function, explains_slowest] : found) {
    const std::uint64_t graver_ns = gravest_ns.try_emplace(function, finding.ns).first->second;
    const bool is_lesser = !threshold::reaches(finding.ns, threshold::second_cause_share, graver_ns);
    if (list.size() < threshold::max_problems && (explains_slowest || !is_lesser)) list.push_back(std::move(finding));
  }
  return list;
}

}  // namespace

Findings judge_calls(const StallBooks& books, const std::vector<FunctionAccount>& accounts, const HiddenCalls& hidden,
                     const FunctionQuery& query, const Snapshot& waits, std::uint64_t slower_ns) {
  std::map<std::string_view, const FunctionAccount*> by_name;
  std::vector<CallFinding> found;
  for (const FunctionAccount& account : accounts) {
    by_name[account.calls.function] = &account;
    if (account.longest_running_ns <= slower_ns) continue;
    if (std::optional<CallFinding> slow_code = slow_code_finding(books, account))
      found.push_back(std::move(*slow_code));
  }
  const ProgramsByHome programs = programs_by_home(books, waits.owners);
  std::uint64_t unexplained_ns = 0;
  for (const StallCase& stalls : gather_cases(books, waits.scope, waits.owners)) {
    const FunctionAccount& account = *by_name.at(stalls.program.function);
    const ChainLink& victim = stalls.victim;
    if (!delays_calls(account.calls, victim.reason, stalls.histogram)) continue;
    if (victim.reason == Reason::unexplained && victim.on.kind.empty()) {
      const std::uint64_t ns = elapsed_ns(account.untracked_ns, victim.ns);
      unexplained_ns += ns >= threshold::least_delay_ns ? ns : 0;
      continue;
    }
    found.push_back({describe_stalls(stalls, waits), stalls.program.function,
                     explains_slowest(account.calls, victim.reason, victim.ns)});
    found.back().finding.ruled_out = ruled_out_for(stalls, programs.at(stalls.program), waits.facts);
  }
  Findings findings{.list = gravest_of(std::move(found))};

  std::vector<std::string> clauses;
  add_unjudged_calls(accounts, query, clauses);
  if (hidden.stalled_threads > 0) {
    clauses.push_back(counted(hidden.stalled_threads, "thread") +
                      " stalled since before the run, maybe in a call that no stack shows: try without --in");
  }
  if (hidden.has_goroutines && waits.scope.command.empty()) {
    clauses.emplace_back(
        "any goroutine that has been parked in a call since before the run: a dump of goroutines shows those");
  }
  const std::uint64_t lost = waits.lost[LossReason::ring_full] + waits.lost[LossReason::no_task_storage] +
                             waits.lost[LossReason::bad_record] + waits.lost[LossReason::probe_skipped];
  if (lost > 0) clauses.push_back("any calls among " + counted(lost, "lost event"));
  for (const std::string& clause : blind_spots_of_books(books, waits, unexplained_ns, threshold::least_delay_ns)) {
    clauses.push_back(clause);
  }
  const std::vector<std::string> missing = targets_without_calls(accounts, query);
  const bool has_conditions = std::ranges::any_of(query.fields, &FieldQuery::allowed);
  const std::string no_call =
      fmt::format("no call of {} {}", fmt::join(missing, " or "), has_conditions ? "met the condition" : "was seen");
  if (accounts.empty()) {
    findings.summary.push_back(fmt::format("Nothing was judged: {}.", no_call));
  } else if (!missing.empty()) {
    findings.summary.push_back(fmt::format("Not judged: {}.", no_call));
  }
  if (findings.list.empty() && !accounts.empty()) {
    findings.is_all_clear = clauses.empty() && missing.empty() && slower_ns == 0;
    findings.summary.insert(findings.summary.begin(),
                            findings.is_all_clear ? "Healthy: nothing held its calls up." : no_finding_text(slower_ns));
  }
  const bool tells_running = std::ranges::count(findings.list, Reason::running, &Finding::reason) > 0;
  if (!accounts.empty() && !tells_running) {
    const JudgedCalls& calls = accounts.front().calls;
    const std::string code = code_that_ran(books, calls.function);
    const bool is_busy =
        threshold::reaches(calls.reasons_ns[REASON_RUNNING], threshold::busy_share_of_duration, calls.judged_ns());
    if (is_busy && !code.empty()) findings.summary.push_back(running_sentence(calls, code));
  }
  const std::string early = list_by_function(accounts, [](const FunctionAccount& each) {
    return each.calls.inherited > 0 ? counted(each.calls.inherited, "call") : "";
  });
  if (!early.empty()) findings.summary.push_back(early + " began before the run, and only the rest was judged.");
  for (const std::string& clause : clauses) findings.summary.push_back("Not judged: " + clause + ".");
  return findings;
}

}  // namespace waitscope
