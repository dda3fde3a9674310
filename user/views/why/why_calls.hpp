// What each output of `why --in` says of the calls themselves.
#pragma once

#include <cstddef>

#include "model/explanation.hpp"
#include "views/json_writer.hpp"
#include "views/text_layout.hpp"

namespace waitscope {

/// A line for each function, and the sentences on the slowest calls of the first few.
TextLines judged_call_lines(const std::vector<JudgedCalls>& functions, std::size_t top, std::size_t width);
/// The value of `calls` in JSON.
void write_judged_calls(JsonWriter& json, const std::vector<JudgedCalls>& functions, const Explanation& explanation);

/// "1,200 + 2 under way".
std::string call_count_text(const JudgedCalls& calls);
/// "lock 62%, running 38%".
std::string call_reasons_text(const JudgedCalls& calls);

}  // namespace waitscope
