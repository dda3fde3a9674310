// Where `why` and `report` write.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/output_file.hpp"
#include "usage/arguments.hpp"
#include "views/table_view.hpp"

namespace waitscope {

struct ReportOutput {
  std::optional<TableFormat> format;  // null for the HTML page
  std::unique_ptr<OutputFile> file;
};

Flag report_output_flag();
Flag report_format_flag();

/// Reads those flags and opens the files. Throws for a bad value, or a destination that cannot be written.
std::vector<ReportOutput> open_report_outputs(const Arguments& arguments);

}  // namespace waitscope
