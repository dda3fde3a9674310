#include "views/top/top_screen.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "views/figures.hpp"
#include "views/histogram_text.hpp"
#include "views/row_text.hpp"
#include "views/summary_text.hpp"
#include "views/top/regroup.hpp"

namespace waitscope {
namespace {

constexpr auto help_text = std::to_array<std::string_view>({
    "Keys",
    "  Tab         waits for a CPU, or syscalls",
    "  Up, Down    move; also k, j, PgUp, PgDn, Home, End",
    "  Enter       a row's stalls and histogram, and its culprits or errors",
    "  Esc         back, or clear the filter",
    "  s, S        the next or previous sort order",
    "  g, G        the next or previous grouping",
    "  /           filter by name, cgroup, syscall, pid or tid",
    "  t           totals, or the last interval; z starts the totals anew",
    "  Space, p    pause the screen; counting goes on",
    "  q           quit",
    "",
    "Columns",
    "  WAITED      time that threads were ready to run, but had no CPU",
    "  RUN..SLEEP  shares of their time: running, waiting, blocked, asleep",
    "  MOSTLY      the largest share of the waiting: a cause, or who held the CPU",
    "  REASON      its heaviest stall and who is behind it, or what it mostly did",
    "  BUSY        time in calls that was not sleep",
    "  1 us..1 s   how many calls took how long, a character per doubling",
});

TextLine title_line(const TopState& state, std::size_t width) {
  std::string text;
  for (const TableKind* kind : top_tabs) {
    text += kind == state.kind() ? fmt::format("[{}]", kind->tab) : fmt::format(" {} ", kind->tab);
  }
  if (state.is_paused()) text += "  PAUSED";
  if (!state.filter().empty()) text += "  filter: " + terminal_safe(state.filter());
  text += fmt::format("  by {}  sort {}", grouping_name(state.grouping()), state.sort_name());
  if (state.shown() && state.shown()->end_unix_ns) {
    const std::string clock = "  " + format_clock_time(*state.shown()->end_unix_ns).substr(0, 8);
    if (display_width(text) + clock.size() <= width) text = pad_right(text, width - clock.size()) + clock;
  }
  return {text, Tone::bar};
}

std::string period_text(const TopState& state, const Snapshot& shown) {
  if (!shown.facts.times) return "total";
  return (state.shows_totals() ? "total of " : "last ") + format_duration(shown.duration_ns);
}

TextLine status_line(const TopState& state, const Snapshot& shown) {
  std::string text = fmt::format("{}: {}", period_text(state, shown), totals_text(shown.total(), shown));
  if (shown.pending.count > 0) text += fmt::format("; {} pending", format_count(shown.pending.count));
  if (has_partial_rows(state.rows())) text += "; + marks a partial row";
  return {text + "; " + losses_text(shown.lost)};
}

TextLine key_line(const TopState& state, bool has_more, std::size_t width) {
  if (state.is_typing_filter()) {
    return {fmt::format("filter: {}_   Enter keeps it, Esc clears it", terminal_safe(state.filter())), Tone::bar};
  }
  if (state.page() != TopPage::table) {
    return {fmt::format("q quit  Esc back  Space pause  t totals{}", has_more ? "  Down more" : ""), Tone::bar};
  }
  std::string text = "q quit  ? help";
  const std::string other = fmt::format("Tab {}", state.next_kind()->tab);
  for (const std::string_view hint : std::initializer_list<std::string_view>{
           other, "Enter details", "s sort", "g group", "/ filter", "Space pause", "t totals"}) {
    if (text.size() + 2 + hint.size() > width) break;
    text.append("  ").append(hint);
  }
  return {text, Tone::bar};
}

/// The verdicts get a fixed number of lines, so that the table does not jump as they come and go.
TextLines verdict_area(const Findings& findings, const Snapshot& shown, std::size_t width, std::size_t height) {
  TextLines lines = finding_lines({.summary = findings.summary, .is_all_clear = findings.is_all_clear}, false, width);
  for (const Finding& finding : findings.list) {
    const TextLines more = wrap_text(finding.whole_text(), width, Tone::alert);
    if (!lines.empty() && lines.size() + more.size() > height) break;
    append_lines(lines, more);
  }
  if (height > 0 && lines.size() > height) lines[height - 1].text += " " + std::string(trim(lines[height].text));
  append_lines(lines, source_notes(shown, width));
  lines.resize(height);
  return lines;
}

TextLines table_page(TopState& state, const Snapshot& shown, const Page& page, std::size_t height) {
  TextLines lines;
  if (height >= 4) lines.push_back(status_line(state, shown));
  if (state.rows().empty() && !state.filter().empty()) {
    lines.push_back({"Nothing matches the filter. Esc clears it."});
    return lines;
  }
  append_lines(lines, verdict_area(state.findings(), shown, page.width, std::min<std::size_t>(height / 5, 4)));
  if (height >= 15) lines.emplace_back();

  const std::size_t room = height - std::min(height, lines.size() + 1);
  const std::size_t first = state.scroll(room, state.rows().size());
  const std::span rows = std::span(state.rows()).subspan(first, std::min(room, state.rows().size() - first));
  std::vector<std::string> reasons;
  for (const KeyedRow* row : state.reasons().empty() ? rows.first(0) : rows) {
    const auto found = state.reasons().find(row->first);
    reasons.push_back(found != state.reasons().end() ? main_reason_text(found->second, shown.duration_ns, shown.owners)
                                                     : "-");
  }
  TextLines table = row_table(shown, rows, page, reasons);
  if (!rows.empty()) table[1 + state.cursor() - first].tone = Tone::selected;
  append_lines(lines, table);
  return lines;
}

TextLines culprit_table(const Row& row, const OwnerTable& owners, std::size_t width) {
  TextTable table{{{"WAITED FOR", true, 0, 15, 15}, {"PID", false, 2}, {"TIME"}, {"SHARE"}, {"CGROUP", true, 1, 20}}};
  for (const WaitPart& part : wait_parts(row, owners)) {
    table.rows.push_back({part.name, part.pid ? std::to_string(*part.pid) : "", format_duration(part.ns),
                          format_percent(part.ns, row.histogram.sum_ns()), part.detail});
  }
  return table.rows.empty() ? TextLines() : lay_out(table, width);
}

std::string figures_text(const Row& row, const Snapshot& shown) {
  std::string text = totals_text(row, shown);
  if (row.histogram.count() == 0 || !shown.facts.times) return text;
  const auto percentile = [&](std::uint32_t per_mille) {
    return format_duration(row.histogram.percentile_ns(per_mille).value_or(0));
  };
  return fmt::format("{}; p50 {}, p90 {}, p99 {}, max {}", text, percentile(500), percentile(900), percentile(990),
                     format_duration(row.histogram.max_ns().value_or(0)));
}

TextLines detail_page(const TopState& state, const Snapshot& shown, const Page& page, std::size_t height) {
  const RowKey key = state.selected().value_or(RowKey());
  TextLines lines;
  const auto add = [&](const std::string& text, Tone tone = Tone::plain) {
    if (!text.empty()) append_lines(lines, wrap_text(text, page.width, tone));
  };
  add(fmt::format("{}, {}", key_text(key, shown.by, shown.owners), period_text(state, shown)), Tone::heading);
  const auto found = shown.rows.find(key);
  if (found == shown.rows.end()) {
    add("Nothing in this interval. Press t for its totals.");
    return lines;
  }
  const Row& row = found->second;
  if (key.cgroup) add(terminal_safe(*key.cgroup));
  add(figures_text(row, shown));
  if (row.partial) add(std::string(partial_note));
  add(states_text(row.time_ns, shown.facts));
  if (row.errors + row.restarts > 0) add("errors: " + errors_text(row));
  if (const auto reasons = state.reasons().find(key); reasons != state.reasons().end()) {
    append_lines(lines, row_stall_lines(reasons->second, page.width, shown.owners));
  }
  append_lines(lines, finding_lines({.list = state.findings().list}, true, page.width));
  if (row.histogram.count() == 0 || !shown.facts.times) return lines;

  // The histogram takes what the worst few culprits leave, and the rest of them scroll.
  const TextLines culprits = culprit_table(row, shown.owners, page.width);
  const std::size_t taken = lines.size() + 3 + std::min<std::size_t>(culprits.size(), 5);
  lines.emplace_back();
  append_lines(lines, histogram_lines(row.histogram, shown.kind, page,
                                      std::max<std::size_t>(height - std::min(height, taken), 4)));
  if (!culprits.empty()) lines.emplace_back();
  append_lines(lines, culprits);
  return lines;
}

TextLines help_page() {
  TextLines lines;
  for (const std::string_view text : help_text) {
    lines.push_back({std::string(text), text.starts_with(' ') ? Tone::plain : Tone::heading});
  }
  return lines;
}

}  // namespace

TextLines top_screen(TopState& state, const Page& page, std::size_t height) {
  const std::size_t body_height = height - std::min<std::size_t>(height, 2);
  const std::optional<Snapshot>& shown = state.shown();
  TextLines body;
  if (state.page() == TopPage::help) {
    body = help_page();
  } else if (!shown) {
    body = {{state.is_recording() ? "The recording has no events of this kind." : "Measuring..."}};
  } else if (state.page() == TopPage::detail) {
    body = detail_page(state, *shown, page, body_height);
  } else {
    body = table_page(state, *shown, page, body_height);
  }
  if (state.page() != TopPage::table) {
    body.erase(body.begin(), body.begin() + static_cast<std::ptrdiff_t>(state.scroll(body_height, body.size())));
  }
  const bool has_more = body.size() > body_height;
  body.resize(body_height);

  TextLines lines = {title_line(state, page.width)};
  append_lines(lines, body);
  lines.push_back(key_line(state, has_more, page.width));
  lines.resize(height);
  for (TextLine& line : lines) line.text = cut_to_width(line.text, page.width);
  return lines;
}

}  // namespace waitscope
