// Runs the real program, as a user does.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <string>

#include "support/child.hpp"
#include "support/report.hpp"
#include "support/workload.hpp"

namespace waitscope::test {

/// The command line of the built program with these arguments.
Args waitscope_command(const Args& args);

/// `waitscope ARGS`, printing JSON at short intervals. It is counting by the time it is constructed.
class Tracer {
 public:
  explicit Tracer(const Args& args, const std::function<void()>& before_exec = {});

  /// Reads on to the first interval that matches. Throws if the next few hundred do not.
  Report await_interval(const std::function<bool(const Report&)>& matches);
  /// Interrupts it, and throws unless it then ends well.
  Trace stop();

  Child& process() { return child_; }

 private:
  Child child_;
};

struct CommandTrace : Trace {
  Outcome outcome;
  Figures figures;  // if the command is a workload
};

/// `waitscope ARGS -- COMMAND`. Throws unless it ends with `status`.
CommandTrace trace_command(const Args& args, const Args& command, int status = 0);

/// The count is exact, but for a few events that the report admits to having lost: up to 1% to missed switches, and
/// 0.01% to probes that did not run.
testing::AssertionResult counts_exactly(std::int64_t counted, std::int64_t expected, const Report& report);

}  // namespace waitscope::test
