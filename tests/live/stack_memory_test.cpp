#include <gmock/gmock.h>
#include <sys/resource.h>

#include <fstream>
#include <string>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

/// It fails for want of memory if its heap passes 80 MB, which leaves 20 MB for its code and its rings.
void expect_to_fit(const Args& args) {
  const Outcome outcome = run_program(Args{"taskset", "-c", std::to_string(last_cpu())} + waitscope_command(args), [] {
    const rlimit limit{80'000'000, 80'000'000};
    checked(setrlimit(RLIMIT_DATA, &limit), "setrlimit");
  });
  EXPECT_EQ(outcome.status, 0) << testing::PrintToString(args) << outcome.err;
}

/// A nap may end before its thread has left the CPU.
void expect_nearly_all_stacks(const std::string& folded) {
  std::ifstream lines(folded);
  int stacks = 0;
  for (std::string line; std::getline(lines, line);) {
    EXPECT_THAT(line, testing::Not(testing::HasSubstr("stacks_full")));
    if (line.find(";[asleep] ") != std::string::npos) ++stacks;
  }
  EXPECT_GT(stacks, 90'000);
}

/// It shares the tracer's CPU and gives way to it, so that it cannot outrun it.
Args hundred_thousand_naps() { return {"--", "nice", "-n", "19", build_dir() / "tests/workloads/branching", "100000"}; }

TEST(HostStackMemory, AHundredThousandStacksFitLive) {
  const ScratchDir folder;
  expect_to_fit(Args{"stacks", "-o", folder / "a.folded", "-o", folder / "a.html"} + hundred_thousand_naps());
  expect_nearly_all_stacks(folder / "a.folded");
}

TEST(HostStackMemory, AHundredThousandStacksFitInEveryOutputOfAFile) {
  const ScratchDir folder;
  const std::string file = folder / "a.wscope";
  expect_to_fit(Args{"record", "--stacks", "-o", file} + hundred_thousand_naps());
  expect_to_fit({"stacks", "-r", file, "-o", folder / "a.folded", "-o", folder / "a.pb.gz", "-o", folder / "a.html"});
  expect_nearly_all_stacks(folder / "a.folded");
  for (const char* format : {"text", "json", "csv"}) {
    expect_to_fit({"stacks", "-r", file, "--state", "asleep", "--top", "all", "-f", format, "-o", "/dev/null"});
  }
  expect_to_fit({"report", file, "-o", folder / "report.html"});
}

}  // namespace
}  // namespace waitscope::test
