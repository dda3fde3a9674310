#include "views/functions/function_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/function_rows.hpp"
#include "views/figures.hpp"
#include "views/histogram_text.hpp"
#include "views/row_text.hpp"

namespace waitscope {
namespace {

constexpr std::size_t function_cut_width = 28;
constexpr std::size_t field_cut_width = 24;
constexpr std::size_t shares_per_line = 3;
constexpr std::uint64_t least_listed_fraction = 100;
constexpr std::uint64_t least_second_fraction = 10;

using RowSpan = std::span<const KeyedRow* const>;

/// Builds a table column by column, since most of them are there only if some row needs them.
class FunctionColumns {
 public:
  explicit FunctionColumns(RowSpan rows) : rows_(rows) { table_.rows.resize(rows.size()); }

  void add(TextColumn column, const std::function<std::string(const KeyedRow&)>& cell_of) {
    table_.columns.push_back(std::move(column));
    for (std::size_t row = 0; row < rows_.size(); ++row) table_.rows[row].push_back(cell_of(*rows_[row]));
  }

  /// Leaves it out if all of its cells are empty.
  void add_if_used(TextColumn column, const std::function<std::string(const KeyedRow&)>& cell_of) {
    const auto is_used = [&](const KeyedRow* row) { return !cell_of(*row).empty(); };
    if (std::ranges::any_of(rows_, is_used)) add(std::move(column), cell_of);
  }

  TextLines lines(std::size_t width) const { return lay_out(table_, width); }

 private:
  RowSpan rows_;
  TextTable table_;
};

void add_name_column(FunctionColumns& columns, RowSpan rows) {
  std::map<std::string, std::set<std::string>> meanings;
  for (const KeyedRow* row : rows) {
    if (const auto& name = row->first.function) meanings[brief_function_name(*name)].insert(*name);
  }
  // The summary names it too.
  const bool is_repeated = rows.size() > 1 && std::ranges::all_of(rows, [&](const KeyedRow* row) {
                             return row->first.function == rows[0]->first.function;
                           });
  columns.add({.title = "FUNCTION",
               .left = true,
               .drop_rank = is_repeated ? 5 : 0,
               .cut_width = function_cut_width,
               .cuts_middle = true},
              [&](const KeyedRow& row) -> std::string {
                if (!row.first.function) return row.first.overflow ? "(overflow)" : "-";
                const std::string brief = brief_function_name(*row.first.function);
                return meanings[brief].size() > 1 ? terminal_safe(*row.first.function) : brief;
              });
}

void add_field_columns(FunctionColumns& columns, RowSpan rows) {
  std::vector<std::string> labels;
  for (const KeyedRow* row : rows) {
    for (const CallField& field : row->first.fields) {
      if (std::ranges::count(labels, field.label) == 0) labels.push_back(field.label);
    }
  }
  for (const std::string& label : labels) {
    columns.add({.title = terminal_safe(label), .left = true, .cut_width = field_cut_width, .cuts_middle = true},
                [&](const KeyedRow& row) {
                  const auto field = std::ranges::find(row.first.fields, label, &CallField::label);
                  return field != row.first.fields.end() && applies_to_its_function(*field) ? reading_text(field->value)
                                                                                            : "-";
                });
  }
}

Grouping task_grouping(Grouping by) {
  std::erase_if(by.keys, [](GroupKey key) { return key == GroupKey::function || key == GroupKey::field; });
  return by;
}

void add_task_columns(FunctionColumns& columns, const Snapshot& snapshot) {
  const Grouping by = task_grouping(snapshot.by);
  if (by.keys.empty() && snapshot.by.has(GroupKey::function)) return;
  const std::vector<TextColumn> titles = key_columns(by);
  for (std::size_t column = 0; column < titles.size(); ++column) {
    columns.add(titles[column], [&](const KeyedRow& row) { return key_cells(row.first, by, snapshot.owners)[column]; });
  }
}

void add_count_columns(FunctionColumns& columns) {
  const auto unless_zero = [](std::uint64_t count) { return count > 0 ? format_count(count) : ""; };
  columns.add({.title = "CALLS", .usual_width = 7}, [](const KeyedRow& row) { return count_cell(row.second); });
  columns.add_if_used({"NO RETURN"}, [&](const KeyedRow& row) { return unless_zero(row.second.never_returned); });
  columns.add_if_used({"UNTIMED"}, [&](const KeyedRow& row) { return unless_zero(row.second.untimed); });
}

void add_time_columns(FunctionColumns& columns, const Snapshot& snapshot, const Page& page) {
  const auto add_figure = [&](const char* title, int drop_rank, std::string_view name) {
    columns.add({.title = title, .drop_rank = drop_rank, .usual_width = 6}, [&](const KeyedRow& row) {
      const std::vector<NamedFigure> figures = scalar_figures(row.second, snapshot.kind, snapshot.facts);
      const Figure ns = std::ranges::find(figures, name, &NamedFigure::name)->value;
      return ns && timed_calls_of(row.second) > 0 ? format_duration(*ns) : "-";
    });
  };
  add_figure("TOTAL", 0, "sum_ns");
  add_figure("P50", 4, "p50_ns");
  add_figure("P99", 3, "p99_ns");
  add_figure("MAX", 2, "max_ns");

  const auto share_cell = [&](const Row& row, std::size_t place) -> std::string {
    const std::vector<CallShare> shares = call_shares_of(row, snapshot.facts.reasons);
    const std::uint64_t sum_ns = row.histogram.sum_ns();
    if (place >= shares.size() || (place > 0 && shares[place].ns < sum_ns / least_second_fraction)) return "";
    return fmt::format("{} {}", shares[place].name, format_percent(shares[place].ns, sum_ns));
  };
  columns.add_if_used({"MOSTLY", true, 1}, [&](const KeyedRow& row) { return share_cell(row.second, 0); });
  columns.add_if_used({"THEN", true, 7}, [&](const KeyedRow& row) { return share_cell(row.second, 1); });
  columns.add({std::string(sparkline_title), true, 6}, [&](const KeyedRow& row) {
    return row.second.instants > 0 ? "" : sparkline(row.second.histogram, page.blocks);
  });
}

/// "lock 47 ms, running 1 ms", with `obstacle` beside the share that has `reason`.
std::string call_shares_text(const Row& row, const Facts& facts, Reason reason = {}, std::string obstacle = "") {
  std::vector<std::string> items;
  for (const CallShare& share : call_shares_of(row, facts.reasons)) {
    if (items.size() == shares_per_line || share.ns < row.histogram.sum_ns() / least_listed_fraction) break;
    items.push_back(fmt::format("{} {}", share.name, format_duration(share.ns)));
    if (share.reason == reason && !obstacle.empty()) items.back() += " (" + std::exchange(obstacle, "") + ")";
  }
  if (!obstacle.empty()) items.push_back("on " + obstacle);
  return fmt::format("{}", fmt::join(items, ", "));
}

}  // namespace

TextLines function_row_table(const Snapshot& snapshot, RowSpan rows, const Page& page) {
  FunctionColumns columns(rows);
  if (snapshot.by.has(GroupKey::function)) add_name_column(columns, rows);
  add_field_columns(columns, rows);
  add_task_columns(columns, snapshot);
  add_count_columns(columns);
  if (std::ranges::any_of(rows, [](const KeyedRow* row) { return timed_calls_of(row->second) > 0; })) {
    add_time_columns(columns, snapshot, page);
  }
  return columns.lines(page.width);
}

std::string function_row_title(const KeyedRow& row, const Snapshot& snapshot) {
  const RowKey& key = row.first;
  const Grouping by = task_grouping(snapshot.by);
  std::vector<std::string> words{terminal_safe(key.function.value_or("")), call_fields_text(key.fields)};
  if (!by.keys.empty() || !key.function) words.push_back(key_text(key, by, snapshot.owners));
  std::erase(words, "");
  const std::string shares = call_shares_text(row.second, snapshot.facts);
  return fmt::format("{}{}{}", fmt::join(words, " "), shares.empty() ? "" : ": ", shares);
}

std::string slow_function_text(const SlowSpan& span, const Facts& facts) {
  const FunctionCall& call = span.function.value();
  std::string text = brief_function_name(call.function) + "  ";
  if (const std::string fields = call_fields_text(call.fields); !fields.empty()) text += fields + "  ";
  text += format_duration(span.ns);
  const std::string obstacle = terminal_safe(obstacle_label(span.reason, span.on, span.owners));
  const std::string shares = call_shares_text(row_of(span), facts, span.reason, obstacle);
  if (!shares.empty()) text += ": " + shares;
  if (span.chain.empty()) return text;
  text += fmt::format("; {}: {}", ends_in_deadlock(span.chain) ? "deadlock" : "behind it",
                      chain_text(span.chain, span.owners));
  const std::string code = span.chain.back().stack ? code_text(*span.chain.back().stack) : "";
  return code.empty() ? text : text + " in " + code;
}

}  // namespace waitscope
