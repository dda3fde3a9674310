// perf.data holds only addresses, so its stacks need the machine that recorded it.
#include <gmock/gmock.h>

#include "support/child.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

TEST(GuestPerf, ItsCallChainsAreNamedUntilTheProgramIsReplaced) {
  const ScratchDir folder;
  const auto run = [&](const Args& command) {
    const Outcome outcome = run_program(Args{"env", "-C", folder.path(), "HOME=" + folder.path().string()} + command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  };
  std::filesystem::copy(build_dir() / "tests/workloads/marked_lock", folder / "app");
  const std::string record =
      "perf record --no-buildid-cache --no-bpf-event -ag -e sched:sched_switch,sched:sched_waking";
  run({"unshare", "-m", "sh", "-c",
       "mount -t tracefs tracefs /sys/kernel/tracing; " + record + " -o file ./app && " + record +
           " -o - ./app >piped"});
  for (const std::string name : {"file", "piped"}) {
    EXPECT_THAT(run(waitscope_command({"stacks", "-r", name, "--comm", "victim", "-f", "folded"})),
                ContainsRegex("lll_lock_wait;.*futex_wait[a-z_]*_.k.;"));
    EXPECT_THAT(run(waitscope_command({"why", "-r", name, "--comm", "victim"})),
                HasSubstr("lock holder slept on a timer"));
  }
  // Written in place, so it keeps its inode.
  run({"cp", build_dir() / "tests/workloads/branching", "app"});
  EXPECT_THAT(run(waitscope_command({"stacks", "-r", "file", "--comm", "victim", "-f", "folded"})),
              ContainsRegex("app\\+0x[0-9a-f]+;app\\+0x"));
}

}  // namespace
}  // namespace waitscope::test
