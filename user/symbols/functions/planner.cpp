#include "symbols/functions/planner.hpp"

namespace waitscope {

FilePlan plan_file(const CodeFiles& /*files*/, const PlanRequest& /*request*/) {
  return {.trouble = "this build has no decoder"};
}

bool is_landing_in(const CodeFiles& /*files*/, std::uint64_t /*offset*/) { return false; }

}  // namespace waitscope
