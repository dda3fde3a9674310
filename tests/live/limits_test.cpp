// A failure for want of descriptors, memory or privileges is not blamed on the kernel.
#include <gmock/gmock.h>
#include <sys/personality.h>
#include <sys/resource.h>

#include <string>
#include <vector>

#include "support/diagnosis.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/stranger.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

/// Raises the limit until each command works, and expects every failure before that to name it.
void expect_limit_to_be_named(int resource, rlim_t first, rlim_t step, const std::string& flag) {
  const ScratchDir folder;
  const Workload idle("nap 1 1");
  const Args brief{"-p", idle.pid_text(), "-d", "1ms"};
  for (const Args& args : {Args{"sched"} + brief, Args{"syscalls", "--syscall", "read"} + brief, Args{"stacks"} + brief,
                           Args{"record", "-o", folder / "a.wscope"} + brief, Args{"doctor"}}) {
    for (rlim_t value = first;; value += step) {
      const Outcome outcome = run_program(waitscope_command(args), [&] {
        const rlimit limit{value, value};
        checked(setrlimit(resource, &limit), "setrlimit");
      });
      SCOPED_TRACE(args[0] + " under " + std::to_string(value));
      if (outcome.status == 0) {
        EXPECT_GT(value, first);
        break;
      }
      ASSERT_EQ(outcome.status, 1) << outcome.err;
      ASSERT_THAT(outcome.err, testing::ContainsRegex("^waitscope: [^\n]*\nhint: [^\n]*`ulimit " + flag + "`"));
      ASSERT_LT(value, first + 100 * step);
    }
  }
}

TEST(HostLimits, TooFewDescriptorsAreNamed) { expect_limit_to_be_named(RLIMIT_NOFILE, 6, 7, "-n"); }

TEST(HostLimits, TooLittleAddressSpaceIsNamed) { expect_limit_to_be_named(RLIMIT_AS, 16 << 20, 4 << 20, "-v"); }

TEST(HostLimits, StacksAreWholeOrRefused) {
  const ScratchDir folder;
  for (rlim_t value = 40;; value += 2) {
    const Outcome outcome =
        run_program(waitscope_command({"stacks", "-o", folder / "a.folded", "--", "sleep", "0.01"}), [&] {
          const rlimit limit{value, value};
          checked(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
        });
    if (outcome.status == 0) break;
    ASSERT_THAT(outcome.err, testing::HasSubstr("hint: raise `ulimit -n`"));
  }
  EXPECT_THAT(read_text(folder / "a.folded"), testing::HasSubstr(";clock_nanosleep;"));
}

TEST(HostLimits, AnOldReleaseWithBackportsLacksOnlyPrivileges) {
  const Outcome outcome = run_program(stranger_command({"doctor", "-f", "json"}, "-all"), [] {
    lend_program();
    checked(personality(UNAME26), "personality");
  });
  const Diagnosis diagnosis = parse_diagnosis(outcome.out);
  EXPECT_THAT(diagnosis.details.at("kernel"), testing::StartsWith("Linux 2.6."));
  EXPECT_EQ(diagnosis.states.at("kernel"), "ok");
  EXPECT_THAT(outcome.err, testing::HasSubstr("hint: run with sudo"));
}

}  // namespace
}  // namespace waitscope::test
