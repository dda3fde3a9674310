#include "views/functions/function_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "model/function_rows.hpp"

namespace waitscope {
namespace {

void write_field_reading(JsonWriter& json, const FieldReading& reading) {
  using enum FieldReading::Kind;
  if (reading.kind == none) {
    json.null();
  } else if (reading.kind == text || reading.kind == enumerator) {
    json.value(reading.text);
  } else if (reading.kind == pointer || (reading.kind == real && !std::isfinite(std::bit_cast<double>(reading.bits)))) {
    json.value(reading_text(reading));
  } else {
    json.literal(reading_text(reading));
  }
}

std::string field_reading_cell(const FieldReading& reading) {
  using enum FieldReading::Kind;
  if (reading.kind == none) return "";
  return reading.kind == text || reading.kind == enumerator ? csv_text(reading.text) : reading_text(reading);
}

}  // namespace

std::array<NamedFigure, REASON_COUNT> call_reason_figures(const Row& row, const Facts& facts) {
  ReasonTimes reasons_ns{};
  std::ranges::copy(row.reasons_ns, reasons_ns.begin());
  std::array<NamedFigure, REASON_COUNT> figures = reason_figures(reasons_ns, facts_of_calls(row, facts));
  for (const ReasonEntry& entry : reason_table) {
    const bool is_part_of_running = entry.reason == Reason::interrupts || entry.reason == Reason::steal;
    const bool is_told = facts.reasons || entry.reason == Reason::running || entry.reason == Reason::unexplained;
    Figure& ns = figures[index_of(entry.reason)].value;
    if ((is_part_of_running || !is_told || !facts_of_calls(row, facts).times) && ns == 0U) ns.reset();
  }
  return figures;
}

void write_call_fields(JsonWriter& json, const std::vector<CallField>& fields) {
  json.object([&] {
    for (const CallField& field : fields) write_field_reading(json.key(field.label), field.value);
  });
}

void write_null_fields(JsonWriter& json, const std::vector<CallField>& fields) {
  json.object([&] {
    for (const CallField& field : fields) {
      if (field.value.kind == FieldReading::Kind::none) json.key(field.label).value(field.value.text);
    }
  });
}

void add_field_cells(CsvLine& line, const std::vector<CallField>& fields, const std::vector<std::string>& labels) {
  std::vector<std::string> reasons;
  for (const std::string& label : labels) {
    const auto field = std::ranges::find(fields, label, &CallField::label);
    line.add(csv_text("fields_" + label), field != fields.end() ? field_reading_cell(field->value) : "");
    if (field != fields.end() && field->value.kind == FieldReading::Kind::none) {
      reasons.push_back(label + ": " + field->value.text);
    }
  }
  if (!labels.empty()) line.add("null_fields", csv_text(fmt::format("{}", fmt::join(reasons, ", "))));
}

void add_function_cells(CsvLine& line, const Row& row, const Facts& facts, const SlowSpan* span) {
  for (const NamedFigure& reason : call_reason_figures(row, facts)) {
    line.add_figure(fmt::format("reasons_{}_ns", reason.name), reason.value);
  }
  const bool is_span = span != nullptr;
  line.add("reason", is_span ? entry_of(span->reason).key : "");
  line.add("on", is_span ? csv_text(obstacle_text(span->reason, span->on)) : "");
  line.add("chain", is_span ? csv_text(chain_text(span->chain, span->owners)) : "");
}

}  // namespace waitscope
