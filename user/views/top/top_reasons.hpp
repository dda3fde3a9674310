// The reasons beside `top`'s rows of waits.
#pragma once

#include <map>
#include <string>

#include "model/explanation.hpp"
#include "views/text_layout.hpp"

namespace waitscope {

/// Under the keys of a snapshot's rows.
using RowReasons = std::map<RowKey, ExplainedRow>;

/// Adds the times, and keeps the heaviest few of both rows' stalls.
void add_explained_row(ExplainedRow& sum, const ExplainedRow& more);

/// What it lost to all but waits for a CPU, which a row of waits has already.
std::uint64_t other_stalls_ns(const ExplainedRow& row);

/// "lock 950 ms: writer, disk". A stall that took a hundredth of `duration_ns` goes before any other reason.
std::string main_reason_text(const ExplainedRow& row, std::uint64_t duration_ns, const OwnerTable& owners);

/// Its stalls but for waits for a CPU, each with a line for each link of its chain; nothing if it has none.
TextLines row_stall_lines(const ExplainedRow& row, std::size_t width, const OwnerTable& owners);

}  // namespace waitscope
