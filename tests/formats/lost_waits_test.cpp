// What viewers make of threads that were waiting when events were lost.
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "formats/write_trace.hpp"
#include "support/child.hpp"
#include "support/expected_figures.hpp"
#include "support/judged_schedule.hpp"
#include "support/trace_processor.hpp"

namespace waitscope::test::lost_waits {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

/// CPU 0's ring is full from 10 ms to 2 s. Then 7 and 8 were waiting for it, and 9 for CPU 1, which goes on. Meanwhile
/// 7 and 9 run there and exit, and 8 runs and goes to sleep. CPU 1 wakes 10 for it, which exits too.
TraceBuilder full_ring(bool is_told_late = false) {
  TraceBuilder trace(2);
  const auto wake = [&](std::int32_t tid, TraceBuilder::Time at, std::uint32_t cpu) {
    trace.wake(tid, at, WakeKind::waking, cpu).wake(tid, at, WakeKind::wakeup, cpu);
  };
  trace.on(1).run(6, 1ms);
  trace.on(0).run(7, 1ms).run(5, 4ms);
  wake(8, 6ms, 0);
  wake(9, 7ms, 1);
  wake(5, 10ms, 0);
  trace.on(1);
  if (!is_told_late) wake(10, 1s, 0);
  trace.on(0);
  if (!is_told_late) trace.add(2s, no_task, Loss{LossReason::ring_full, 99});
  trace.add(3s, trace.id_of(8), Gap{});
  wake(8, 3s, 0);
  trace.run(8, 3s + 1ms, SWITCH_SLEEPING).sleep(8, 4s);
  if (is_told_late) trace.add(4s, no_task, Loss{LossReason::ring_full, 99});
  trace.on(1).sleep(6, 9s);
  return trace;
}

/// In whole milliseconds, with a wait that never ends lasting as long as the trace.
std::map<std::int64_t, std::int64_t> waited_ms(std::vector<JudgedEvent> events) {
  std::ranges::sort(events, {}, &JudgedEvent::time_ns);
  const std::int64_t end_ns = events.back().time_ns;
  for (const std::int64_t tid : {7, 8, 9, 10}) events.push_back({end_ns, "sched_switch", tid});
  std::map<std::int64_t, std::int64_t> waited;
  for (const auto& [tid, total] : totals_of(events, WaitsFrom::wakeup).waits) {
    if (tid >= 7) waited[tid] = (total.ns + 500'000) / 1'000'000;
  }
  return waited;
}

const std::map<std::int64_t, std::int64_t> until_the_gap{{7, 6}, {8, 5}, {9, 3}, {10, 0}};

TEST(LostWaits, EndWhereTheEventsStopInSchedviz) {
  const Archive archive = check_archive(archive_members_of(full_ring()));
  EXPECT_THAT(archive.violations, IsEmpty());
  EXPECT_EQ(waited_ms(judged_events(archive)), until_the_gap);
}

TEST(LostWaits, EndThereAlsoIfAThreadsGapIsToldBeforeTheLoss) {
  const Archive archive = check_archive(archive_members_of(full_ring(true)));
  EXPECT_THAT(archive.violations, IsEmpty());
  const auto waited = waited_ms(judged_events(archive));
  EXPECT_EQ(waited.at(7), 6);
  EXPECT_EQ(waited.at(8), 5);
}

TEST(LostWaits, OneMissedSwitchCutsNoOtherThreadsWait) {
  TraceBuilder trace;
  trace.run(5, 1ms).wake(7, 2ms).wake(8, 3ms);
  trace.add(5ms, trace.id_of(7), Gap{}).run(7, 5ms).run(8, 9ms, SWITCH_SLEEPING);
  const auto waited = waited_ms(judged_events(check_archive(archive_members_of(trace))));
  EXPECT_EQ(waited.at(7), 1);
  EXPECT_EQ(waited.at(8), 6);
}

TEST(LostWaits, EndWhereTheEventsStopInTraceCmd) {
  const ScratchDir folder;
  write_trace(full_ring(), folder / "trace.dat");
  const Outcome report = run_program({"trace-cmd", "report", "-R", "-t", folder / "trace.dat"});
  EXPECT_EQ(waited_ms(judged_events(report.out)), until_the_gap);
}

TEST(LostWaits, EndWhereTheEventsStopInPerfetto) {
  if (!has_trace_processor()) GTEST_SKIP() << trace_processor_missing;
  const std::string query =
      "select tid, cast(round(sum(iif(dur < 0, trace_end() - ts, dur)) / 1e6) as int) from thread_state "
      "join thread using (utid) where state in ('R', 'R+') and tid >= 7 group by tid";
  const ScratchDir folder;
  const auto waited_in = [&](const char* name) {
    write_trace(full_ring(), folder / name);
    return open_in_perfetto(folder / name, {{"waited", query}}).answers.at("waited");
  };
  EXPECT_THAT(waited_in("trace.pftrace"), ElementsAre("7|6", "8|5", "9|3", "10|0"));
  EXPECT_THAT(waited_in("trace.json"), ElementsAre("7|6", "8|5", "9|3", "10|0"));
  // Perfetto does not sort text, so there they end at CPU 1's last line before the mark.
  EXPECT_THAT(waited_in("trace.txt"), ElementsAre("7|996", "8|995", "9|993", "10|0"));
}

TEST(LostWaits, MakeNoFiguresWhenReadBack) {
  const ScratchDir folder;
  write_trace(full_ring(), folder / "trace.wscope");
  const auto waits = figures_of(folder / "trace.wscope").under("/waits");
  EXPECT_EQ(waits.at("/waits/8/sum_ns"), 1'000'000);
  for (const char* name : {"trace.tar.gz", "trace.dat", "trace.txt"}) {
    write_trace(full_ring(), folder / name);
    const RecordingFigures figures = figures_of(folder / name);
    EXPECT_EQ(figures.under("/waits").size(), waits.size()) << name;
    EXPECT_EQ((figures.values.at("/waits/8/sum_ns") + 500) / 1000, 1000) << name;
    EXPECT_EQ(figures.lost.total(), 99) << name;
  }
}

}  // namespace
}  // namespace waitscope::test::lost_waits
