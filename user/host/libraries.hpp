#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/user.hpp"

namespace waitscope {

/// The paths of a command's program and of the libraries that it would start with. It is not run. Without `ldd`, the
/// libraries are left out.
std::vector<std::string> files_of_command(const std::string& name, const std::optional<User>& user);

}  // namespace waitscope
