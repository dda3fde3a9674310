#pragma once

#include <string>

#include "host/untrusted_file.hpp"

namespace waitscope {

/// What to do to get the debug information of the file at `path` under `root`, as in "install libc6-dbg". Empty if the
/// file belongs to no package. It reads all of dpkg's lists of files, which takes tens of milliseconds.
std::string debug_package_hint(const std::string& path, const TaskRoot& root);

}  // namespace waitscope
