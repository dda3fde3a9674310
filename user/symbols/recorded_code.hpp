#pragma once

#include <memory>

#include "model/code_names.hpp"

namespace waitscope {

/// It looks in perf's cache, ~/.debug, and at the recorded paths. It opens nothing until it is asked.
/// `recording` is the path of the file that asks, or "-".
std::unique_ptr<CodeNames> make_code_names(const std::string& recording);

}  // namespace waitscope
