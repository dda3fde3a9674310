// waitscope ... -- CMD
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pwd.h>

#include <csignal>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::HasSubstr;

TEST(Command, IsTracedWithItsDescendantsAndNobodyElse) {
  Workload bystander("calls 100000000");
  bystander.start();
  const std::string workload = workload_command("").front();
  const CommandTrace trace = trace_command({"syscalls", "--syscall", "getppid", "--by", "comm"},
                                           {"sh", "-c", R"("$0" calls 10; ("$0" calls 20); exit 7)", workload}, 7);

  EXPECT_EQ(trace.summary.named("calls").count, 30) << testing::PrintToString(trace.summary.lost) << trace.outcome.err;
  EXPECT_THAT(trace.intervals, testing::IsEmpty());
}

TEST(Command, IsNotTracedBeforeItsExec) {
  const Report report = trace_command({"syscalls", "--by", "comm"}, workload_command("")).summary;

  ASSERT_EQ(report.rows.size(), 1U);
  EXPECT_EQ(report.rows[0].key.comm, "workload");
}

TEST(GuestCommand, WithAllTheWholeMachineIsTraced) {
  Workload bystander("nap 100000 1000", {.name = "bystander"});
  bystander.start();
  const Report report = trace_command({"sched", "--all"}, workload_command("nap 10 20000")).summary;

  EXPECT_GE(report.named("nap").count, 10);
  EXPECT_GE(report.named("bystander").count, 10);
}

TEST(HostCommand, RunsAsAnotherUser) {
  const passwd* nobody = getpwnam("nobody");
  ASSERT_NE(nobody, nullptr);
  const CommandTrace trace = trace_command({"syscalls", "--run-as", "nobody"}, {"cat", "/proc/self/status"});

  const auto four_times = [](unsigned id) {
    const std::string field = "\t" + std::to_string(id);
    return field + field + field + field + "\n";
  };
  EXPECT_THAT(trace.outcome.out, HasSubstr("Uid:" + four_times(nobody->pw_uid)));
  EXPECT_THAT(trace.outcome.out, HasSubstr("Gid:" + four_times(nobody->pw_gid)));
  EXPECT_THAT(trace.outcome.out, HasSubstr("CapPrm:\t0000000000000000"));
  EXPECT_THAT(trace.outcome.out, HasSubstr("SigBlk:\t0000000000000000"));
  EXPECT_GT(trace.summary.call("write").count, 0);
}

TEST(HostCommand, KilledByASignalGives128PlusItsNumber) {
  EXPECT_TRUE(trace_command({"sched"}, {"sh", "-c", "kill -USR1 $$"}, 128 + SIGUSR1).summary.final);
}

TEST(HostCommand, ThatCannotRunGivesTheShellsStatus) {
  const ScratchDir folder;
  write_text(folder / "plain", "not a program");

  const Outcome missing = run_program(waitscope_command({"sched", "--", folder / "missing"}));
  EXPECT_EQ(missing.status, 127);
  EXPECT_THAT(missing.err, HasSubstr("missing"));
  EXPECT_EQ(run_program(waitscope_command({"sched", "--", folder / "plain"})).status, 126);
}

TEST(HostCommand, NeverStartsIfTracingCannot) {
  const ScratchDir folder;
  const Outcome outcome =
      run_program(waitscope_command({"sched", "-o", folder / "no/such.json", "--", "touch", folder / "ran"}));

  EXPECT_EQ(outcome.status, 125);
  EXPECT_FALSE(exists(folder / "ran"));
}

TEST(HostCommand, OutlivesTheDuration) {
  const ScratchDir folder;
  const std::filesystem::path file = folder / "trace.json";
  Child waitscope(waitscope_command({"syscalls", "-d", "100ms", "-o", file, "--"}) + workload_command("calls 10"));

  await("the summary", [&] { return exists(file) || waitscope.has_exited(); });
  EXPECT_FALSE(waitscope.has_exited());
  waitscope.close_input();
  const Outcome outcome = waitscope.wait();

  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "ready\ndone\n");
  const Report report = parse_trace(read_text(file)).summary;
  EXPECT_GE(report.duration_ns, 100 * ms);
  EXPECT_EQ(report.call("getppid").count, 0);
}

TEST(HostCommand, HasItsWallTimeExplained) {
  const Outcome outcome = run_program(waitscope_command({"sched", "--"}) + workload_command("spin 50 + nap 1 50000"));

  EXPECT_EQ(outcome.status, 0) << outcome.err;
  for (const char* words : {"spin 50", " took ", " ran ", " slept "}) EXPECT_THAT(outcome.out, HasSubstr(words));
}

}  // namespace
}  // namespace waitscope::test
