// The outputs for programs: JSON and CSV.
#include <fmt/core.h>

#include "base/units.hpp"
#include "views/csv_view.hpp"
#include "views/json_view.hpp"
#include "views/why/why_calls.hpp"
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

/// A function's calls, a group of them, or one difference between two groups.
struct CallsCsvItem {
  std::string_view kind;
  const JudgedCalls* calls = nullptr;
  const CallGroup* group = nullptr;
  const CallPart* difference = nullptr;
};

/// What a line of CSV is about: a row, some of its stalls, a step, calls, or nothing.
struct WhyCsvItem {
  const ExplainedRow* row = nullptr;
  const Stalls* stalls = nullptr;
  const PathStep* step = nullptr;
  CallsCsvItem in;
};

void add_judged_call_cells(CsvLine& line, const CallsCsvItem& item, const OwnerTable& owners) {
  const auto& [kind, calls, group, difference] = item;
  const bool is_all = group == nullptr && difference == nullptr;
  line.add("reason", difference != nullptr ? entry_of(difference->reason).key : "");
  line.add("on", difference != nullptr ? csv_text(obstacle_text(difference->reason, difference->on)) : "");
  line.add_figure("count", is_all ? calls->histogram.count() : group != nullptr ? group->count : Figure());
  line.add_figure("sum_ns", is_all ? calls->histogram.sum_ns() : Figure());
  line.add_figure("max_ns", is_all ? calls->histogram.max_ns() : Figure());
  line.add_figure("under_way", is_all ? calls->under_way : Figure());
  line.add("chain", difference != nullptr ? csv_text(chain_text(difference->chain, owners)) : "");
  line.add("command", "");
  line.add("start_ns", "");
}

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
  const auto& [kind, calls, group, difference] = item.in;
  line.add("kind", calls != nullptr ? kind : item.stalls != nullptr ? "stalls" : item.step != nullptr ? "step" : "why");
  add_key_cells(line, item.row != nullptr ? item.row->key : RowKey(), explanation.by);
  calls != nullptr ? add_judged_call_cells(line, item.in, explanation.owners)
                   : add_stall_cells(line, item.stalls, item.step, explanation.owners);
  const bool is_row = item.row != nullptr && item.stalls == nullptr;
  const ReasonTimes* reasons_ns = is_row                                      ? &item.row->reasons_ns
                                  : group != nullptr                          ? &group->reasons_ns
                                  : calls != nullptr && difference == nullptr ? &calls->reasons_ns
                                                                              : nullptr;
  const auto add_times = [&](std::string_view prefix, std::span<const NamedFigure> figures, bool is_shown) {
    for (const NamedFigure& figure : figures) {
      line.add_figure(fmt::format("{}_{}_ns", prefix, figure.name), is_shown ? figure.value : Figure());
    }
  };
  add_times("time", state_figures(is_row ? item.row->time_ns : StateTimes(), explanation.facts), is_row);
  add_times("reasons", reason_figures(reasons_ns != nullptr ? *reasons_ns : ReasonTimes(), explanation.facts),
            reasons_ns != nullptr);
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
  if (!explanation.calls) return line;
  line.add("in", calls != nullptr ? csv_text(calls->function) : "");
  line.add_figure("mean_ns", group != nullptr ? group->ns : difference != nullptr ? difference->ns : Figure());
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
    if (explanation.calls) write_judged_calls(json.key("calls"), *explanation.calls, explanation);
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
  for (const JudgedCalls& calls : explanation.calls ? std::span(*explanation.calls) : std::span<const JudgedCalls>()) {
    const auto add = [&](const CallsCsvItem& item) { out += why_csv_line(explanation, {.in = item}).cells(); };
    add({"calls", &calls});
    if (calls.typical.count > 0) add({"typical", &calls, &calls.typical});
    if (calls.slowest.count > 0) add({"slowest", &calls, &calls.slowest});
    for (const CallPart& difference : calls.differences) add({"difference", &calls, nullptr, &difference});
  }
  // Losses need a line to stand on.
  if (explanation.rows.empty() && explanation.lost.total() > 0) out += blank.cells();
  return out;
}

}  // namespace waitscope
