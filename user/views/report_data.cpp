// A report for programs: JSON and CSV.
#include <fmt/core.h>

#include "abi/call_text.hpp"
#include "views/csv_line.hpp"
#include "views/figures.hpp"
#include "views/functions/function_data.hpp"
#include "views/json_view.hpp"
#include "views/report_view.hpp"
#include "views/why/why_lists.hpp"
#include "views/why/why_view.hpp"

namespace waitscope {
namespace {

void write_facts(JsonWriter& json, const Facts& facts) {
  json.key("facts").object([&] {
    json.key("switches").value(facts.switches);
    json.key("wakeups").value(facts.sees_sleeps());
    json.key("calls").value(facts.calls);
    json.key("times").value(facts.times);
    json.key("pids").value(facts.pids);
    json.key("cgroups").value(facts.cgroups);
    json.key("quotas").value(facts.throttling);
    json.key("stacks").value(facts.stacks);
    json.key("reasons").value(facts.reasons);
    json.key("functions").value(facts.functions);
  });
}

void write_source(JsonWriter& json, const RecordingReport& report) {
  const StreamHeader& header = report.header;
  json.key("file").value(report.name);
  json.key("format").value(report.format);
  write_time(json, report.programs.end_unix_ns);
  json.key("duration_ns").value(header.facts.times ? Figure(report.duration_ns) : Figure());
  json.key("events").value(report.event_count);
  json.key("cpus").value(header.cpus.empty() ? Figure() : header.cpus.size());
  write_facts(json, header.facts);
  write_losses(json, report.lost);
  write_sentences(json.key("notes"), report.notes);
}

void write_whereabouts(JsonWriter& json, const Task& task, const Whereabouts& where) {
  json.key("comm").value(task.comm);
  json.key("tid").value(shown_pid(task.tid));
  json.key("pid").value(shown_pid(task.pid));
  json.key("syscall").text_or_null(where.call ? syscall_name(*where.call) : "");
  write_stack_or_null(json.key("stack"), where.stack);
}

void write_waker(JsonWriter& json, const WakeLink& link, const RecordingReport& report) {
  json.key("kind").value(link.kind == Waker::task ? "thread" : link.kind == Waker::interrupt ? "interrupt" : "unknown");
  json.key("woke_ns").value(report.offset_ns + elapsed_ns(report.header.start_ns, link.woke_ns));
  if (link.kind != Waker::task) return;
  json.key("mostly").value(state_names[link.mostly]);
  json.key("time_ns").object([&] {
    for (std::size_t state = 0; state < STATE_COUNT; ++state) json.key(state_names[state]).value(link.time_ns[state]);
  });
  write_whereabouts(json, link.task, link.where);
}

void write_sleep(JsonWriter& json, const Sleep& sleep, const RecordingReport& report) {
  json.object([&] {
    json.key("start_ns").value(start_in_file_ns(sleep, report));
    json.key("ns").value(sleep.ns);
    json.key("state").value(state_names[sleep.state]);
    write_whereabouts(json, sleep.task, sleep.where);
    json.key("wakers").array([&] {
      for (const WakeLink& link : sleep.wakers) json.object([&] { write_waker(json, link, report); });
    });
  });
}

void write_hold_ups(JsonWriter& json, const RecordingReport& report) {
  json.array([&] {
    for (const HoldUp& hold_up : report.hold_ups) {
      json.object([&] {
        json.key("count").value(hold_up.count);
        json.key("sum_ns").value(hold_up.total_ns);
        write_sleep(json.key("longest"), hold_up.longest, report);
      });
    }
  });
}

template <typename Span>
void write_worst(JsonWriter& json, const std::vector<Span>& spans, const RecordingReport& report) {
  json.array([&] {
    for (const Span& span : spans) {
      json.object([&] {
        json.key("start_ns").value(start_in_file_ns(span, report));
        write_span(json, span, report.header.facts);
        if (!span.function) write_stack_or_null(json.key("stack"), span.stack);
        if constexpr (std::same_as<Span, WorstCall>) {
          json.key("sleep");
          span.sleep ? write_sleep(json, *span.sleep, report) : json.null();
        }
      });
    }
  });
}

void write_delays(JsonWriter& json, const std::vector<Delay>& delays, const OwnerTable& owners) {
  json.array([&] {
    for (const Delay& delay : delays) {
      json.object([&] {
        json.key("victim").object([&] {
          json.key("comm").value(delay.victim);
          write_cgroup(json, delay.victim_cgroup.value_or(""), owners);
          json.key("waited_ns").value(delay.victim_waited_ns);
        });
        write_culprit(json.key("culprit"), delay.culprit, owners);
      });
    }
  });
}

void write_field_summaries(JsonWriter& json, const std::vector<FieldSummary>& fields) {
  json.array([&] {
    for (const FieldSummary& field : fields) {
      json.object([&] {
        json.key("function").value(field.function);
        json.key("field").value(field.label);
        json.key("count").value(field.count);
        json.key("min").literal(reading_text(field.min));
        json.key("mean").literal(fmt::format("{}", field.mean()));
        json.key("max").literal(reading_text(field.max));
      });
    }
  });
}

/// One line of the CSV. Each kind fills the cells that it has.
struct ReportRecord {
  std::string_view kind;
  RowKey key;
  Figure start_ns;
  Figure count;
  Figure sum_ns;
  const Row* row = nullptr;
  const Culprit* culprit = nullptr;
  std::string_view cause;
  std::string text;
  const FieldSummary* field = nullptr;
};

void add_record_key(CsvLine& line, const RowKey& key) {
  const auto add_id = [&](std::string_view name, const auto& id) { line.add(name, id ? std::to_string(*id) : ""); };
  add_id("pid", key.pid);
  add_id("tid", key.tid);
  line.add("comm", key.overflow ? "(overflow)" : csv_text(key.comm.value_or("")));
  line.add("cgroup", csv_text(key.cgroup.value_or("")));
  add_id("cpu", key.cpu);
  line.add("syscall", key.syscall ? syscall_name(*key.syscall) : "");
}

void add_record_function(CsvLine& line, const ReportRecord& record) {
  const FieldSummary* field = record.field;
  line.add("function", csv_text(record.key.function.value_or("")));
  line.add_figure("never_returned", record.kind == "function" ? record.row->never_returned : Figure());
  line.add_figure("untimed", record.kind == "function" ? record.row->untimed : Figure());
  line.add("field", field != nullptr ? csv_text(field->label) : "");
  line.add("min", field != nullptr ? reading_text(field->min) : "");
  line.add("mean", field != nullptr ? fmt::format("{}", field->mean()) : "");
  line.add("max", field != nullptr ? reading_text(field->max) : "");
}

CsvLine line_of_record(const ReportRecord& record, const Facts& recorded, const OwnerTable& owners) {
  const Row none;
  const Row& row = record.row != nullptr ? *record.row : none;
  const bool is_function = !row.reasons_ns.empty();
  const Facts facts = is_function ? facts_of_calls(row, recorded) : recorded;
  const bool is_timed = record.row != nullptr && facts.times;
  const bool is_call = record.key.syscall.has_value();
  const auto when = [](bool known, Figure figure) { return known ? figure : Figure(); };
  CsvLine line;
  line.add("kind", record.kind);
  add_record_key(line, record.key);
  line.add_figure("start_ns", record.start_ns);
  line.add_figure("count", record.row != nullptr ? row.histogram.count() : record.count);
  line.add_figure("sum_ns", is_timed ? row.histogram.sum_ns() : record.sum_ns);
  line.add_figure("min_ns", when(is_timed && row.instants == 0, row.histogram.min_ns()));
  line.add_figure("mean_ns", when(is_timed && row.instants == 0, row.histogram.mean_ns()));
  line.add_figure("max_ns", when(is_timed, row.histogram.max_ns()));
  line.add_figure("errors", when(is_call, row.errors));
  for (const NamedFigure& state : state_figures(row.time_ns, facts)) {
    line.add_figure(fmt::format("time_{}_ns", state.name), when(is_timed, state.value));
  }
  for (const NamedFigure& cause : cause_figures(row.cause_ns, facts)) {
    line.add_figure(fmt::format("causes_{}_ns", cause.name), when(is_timed && !is_call && !is_function, cause.value));
  }
  const Culprit* culprit = row.culprits.empty() ? record.culprit : row.culprits.data();
  line.add("culprit_comm", culprit != nullptr ? csv_text(culprit->comm) : "");
  line.add("culprit_cgroup", culprit != nullptr ? csv_text(culprit->cgroup.value_or("")) : "");
  line.add_figure("culprit_ns", culprit != nullptr ? culprit->ns : Figure());
  line.add("cause", record.cause);
  line.add("text", csv_text(record.text));
  if (facts.functions) add_record_function(line, record);
  line.add("cgroup_name", csv_text(owners.name_of(record.key.cgroup.value_or(""))));
  line.add("culprit_cgroup_name", culprit != nullptr ? csv_text(owners.name_of(culprit->cgroup.value_or(""))) : "");
  record.row != nullptr ? line.add_flag("partial", row.partial) : line.add("partial", "");
  return line;
}

class ReportCsv {
 public:
  explicit ReportCsv(const RecordingReport& report) : report_(report), facts_(report.header.facts) {}

  std::string text() && {
    out_ = line_of_record({}, facts_, {}).header();
    add({.kind = "recording",
         .count = report_.event_count,
         .sum_ns = facts_.times ? Figure(report_.duration_ns) : Figure(),
         .text = report_.name});
    add_findings();
    if (report_.is_explained()) add_reasons();
    add_spans("worst_wait", report_.worst_waits);
    for (const Delay& delay : report_.delays) {
      add({.kind = "delay",
           .key = {.comm = delay.victim, .cgroup = delay.victim_cgroup},
           .sum_ns = delay.victim_waited_ns,
           .culprit = &delay.culprit});
    }
    if (report_.idle_beside_waits) add({.kind = "idle_beside_waits", .sum_ns = report_.idle_beside_waits->wall_ns});
    if (facts_.switches) add_rows("process", report_.processes);
    add_spans("worst_call", report_.worst_calls);
    add_rows("syscall", report_.calls);
    add_functions();
    for (const std::string& note : report_.notes) add({.kind = "note", .text = note});
    for (std::size_t reason = 0; reason < loss_names.size(); ++reason) {
      const std::uint64_t count = report_.lost.counts[reason];
      if (count > 0) add({.kind = "lost", .count = count, .cause = loss_names[reason]});
    }
    return std::move(out_);
  }

 private:
  void add(const ReportRecord& record) { out_ += line_of_record(record, facts_, report_.programs.owners).cells(); }

  void add_findings() {
    for (const std::string& sentence : report_.findings.sentences()) add({.kind = "summary", .text = sentence});
    for (const Finding& finding : report_.findings.list) {
      add({.kind = "finding",
           .cause = finding.key(),
           .text = finding.whole_text() + (finding.limit.empty() ? "" : " Limit: " + finding.limit) +
                   (finding.remedy.empty() ? "" : " Try: " + finding.remedy)});
    }
  }

  void add_reasons() {
    for (const ExplainedRow& row : report_.explanation.rows) {
      for (const auto& [name, ns] : reason_figures(row.reasons_ns, facts_)) {
        if (ns > 0) add({.kind = "reason", .key = row.key, .sum_ns = ns, .cause = name});
      }
    }
    for (const auto& [row, stalls] : ranked_stalls(report_.explanation)) {
      const ChainLink last = stalls->chain.empty() ? ChainLink() : stalls->chain.back();
      const Culprit behind{.comm = last.comm, .cgroup = last.cgroup, .ns = last.ns};
      add({.kind = "stalls",
           .key = row->key,
           .count = stalls->histogram.count(),
           .sum_ns = stalls->histogram.sum_ns(),
           .culprit = stalls->chain.empty() ? nullptr : &behind,
           .cause = entry_of(stalls->reason).key,
           .text = obstacle_text(stalls->reason, stalls->on)});
    }
  }

  void add_functions() {
    for (const KeyedRow* row : sorted_rows(report_.functions, SortKey::standard)) {
      add({.kind = "function", .key = row->first, .row = &row->second});
      for (const auto& [name, ns] : call_reason_figures(row->second, facts_)) {
        if (ns > 0) add({.kind = "function_reason", .key = row->first, .sum_ns = ns, .cause = name});
      }
    }
    for (const FieldSummary& field : report_.function_fields) {
      add({.kind = "field", .key = {.function = field.function}, .count = field.count, .field = &field});
    }
  }

  void add_spans(std::string_view kind, const auto& spans) {
    const Grouping by{{GroupKey::thread, GroupKey::cgroup, GroupKey::cpu, GroupKey::syscall}};
    for (const SlowSpan& span : spans) {
      const Row row = row_of(span);
      ReportRecord record{
          .kind = kind, .key = key_of(span, by), .start_ns = start_in_file_ns(span, report_), .row = &row};
      if (span.args) append_call(record.text, {span.call, *span.args, &span.detail, span.result});
      add(record);
    }
  }

  void add_rows(std::string_view kind, const Snapshot& snapshot) {
    for (const KeyedRow* row : sorted_rows(snapshot, SortKey::standard)) {
      add({.kind = kind, .key = row->first, .row = &row->second});
    }
  }

  const RecordingReport& report_;
  const Facts& facts_;
  std::string out_;
};

}  // namespace

std::string report_json(const RecordingReport& report) {
  const Facts& facts = report.header.facts;
  std::string out;
  JsonWriter json(out);
  const auto member = [&](std::string_view name, bool known, const auto& write) {
    json.key(name);
    known ? write() : json.null();
  };
  json.object([&] {
    write_kind(json, "report");
    write_source(json, report);
    write_findings(json, report.findings, &report.programs.owners);
    member("reasons", report.is_explained(), [&] { write_explained_rows(json, report.explanation); });
    member("critical_path", report.is_explained(), [&] { write_critical_path(json, report.explanation); });
    member("pending", facts.switches, [&] { write_pending(json, report.programs); });
    member("unreturned", facts.calls, [&] { write_open_calls(json, report.calls); });
    member("hold_ups", facts.stacks && facts.sees_sleeps(), [&] { write_hold_ups(json, report); });
    member("worst_waits", facts.switches, [&] { write_worst(json, report.worst_waits, report); });
    member("delays", facts.switches, [&] { write_delays(json, report.delays, report.programs.owners); });
    const IdleBesideWaits idle = report.idle_beside_waits.value_or(IdleBesideWaits());
    member("idle_beside_waits", report.idle_beside_waits.has_value(), [&] {
      json.object([&] {
        json.key("wall_ns").value(idle.wall_ns);
        json.key("waited_ns").value(idle.waited_ns);
      });
    });
    member("processes", facts.switches, [&] { write_rows(json, report.processes, SortKey::standard); });
    member("worst_calls", facts.calls && facts.times, [&] { write_worst(json, report.worst_calls, report); });
    member("syscalls", facts.calls, [&] { write_rows(json, report.calls, SortKey::standard); });
    member("functions", facts.functions, [&] { write_rows(json, report.functions, SortKey::standard); });
    member("slowest_functions", facts.functions, [&] { write_worst(json, report.slowest_functions, report); });
    member("function_fields", facts.functions, [&] { write_field_summaries(json, report.function_fields); });
    member("functions_under_way", facts.functions, [&] { write_open_calls(json, report.functions); });
  });
  return out + '\n';
}

std::string report_csv(const RecordingReport& report) { return ReportCsv(report).text(); }

}  // namespace waitscope
