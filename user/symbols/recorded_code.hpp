#pragma once

#include <memory>

#include "model/code_names.hpp"

namespace waitscope {

/// It looks in perf's cache, ~/.debug, and at the recorded paths. It opens nothing until it is asked.
std::unique_ptr<CodeNames> make_code_names();

}  // namespace waitscope
