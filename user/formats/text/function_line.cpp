#include "formats/text/function_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "base/units.hpp"
#include "model/call_fields.hpp"
#include "model/function_rows.hpp"
#include "model/row.hpp"

namespace waitscope {
namespace {

/// An event follows its call's return by less than this, unless it was held back.
constexpr std::uint64_t prompt_call_event_ns = 100'000;

std::string raw_reading_text(const FieldReading& reading) {
  if (reading.kind == FieldReading::Kind::text) return '"' + reading.text + '"';
  return reading.kind == FieldReading::Kind::enumerator ? reading.text : reading_text(reading);
}

}  // namespace

std::string function_call_line(const FunctionCall& call, const Event& event, const Facts& facts, bool is_exact) {
  const auto time = [&](std::uint64_t ns) { return is_exact ? fmt::format("{} ns", ns) : format_duration(ns); };
  std::string line = call.function + "(";
  const char* before = "";
  for (const CallField& field : call.fields) {
    if (applies_to_its_function(field))
      line += std::exchange(before, ", ") + field.label + "=" + raw_reading_text(field.value);
  }
  line += ")";
  if (call.object != 0) line += fmt::format(" on {:#x}", call.object);
  if (call.strand != 0) line += fmt::format(" in goroutine {:#x}", call.strand);
  // The line then starts with whoever holds the CPU.
  if (event.task == no_task) line += " of an unknown thread";

  const std::string_view unfinished = unfinished_text(call.outcome);
  if (!unfinished.empty()) line.append(" ").append(unfinished);
  if (has_length(call)) line += (unfinished.empty() ? " took " : " for ") + time(call.ns());
  const std::uint64_t ago_ns = event.time_ns - call.end_ns;
  if (ago_ns > (is_exact ? 0 : prompt_call_event_ns)) {
    line += fmt::format(", {} {} ago", has_length(call) ? "until" : "entered", time(ago_ns));
  }
  if (call.time_ns[STATE_RUNNING] == call.ns()) return line;

  std::multimap<std::uint64_t, std::string_view, std::greater<>> parts;
  if (facts.reasons) {
    for (const ReasonEntry& entry : reason_table) parts.emplace(call.reasons_ns[index_of(entry.reason)], entry.key);
  } else {
    for (std::size_t state = 0; state < STATE_COUNT; ++state) parts.emplace(call.time_ns[state], state_names[state]);
  }
  before = ": ";
  for (const auto& [ns, name] : parts) {
    if (ns > 0) line += fmt::format("{}{} {}", std::exchange(before, ", "), name, time(ns));
  }
  return line;
}

}  // namespace waitscope
