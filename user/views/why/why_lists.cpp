#include "views/why/why_lists.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/function_rows.hpp"
#include "views/row_text.hpp"

namespace waitscope {
namespace {

/// Of equals, the first stays first.
std::vector<std::size_t> heaviest_first(const std::vector<std::uint64_t>& weights) {
  std::vector<std::size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order,
                    [&](std::size_t a, std::size_t b) { return std::tie(weights[b], a) < std::tie(weights[a], b); });
  return order;
}

}  // namespace

std::vector<RowStalls> ranked_stalls(const Explanation& explanation) {
  std::vector<RowStalls> all;
  std::vector<std::uint64_t> weights;
  for (const ExplainedRow& row : explanation.rows) {
    for (const Stalls& stalls : row.stalls) {
      all.push_back({&row, &stalls});
      weights.push_back(stalls.histogram.sum_ns());
    }
  }
  std::vector<RowStalls> ranked;
  for (const std::size_t place : heaviest_first(weights)) ranked.push_back(all[place]);
  return ranked;
}

std::vector<PathShare> path_shares(const Explanation& explanation) {
  std::map<std::string, std::size_t> places;
  std::vector<const PathStep*> longest;
  std::vector<std::uint64_t> weights;
  for (const PathStep& step : explanation.critical_path) {
    const std::string key = fmt::format("{}\n{}\n{}", terminal_safe(step.command), index_of(step.reason),
                                        obstacle_text(step.reason, step.on));
    const std::size_t place = places.emplace(key, weights.size()).first->second;
    longest.resize(places.size(), &step);
    weights.resize(places.size());
    weights[place] += step.ns;
    if (step.ns > longest[place]->ns) longest[place] = &step;
  }
  std::vector<PathShare> shares;
  for (const std::size_t place : heaviest_first(weights)) shares.push_back({longest[place], weights[place]});
  return shares;
}

std::uint64_t path_ns(const Explanation& explanation) {
  std::uint64_t ns = 0;
  for (const PathStep& step : explanation.critical_path) ns += step.ns;
  return ns;
}

std::string path_heading(const Explanation& explanation) {
  const std::vector<std::string>& command = explanation.scope.command;
  const std::string name = command.empty() ? "It" : terminal_safe(command[0].substr(command[0].rfind('/') + 1));
  const std::string time = format_duration(path_ns(explanation));
  return explanation.scope.may_be_part || explanation.lost[LossReason::truncated] > 0
             ? fmt::format("{} was traced for {}. Its critical path in that time:", name, time)
             : fmt::format("{} took {}. Its critical path:", name, time);
}

std::string command_text(const PathStep& step) {
  // A thread's name may have a slash too.
  if (!step.command.starts_with('/')) return terminal_safe(step.command);
  return terminal_safe(step.command.substr(step.command.rfind('/', step.command.find(' ')) + 1));
}

std::string step_text(const PathStep& step, const OwnerTable& owners) {
  const std::string on = terminal_safe(obstacle_label(step.reason, step.on, owners));
  if (!step.chain.empty()) return on + (on.empty() ? "" : ", ") + "behind it: " + chain_text(step.chain, owners);
  const std::string code = on.empty() && step.stack ? code_text(*step.stack) : "";
  return code.empty() ? on : "in " + code;
}

std::string threads_text(const RowKey& key, const Explanation& explanation) {
  if (!key.function) return key_text(key, explanation.by, explanation.owners);
  const std::string function = brief_function_name(*key.function);
  Grouping rest = explanation.by;
  std::erase(rest.keys, GroupKey::function);
  return rest.keys.empty() ? function : function + " " + key_text(key, rest, explanation.owners);
}

std::string behind_text(const Stalls& stalls, const OwnerTable& owners) {
  return (stalls.is_deadlock ? "deadlock: " : "") + chain_text(stalls.chain, owners);
}

std::string other_time_text(const Explanation& explanation, bool follows_stalls) {
  if (explanation.rows.empty()) return "";
  ReasonTimes reasons_ns{};
  std::uint64_t all_ns = 0;
  for (const ExplainedRow& row : explanation.rows) {
    for (std::size_t reason = 0; reason < reasons_ns.size(); ++reason) {
      reasons_ns[reason] += row.reasons_ns[reason];
      all_ns += row.reasons_ns[reason];
    }
  }
  std::string text = "ran for " + format_duration(reasons_ns[index_of(Reason::running)]);
  const std::string unexplained = format_duration(reasons_ns[index_of(Reason::unexplained)]);
  if (explanation.calls) {
    return fmt::format("{} calls {}. Unexplained: {}.", follows_stalls ? "Otherwise the" : "The", text, unexplained);
  }
  std::string last;
  for (const Reason reason : {Reason::child, Reason::timer, Reason::no_work}) {
    if (reasons_ns[index_of(reason)] == 0) continue;
    if (!last.empty()) text += ", " + last;
    last = fmt::format("{} for {}", entry_of(reason).phrase, format_duration(reasons_ns[index_of(reason)]));
  }
  if (!last.empty()) text += " and " + last;
  const bool is_summed =
      explanation.rows.size() > 1 || all_ns > explanation.duration_ns + explanation.duration_ns / 100;
  const char* subject = follows_stalls ? (is_summed ? "Otherwise its threads together" : "Otherwise it")
                                       : (is_summed ? "Together its threads" : "It");
  return fmt::format("{} {}. Unexplained: {}.", subject, text, unexplained);
}

}  // namespace waitscope
