#include "views/top/top_reasons.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "views/why/why_lists.hpp"

namespace waitscope {
namespace {

constexpr std::size_t most_stalls_in_top = 8;
constexpr std::uint64_t main_stall_fraction = 100;

std::string link_sentence(const ChainLink& link, const OwnerTable& owners) {
  std::string text = terminal_safe(link.comm);
  if (const auto id = link.tid ? link.tid : link.pid) text += fmt::format(" {}", *id);
  text += owners.in_home(link.cgroup.value_or(""));
  if (link.is_rival) return text + " competed with it";
  text += fmt::format(" {}", entry_of(link.reason).phrase);
  if (const std::string on = obstacle_label(link.reason, link.on, owners); !on.empty())
    text += ": " + terminal_safe(on);
  const std::string code = link.stack ? code_text(*link.stack) : "";
  return code.empty() ? text : text + ", in " + code;
}

}  // namespace

void add_explained_row(ExplainedRow& sum, const ExplainedRow& more) {
  for (std::size_t reason = 0; reason < sum.reasons_ns.size(); ++reason)
    sum.reasons_ns[reason] += more.reasons_ns[reason];
  for (const Stalls& added : more.stalls) {
    auto known = std::ranges::find_if(
        sum.stalls, [&](const Stalls& each) { return each.reason == added.reason && each.on == added.on; });
    if (known == sum.stalls.end()) {
      known = sum.stalls.insert(known, added);
    } else {
      // The chain is that of the longest stall, or of equals the latest.
      const Histogram earlier = known->histogram;
      if (added.histogram.max_ns() >= earlier.max_ns() && !added.chain.empty()) *known = added;
      known->histogram = earlier;
      known->histogram += added.histogram;
    }
    for (; known != sum.stalls.begin() && known->histogram.sum_ns() > known[-1].histogram.sum_ns(); --known) {
      std::swap(*known, known[-1]);
    }
    if (sum.stalls.size() > most_stalls_in_top) sum.stalls.pop_back();
  }
}

std::uint64_t other_stalls_ns(const ExplainedRow& row) {
  std::uint64_t ns = row.stalled_ns();
  for (const ReasonEntry& entry : reason_table)
    ns -= is_wait_for_cpu(entry.reason) ? row.reasons_ns[index_of(entry.reason)] : 0;
  return ns;
}

std::string main_reason_text(const ExplainedRow& row, std::uint64_t duration_ns, const OwnerTable& owners) {
  const auto rank = [&](const ReasonEntry& entry) {
    const std::uint64_t ns = row.reasons_ns[index_of(entry.reason)];
    return std::pair(is_stall(entry.reason) && ns > duration_ns / main_stall_fraction, ns);
  };
  const ReasonEntry& main = *std::ranges::max_element(reason_table, {}, rank);
  if (rank(main).second == 0) return "-";
  if (!is_stall(main.reason)) return std::string(main.key);
  std::string text = fmt::format("{} {}", main.key, format_duration(rank(main).second));
  const auto stalls = std::ranges::find(row.stalls, main.reason, &Stalls::reason);
  // Who had the CPU is in the column before.
  if (stalls == row.stalls.end() || is_wait_for_cpu(main.reason)) return text;
  const std::string behind = stalls->chain.empty() ? terminal_safe(obstacle_label(main.reason, stalls->on, owners))
                                                   : behind_text(*stalls, owners);
  return behind.empty() ? text : text + ": " + behind;
}

TextLines row_stall_lines(const ExplainedRow& row, std::size_t width, const OwnerTable& owners) {
  TextLines lines;
  for (const Stalls& stalls : row.stalls) {
    const Histogram& histogram = stalls.histogram;
    if (is_wait_for_cpu(stalls.reason) || histogram.sum_ns() < row.stalled_ns() / main_stall_fraction) continue;
    const std::string on = terminal_safe(obstacle_label(stalls.reason, stalls.on, owners));
    const std::string text =
        fmt::format("{}{} {}{}", stalls.is_deadlock ? "deadlock: " : "", entry_of(stalls.reason).key,
                    format_duration(histogram.sum_ns()), on.empty() ? "" : " on " + on);
    append_lines(lines, wrap_text(text, width, Tone::alert));
    for (const ChainLink& link : stalls.chain)
      append_lines(lines, wrap_text("  " + link_sentence(link, owners), width));
  }
  return lines;
}

}  // namespace waitscope
