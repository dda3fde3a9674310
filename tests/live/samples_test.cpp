// `stacks --state running`, judged by a program that spins and then sleeps.
#include <gmock/gmock.h>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string folded_stacks_in(const std::string& states) {
  const ScratchDir folder;
  const std::string path = folder / "a.folded";
  const Outcome outcome = run_program(waitscope_command(Args{"stacks", "--state", states, "-o", path, "--"} +
                                                        workload_command("spin 500 + nap 1 50000")));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return read_text(path);
}

TEST(Samples, ShowTheCodeThatRunsAloneOrBesideTheTimeOffTheCpu) {
  const std::string spinning = ";main;[^\n]*spin[^\n]*;\\[running\\] [1-9]";
  EXPECT_THAT(folded_stacks_in("running"), testing::AllOf(ContainsRegex(spinning), Not(HasSubstr("[asleep]"))));
  EXPECT_THAT(folded_stacks_in("running,asleep"),
              testing::AllOf(ContainsRegex(spinning), ContainsRegex("nanosleep[^\n]*;\\[asleep\\] [1-9]")));
}

}  // namespace
}  // namespace waitscope::test
