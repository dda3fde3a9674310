#pragma once

#include "usage/command.hpp"

namespace waitscope {

Command why_command();
Command sched_command();
Command syscalls_command();
Command functions_command();
Command top_command();
Command stacks_command();
Command record_command();
Command convert_command();
Command replay_command();
Command report_command();
Command serve_command();
Command doctor_command();

}  // namespace waitscope
