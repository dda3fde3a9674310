#include "views/html/html_report.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <span>

#include "abi/call_text.hpp"
#include "base/units.hpp"
#include "views/figures.hpp"
#include "views/html/functions_json.hpp"
#include "views/html/page_source.hpp"
#include "views/html/plots_json.hpp"
#include "views/html/stacks_json.hpp"
#include "views/json_view.hpp"
#include "views/row_text.hpp"
#include "views/why/why_view.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_page_processes = 200;
constexpr std::size_t max_page_calls = 512;
constexpr std::size_t max_page_delays = 50;
constexpr std::size_t max_page_changes = 100;
constexpr std::size_t max_page_spans = 25;
constexpr std::size_t max_page_parts = 3;
constexpr std::size_t max_page_text = 160;

std::string page_text(std::string_view bytes) {
  return cut_to_width(terminal_safe(bytes.substr(0, 1024)), max_page_text);
}

/// An array with an object for each of the first `limit` items.
void write_each(JsonWriter& json, const auto& items, std::size_t limit, const auto& write_members) {
  json.array([&] {
    for (const auto& item : std::span(items).first(std::min(limit, items.size()))) {
      json.object([&] { write_members(item); });
    }
  });
}

void write_wait_parts(JsonWriter& json, const Row& row, const OwnerTable& owners) {
  write_each(json.key("parts"), wait_parts(row, owners), max_page_parts, [&](const WaitPart& part) {
    json.key("name").value(cut_to_width(part.name, max_page_text));
    json.key("home").value(cut_to_width(part.home, max_page_text));
    json.key("ns").value(part.ns);
  });
}

std::vector<const KeyedRow*> busiest_rows(const Snapshot& snapshot, const Facts& facts) {
  const auto weight = [&](const KeyedRow* row) {
    return std::pair(facts.times ? busy_or_total_ns(row->second, facts) : 0, row->second.histogram.count());
  };
  std::multimap<std::pair<std::uint64_t, std::uint64_t>, const KeyedRow*, std::greater<>> ranked;
  for (const KeyedRow& row : snapshot.rows) ranked.emplace(weight(&row), &row);
  std::vector<const KeyedRow*> rows;
  for (const auto& entry : ranked) rows.push_back(entry.second);
  return rows;
}

void write_recording(JsonWriter& json, const RecordingReport& report) {
  const StreamHeader& header = report.header;
  json.key("version").value(WAITSCOPE_VERSION);
  json.key("name").value(page_text(report.name));
  json.key("format").value(report.format);
  json.key("host").value(page_text(header.machine.hostname));
  json.key("kernel").value(page_text(header.machine.release));
  json.key("started").value(header.start_unix_ns ? format_iso_time(*header.start_unix_ns) : "");
  json.key("offset_ns").value(report.offset_ns);
  json.key("duration_ns").value(header.facts.times ? Figure(report.duration_ns) : std::nullopt);
  json.key("event_count").value(report.event_count);
  json.key("has_switches").value(header.facts.switches);
  json.key("has_pids").value(header.facts.pids);
  write_sentences(json.key("notes"), report.notes);
  write_losses(json, report.lost);
}

void write_page_comparison(JsonWriter& json, const Comparison& comparison) {
  json.key("baseline").value(page_text(comparison.baseline.name));
  json.key("summary").value(comparison.summary);
  write_sentences(json.key("notes"), comparison.notes);
  json.key("change_count").value(comparison.changes.size());
  write_each(json.key("changes"), comparison.changes, max_page_changes, [&](const Change& change) {
    json.key("verdict").value(verdict_names[static_cast<std::size_t>(change.verdict)]);
    json.key("text").value(change.text);
    json.key("why").value(change.why);
  });
}

void write_processes(JsonWriter& json, const RecordingReport& report) {
  const Facts& facts = report.header.facts;
  json.key("process_count").value(report.processes.rows.size());
  write_each(
      json.key("processes"), busiest_rows(report.processes, facts), max_page_processes, [&](const KeyedRow* row) {
        const RowKey& key = row->first;
        json.key("name").value(
            key.overflow ? "(overflow)" : page_text(key.comm.value_or("")) + (row->second.partial ? " (partial)" : ""));
        json.key("home").value(cut_to_width(report.processes.owners.in_home(row->second.waiter.cgroup), max_page_text));
        json.key("id").value(facts.pids ? key.pid : key.tid);
        json.key("time_ns").object([&] { write_figures(json, state_figures(row->second.time_ns, facts)); });
        write_figures(json, scalar_figures(row->second, &wait_table, facts));
        write_wait_parts(json, row->second, report.processes.owners);
      });
}

void write_page_span(JsonWriter& json, const SlowSpan& span, const StreamHeader& header, PageStacks& stacks) {
  json.key("name").value(page_text(span.task.comm));
  json.key("home").value(cut_to_width(span.owners.in_home(span.task.cgroup), max_page_text));
  json.key("tid").value(shown_pid(span.task.tid));
  json.key("cpu").value(span.cpu);
  json.key("end_ns").value(span.end_ns - header.start_ns);
  json.key("ns").value(span.ns);
  stacks.write_stack(json, span.stack);
}

void write_page_hold_ups(JsonWriter& json, const RecordingReport& report, PageStacks& stacks) {
  json.key("hold_up_count").value(report.hold_up_count);
  write_each(json.key("hold_ups"), report.hold_ups, max_page_spans, [&](const HoldUp& hold_up) {
    const Sleep& sleep = hold_up.longest;
    SlowSpan span{.task = sleep.task, .end_ns = sleep.end_ns, .ns = sleep.ns, .stack = sleep.where.stack};
    span.find_owners(report.programs.owners);
    write_page_span(json, span, report.header, stacks);
    json.key("count").value(hold_up.count);
    json.key("total_ns").value(hold_up.total_ns);
    stacks.write_sleep(json, &sleep);
  });
}

void write_page_waits(JsonWriter& json, const RecordingReport& report, PageStacks& stacks) {
  write_each(json.key("worst_waits"), report.worst_waits, max_page_spans, [&](const SlowSpan& wait) {
    write_page_span(json, wait, report.header, stacks);
    write_wait_parts(json, row_of(wait), wait.owners);
  });
  const auto label = [&](const std::optional<std::string>& cgroup) {
    return page_text(report.programs.owners.label(cgroup.value_or(""), max_page_text));
  };
  json.key("delay_count").value(report.delay_count);
  write_each(json.key("delays"), report.delays, max_page_delays, [&](const Delay& delay) {
    json.key("victim").value(page_text(delay.victim));
    json.key("victim_cgroup").value(label(delay.victim_cgroup));
    json.key("victim_waited_ns").value(delay.victim_waited_ns);
    json.key("culprit").value(page_text(delay.culprit.comm));
    json.key("culprit_cgroup").value(label(delay.culprit.cgroup));
    json.key("ns").value(delay.culprit.ns);
  });
  const std::optional<IdleBesideWaits>& idle = report.idle_beside_waits;
  json.key("idle_beside_waits_ns").value(idle ? Figure(idle->wall_ns) : std::nullopt);
}

std::string page_call_name(const RowKey& key, const Snapshot& calls) {
  if (!key.syscall) return "(overflow)";
  const bool has_one_abi = std::ranges::all_of(calls.rows, [&](const KeyedRow& row) {
    return !row.first.syscall || row.first.syscall->abi == key.syscall->abi;
  });
  const std::string name = syscall_name(*key.syscall);
  return has_one_abi || key.syscall->abi == native_abi() ? name
                                                         : name + " (" + std::string(abi_name(key.syscall->abi)) + ")";
}

void write_page_calls(JsonWriter& json, const RecordingReport& report, const Plots& plots, PageStacks& stacks) {
  const Facts& facts = report.header.facts;
  json.key("call_count").value(report.calls.rows.size());
  write_each(json.key("calls"), busiest_rows(report.calls, facts), max_page_calls, [&](const KeyedRow* keyed) {
    const auto& [key, row] = *keyed;
    json.key("name").value(page_call_name(key, report.calls));
    write_figures(json, scalar_figures(row, &call_table, facts));
    json.key("busy_ns").value(facts.switches && facts.times ? Figure(row.busy_ns()) : std::nullopt);
    json.key("errors_text").value(cut_to_width(errors_text(row), max_page_text));
    write_octaves(json.key("octaves"), facts.times ? row.histogram : Histogram());
    const auto series = key.syscall ? plots.calls.find(*key.syscall) : plots.calls.end();
    series == plots.calls.end() ? json.key("series").null() : write_series(json.key("series"), series->second);
  });
  write_each(json.key("worst_calls"), report.worst_calls, facts.times ? max_page_spans : 0, [&](const WorstCall& span) {
    std::string text = syscall_name(span.call);
    if (span.args) {
      text.clear();
      append_call(text, {span.call, *span.args, &span.detail, span.result});
    }
    write_page_span(json, span, report.header, stacks);
    stacks.write_sleep(json, span.sleep ? &*span.sleep : nullptr);
    json.key("text").value(page_text(text));
    json.key("states").value(states_text(span.time_ns, facts));
  });
}

}  // namespace

std::string html_report(const RecordingReport& report, const Plots& plots, const Comparison* comparison) {
  std::string data;
  JsonWriter json(data);
  json.object([&] {
    write_recording(json, report);
    write_page_findings(json, report.findings);
    if (report.is_explained())
      json.key("explanation").object([&] { write_page_explanation(json, report.explanation); });
    if (comparison != nullptr) json.key("comparison").object([&] { write_page_comparison(json, *comparison); });
    write_processes(json, report);
    PageStacks stacks;
    write_page_hold_ups(json, report, stacks);
    write_page_waits(json, report, stacks);
    write_page_calls(json, report, plots, stacks);
    write_page_functions(json, report, plots);
    stacks.write_all(json);
    json.key("plots").object([&] { write_plots(json, plots); });
  });

  return page_with_data(page_source(), data);
}

}  // namespace waitscope
