#include "views/why/why_calls.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"
#include "model/function_rows.hpp"
#include "views/functions/function_data.hpp"
#include "views/json_view.hpp"

namespace waitscope {
namespace {

constexpr std::size_t usual_function_lines = 10;
constexpr std::size_t usual_compared_functions = 3;
constexpr std::uint64_t least_compared_ns = 1'000'000;  // in the slowest calls of any but the first
constexpr std::size_t most_named_call_reasons = 3;

void write_reason_times(JsonWriter& json, const ReasonTimes& reasons_ns, const Facts& facts) {
  json.key("reasons_ns").object([&] { write_figures(json, reason_figures(reasons_ns, facts)); });
}

void write_call_group(JsonWriter& json, const CallGroup& group, const Facts& facts) {
  if (group.count == 0) {
    json.null();
    return;
  }
  json.object([&] {
    json.key("count").value(group.count);
    json.key("ns").value(group.ns);
    write_reason_times(json, group.reasons_ns, facts);
  });
}

void write_call_parts(JsonWriter& json, const std::vector<CallPart>& parts, const OwnerTable& owners) {
  json.array([&] {
    for (const CallPart& part : parts) {
      json.object([&] {
        write_reason(json, part.reason, part.on, owners);
        json.key("ns").value(part.ns);
        write_stack_or_null(json.key("stack"), part.stack);
        write_chain(json.key("chain"), part.chain, owners);
      });
    }
  });
}

void write_telling_field(JsonWriter& json, const TellingField& test) {
  write_call_fields(json.key("fields"), {test.field});
  json.key("relation").value(test.relation);
  json.key("slow").value(test.slow);
  json.key("slow_sampled").value(test.slow_sampled);
  json.key("others").value(test.others);
  json.key("others_sampled").value(test.others_sampled);
}

void write_explained_call(JsonWriter& json, const ExplainedCall& explained, const Explanation& explanation) {
  const auto& [task, call, parts] = explained;
  json.key("comm").value(task.comm);
  json.key("pid").value(shown_pid(task.pid));
  json.key("tid").value(shown_pid(task.tid));
  json.key("start_ns").value(call.start_ns);
  json.key("ns").value(call.ns());
  write_call_fields(json.key("fields"), call.fields);
  write_null_fields(json.key("null_fields"), call.fields);
  write_reason_times(json, call.reasons_ns, explanation.facts);
  write_call_parts(json.key("parts"), parts, explanation.owners);
}

void write_one_functions_calls(JsonWriter& json, const JudgedCalls& calls, const Explanation& explanation) {
  json.key("function").value(calls.function);
  json.key("count").value(calls.histogram.count());
  json.key("sum_ns").value(calls.histogram.sum_ns());
  json.key("max_ns").value(calls.histogram.max_ns());
  write_buckets(json.key("buckets"), calls.histogram);
  json.key("recursive").value(calls.recursive);
  json.key("under_way").value(calls.under_way);
  json.key("inherited").value(calls.inherited);
  json.key("never_returned").value(calls.never_returned);
  json.key("untimed").value(calls.untimed);
  json.key("instants").value(calls.instants);
  write_reason_times(json, calls.reasons_ns, explanation.facts);
  write_sentences(json.key("summary"), calls.sentences);
  write_call_group(json.key("typical"), calls.typical, explanation.facts);
  write_call_group(json.key("slowest"), calls.slowest, explanation.facts);
  write_call_parts(json.key("differences"), calls.differences, explanation.owners);
  json.key("telling_fields").array([&] {
    for (const TellingField& test : calls.fields) json.object([&] { write_telling_field(json, test); });
  });
  json.key("longest").array([&] {
    for (const ExplainedCall& call : calls.longest) json.object([&] { write_explained_call(json, call, explanation); });
  });
}

}  // namespace

std::string call_count_text(const JudgedCalls& calls) {
  return format_count(calls.histogram.count()) +
         (calls.under_way > 0 ? fmt::format(" + {} under way", format_count(calls.under_way)) : "");
}

std::string call_reasons_text(const JudgedCalls& calls) {
  std::vector<std::string> shares;
  for (ReasonTimes left_ns = calls.reasons_ns; shares.size() < most_named_call_reasons;) {
    auto* most = std::ranges::max_element(left_ns);
    if (*most <= calls.judged_ns() / 100) break;
    shares.push_back(fmt::format("{} {}", reason_table.at(static_cast<std::size_t>(most - left_ns.begin())).key,
                                 format_percent(std::exchange(*most, 0), calls.judged_ns())));
  }
  return fmt::format("{}", fmt::join(shares, ", "));
}

TextLines judged_call_lines(const std::vector<JudgedCalls>& functions, std::size_t top, std::size_t width) {
  TextTable table{{{.title = "IN", .left = true, .cut_width = 24, .cuts_middle = true},
                   {"CALLS"},
                   {"TYPICAL"},
                   {"MAX"},
                   {"JUDGED", false, 2},
                   {"SPENT ON", true, 1}}};
  TextLines sentences;
  std::size_t compared = 0;
  for (const JudgedCalls& calls : functions) {
    if (table.rows.size() == (top > 0 ? top : usual_function_lines)) break;
    const std::optional<std::uint64_t> max_ns = calls.histogram.max_ns();
    table.rows.push_back({brief_function_name(calls.function), call_count_text(calls),
                          max_ns ? format_duration(calls.typical.ns) : "-", max_ns ? format_duration(*max_ns) : "-",
                          format_duration(calls.judged_ns()), call_reasons_text(calls)});
    const bool is_trifle = table.rows.size() > 1 && calls.slowest.ns * calls.slowest.count < least_compared_ns;
    if (calls.sentences.empty() || (top == 0 && (is_trifle || ++compared > usual_compared_functions))) continue;
    append_lines(sentences, wrap_text(fmt::format("{}", fmt::join(calls.sentences, " ")), width));
  }
  TextLines lines = table.rows.empty() ? TextLines() : lay_out(table, width);
  if (const std::size_t rest = functions.size() - table.rows.size()) {
    const std::string text = fmt::format("... and {}; --top all shows them", counted(rest, "more function"));
    append_lines(lines, wrap_text(text, width, Tone::faint));
  }
  append_lines(lines, sentences);
  return lines;
}

void write_judged_calls(JsonWriter& json, const std::vector<JudgedCalls>& functions, const Explanation& explanation) {
  json.array([&] {
    for (const JudgedCalls& calls : functions)
      json.object([&] { write_one_functions_calls(json, calls, explanation); });
  });
}

}  // namespace waitscope
