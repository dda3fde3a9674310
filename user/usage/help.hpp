#pragma once

#include <string>
#include <vector>

#include "usage/command.hpp"

namespace waitscope {

constexpr std::string_view program_usage = "waitscope COMMAND [FLAGS] [FILE | -- CMD...]";

/// Every command takes it.
Flag help_flag();
/// Those that stand in place of a command.
std::vector<Flag> program_flags();
/// With --help.
std::vector<Flag> flags_of(const Command& command);
/// Whether it takes `-- CMD`.
bool runs_commands(const Command& command);

std::string program_help(const std::vector<Command>& commands);
std::string usage_line(const Command& command);
std::string command_help(const Command& command);

}  // namespace waitscope
