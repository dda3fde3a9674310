// The sentences on how one function's calls differ. All text here is safe to print.
#pragma once

#include <string>
#include <vector>

#include "model/explanation.hpp"

namespace waitscope {

/// What the slowest did differently, and which fields set them apart. Empty if none stands out.
std::vector<std::string> slowest_calls_sentences(const JudgedCalls& calls, const OwnerTable& owners);

}  // namespace waitscope
