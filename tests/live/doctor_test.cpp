// doctor, and what it promises: that two capabilities suffice, and that copies do not disturb each other.
#include <gmock/gmock.h>
#include <sys/mount.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "support/archive_rules.hpp"
#include "support/diagnosis.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/served.hpp"
#include "support/stranger.hpp"
#include "support/terminal.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

TEST(HostDoctor, AsRootFindsEveryFeature) {
  const ScratchDir folder;
  create_directory(folder / "tracefs");
  const Outcome outcome = run_program(waitscope_command({"doctor", "-o", "-", "-o", folder / "a.json"}), [&] {
    enter_private_mounts();
    checked(mount("none", (folder / "tracefs").c_str(), "tracefs", 0, nullptr), "mount tracefs");
  });
  Diagnosis diagnosis = parse_diagnosis(read_text(folder / "a.json"));

  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, StartsWith("waitscope can trace here"));
  EXPECT_TRUE(diagnosis.can_trace);
  EXPECT_EQ(diagnosis.states.at("stacks"), "ok");
  // Many kernels are built without what these take.
  diagnosis.states.erase("named_syscalls");
  EXPECT_NE(diagnosis.states.at("steal_time"), "untried");
  diagnosis.states.erase("steal_time");
  if (!in_guest()) diagnosis.states.erase("exact_syscalls");
  EXPECT_THAT(diagnosis.states, Each(Pair(testing::_, "ok"))) << outcome.out;
}

TEST(HostDoctor, WithoutPrivilegesSaysWhatItCouldNotTry) {
  const Outcome json = run_program(stranger_command({"doctor", "-f", "json"}, "-all"), lend_program);
  const Diagnosis diagnosis = parse_diagnosis(json.out);
  EXPECT_EQ(json.status, 1);
  EXPECT_FALSE(diagnosis.can_trace);
  EXPECT_THAT(diagnosis.remedies.at("privileges"), AllOf(HasSubstr("sudo"), HasSubstr("CAP_BPF")));
  for (const char* name : {"kernel", "btf", "cgroups"}) EXPECT_EQ(diagnosis.states.at(name), "ok") << name;
  for (const char* name : {"scheduler_probes", "syscall_probes", "stacks", "tracepoints", "reasons", "samples"}) {
    EXPECT_EQ(diagnosis.states.at(name), "untried") << name;
    EXPECT_EQ(diagnosis.details.at(name), "needs privileges") << name;
  }

  const Outcome text = run_program(stranger_command({"doctor"}, "-all"), lend_program);
  EXPECT_THAT(text.out, StartsWith("waitscope cannot trace here: permission denied.\n  Try: run with sudo"));
  for (const std::string_view line : split(text.out, "\n")) EXPECT_LE(line.size(), 100U) << line;
}

TEST(HostDoctor, IsNotFooledByTheRootOfAUserNamespace) {
  const Outcome outcome = run_program(Args{"unshare", "-Ur"} + waitscope_command({"doctor", "-f", "json"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(parse_diagnosis(outcome.out).remedies.at("privileges"), HasSubstr("user namespace"));
}

TEST(HostDoctor, NamesWhatIsNotMounted) {
  const Outcome outcome = run_program(waitscope_command({"doctor", "-f", "json"}), [] {
    enter_private_mounts();
    checked(umount2("/sys", MNT_DETACH), "unmount /sys");
  });
  const Diagnosis diagnosis = parse_diagnosis(outcome.out);

  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(diagnosis.states.at("privileges"), "ok");
  EXPECT_THAT(diagnosis.remedies.at("btf"), HasSubstr("CONFIG_DEBUG_INFO_BTF"));
  EXPECT_THAT(diagnosis.remedies.at("cgroups"), HasSubstr("mount"));
  EXPECT_THAT(diagnosis.remedies.at("tracefs"), HasSubstr("mount -t tracefs"));
  EXPECT_EQ(diagnosis.details.at("scheduler_probes"), "needs btf");
}

TEST(HostDoctor, RefusesWhatItCannotWriteOrRun) {
  for (const Args& args : {Args{"-f", "csv"}, Args{"-o", "/tmp/a.html"}, Args{"-p", "1"}}) {
    const Outcome outcome = run_program(waitscope_command(Args{"doctor"} + args));
    EXPECT_EQ(outcome.status, 2) << outcome.err;
    EXPECT_EQ(outcome.out, "");
  }
}

/// A user who is not root, and has CAP_BPF and CAP_PERFMON alone.
class HostTwoCapabilities : public testing::Test {
 protected:
  HostTwoCapabilities() { permissions(folder.path(), std::filesystem::perms::all); }

  static Outcome run(const Args& args) {
    Outcome outcome = run_program(stranger_command(args), lend_program);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  ScratchDir folder;
  const Args naps{"--", "sh", "-c", "sleep 0.02; sleep 0.02; sleep 0.02"};
};

TEST_F(HostTwoCapabilities, SufficeForTables) {
  run(Args{"sched", "-o", folder / "waits.json"} + naps);
  run(Args{"syscalls", "--slower", "10ms", "-o", folder / "calls.json"} + naps);

  EXPECT_GE(parse_trace(read_text(folder / "waits.json")).summary.total().count, 3);
  EXPECT_EQ(parse_trace(read_text(folder / "calls.json")).summary.call("clock_nanosleep").count, 3);
  EXPECT_TRUE(parse_diagnosis(run({"doctor", "-f", "json"}).out).can_trace);
}

TEST_F(HostTwoCapabilities, SufficeForRecordingsAndStacks) {
  run(Args{"record", "-e", "sched,syscalls", "--stacks", "-o", folder / "a.tar.gz", "-o", folder / "a.folded"} + naps);
  run(Args{"stacks", "-o", folder / "b.folded"} + naps);

  const Archive archive = check_archive(folder / "a.tar.gz");
  EXPECT_THAT(archive.violations, testing::IsEmpty());
  EXPECT_GE(archive.count("sys_exit"), 3U);
  for (const char* name : {"a.folded", "b.folded"})
    EXPECT_THAT(read_text(folder / name), HasSubstr("clock_nanosleep;"));
}

TEST_F(HostTwoCapabilities, SufficeForTop) {
  Workload napper("nap 600000 1000", {.name = "napper"});
  napper.start();
  Terminal terminal;
  Child top(stranger_command({"top", "-i", "100ms", "-p", napper.pid_text()}), [&] {
    lend_program();
    terminal.attach();
  });

  await("top to show the napper",
        [&] { return top.has_exited() || terminal.shown().find("napper") != std::string::npos; });
  EXPECT_THAT(terminal.shown(), HasSubstr("napper")) << top.errors_so_far();
}

TEST_F(HostTwoCapabilities, SufficeForServe) {
  Workload napper("nap 600000 1000");
  napper.start();
  Served served(stranger_command({}), {"--syscalls", "--flight-dir", folder.path(), "-p", napper.pid_text()},
                lend_program);

  await("waits to be counted",
        [&] { return metric_sum(served.metrics(), "waitscope_runqueue_wait_seconds_count") > 0; });
  served.process().signal(SIGUSR1);
  await("a recording", [&] { return metric_sum(served.metrics(), "waitscope_flight_recordings_total") > 0; });
  served.stop();
}

TEST(HostTwoCopies, EachCountsExactlyAsTheOtherComesAndGoes) {
  Workload first("calls 1000 + nap 100 100");
  Workload second("calls 300 + nap 100 100");
  const Args scope{"-p", first.pid_text() + "," + second.pid_text()};
  Tracer early_calls(Args{"syscalls"} + scope);
  Tracer early_waits(Args{"sched", "--by", "thread"} + scope);
  Tracer late_calls(Args{"syscalls"} + scope);
  Tracer late_waits(Args{"sched", "--by", "thread"} + scope);
  const auto waits_of = [](Workload& workload) {
    const SchedStat before = SchedStat::of(workload.pid());
    workload.run();
    return (SchedStat::of(workload.pid()) - before).waits;
  };

  const std::int64_t first_waits = waits_of(first);
  EXPECT_EQ(early_calls.stop().summary.call("getppid").count, 1000);
  const Report early = early_waits.stop().summary;
  const std::int64_t second_waits = waits_of(second);
  EXPECT_EQ(late_calls.stop().summary.call("getppid").count, 1300);
  const Report late = late_waits.stop().summary;

  EXPECT_TRUE(counts_exactly(early.total().count, first_waits, early));
  EXPECT_TRUE(counts_exactly(late.thread(first.pid()).count, first_waits, late));
  EXPECT_TRUE(counts_exactly(late.thread(second.pid()).count, second_waits, late));
}

}  // namespace
}  // namespace waitscope::test
