// Far more rows at once than the banks of the kernel's tables hold.
#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <algorithm>

#include "capture/capture.hpp"
#include "support/kernel.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

/// One wave must outnumber a bank's rows, yet stay within the default limits on pids and mappings.
std::int64_t wave_threads() { return scaled(10'000, 2'500); }

std::string waves(std::int64_t count) {
  std::string steps = "team-calls " + std::to_string(wave_threads()) + " 10";
  for (const std::string one = steps; count > 1; --count) steps += " + " + one;
  return steps;
}

std::int64_t rows_with_count(const Snapshot& snapshot, std::uint64_t count) {
  return std::ranges::count(snapshot.rows, count, [](const auto& entry) { return entry.second.histogram.count(); });
}

CaptureOptions getppid_by_thread(const Workload& workload) {
  return {.scope = {.pids = {workload.pid()}, .syscalls = {{native_abi(), SYS_getppid}}},
          .syscalls_by = Grouping{{GroupKey::thread}}};
}

TEST(ManyThreads, EachHasAnExactRowThoughNothingIsReadUntilTheEnd) {
  Workload workload(waves(1), {.name = "team"});
  CaptureOptions options = getppid_by_thread(workload);
  options.sched_by = Grouping{{GroupKey::thread}};
  Capture capture(options);
  capture.start();
  workload.run();
  const Snapshots last = capture.stop();

  const auto unseen = static_cast<std::int64_t>(capture.lost()[LossReason::no_task_storage]);
  EXPECT_GE(rows_with_count(last.syscalls.value(), 10) + std::min<std::int64_t>(unseen, 2), wave_threads());
  EXPECT_EQ(capture.lost()[LossReason::culprits_full], 0U);
  for (const Snapshot& snapshot : {last.sched.value(), last.syscalls.value()}) {
    EXPECT_FALSE(snapshot.rows.contains({.overflow = true}));
    EXPECT_GE(std::ssize(snapshot.rows), wave_threads());
  }
}

TEST(ManyThreads, PastTheLimitEveryRowThatFallsShortSaysSo) {
  Workload workload("calls 10 + team-pairs 200 5", {.name = "team"});
  CaptureOptions options = getppid_by_thread(workload);
  options.scope.syscalls.push_back({native_abi(), SYS_fchdir});
  options.max_rows = 16;  // a thread's failed calls take a second one, and the main thread has only the first
  Capture capture(options);
  capture.start();
  workload.run();
  const Snapshot calls = capture.stop().syscalls.value();

  std::int64_t partial_rows = 0;
  for (const auto& [key, row] : calls.rows) {
    if (key.overflow) continue;
    EXPECT_EQ(row.partial, row.histogram.count() != 10) << key.tid.value_or(0);
    partial_rows += row.partial ? 1 : 0;
  }
  EXPECT_GT(partial_rows, 0);
}

TEST(HostManyThreads, FiftyThousandInBurstsAllHaveExactRows) {
  const Report report =
      trace_command({"syscalls", "--by", "thread", "--syscall", "getppid", "-i", "0"}, workload_command(waves(5)))
          .summary;

  // A tid that is used again has one row for both of its threads.
  EXPECT_EQ(report.total().count, 500'000);
  for (const ReportRow& row : report.rows) ASSERT_TRUE(row.key.tid && row.count % 10 == 0) << row.count;
}

}  // namespace
}  // namespace waitscope::test
