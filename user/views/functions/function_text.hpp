// Rows and slow calls of functions, for people. All that is returned is safe for a terminal.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/snapshot.hpp"
#include "views/sort_key.hpp"
#include "views/text_layout.hpp"

namespace waitscope {

/// Column titles, then a line for each of `rows`.
TextLines function_row_table(const Snapshot& snapshot, std::span<const KeyedRow* const> rows, const Page& page);

/// "shop::place order->id=7 shop 800: lock 47 ms, running 1 ms".
std::string function_row_title(const KeyedRow& row, const Snapshot& snapshot);

/// "shop::place  order->id=7  48 ms: lock 47 ms (mutex stock_lock), running 1 ms; behind it: auditor, timer".
std::string slow_function_text(const SlowSpan& span, const Facts& facts);

}  // namespace waitscope
