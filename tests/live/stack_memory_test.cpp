#include <gmock/gmock.h>
#include <sys/resource.h>

#include <fstream>
#include <string>

#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

/// It fails for want of memory if its heap passes 80 MB, which leaves 20 MB for its code and its rings.
void expect_to_fit(const Args& args) {
  const Outcome outcome = run_program(waitscope_command(args), [] {
    const rlimit limit{80'000'000, 80'000'000};
    checked(setrlimit(RLIMIT_DATA, &limit), "setrlimit");
  });
  EXPECT_EQ(outcome.status, 0) << testing::PrintToString(args) << outcome.err;
}

/// Each stack is met once, so a tracer that is held up for long has no second chance at it.
void expect_nearly_all_stacks(const std::string& folded) {
  std::ifstream lines(folded);
  int stacks = 0;
  for (std::string line; std::getline(lines, line);) {
    EXPECT_THAT(line, testing::Not(testing::HasSubstr("stacks_full")));
    if (line.find(";[asleep] ") != std::string::npos) ++stacks;
  }
  EXPECT_GT(stacks, 90'000);
}

const Args hundred_thousand_naps{"--", build_dir() / "tests/workloads/branching", "100000"};

TEST(HostStackMemory, AHundredThousandStacksFitLive) {
  const ScratchDir folder;
  expect_to_fit(Args{"stacks", "-o", folder / "a.folded", "-o", folder / "a.html"} + hundred_thousand_naps);
  expect_nearly_all_stacks(folder / "a.folded");
}

TEST(HostStackMemory, AHundredThousandStacksFitInEveryOutputOfAFile) {
  const ScratchDir folder;
  const std::string file = folder / "a.wscope";
  expect_to_fit(Args{"record", "--stacks", "-o", file} + hundred_thousand_naps);
  expect_to_fit({"stacks", "-r", file, "--top", "all", "-o", folder / "a.txt", "-o", folder / "a.folded", "-o",
                 folder / "a.pb.gz", "-o", folder / "a.html", "-o", folder / "a.csv"});
  expect_nearly_all_stacks(folder / "a.folded");
  expect_to_fit({"stacks", "-r", file, "-f", "json", "-o", "/dev/null"});
  expect_to_fit({"report", file, "-o", folder / "report.html"});
}

}  // namespace
}  // namespace waitscope::test
