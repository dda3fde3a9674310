// Plays the probes' part with a debugger's breakpoints, which takes no privileges.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "model/function_plan.hpp"
#include "support/child.hpp"

namespace waitscope::test {

struct BreakpointRun {
  Outcome outcome;
  /// By the function's name. Those that never returned are under `NAME!`.
  std::map<std::string, long> calls;
};

/// For a program with one thread, and the plan of its own file. `is_landing` is Module's.
BreakpointRun run_with_breakpoints(const Args& argv, const FilePlan& plan,
                                   const std::function<bool(std::uint64_t)>& is_landing);

}  // namespace waitscope::test
