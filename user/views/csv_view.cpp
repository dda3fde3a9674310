#include "views/csv_view.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "views/csv_line.hpp"
#include "views/figures.hpp"
#include "views/functions/function_data.hpp"

namespace waitscope {
namespace {

void add_row_cells(CsvLine& line, const Row& row, const Snapshot& snapshot) {
  for (const NamedFigure& figure : scalar_figures(row, snapshot.kind, snapshot.facts)) {
    line.add_figure(figure.name, figure.value);
  }
  for (const NamedFigure& state : state_figures(row.time_ns, facts_of_row(row, snapshot.kind, snapshot.facts))) {
    line.add_figure(fmt::format("time_{}_ns", state.name), state.value);
  }
  if (!snapshot.kind->has_causes) return;
  for (const NamedFigure& cause : cause_figures(row.cause_ns, snapshot.facts)) {
    line.add_figure(fmt::format("causes_{}_ns", cause.name), cause.value);
  }
}

/// What holds for the whole snapshot, and so repeats on each of its lines. A slow span has none of it.
void add_snapshot_cells(CsvLine& line, const Snapshot& snapshot, bool is_span) {
  const auto add = [&](std::string_view name, Figure figure) { line.add_figure(name, is_span ? Figure() : figure); };
  add("duration_ns", duration_figure(snapshot));
  if (snapshot.kind->has_causes) {
    add("pending_count", snapshot.pending.count);
    add("pending_oldest_ns", snapshot.pending.oldest.empty() ? Figure() : snapshot.pending.oldest.front().ns);
  }
  if (snapshot.kind->has_functions) add("unreturned_count", snapshot.open_calls.count);
  add("lost", snapshot.lost.total());
  for (std::size_t reason = 0; reason < loss_names.size(); ++reason) {
    add(fmt::format("lost_{}", loss_names[reason]), snapshot.lost.counts[reason]);
  }
}

class CsvView final : public TableView {
 public:
  CsvView(const Snapshot& settings, const ViewOptions& options)
      : settings_(settings.blank()), sort_(options.sort), labels_(options.field_labels) {
    // Whatever the rows are, a slow call's line tells which call it was.
    if (settings_.kind->has_functions)
      settings_.by.keys.insert(settings_.by.keys.end(), {GroupKey::function, GroupKey::field});
  }

  void snapshot(const Snapshot& snapshot, const Findings& /*findings*/, std::string& out) override {
    write_header(out);
    for (const KeyedRow* row : sorted_rows(snapshot, sort_)) out += line_of(snapshot, *row).cells();
    // Losses, starved threads and stuck functions need a line to stand on.
    const bool has_open_functions = snapshot.kind->has_functions && snapshot.open_calls.count > 0;
    if (snapshot.rows.empty() && (snapshot.lost.total() > 0 || snapshot.pending.count > 0 || has_open_functions)) {
      out += line_of(snapshot, {}).cells();
    }
  }

  void slow_span(const SlowSpan& span, std::string& out) override {
    write_header(out);
    settings_.end_unix_ns = span.end_unix_ns;
    settings_.owners = span.owners;
    out += line_of(settings_, {key_of(span, settings_.by), row_of(span)}, &span).cells();
  }

 private:
  CsvLine line_of(const Snapshot& snapshot, const KeyedRow& row, const SlowSpan* span = nullptr) const {
    const bool is_span = span != nullptr;
    CsvLine line;
    line.add("time", snapshot.end_unix_ns ? format_iso_time(*snapshot.end_unix_ns) : "");
    is_span ? line.add("final", "") : line.add_flag("final", snapshot.final);
    add_key_cells(line, row.first, settings_.by);
    add_field_cells(line, row.first.fields, labels_);
    add_row_cells(line, row.second, snapshot);
    if (snapshot.kind->has_functions) add_function_cells(line, row.second, snapshot.facts, span);
    line.add_flag("overflow", row.first.overflow);
    line.add("kind", is_span ? snapshot.kind->slow_key : snapshot.kind->key);
    add_snapshot_cells(line, snapshot, is_span);
    line.add_flag("partial", row.second.partial);
    add_name_cell(line, row.first, snapshot.by, snapshot.owners);
    return line;
  }

  void write_header(std::string& out) {
    if (!has_header_) out += line_of(settings_, {}).header();
    has_header_ = true;
  }

  Snapshot settings_;
  SortKey sort_;
  std::vector<std::string> labels_;
  bool has_header_ = false;
};

}  // namespace

void add_key_cells(CsvLine& line, const RowKey& key, const Grouping& by) {
  for (const KeyField& field : key_fields(key, by)) {
    if (const auto* number = std::get_if<std::int64_t>(&field.value)) {
      line.add(field.name, std::to_string(*number));
    } else if (const auto* text = std::get_if<std::string>(&field.value)) {
      line.add(field.name, csv_text(*text));
    } else {
      const bool holds_names =
          field.name == "comm" || field.name == "cgroup" || field.name == "syscall" || field.name == "function";
      line.add(field.name, key.overflow && holds_names ? "(overflow)" : "");
    }
  }
}

void add_name_cell(CsvLine& line, const RowKey& key, const Grouping& by, const OwnerTable& owners) {
  if (by.has(GroupKey::cgroup)) line.add("cgroup_name", csv_text(owners.name_of(key.cgroup.value_or(""))));
}

std::unique_ptr<TableView> make_csv_view(const Snapshot& settings, const ViewOptions& options) {
  return std::make_unique<CsvView>(settings, options);
}

}  // namespace waitscope
