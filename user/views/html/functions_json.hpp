#pragma once

#include "model/plots.hpp"
#include "model/report.hpp"
#include "views/json_writer.hpp"

namespace waitscope {

/// The members that page/functions.js and page/objects.js read.
void write_page_functions(JsonWriter& json, const RecordingReport& report, const Plots& plots);

}  // namespace waitscope
