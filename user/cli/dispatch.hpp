#pragma once

#include <string>
#include <vector>

#include "usage/command.hpp"

namespace waitscope {

/// In the order that help lists them.
std::vector<Command> all_commands();

/// Sorts the words that follow the command's name. Throws a UsageError.
Arguments parse_arguments(const Command& command, const std::vector<std::string>& words);

/// Whether the words after the program's name give CMD to a command that takes one.
bool asks_to_run_command(const std::vector<std::string>& words);

/// Does what the words after the program's name ask for. Throws if that fails.
void dispatch(const std::vector<std::string>& words, Supervisor& supervisor);

}  // namespace waitscope
