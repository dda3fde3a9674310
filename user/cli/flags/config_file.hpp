#pragma once

#include <functional>
#include <string>
#include <vector>

#include "usage/arguments.hpp"

namespace waitscope {

/// Adds the flags of a file that has one on each line, but for those that `arguments` already has. `check` gets each
/// line's flag alone, and throws an Error if its value is bad. Throws a UsageError that names the file and the line.
void add_config_file(Arguments& arguments, const std::string& path, const std::vector<Flag>& flags,
                     const std::function<void(const Arguments&)>& check);

}  // namespace waitscope
