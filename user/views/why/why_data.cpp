// The outputs for programs: JSON and CSV.
#include <fmt/core.h>

#include "base/units.hpp"
#include "views/csv_view.hpp"
#include "views/json_view.hpp"
#include "views/why/why_view.hpp"

namespace waitscope {
namespace {

void write_stalls(JsonWriter& json, const Stalls& stalls, const OwnerTable& owners) {
  write_reason(json, stalls.reason, stalls.on, owners);
  json.key("count").value(stalls.histogram.count());
  json.key("sum_ns").value(stalls.histogram.sum_ns());
  json.key("max_ns").value(stalls.histogram.max_ns());
  write_buckets(json.key("buckets"), stalls.histogram);
  json.key("under_way").value(stalls.under_way);
  json.key("deadlock").value(stalls.is_deadlock);
  write_stack_or_null(json.key("stack"), stalls.stack);
  write_chain(json.key("chain"), stalls.chain, owners);
}

/// What a line of CSV is about: a row, some of its stalls, a step, or nothing.
struct WhyCsvItem {
  const ExplainedRow* row = nullptr;
  const Stalls* stalls = nullptr;
  const PathStep* step = nullptr;
};

void add_stall_cells(CsvLine& line, const Stalls* stalls, const PathStep* step, const OwnerTable& owners) {
  Stalls shown = stalls != nullptr ? *stalls : Stalls();
  if (step != nullptr) {
    shown = {.reason = step->reason, .on = step->on, .chain = step->chain};
    shown.histogram.add(step->ns);
  }
  const bool is_shown = stalls != nullptr || step != nullptr;
  line.add("reason", is_shown ? entry_of(shown.reason).key : "");
  line.add("on", csv_text(obstacle_text(shown.reason, shown.on)));
  line.add_figure("count", is_shown ? shown.histogram.count() : Figure());
  line.add_figure("sum_ns", is_shown ? shown.histogram.sum_ns() : Figure());
  line.add_figure("max_ns", shown.histogram.max_ns());
  line.add_figure("under_way", stalls != nullptr ? shown.under_way : Figure());
  line.add("chain", csv_text(chain_text(shown.chain, owners)));
  line.add("command", step != nullptr ? csv_text(step->command) : "");
  line.add_figure("start_ns", step != nullptr ? step->start_ns : Figure());
}

CsvLine why_csv_line(const Explanation& explanation, const WhyCsvItem& item) {
  CsvLine line;
  line.add("time", explanation.end_unix_ns ? format_iso_time(*explanation.end_unix_ns) : "");
  line.add("kind", item.stalls != nullptr ? "stalls" : item.step != nullptr ? "step" : "why");
  add_key_cells(line, item.row != nullptr ? item.row->key : RowKey(), explanation.by);
  add_stall_cells(line, item.stalls, item.step, explanation.owners);
  const bool is_row = item.row != nullptr && item.stalls == nullptr;
  const auto add_times = [&](std::string_view prefix, std::span<const NamedFigure> figures) {
    for (const NamedFigure& figure : figures) {
      line.add_figure(fmt::format("{}_{}_ns", prefix, figure.name), is_row ? figure.value : Figure());
    }
  };
  add_times("time", state_figures(is_row ? item.row->time_ns : StateTimes(), explanation.facts));
  add_times("reasons", reason_figures(is_row ? item.row->reasons_ns : ReasonTimes(), explanation.facts));
  line.add_figure("duration_ns", explanation.duration_ns);
  line.add_figure("lost", explanation.lost.total());
  for (std::size_t reason = 0; reason < loss_names.size(); ++reason) {
    line.add_figure(fmt::format("lost_{}", loss_names[reason]), explanation.lost.counts[reason]);
  }
  add_name_cell(line, item.row != nullptr ? item.row->key : RowKey(), explanation.by, explanation.owners);
  const std::string_view limited = item.stalls != nullptr ? obstacles_cgroup(item.stalls->reason, item.stalls->on)
                                   : item.step != nullptr ? obstacles_cgroup(item.step->reason, item.step->on)
                                                          : "";
  line.add("on_name", csv_text(explanation.owners.name_of(limited)));
  return line;
}

}  // namespace

void write_explained_rows(JsonWriter& json, const Explanation& explanation) {
  json.array([&] {
    for (const ExplainedRow& row : explanation.rows) {
      json.object([&] {
        write_key(json, row.key, explanation.by, explanation.owners);
        json.key("time_ns").object([&] { write_figures(json, state_figures(row.time_ns, explanation.facts)); });
        json.key("reasons_ns").object([&] { write_figures(json, reason_figures(row.reasons_ns, explanation.facts)); });
        json.key("stalls").array([&] {
          for (const Stalls& stalls : row.stalls) json.object([&] { write_stalls(json, stalls, explanation.owners); });
        });
      });
    }
  });
}

void write_critical_path(JsonWriter& json, const Explanation& explanation) {
  json.array([&] {
    for (const PathStep& step : explanation.critical_path) {
      json.object([&] {
        json.key("command").value(step.command);
        json.key("pid").value(step.pid);
        write_reason(json, step.reason, step.on, explanation.owners);
        json.key("start_ns").value(step.start_ns);
        json.key("ns").value(step.ns);
        write_stack_or_null(json.key("stack"), step.stack);
        write_chain(json.key("chain"), step.chain, explanation.owners);
      });
    }
  });
}

std::string why_json(const Explanation& explanation) {
  std::string out;
  JsonWriter json(out);
  json.object([&] {
    write_kind(json, "why");
    json.key("final").value(true);
    write_time(json, explanation.end_unix_ns);
    json.key("duration_ns").value(explanation.duration_ns);
    write_grouping(json.key("by"), explanation.by);
    write_losses(json, explanation.lost);
    write_findings(json, explanation.findings, &explanation.owners);
    write_explained_rows(json.key("rows"), explanation);
    write_critical_path(json.key("critical_path"), explanation);
  });
  return out + '\n';
}

std::string why_csv(const Explanation& explanation) {
  const CsvLine blank = why_csv_line(explanation, {});
  std::string out = blank.header();
  for (const ExplainedRow& row : explanation.rows) {
    out += why_csv_line(explanation, {&row}).cells();
    for (const Stalls& stalls : row.stalls) out += why_csv_line(explanation, {&row, &stalls}).cells();
  }
  for (const PathStep& step : explanation.critical_path) out += why_csv_line(explanation, {.step = &step}).cells();
  // Losses need a line to stand on.
  if (explanation.rows.empty() && explanation.lost.total() > 0) out += blank.cells();
  return out;
}

}  // namespace waitscope
