#pragma once

#include <string>
#include <vector>

#include "capture/function_options.hpp"
#include "usage/arguments.hpp"
#include "usage/command.hpp"

namespace waitscope {

/// --field, --where and --force.
FlagGroup function_flags();
/// Reads those. How calls are counted or told is left to the command.
FunctionOptions read_function_options(const Arguments& arguments, const std::vector<std::string>& targets);

}  // namespace waitscope
