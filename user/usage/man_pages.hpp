#pragma once

#include <string>
#include <vector>

#include "usage/command.hpp"

namespace waitscope {

/// waitscope(8), in roff.
std::string program_man_page(const std::vector<Command>& commands);
/// waitscope-COMMAND(8).
std::string command_man_page(const Command& command);

}  // namespace waitscope
