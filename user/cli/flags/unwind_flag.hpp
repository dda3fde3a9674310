#pragma once

#include "capture/options.hpp"
#include "usage/arguments.hpp"

namespace waitscope {

Flag unwind_flag();
/// --unwind, or frame pointers without it. Throws a UsageError for a bad value.
Unwind read_unwind(const Arguments& arguments);

}  // namespace waitscope
