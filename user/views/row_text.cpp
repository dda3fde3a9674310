#include "views/row_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "abi/call_text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "views/figures.hpp"
#include "views/histogram_text.hpp"

namespace waitscope {
namespace {

constexpr std::string_view not_known = "-";
constexpr std::size_t longest_cgroup_cell = 28;
constexpr std::size_t parts_per_slow_wait = 3;

using Cells = std::vector<std::string>;

std::string duration_cell(Figure ns) { return ns ? format_duration(*ns) : std::string(not_known); }

std::string number_cell(const auto& number) { return number ? std::to_string(*number) : std::string(not_known); }

std::string syscall_cell(Syscall call) {
  const bool is_32_bit = call.abi == Abi::i386 || call.abi == Abi::arm;
  return is_32_bit ? fmt::format("{} ({})", syscall_name(call), abi_name(call.abi)) : syscall_name(call);
}

std::vector<TextColumn> wait_columns() {
  return {{"WAITS", false, 1, 0, 6}, {"WAITED", false, 0, 0, 6}, {"P50", false, 8, 0, 6}, {"P99", false, 3, 0, 6},
          {"MAX", false, 2, 0, 6},   {"RUN", false, 5, 0, 4},    {"WAIT", false, 4},      {"BLOCK", false, 6},
          {"SLEEP", false, 7},       {"MOSTLY", true, 0, 20}};
}

std::vector<TextColumn> call_columns() {
  return {{"CALLS", false, 0, 0, 9}, {"ERRORS", false, 3},
          {"BUSY", false, 0, 0, 6},  {"ASLEEP", false, 5},
          {"P50", false, 6, 0, 6},   {"P99", false, 2, 0, 6},
          {"MAX", false, 1, 0, 6},   {std::string(sparkline_title), true, 4}};
}

void add_percentile_cells(Cells& cells, const Histogram& histogram, const Facts& facts) {
  for (const Figure ns : {histogram.percentile_ns(500), histogram.percentile_ns(990), histogram.max_ns()}) {
    cells.push_back(duration_cell(facts.times ? ns : Figure()));
  }
}

/// Whole waits have causes, but may be a sliver of the waiting, as they are for a starved thread.
std::string mostly_cell(const Row& row) {
  const std::uint64_t whole_ns = row.histogram.sum_ns();
  const std::uint64_t unfinished_ns = elapsed_ns(whole_ns, row.time_ns[STATE_WAITING]);
  if (unfinished_ns > whole_ns) return "unfinished " + format_percent(unfinished_ns, unfinished_ns + whole_ns);
  const std::vector<WaitPart> parts = wait_parts(row, {});
  if (parts.empty()) return std::string(not_known);
  return fmt::format("{} {}", cut_to_width(parts[0].name, 15), format_percent(parts[0].ns, whole_ns));
}

void add_wait_cells(Cells& cells, const Row& row, const Facts& facts) {
  cells.push_back(count_cell(row));
  cells.push_back(format_duration(row.histogram.sum_ns()));
  add_percentile_cells(cells, row.histogram, facts);
  const std::uint64_t wall_ns = std::accumulate(row.time_ns.begin(), row.time_ns.end(), std::uint64_t{0});
  for (const thread_state state : {STATE_RUNNING, STATE_WAITING, STATE_BLOCKED, STATE_ASLEEP}) {
    const Figure ns = state_figures(row.time_ns, facts)[state].value;
    cells.push_back(ns && wall_ns > 0 ? format_percent(*ns, wall_ns) : std::string(not_known));
  }
  cells.push_back(mostly_cell(row));
}

void add_call_cells(Cells& cells, const Row& row, const Facts& facts, const Page& page) {
  cells.push_back(count_cell(row));
  cells.push_back(format_count(row.errors));
  cells.push_back(duration_cell(facts.times ? busy_or_total_ns(row, facts) : Figure()));
  cells.push_back(duration_cell(state_figures(row.time_ns, facts)[STATE_ASLEEP].value));
  add_percentile_cells(cells, row.histogram, facts);
  cells.push_back(facts.times ? sparkline(row.histogram, page.blocks) : "");
}

/// "NAME AMOUNT, ...", largest first, without those that are zero.
std::string ranked_list(std::vector<std::pair<std::uint64_t, std::string>> amounts, std::string format(std::uint64_t)) {
  std::ranges::sort(amounts, std::greater{});
  Cells items;
  for (const auto& [amount, name] : amounts) {
    if (amount > 0) items.push_back(name + " " + format(amount));
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

}  // namespace

std::vector<TextColumn> key_columns(const Grouping& by) {
  std::vector<TextColumn> columns;
  if (by.has(GroupKey::syscall)) columns.push_back({"SYSCALL", true, 0, 15, 15});
  if (by.has_comm()) columns.push_back({"COMM", true, 0, 15, 15});
  // Beside a tid, the pid is the first thing that can be spared.
  if (by.has_pid()) columns.push_back({"PID", false, by.has_tid() ? 9 : 0});
  if (by.has_tid()) columns.push_back({"TID"});
  if (by.has(GroupKey::cgroup))
    columns.push_back({.title = "CGROUP", .left = true, .cut_width = 25, .cuts_middle = true});
  if (by.has(GroupKey::cpu)) columns.push_back({"CPU"});
  if (columns.empty()) columns.push_back({"", true});
  return columns;
}

std::vector<std::string> key_cells(const RowKey& key, const Grouping& by, const OwnerTable& owners) {
  const std::string unknown(not_known);
  Cells cells;
  if (by.has(GroupKey::syscall)) cells.push_back(key.syscall ? syscall_cell(*key.syscall) : unknown);
  if (by.has_comm()) cells.push_back(key.comm ? terminal_safe(*key.comm) : unknown);
  if (by.has_pid()) cells.push_back(number_cell(key.pid));
  if (by.has_tid()) cells.push_back(number_cell(key.tid));
  if (by.has(GroupKey::cgroup)) {
    cells.push_back(key.cgroup ? terminal_safe(owners.label(*key.cgroup, longest_cgroup_cell)) : unknown);
  }
  if (by.has(GroupKey::cpu)) cells.push_back(number_cell(key.cpu));
  if (cells.empty()) cells.emplace_back("all");
  if (key.overflow) cells.front() = "(overflow)";
  return cells;
}

TextLines row_table(const Snapshot& snapshot, std::span<const KeyedRow* const> rows, const Page& page,
                    std::span<const std::string> reasons) {
  const bool waits = snapshot.kind->has_causes;
  // A source without pids would fill their column with dashes.
  const std::ptrdiff_t pid_column = snapshot.by.has(GroupKey::syscall) ? 2 : 1;
  const bool hides_pid = snapshot.by.has_tid() && !snapshot.facts.pids;
  TextTable table{key_columns(snapshot.by)};
  if (hides_pid) table.columns.erase(table.columns.begin() + pid_column);
  for (TextColumn& column : waits ? wait_columns() : call_columns()) {
    if (column.title == "BUSY" && !snapshot.facts.sees_sleeps()) column.title = "TOTAL";
    table.columns.push_back(std::move(column));
  }
  if (!reasons.empty())
    table.columns.push_back({.title = "REASON", .left = true, .drop_rank = 1, .cut_width = 34, .cuts_middle = true});
  for (const KeyedRow* row : rows) {
    Cells& cells = table.rows.emplace_back(key_cells(row->first, snapshot.by, snapshot.owners));
    if (hides_pid) cells.erase(cells.begin() + pid_column);
    waits ? add_wait_cells(cells, row->second, snapshot.facts)
          : add_call_cells(cells, row->second, snapshot.facts, page);
    if (!reasons.empty()) cells.push_back(reasons[table.rows.size() - 1]);
  }
  return lay_out(table, page.width);
}

std::string count_cell(const Row& row) { return format_count(row.histogram.count()) + (row.partial ? "+" : ""); }

bool has_partial_rows(std::span<const KeyedRow* const> rows) {
  return std::ranges::any_of(rows, [](const KeyedRow* row) { return row->second.partial; });
}

std::string key_text(const RowKey& key, const Grouping& by, const OwnerTable& owners) {
  Cells cells = key_cells(key, by, owners);
  if (key.overflow) return cells.front();
  if (by.has(GroupKey::cpu)) cells.back().insert(0, "CPU ");
  return fmt::format("{}", fmt::join(cells, " "));
}

std::string states_text(const StateTimes& time_ns, const Facts& facts) {
  std::vector<std::pair<std::uint64_t, std::string>> amounts;
  for (const NamedFigure& state : state_figures(time_ns, facts)) {
    amounts.emplace_back(state.value.value_or(0), state.name);
  }
  return ranked_list(std::move(amounts), format_duration);
}

std::string errors_text(const Row& row) {
  std::vector<std::pair<std::uint64_t, std::string>> amounts = {{row.restarts, "restarted"}};
  for (const auto& [code, count] : row.errnos) amounts.emplace_back(count, errno_name(code));
  return ranked_list(std::move(amounts), format_count);
}

std::vector<WaitPart> wait_parts(const Row& row, const OwnerTable& owners) {
  std::vector<WaitPart> parts;
  const auto add = [&](WaitPart part) {
    if (part.ns == 0) return;
    const auto shorter = std::ranges::find_if(parts, [&](const WaitPart& other) { return other.ns < part.ns; });
    parts.insert(shorter, std::move(part));
  };
  for (const Culprit& culprit : row.culprits) {
    add({terminal_safe(culprit.comm), terminal_safe(owners.label(culprit.cgroup.value_or(""), 40)), culprit.pid,
         culprit.ns, owners.in_container(culprit.cgroup.value_or(""))});
  }
  std::string limit;
  if (!row.throttled_by.empty()) limit = terminal_safe(owners.label(row.throttled_by.front().limit.cgroup, 40));
  const CauseTimes unlisted_ns = row.unlisted_ns();
  for (std::size_t cause = 0; cause < CAUSE_COUNT; ++cause) {
    add({std::string(cause_table[cause].name), cause == CAUSE_THROTTLED ? limit : "", {}, unlisted_ns[cause]});
  }
  return parts;
}

std::string wait_causes_text(const SlowSpan& wait) {
  Cells items;
  for (const WaitPart& part : wait_parts(row_of(wait), wait.owners)) {
    if (part.ns < wait.ns / 100 || items.size() == parts_per_slow_wait) break;
    const bool is_elsewhere = part.home != wait.owners.in_container(wait.task.cgroup);
    items.push_back(part.name + (is_elsewhere ? part.home : "") + " " + format_duration(part.ns));
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

CallView call_of(const SlowSpan& span) {
  return {span.call, span.args.value_or(CallView().args), &span.detail, span.result};
}

std::string slow_call_text(const SlowSpan& span) {
  const CallView call = call_of(span);
  std::string text;
  if (span.args) {
    append_call(text, call);
  } else {
    text = syscall_name(span.call) + " = ";
    append_result(text, call);
  }
  return terminal_safe(text);
}

}  // namespace waitscope
