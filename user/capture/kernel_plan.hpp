#pragma once

#include "model/function_plan.hpp"
#include "model/function_query.hpp"

namespace waitscope {

/// For the query's targets in the kernel, by its BTF. Each function has an entry and an exit, whose `offset` is its id
/// there. STEP_ADDRESS is not used.
FilePlan plan_kernel_functions(const FunctionQuery& query);

}  // namespace waitscope
