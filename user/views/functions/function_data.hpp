// What JSON and CSV have for functions alone.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "views/csv_line.hpp"
#include "views/figures.hpp"
#include "views/json_writer.hpp"

namespace waitscope {

/// In the order of Reason.
std::array<NamedFigure, REASON_COUNT> call_reason_figures(const Row& row, const Facts& facts);

/// A value: an object from each label to its field's value.
void write_call_fields(JsonWriter& json, const std::vector<CallField>& fields);
/// A value: an object from the label of each field that has no value to the reason.
void write_null_fields(JsonWriter& json, const std::vector<CallField>& fields);

/// A cell for each label, and `null_fields`.
void add_field_cells(CsvLine& line, const std::vector<CallField>& fields, const std::vector<std::string>& labels);
/// The reasons, and what only a slow call has. `span` is null for a row.
void add_function_cells(CsvLine& line, const Row& row, const Facts& facts, const SlowSpan* span);

}  // namespace waitscope
