#include "views/html/functions_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/units.hpp"
#include "model/call_fields.hpp"
#include "model/function_rows.hpp"
#include "views/figures.hpp"
#include "views/html/plots_json.hpp"
#include "views/row_text.hpp"
#include "views/sort_key.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_page_functions = 200;
constexpr std::size_t max_page_slow_calls = 25;
constexpr std::size_t max_page_object_bytes = 1'000'000;
constexpr std::size_t max_page_function_name = 160;
constexpr std::size_t max_page_field_text = 264;

std::string page_function_name(std::string_view name) {
  return name.size() <= max_page_function_name ? terminal_safe(name)
                                               : cut_to_width(brief_function_name(name), max_page_function_name);
}

/// "lock 80%, running 20%".
std::string page_call_shares(const Row& row, const Facts& facts) {
  std::string text;
  const std::uint64_t sum_ns = row.histogram.sum_ns();
  for (const CallShare& share : call_shares_of(row, facts.reasons)) {
    if (share.ns < sum_ns / 20) break;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", share.name, format_percent(share.ns, sum_ns));
  }
  return text;
}

void write_page_field(JsonWriter& json, const FunctionCall& call, const CallField& field) {
  json.array([&] {
    json.value(cut_to_width(terminal_safe(field.label), max_page_function_name));
    json.value(cut_to_width(reading_text(field.value), max_page_field_text));
    const std::optional<long double> amount = amount_of(field.value);
    amount ? json.literal(fmt::format("{}", static_cast<double>(*amount))) : json.null();
    json.value(is_read_at_exit(field.label));
    json.value(belongs_to_object(call, field.label));
  });
}

void write_page_function_call(JsonWriter& json, const FunctionCall& call, const StreamHeader& header) {
  json.key("function").value(page_function_name(call.function));
  json.key("end_ns").value(elapsed_ns(header.start_ns, call.end_ns));
  json.key("ns").value(has_length(call) ? Figure(call.ns()) : std::nullopt);
  json.key("fate").value(unfinished_text(call.outcome));
  json.key("shares").value(page_call_shares(row_of({.ns = call.ns(), .function = call}), header.facts));
  json.key("fields").array([&] {
    for (const CallField& field : call.fields) {
      if (applies_to_its_function(field)) write_page_field(json, call, field);
    }
  });
}

void write_page_function(JsonWriter& json, const KeyedRow& keyed, const RecordingReport& report, const Plots& plots) {
  const auto& [key, row] = keyed;
  const Facts facts = facts_of_calls(row, report.header.facts);
  json.key("name").value(page_function_name(key.function.value_or("(overflow)")));
  write_figures(json, scalar_figures(row, &function_table, facts));
  json.key("shares").value(page_call_shares(row, facts));
  write_octaves(json.key("octaves"), row.instants == 0 ? row.histogram : Histogram());
  const auto series = key.function ? plots.functions.find(*key.function) : plots.functions.end();
  series == plots.functions.end() ? json.key("series").null() : write_series(json.key("series"), series->second);
}

std::string page_object(const PlotObject& object, const StreamHeader& header) {
  std::string out;
  JsonWriter json(out);
  json.object([&] {
    json.key("address").value(fmt::format("{:#x}", object.address));
    json.key("pid").value(object.pid > 0 ? std::optional(object.pid) : std::nullopt);
    json.key("total").value(object.total);
    json.key("slowest_ns").value(object.slowest_ns);
    json.key("may_lack_earlier").value(object.may_lack_earlier);
    json.key("calls").array([&] {
      for (const PlotObject::Entry& entry : object.calls) {
        json.object([&] {
          json.key("number").value(entry.number);
          json.key("thread").value(packed_thread(entry.thread));
          json.key("strand").value(entry.call.strand != 0 ? fmt::format("{:#x}", entry.call.strand) : "");
          write_page_function_call(json, entry.call, header);
        });
      }
    });
  });
  return out;
}

void write_page_objects(JsonWriter& json, const Plots& plots, const StreamHeader& header) {
  std::size_t bytes = 0;
  json.key("objects").array([&] {
    for (const PlotObject& object : plots.objects) {
      const std::string text = page_object(object, header);
      // In the page each `<` takes six bytes.
      bytes += text.size() + 5 * static_cast<std::size_t>(std::ranges::count(text, '<'));
      if (bytes > max_page_object_bytes) break;
      json.literal(text);
    }
  });
  json.key("has_more_objects").value(plots.has_more_objects || bytes > max_page_object_bytes);
}

}  // namespace

void write_page_functions(JsonWriter& json, const RecordingReport& report, const Plots& plots) {
  std::vector<const KeyedRow*> rows = sorted_rows(report.functions, SortKey::standard);
  json.key("function_count").value(rows.size());
  rows.resize(std::min(rows.size(), max_page_functions));
  json.key("functions").array([&] {
    for (const KeyedRow* row : rows) json.object([&] { write_page_function(json, *row, report, plots); });
  });
  const std::span slowest(report.slowest_functions);
  json.key("slowest_functions").array([&] {
    for (const SlowSpan& span : slowest.first(std::min(slowest.size(), max_page_slow_calls))) {
      const FunctionCall& call = span.function.value();
      json.object([&] {
        json.key("name").value(terminal_safe(span.task.comm));
        json.key("tid").value(shown_pid(span.task.tid));
        json.key("pid").value(shown_pid(span.task.pid));
        json.key("object").value(call.object != 0 ? fmt::format("{:#x}", call.object) : "");
        write_page_function_call(json, call, report.header);
      });
    }
  });
  write_page_objects(json, plots, report.header);
}

}  // namespace waitscope
