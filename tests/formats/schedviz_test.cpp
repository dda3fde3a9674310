#include <gmock/gmock.h>

#include <algorithm>

#include "analysis/aggregator.hpp"
#include "base/error.hpp"
#include "base/file_io.hpp"
#include "formats/readers.hpp"
#include "formats/write_trace.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Archive valid_archive_of(const TraceBuilder& trace) {
  Archive archive = check_archive(archive_members_of(trace));
  EXPECT_THAT(archive.violations, IsEmpty());
  return archive;
}

std::vector<std::uint64_t> times_in(const Archive& archive) {
  std::vector<std::uint64_t> times;
  for (const ArchiveEvent& event : archive.events) times.push_back(event.time_ns - trace_start_ns);
  return times;
}

/// "0>7" for a switch, and "0~7" for a bridge.
std::vector<std::string> switches_in(const Archive& archive, std::uint32_t cpu = 0) {
  std::vector<std::string> switches;
  for (const ArchiveEvent& event : archive.events) {
    if (event.name != "sched_switch" || event.cpu != cpu) continue;
    switches.push_back(std::to_string(event.number("prev_pid")) + (event.is_bridge ? "~" : ">") +
                       std::to_string(event.number("next_pid")));
  }
  return switches;
}

TEST(SchedvizArchive, EveryEventPrintsAsTheKernelsDoes) {
  TraceBuilder trace(2);
  trace.thread(7, "api").wake(7, 1us, WakeKind::wakeup_new).run(7, 2us);
  trace.enter(7, 3us, "write", {1, 0xffff'8000'0000'0000, 3, 4, 5, 6}).leave(7, 4us, -11).block(7, 5us);
  trace.wake(7, 6us, WakeKind::waking).migrate(7, 7us, 0, 1).on(1).wake(7, 8us).run(7, 9us).run(8, 10us);

  const Archive archive = valid_archive_of(trace);
  std::vector<std::string> lines;
  for (const ArchiveEvent& event : archive.events) {
    lines.push_back(std::to_string(event.pid) + " " + event.name + ": " + archive.printed(event));
  }
  EXPECT_THAT(lines, ElementsAre("0 sched_wakeup_new: comm=api pid=7 prio=120 target_cpu=000",
                                 "0 sched_switch: prev_comm=swapper/0 prev_pid=0 prev_prio=120 prev_state=R ==> "
                                 "next_comm=api next_pid=7 next_prio=120",
                                 "7 sys_enter: NR 1 (1, ffff800000000000, 3, 4, 5, 6)", "7 sys_exit: NR 1 = -11",
                                 "7 sched_switch: prev_comm=api prev_pid=7 prev_prio=120 prev_state=D ==> "
                                 "next_comm=swapper/0 next_pid=0 next_prio=120",
                                 "0 sched_waking: comm=api pid=7 prio=120 target_cpu=000",
                                 "0 sched_migrate_task: comm=api pid=7 prio=120 orig_cpu=0 dest_cpu=1",
                                 "0 sched_wakeup: comm=api pid=7 prio=120 target_cpu=001",
                                 "0 sched_switch: prev_comm=swapper/1 prev_pid=0 prev_prio=120 prev_state=R ==> "
                                 "next_comm=api next_pid=7 next_prio=120",
                                 "7 sched_switch: prev_comm=api prev_pid=7 prev_prio=120 prev_state=R+ ==> "
                                 "next_comm=t8 next_pid=8 next_prio=120"));
}

TEST(SchedvizArchive, TimesSurviveEveryWidthOfDelta) {
  TraceBuilder trace;
  std::vector<std::uint64_t> times;
  std::int64_t now_ns = 0;
  for (int bits = 1; bits <= 60; ++bits) {
    for (const std::int64_t offset : {-1, 0}) {
      now_ns += (std::int64_t{1} << bits) + offset;
      trace.run(times.size() % 2 == 0 ? 7 : 8, TraceBuilder::Time(now_ns));
      times.push_back(static_cast<std::uint64_t>(now_ns));
    }
  }
  EXPECT_EQ(times_in(valid_archive_of(trace)), times);
}

TEST(SchedvizArchive, EqualTimesAreSpacedOnlyWhereTheyShareACpuOrAThread) {
  TraceBuilder trace(3);
  trace.on(0).wake(7, 10ns, WakeKind::wakeup, 1).on(1).run(7, 10ns).run(8, 10ns).on(2).run(9, 10ns).sleep(8, 20ns);
  EXPECT_THAT(times_in(valid_archive_of(trace)), ElementsAre(10, 10, 11, 12, 20));
}

TEST(SchedvizArchive, NamesFollowRenamesAndAreValidText) {
  TraceBuilder trace;
  trace.thread(7, "sh").run(7, 1us).thread(7, "данные-д\xd0").sleep(7, 2us);
  const Archive archive = valid_archive_of(trace);
  EXPECT_EQ(archive.events.at(0).text("next_comm"), "sh");
  EXPECT_EQ(archive.events.at(1).text("prev_comm"), "данные-д");
}

TEST(SchedvizArchive, AMissingSwitchIsBridgedAndReported) {
  TraceBuilder trace;
  trace.run(7, 1us).run(8, 2us).drop_last().sleep(8, 3us);
  Archive archive = valid_archive_of(trace);
  EXPECT_THAT(switches_in(archive), ElementsAre("0>7", "7~8", "8>0"));
  EXPECT_THAT(archive.files["stats/cpu0"], HasSubstr("\nbridges: 1\n"));
  EXPECT_THAT(archive.files["metadata.textproto"], HasSubstr("\n# bridges: 1\n"));
}

TEST(SchedvizArchive, AThreadWhoseSwitchOutWasLostNeitherMigratesNorRunsTwice) {
  TraceBuilder trace(2);
  trace.run(7, 1us).sleep(7, 2us).drop_last().on(1).migrate(7, 3us, 0, 1).wake(7, 4us).run(7, 5us);
  const Archive archive = valid_archive_of(trace);
  EXPECT_THAT(switches_in(archive, 0), ElementsAre("0>7", "7~0"));
  EXPECT_THAT(switches_in(archive, 1), ElementsAre("0>7"));
}

TEST(SchedvizArchive, ACpusFirstSwitchIsBridgedIfItsThreadCameFromElsewhere) {
  TraceBuilder trace(2);
  trace.migrate(7, 1us, 0, 1).on(1).run(7, 2us).drop_last().sleep(7, 3us).on(0).sleep(8, 4us);
  const Archive archive = valid_archive_of(trace);
  EXPECT_THAT(switches_in(archive, 1), ElementsAre("0~7", "7>0"));
  EXPECT_THAT(switches_in(archive, 0), ElementsAre("8>0"));
}

TEST(SchedvizArchive, AnExecThatSwapsTheTidsOfRunningThreadsKeepsBothChains) {
  TraceBuilder trace(2);
  trace.thread(7, "main").thread(8, "second", 7).on(0).run(7, 1us).on(1).run(8, 2us);
  trace.change_tid(8, 7, 3us).exit(8, 4us).sleep(7, 5us);
  const Archive archive = valid_archive_of(trace);
  EXPECT_THAT(switches_in(archive, 0), ElementsAre("0>7", "7~0", "0~8", "8>0"));
  EXPECT_THAT(switches_in(archive, 1), ElementsAre("0>8", "8~7", "7>0"));
}

TEST(SchedvizArchive, LossesAreReportedWithoutClipping) {
  TraceBuilder trace(2);
  trace.run(7, 1us)
      .add(2us, no_task, Loss{LossReason::ring_full, 40})
      .add(2us, no_task, Loss{LossReason::ring_full, 2});
  // Enough to fill the page that also has to hold the count.
  for (int i = 0; i < 200; ++i) trace.wake(8, 3us, WakeKind::waking);
  trace.on(1).add(4us, no_task, Loss{LossReason::probe_skipped, 5});

  Archive archive = valid_archive_of(trace);
  EXPECT_EQ(archive.events.at(1).lost_before, 42);
  EXPECT_EQ(std::ranges::count(archive.events, 0, &ArchiveEvent::lost_before), 200);
  EXPECT_THAT(archive.files["stats/cpu0"], AllOf(HasSubstr("entries: 201\n"), HasSubstr("lost ring_full: 42\n")));
  EXPECT_THAT(archive.files["stats/cpu1"], HasSubstr("lost probe_skipped: 5\n"));
  EXPECT_THAT(archive.files["metadata.textproto"], HasSubstr("# lost ring_full: 42\n# lost probe_skipped: 5\n"));
}

TEST(SchedvizArchive, ASourceWithOnlyWakingsStillShowsWakeups) {
  TraceBuilder trace;
  trace.header().facts = {.switches = true, .wakings = true};
  trace.wake(7, 1us, WakeKind::waking).run(7, 2us);
  const Archive archive = valid_archive_of(trace);
  EXPECT_EQ(archive.count("sched_wakeup"), 1U);
  EXPECT_FALSE(archive.files.contains("formats/raw_syscalls/sys_enter/format"));
}

TEST(SchedvizArchive, ThoseWakeupsHideNoWaitWhoseWakingCameEarly) {
  TraceBuilder trace(2);
  trace.header().facts = {.switches = true, .wakings = true};
  trace.on(0).run(7, 1us).on(1).run(8, 2us).wake(7, 10us, WakeKind::waking, 0);
  trace.on(0).run(9, 12us, SWITCH_SLEEPING).run(7, 62us, SWITCH_SLEEPING);
  const ScratchDir folder;
  write_trace(trace, folder / "a.tar.gz");

  Timeline timeline;
  Aggregator waits({});
  timeline.add_observer(waits);
  read_recording(folder / "a.tar.gz", timeline);
  EXPECT_EQ(waits.total().total().histogram.sum_ns(), 50'000U);
}

TEST(SchedvizArchive, TopologyCoversHolesAndCpusThatComeLater) {
  TraceBuilder trace;
  trace.header().cpus = {{.cpu = 0, .siblings = {0, 4}}, {.cpu = 4, .node = 1, .package = 2, .core = 3}};
  trace.on(0).run(7, 1us).on(300).run(8, 2us);
  Archive archive = valid_archive_of(trace);
  EXPECT_EQ(archive.files["topology/node0/cpu0/topology/thread_siblings_list"], "0,4\n");
  EXPECT_EQ(archive.files["topology/node1/cpu4/topology/physical_package_id"], "2\n");
  EXPECT_EQ(archive.files["topology/node1/cpu4/topology/core_id"], "3\n");
  EXPECT_EQ(archive.files["topology/node0/cpu300/topology/core_id"], "4\n");
  EXPECT_EQ(archive.files.at("traces/cpu4"), "");
  EXPECT_FALSE(archive.files.contains("traces/cpu1"));
  EXPECT_EQ(archive.events.at(1).cpu, 300U);
}

TEST(SchedvizArchive, ATraceWithoutSwitchesIsRefusedAndLeavesNoFile) {
  TraceBuilder trace;
  trace.header().facts = {.calls = true};
  trace.enter(7, 1us, "read").leave(7, 2us);
  const ScratchDir folder;
  EXPECT_THAT([&] { write_trace(trace, folder / "trace.tar.gz"); },
              testing::Throws<Error>(testing::Property(&Error::hint, HasSubstr("-e sched"))));
  EXPECT_TRUE(is_empty(folder.path()));
}

TEST(SchedvizArchive, AFullDiskIsReportedInItsOwnWords) {
  const auto writer = pick_format("", "schedviz").open("/dev/full", {});
  Timeline timeline;
  timeline.add_observer(*writer);
  random_schedule({.steps = 20'000}).play(timeline);
  EXPECT_THAT([&] { writer->commit(); }, testing::ThrowsMessage<Error>(HasSubstr("/dev/full")));
}

TEST(SchedvizArchive, TheSameEventsGiveTheSameBytes) {
  const ScratchDir folder;
  const std::uint64_t size = write_trace(random_schedule({}), folder / "a.tar.gz");
  write_trace(random_schedule({}), folder / "b.tar.gz");
  const std::string bytes = read_small_file(folder / "a.tar.gz").value_or("");
  EXPECT_EQ(bytes.size(), size);
  EXPECT_TRUE(bytes == read_small_file(folder / "b.tar.gz"));
  EXPECT_EQ(bytes.substr(4, 4), std::string(4, '\0')) << "the gzip header holds a time";
}

TEST(SchedvizArchive, RandomSchedulesComeBackEventForEvent) {
  for (const std::uint32_t cpus : {1U, 2U, 7U, 600U}) {
    SCOPED_TRACE(cpus);
    const TraceBuilder trace = random_schedule({.seed = cpus, .cpus = cpus, .steps = 6000});
    std::vector<std::pair<std::uint64_t, std::uint32_t>> played;
    for (const Event& event : trace.events()) {
      if (!std::holds_alternative<TaskUpdate>(event.payload)) played.emplace_back(event.time_ns, event.cpu);
    }
    std::vector<std::pair<std::uint64_t, std::uint32_t>> read;
    for (const ArchiveEvent& event : valid_archive_of(trace).events) read.emplace_back(event.time_ns, event.cpu);
    EXPECT_EQ(read, played);
  }
}

TEST(SchedvizArchive, DamagedSchedulesBreakNoRule) {
  for (std::uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const TraceBuilder trace = random_schedule({.seed = seed,
                                                .cpus = 1 + (seed % 4),
                                                .threads = 6,
                                                .steps = 400,
                                                .equal_times = true,
                                                .execs = seed % 3 == 0,
                                                .drop_percent = seed / 2});
    const Archive archive = valid_archive_of(trace);
    const auto entries = std::ranges::count_if(
        trace.events(), [](const Event& event) { return std::holds_alternative<CallEnter>(event.payload); });
    EXPECT_EQ(archive.count("sys_enter"), entries);
  }
}

}  // namespace
}  // namespace waitscope::test
