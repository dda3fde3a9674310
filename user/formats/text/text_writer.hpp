#pragma once

#include <memory>
#include <string>

#include "formats/text/line_formatter.hpp"
#include "formats/writers.hpp"

namespace waitscope {

/// Writes events as lines in any layout.
std::unique_ptr<TraceWriter> open_line_writer(const std::string& path, LineOptions options);

}  // namespace waitscope
