#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/blind_spots.hpp"
#include "views/summary_text.hpp"
#include "views/why/why_calls.hpp"
#include "views/why/why_lists.hpp"
#include "views/why/why_view.hpp"

namespace waitscope {
namespace {

constexpr std::size_t usual_why_lines = 10;
constexpr std::size_t longest_step_command = 44;
/// Without --top, a line takes a millisecond and a hundredth of the heaviest, or else one stall that a person would
/// notice.
constexpr std::uint64_t least_lined_ns = 1'000'000;
constexpr std::uint64_t least_lined_fraction = 100;
constexpr std::uint64_t noticed_stall_ns = 100'000'000;

bool deserves_a_line(const Histogram& stalls, const Histogram& heaviest) {
  return stalls.max_ns() >= noticed_stall_ns ||
         stalls.sum_ns() >= std::max(least_lined_ns, heaviest.sum_ns() / least_lined_fraction);
}

TextColumn name_column(const char* title, std::size_t cut_width) {
  return {.title = title, .left = true, .cut_width = cut_width, .cuts_middle = true};
}

TextLines critical_path_lines(const Explanation& explanation, std::size_t top, std::size_t width) {
  const std::vector<PathShare> shares = path_shares(explanation);
  if (shares.empty()) return {};
  const std::uint64_t all_ns = path_ns(explanation);
  TextTable table{{{""}, {"", false, 1}, name_column("", 32), {"", true}}};
  std::vector<std::string> details;
  std::uint64_t rest_ns = all_ns;
  for (const auto& [step, ns] : shares) {
    if (top > 0 ? table.rows.size() == top : table.rows.size() == usual_why_lines || ns < all_ns / least_lined_fraction)
      break;
    table.rows.push_back({format_duration(ns), format_percent(ns, all_ns),
                          cut_to_width(command_text(*step), longest_step_command),
                          std::string(entry_of(step->reason).key)});
    details.push_back(step_text(*step, explanation.owners));
    rest_ns -= ns;
  }
  if (const std::size_t rest = shares.size() - table.rows.size()) {
    table.rows.push_back(
        {format_duration(rest_ns), format_percent(rest_ns, all_ns), "(" + counted(rest, "smaller step") + ")", ""});
    details.emplace_back();
  }
  TextLines lines = wrap_text(path_heading(explanation), width, Tone::heading);
  const TextLines steps = lay_out(table, width - std::min<std::size_t>(width, 2));
  std::size_t table_width = 0;
  for (const TextLine& step : steps) table_width = std::max(table_width, display_width(step.text));
  for (std::size_t row = 0; row < details.size(); ++row) {
    const std::string& start = steps[row + 1].text;
    const std::string whole = fmt::format("  {}  {}", pad_right(start, table_width), details[row]);
    const bool is_one_line = !details[row].empty() && display_width(whole) <= width;
    lines.push_back({is_one_line ? whole : "  " + start});
    // It names the obstacle and the culprit, so it is never cut.
    if (!is_one_line && !details[row].empty()) append_lines(lines, wrap_text("        " + details[row], width));
  }
  return lines;
}

TextLines stall_lines(const Explanation& explanation, std::size_t top, std::size_t width) {
  const std::vector<RowStalls> ranked = ranked_stalls(explanation);
  TextTable table{{{"LOST", false, 0, 0, 6},
                   {"STALLS", false, 2},
                   {"MAX", false, 1, 0, 6},
                   name_column(explanation.by.has(GroupKey::function) ? "IN" : "THREADS", 15),
                   {"REASON", true},
                   name_column("ON", 18),
                   name_column("BEHIND IT", 18)}};
  bool has_unfinished = false;
  std::uint64_t rest_ns = 0;
  for (const auto& [row, stalls] : ranked) {
    const Histogram& histogram = stalls->histogram;
    if (table.rows.size() == (top > 0 ? top : usual_why_lines) ||
        (top == 0 && !deserves_a_line(histogram, ranked.front().stalls->histogram))) {
      rest_ns += histogram.sum_ns();
      continue;
    }
    has_unfinished |= stalls->under_way > 0;
    table.rows.push_back({format_duration(histogram.sum_ns()), format_count(histogram.count()),
                          format_duration(histogram.max_ns().value_or(0)), threads_text(row->key, explanation),
                          std::string(entry_of(stalls->reason).key) + (stalls->under_way > 0 ? "*" : ""),
                          terminal_safe(obstacle_label(stalls->reason, stalls->on, explanation.owners)),
                          behind_text(*stalls, explanation.owners)});
  }
  TextLines lines = table.rows.empty() ? TextLines() : lay_out(table, width);
  if (has_unfinished) append_lines(lines, wrap_text("* some were still under way at the end", width, Tone::faint));
  if (!table.rows.empty() && table.rows.size() < ranked.size()) {
    const std::string rest = fmt::format("... and {} more, {} in all; --top all shows them",
                                         format_count(ranked.size() - table.rows.size()), format_duration(rest_ns));
    append_lines(lines, wrap_text(rest, width, Tone::faint));
  }
  const std::string other_time = other_time_text(explanation, !table.rows.empty());
  if (!other_time.empty()) append_lines(lines, wrap_text(other_time, width));
  return lines;
}

}  // namespace

TextLines explanation_lines(const Explanation& explanation, const Findings& findings, std::size_t top,
                            std::size_t width) {
  TextLines lines;
  for (const TextLines& paragraph :
       {explanation.calls ? judged_call_lines(*explanation.calls, top, width)
                          : critical_path_lines(explanation, top, width),
        finding_lines({.list = findings.list}, true, width), stall_lines(explanation, top, width)}) {
    if (!lines.empty() && !paragraph.empty()) lines.emplace_back();
    append_lines(lines, paragraph);
  }
  append_lines(lines,
               finding_lines({.summary = findings.sentences(), .is_all_clear = findings.is_all_clear}, true, width));
  return lines;
}

std::string why_text(const Explanation& explanation, std::size_t top, const TerminalStyle& style) {
  TextLines lines = explanation_lines(explanation, explanation.findings, top, style.width);
  append_lines(lines, note_lines(blind_spots(explanation.facts, &wait_table), style.width));
  append_lines(lines, wrap_text(losses_text(explanation.lost), style.width));
  return printed(lines, style.colour);
}

}  // namespace waitscope
