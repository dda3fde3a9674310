#pragma once

#include <string>
#include <vector>

#include "usage/command.hpp"

namespace waitscope {

/// Scripts that a shell may source, or load from its folder of completions.
std::string bash_completion(const std::vector<Command>& commands);
std::string zsh_completion(const std::vector<Command>& commands);

}  // namespace waitscope
