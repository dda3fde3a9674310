#include "analysis/compare_reasons.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/compare_rows.hpp"
#include "analysis/thresholds.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

/// "lock_ns_per_s" and "mean_lock_ns". A Shift only points to its measure.
const std::pair<std::string, std::string>& measures_of(Reason reason) {
  static const auto measures = [] {
    std::array<std::pair<std::string, std::string>, REASON_COUNT> all;
    for (const ReasonEntry& entry : reason_table) {
      all[index_of(entry.reason)] = {fmt::format("{}_ns_per_s", entry.key), fmt::format("mean_{}_ns", entry.key)};
    }
    return all;
  }();
  return measures[index_of(reason)];
}

/// A part of a total, in both recordings.
struct MovedPart {
  Shift ns;
  const Chain* chain = nullptr;  // in the recording where the total is larger
};
using MovedParts = std::map<std::string, MovedPart>;

void add_moved_part(MovedPart& part, bool is_after, bool rose, std::uint64_t ns, const Chain& chain) {
  (is_after ? part.ns.after : part.ns.before) += ns;
  if (is_after == rose && (part.chain == nullptr || part.chain->empty())) part.chain = &chain;
}

/// The part that moved most as the change did or, if none did, the heaviest. Null if there is none.
const MovedParts::value_type* most_moved(const MovedParts& parts, bool rose) {
  const MovedParts::value_type* most = nullptr;
  std::pair<std::uint64_t, std::uint64_t> best;
  for (const auto& part : parts) {
    const Shift& shift = part.second.ns;
    const std::pair score((shift.after > shift.before) == rose ? shift.size() : 0, rose ? shift.after : shift.before);
    if (score <= best) continue;
    best = score;
    most = &part;
  }
  return most;
}

std::string behind_sentence(const Chain* chain, bool rose, const OwnerTable& owners) {
  if (chain == nullptr || chain->empty()) return "";
  const ChainLink& last = chain->back();
  const std::string on = last.is_rival ? "" : terminal_safe(obstacle_label(last.reason, last.on, owners));
  const std::string code = last.stack && !last.is_rival ? code_text(*last.stack) : "";
  return fmt::format(" Behind it{}: {}{}{}.", rose ? "" : " was", chain_text(*chain, owners),
                     on.empty() ? "" : " on " + on, code.empty() ? "" : ", in " + code);
}

void name_obstacle(Change& change, Reason reason, const ExplainedRow& before, const ExplainedRow& after,
                   const RowPair& pair) {
  const bool rose = change.verdict == Verdict::worse;
  const std::string_view measure = measures_of(reason).first;
  MovedParts parts;
  for (const ExplainedRow* row : {&before, &after}) {
    const OwnerTable& owners = *(row == &after ? pair.after : pair.before).owners;
    for (const Stalls& stalls : row->stalls) {
      if (stalls.reason != reason) continue;
      add_moved_part(parts[obstacle_label(reason, stalls.on, owners)], row == &after, rose, stalls.histogram.sum_ns(),
                     stalls.chain);
    }
  }
  for (auto& [on, part] : parts) part.ns = rate_of(measure, part.ns.before, part.ns.after, pair);
  const auto* most = most_moved(parts, rose);
  if (most == nullptr) return;
  const auto& [on, part] = *most;
  change.reason = {"obstacle", on, part.ns};
  change.why =
      fmt::format("time on {} went {}.{}", on.empty() ? "what has no name" : terminal_safe(on), rate_text(part.ns),
                  behind_sentence(part.chain, rose, *(rose ? pair.after : pair.before).owners));
}

Row stalls_as_row(const ExplainedRow& explained, Reason reason) {
  Row row;
  for (const Stalls& stalls : explained.stalls) {
    // Unexplained time without a kernel function lies across a gap, and tells nothing of the program.
    const bool is_gap = reason == Reason::unexplained && stalls.on.kind.empty();
    if (stalls.reason == reason && !is_gap) row.histogram += stalls.histogram;
  }
  return row;
}

double seen_share_in(const ExplainedRow& row) {
  const std::uint64_t all_ns = Row{.time_ns = row.time_ns}.all_ns();
  return all_ns == 0 ? 1 : 1 - static_cast<double>(row.time_ns[STATE_UNKNOWN]) / static_cast<double>(all_ns);
}

std::uint64_t total_of_reason(const Explanation& explanation, Reason reason) {
  std::uint64_t ns = 0;
  for (const ExplainedRow& row : explanation.rows) ns += row.reasons_ns[index_of(reason)];
  return ns;
}

}  // namespace

void compare_stalls(const Explanation& before, const Explanation& after, const Facts& facts,
                    std::vector<Change>& changes) {
  std::map<std::string, const ExplainedRow*> earlier;
  for (const ExplainedRow& row : before.rows) {
    if (row.key.comm) earlier[*row.key.comm] = &row;
  }
  for (const ExplainedRow& row : after.rows) {
    const auto found = row.key.comm ? earlier.find(*row.key.comm) : earlier.end();
    if (found == earlier.end()) continue;
    const ExplainedRow& old = *found->second;
    for (const ReasonEntry& entry : reason_table) {
      const Reason reason = entry.reason;
      if (!is_stall(reason) || is_wait_for_cpu(reason) || !entry.is_told_by(facts)) continue;
      const Row old_stalls = stalls_as_row(old, reason);
      const Row new_stalls = stalls_as_row(row, reason);
      const RowPair pair{found->first,
                         {old_stalls, before.duration_ns, seen_share_in(old), &before.owners},
                         {new_stalls, after.duration_ns, seen_share_in(row), &after.owners},
                         facts};
      const auto& [rate_measure, mean_measure] = measures_of(reason);
      const Shift rate = rate_of(rate_measure, old_stalls.histogram.sum_ns(), new_stalls.histogram.sum_ns(), pair);
      if (auto change = change_in_stalls(pair, rate, mean_measure, entry.topic)) {
        name_obstacle(*change, reason, old, row, pair);
        changes.push_back(std::move(*change));
      }
    }
  }
}

void explain_by_path(const Explanation& before, const Explanation& after, Change& change) {
  const bool rose = change.verdict == Verdict::worse;
  MovedParts parts;
  for (const Explanation* explanation : {&before, &after}) {
    for (const PathStep& step : explanation->critical_path) {
      // Arguments and obstacles hold pids, ports and temporary names, which no two runs share.
      const std::string name =
          fmt::format("{} {}", step.command.substr(0, step.command.find(' ')), entry_of(step.reason).key);
      add_moved_part(parts[name], explanation == &after, rose, step.ns, step.chain);
    }
  }
  const auto* most = most_moved(parts, rose);
  if (most == nullptr) return;
  const auto& [name, part] = *most;
  change.reason = {"step", name, {change.shift.measure, part.ns.before, part.ns.after}};
  change.why = fmt::format("on its critical path, {} went from {} to {}.{}", terminal_safe(name),
                           format_duration(part.ns.before), format_duration(part.ns.after),
                           behind_sentence(part.chain, rose, (rose ? after : before).owners));
}

std::string other_reasons_comparison(const Explanation& before, const Explanation& after) {
  const Row none;
  const std::string nameless;
  const RowPair pair{nameless, {none, before.duration_ns}, {none, after.duration_ns}, after.facts};
  std::vector<std::string> moved;
  for (const ReasonEntry& entry : reason_table) {
    if (is_stall(entry.reason)) continue;
    const Shift rate = rate_of("", total_of_reason(before, entry.reason), total_of_reason(after, entry.reason), pair);
    if (!has_moved(rate, threshold::changed_rate_factor, threshold::changed_ns_per_s)) continue;
    moved.push_back(fmt::format("{} {}", entry.key, rate_text(rate)));
  }
  return moved.empty() ? "" : fmt::format(" No stall, so neither better nor worse: {}.", fmt::join(moved, ", "));
}

}  // namespace waitscope
