#pragma once

#include <vector>

#include "analysis/findings_problem.hpp"

namespace waitscope {

/// The functions whose calls were held up for much of their time.
std::vector<Problem> function_problems(const Snapshot& snapshot);
/// What was seen, and which calls are in no figure. It gives no all-clear: only a user knows how long is too long.
void add_function_summary(const Snapshot& snapshot, Findings& findings);

}  // namespace waitscope
