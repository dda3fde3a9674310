#include "model/function_plan.hpp"
#include "model/function_query.hpp"

namespace waitscope {

[[gnu::weak]] FilePlan plan_kernel_functions(const FunctionQuery& /*query*/) {
  return {.trouble = "this build cannot read its types"};
}

}  // namespace waitscope
