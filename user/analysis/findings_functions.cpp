#include "analysis/findings_functions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/thresholds.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/function_rows.hpp"

namespace waitscope {
namespace {

/// The empty name has the rows whose function is not known.
using FunctionTotals = std::map<std::string, Row>;

FunctionTotals totals_by_function(const Snapshot& snapshot) {
  FunctionTotals totals;
  for (const auto& [key, row] : snapshot.rows) totals[key.function.value_or("")] += row;
  return totals;
}

std::string as_shell_word(const std::string& text) {
  const bool is_plain = std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_:./-").find(static_cast<char>(letter)) != std::string::npos;
  });
  if (text.empty() || text.find('\'') != std::string::npos) return "NAME";
  return is_plain ? text : "'" + terminal_safe(text) + "'";
}

std::string why_in_advice(const std::string& name, const FunctionQuery& asked) {
  const auto target = std::ranges::find_if(asked.targets, [&](const auto& each) { return names_function(each, name); });
  std::string typed = target != asked.targets.end() && !target->path.empty() ? target->path + ":" + name : name;
  if (name.empty() && asked.targets.size() == 1) typed = asked.targets[0].typed;
  const bool has_conditions = std::ranges::any_of(asked.fields, &FieldQuery::allowed);
  return fmt::format("`waitscope why --in {}` on the same scope{}", as_shell_word(typed),
                     has_conditions ? " and --where" : "");
}

/// Sleep that looks like a wait for work is no delay, and time that nothing explains proves none.
bool delays_a_call(const CallShare& share, const Facts& facts) {
  if (share.reason == Reason::unexplained) return !facts.reasons && share.name == "blocked";
  return share.reason != Reason::running && share.reason != Reason::no_work;
}

std::optional<Problem> function_problem(const std::string& name, const Row& row, const Snapshot& snapshot) {
  const Facts& facts = snapshot.facts;
  const std::vector<CallShare> shares = call_shares_of(row, facts.reasons);
  const auto delay = std::ranges::find_if(shares, [&](const CallShare& share) { return delays_a_call(share, facts); });
  const std::uint64_t sum_ns = row.histogram.sum_ns();
  if (delay == shares.end() || delay->ns < threshold::least_ns ||
      !threshold::reaches(delay->ns, threshold::delayed_share_of_calls, sum_ns)) {
    return std::nullopt;
  }
  const std::string subject = brief_function_name(name);
  const Finding finding{
      .text = fmt::format("{} {} for {}, {} of its time in {}.", subject, delay->phrase, format_duration(delay->ns),
                          format_percent(delay->ns, sum_ns), counted(timed_calls_of(row), "call")),
      .remedy = why_in_advice(name, snapshot.asked) + ", to see who is behind it.",
      .reason = delay->reason,
      .ns = delay->ns};
  // A caller has all the delay of its callee, but a smaller share of it, and so ranks lower.
  const double weight = static_cast<double>(delay->ns) / static_cast<double>(std::max(sum_ns, delay->ns));
  return Problem{.subject = subject,
                 .root = std::string(delay->name),
                 .ns = static_cast<std::uint64_t>(weight * static_cast<double>(delay->ns)),
                 .findings = {finding}};
}

const FunctionTotals::value_type& function_with_most(const FunctionTotals& totals, std::uint64_t measure(const Row&)) {
  return *std::ranges::max_element(totals, {}, [&](const auto& entry) { return measure(entry.second); });
}

std::string returned_calls_sentence(const FunctionTotals& totals, const Row& total, const std::string& duration) {
  const auto& [name, row] = function_with_most(totals, [](const Row& each) { return each.histogram.sum_ns(); });
  const auto is_timed = [](const auto& entry) { return !entry.first.empty() && timed_calls_of(entry.second) > 0; };
  const auto functions = static_cast<std::uint64_t>(std::ranges::count_if(totals, is_timed));
  const std::string calls = counted(timed_calls_of(total), "call");
  const std::string longest = format_duration(row.histogram.max_ns().value_or(0));
  if (name.empty())
    return fmt::format("{} returned in {}. The time of one inside another counts in both.", calls, duration);
  if (functions > 1) {
    return fmt::format("{} of {} returned in {}. {} took the most time, {}.", calls, counted(functions, "function"),
                       duration, brief_function_name(name), format_duration(row.histogram.sum_ns()));
  }
  const std::string took =
      fmt::format("{}: {} took {} in {}", brief_function_name(name), counted(timed_calls_of(row), "call"),
                  format_duration(row.histogram.sum_ns()), duration);
  if (timed_calls_of(row) < 2) return took + ".";
  return fmt::format("{}; p50 {}, p99 {}, the longest {}.", took,
                     format_duration(row.histogram.percentile_ns(500).value_or(0)),
                     format_duration(row.histogram.percentile_ns(990).value_or(0)), longest);
}

/// "3 calls of parse", or "5 calls, 3 of them of parse,".
std::string some_calls_phrase(const FunctionTotals& totals, const Row& total, std::uint64_t measure(const Row&)) {
  const auto& [name, row] = function_with_most(totals, measure);
  std::string calls = counted(measure(total), "call");
  if (name.empty()) return calls;
  if (measure(row) == measure(total)) return calls + " of " + brief_function_name(name);
  return fmt::format("{}, {} of them of {},", calls, format_count(measure(row)), brief_function_name(name));
}

}  // namespace

std::vector<Problem> function_problems(const Snapshot& snapshot) {
  std::vector<Problem> problems;
  for (const auto& [name, row] : totals_by_function(snapshot)) {
    // Such rows may hold a call and its callees, and so one delay several times.
    if (name.empty()) continue;
    if (auto problem = function_problem(name, row, snapshot)) problems.push_back(std::move(*problem));
  }
  return problems;
}

void add_function_summary(const Snapshot& snapshot, Findings& findings) {
  const FunctionTotals totals = totals_by_function(snapshot);
  const Row total = snapshot.total();
  const std::string duration = format_duration(snapshot.duration_ns);
  const std::uint64_t open = snapshot.open_calls.count;
  std::vector<std::string>& sentences = findings.summary;
  if (total.instants > 0) {
    sentences.push_back(
        fmt::format("Probes without a duration were hit {} in {}.", counted(total.instants, "time"), duration));
  }
  if (timed_calls_of(total) > 0) {
    sentences.push_back(returned_calls_sentence(totals, total, duration));
  } else if (total.never_returned + total.untimed + open > 0) {
    sentences.push_back(fmt::format("No call was seen to return in {}.", duration));
  } else if (total.instants == 0) {
    const bool has_conditions = std::ranges::any_of(snapshot.asked.fields, &FieldQuery::allowed);
    sentences.push_back(fmt::format("No call {} in {}. One that began before the trace would not show.",
                                    has_conditions ? "met --where" : "was seen", duration));
  }
  if (total.never_returned > 0) {
    sentences.push_back(
        fmt::format("Not timed: {} never returned, as after an exception, a longjmp or an exit.",
                    some_calls_phrase(totals, total, [](const Row& row) { return row.never_returned; })));
  }
  if (total.untimed > 0) {
    sentences.push_back(fmt::format("Not timed: {} whose end no probe could see, as after a jump to unknown code.",
                                    some_calls_phrase(totals, total, [](const Row& row) { return row.untimed; })));
  }
  if (open > 0) {
    sentences.push_back(
        fmt::format("Not timed: {} {} still under way at the end.", counted(open, "call"), open == 1 ? "was" : "were"));
  }
  const std::uint64_t unknown_ns = total.time_ns[STATE_UNKNOWN];
  if (unknown_ns > 0 && threshold::reaches(unknown_ns, threshold::unjudged_share, total.histogram.sum_ns())) {
    sentences.push_back(fmt::format(
        "Not judged: {} of the time in calls, in which switches were missed, or their thread may have done other work.",
        format_percent(unknown_ns, total.histogram.sum_ns())));
  }
  if (findings.list.empty() && snapshot.final && timed_calls_of(total) > 0) {
    const std::string& name = function_with_most(totals, [](const Row& row) { return row.histogram.sum_ns(); }).first;
    findings.unjudged =
        fmt::format("Try: {}, to see how its slowest calls differ.", why_in_advice(name, snapshot.asked));
  }
}

}  // namespace waitscope
