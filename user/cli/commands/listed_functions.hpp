#pragma once

#include "cli/flags/table_flags.hpp"

namespace waitscope {

/// `functions` with --list.
void run_function_list(const Arguments& arguments, const TableOptions& tables);

}  // namespace waitscope
