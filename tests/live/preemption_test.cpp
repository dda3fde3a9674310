// Threads that share a CPU and do nothing but make calls are preempted everywhere, inside the probes too.
#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <csignal>

#include "capture/capture.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/stranger.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

constexpr std::int64_t sharing_threads = 8;

std::int64_t pairs_in_each() { return scaled(50'000, 2'000); }

Args on_one_cpu(const std::string& steps) {
  return Args{"taskset", "-c", std::to_string(last_cpu())} + workload_command(steps);
}

std::string sharing_steps() {
  return "team-pairs " + std::to_string(sharing_threads) + " " + std::to_string(pairs_in_each());
}

void expect_every_pair(const Report& report) {
  const std::int64_t pairs = sharing_threads * pairs_in_each();
  EXPECT_TRUE(counts_exactly(report.call("getppid").count, pairs, report));
  EXPECT_TRUE(counts_exactly(report.call("fchdir").count, pairs, report));
  EXPECT_EQ(report.call("getppid").errors, 0);
  EXPECT_EQ(report.call("fchdir").errors, report.call("fchdir").count);
}

TEST(Preemption, CostsNoCallInATable) {
  expect_every_pair(trace_command({"syscalls"}, on_one_cpu(sharing_steps())).summary);
}

TEST(Preemption, CostsNoCallWithOnlyTwoCapabilities) {
  Workload workload(sharing_steps(), {.cpu = last_cpu()});
  Child tracer(stranger_command({"syscalls", "-p", workload.pid_text(), "-i", "100ms", "-f", "json"}), lend_program);
  tracer.read_line();
  workload.run();
  tracer.signal(SIGINT);

  expect_every_pair(parse_trace(tracer.wait().out).summary);
}

TEST(Preemption, CostsNoCallInARecording) {
  const ScratchDir folder;
  const std::string file = folder / "calls.wscope";
  const Outcome recorded = run_program(waitscope_command(
      Args{"record", "-e", "sched,syscalls", "-b", "128M", "-o", file, "--"} + on_one_cpu(sharing_steps())));
  ASSERT_EQ(recorded.status, 0) << recorded.err;

  expect_every_pair(parse_trace(run_program(waitscope_command({"syscalls", "-r", file, "-f", "json"})).out).summary);
}

TEST(Preemption, LetsNoChildEscapeFromACommand) {
  const std::int64_t forks = scaled(500, 25);
  const std::string script = R"(for i in 1 2 3 4; do "$@" </dev/null >/dev/null & done; wait)";
  const Args command = Args{"sh", "-c", script, "sh"} + on_one_cpu("forks " + std::to_string(forks));

  const Report report = trace_command({"syscalls", "--by", "comm,syscall"}, command).summary;

  // glibc makes this call once in each child.
  const auto is_childs = [](const ReportKey& key) { return key.comm == "forks" && key.syscall == "set_robust_list"; };
  EXPECT_TRUE(counts_exactly(report.sum(is_childs).count, 4 * forks, report));
}

TEST(Preemption, PairsNoExitWithAnOlderEntryWhereTheKernelSkipsProbes) {
  Workload workload("team-pairs 32 " + std::to_string(pairs_in_each() / 2), {.cpu = last_cpu()});
  Capture capture(
      {.scope = {.pids = {workload.pid()}}, .syscalls_by = Grouping{{GroupKey::syscall}}, .may_hook_dispatch = false});
  capture.start();
  workload.run();
  capture.stop();
  const Snapshot calls = capture.totals().syscalls.value();

  const Row& succeeding = calls.rows.at({.syscall = Syscall{native_abi(), SYS_getppid}});
  const Row& failing = calls.rows.at({.syscall = Syscall{native_abi(), SYS_fchdir}});
  EXPECT_EQ(succeeding.errors, 0U);
  EXPECT_EQ(failing.errors, failing.histogram.count());
  const std::uint64_t unseen = calls.lost[LossReason::probe_skipped] + calls.lost[LossReason::no_task_storage];
  EXPECT_GE(succeeding.histogram.count() + failing.histogram.count() + unseen, 32 * pairs_in_each());
}

}  // namespace
}  // namespace waitscope::test
