// What the command line cannot ask for: aggregating and recording at once, small tables and a reader that stops.
#include "capture/capture.hpp"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/syscall.h>

#include <future>
#include <numeric>

#include "analysis/aggregator.hpp"
#include "analysis/findings.hpp"
#include "formats/readers.hpp"
#include "formats/writers.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/workload.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

Syscall getppid_call() { return {native_abi(), SYS_getppid}; }
Syscall marked_call() { return {native_abi(), SYS_process_vm_readv}; }

std::string both_cpus() { return std::to_string(first_cpu()) + " " + std::to_string(last_cpu()); }

/// Runs a workload while reading the rings as the program does.
void run_while_reading(Workload& workload, Capture& capture) {
  std::future<Figures> finished = std::async(std::launch::async, [&] { return workload.run(); });
  while (finished.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    pollfd work{capture.poll_fd(), POLLIN, 0};
    poll(&work, 1, 10);
    capture.service();
  }
  finished.get();
}

/// Checks the order of a stream, and the arguments and results of the workloads' calls.
class StreamAudit : public EventSink {
 public:
  void begin(const StreamHeader& header) override { last_ns_ = header.start_ns; }
  void end(std::uint64_t end_ns) override { out_of_order += end_ns < last_ns_ ? 1 : 0; }

  void event(const Event& event) override {
    out_of_order += event.time_ns < std::exchange(last_ns_, event.time_ns) ? 1 : 0;
    if (const auto* entry = std::get_if<CallEnter>(&event.payload)) {
      std::array<std::uint64_t, 6> marks{};
      if (entry->call == marked_call()) std::iota(marks.begin(), marks.end(), entry->args[0]);
      ++((entry->call == marked_call() || entry->call == getppid_call()) && entry->args == marks ? calls : damaged);
    } else if (const auto* exit = std::get_if<CallExit>(&event.payload)) {
      const bool is_whole = exit->call == marked_call() ? exit->result == -EINVAL
                                                        : exit->call == getppid_call() && exit->result == getpid();
      ++(is_whole ? calls : damaged);
    } else if (const auto* loss = std::get_if<Loss>(&event.payload)) {
      lost[loss->reason] += loss->count;
    } else if (std::holds_alternative<Switch>(event.payload)) {
      ++switches[event.cpu];
    }
  }

  std::uint64_t calls = 0;  // entries and exits
  std::uint64_t damaged = 0;
  std::uint64_t out_of_order = 0;
  std::map<std::uint32_t, std::uint64_t> switches;
  Losses lost;

 private:
  std::uint64_t last_ns_ = 0;
};

void expect_same_rows(const Snapshot& kernel, const Snapshot& analysis) {
  std::size_t compared = 0;
  for (const auto& [key, row] : kernel.rows) {
    if (row.histogram.count() == 0) continue;
    SCOPED_TRACE(key.comm.value_or("") + " " + (key.syscall ? syscall_name(*key.syscall) : ""));
    ASSERT_TRUE(analysis.rows.contains(key));
    const Row& replayed = analysis.rows.at(key);
    EXPECT_EQ(row.histogram.count(), replayed.histogram.count());
    EXPECT_EQ(row.histogram.sum_ns(), replayed.histogram.sum_ns());
    EXPECT_EQ(row.histogram.max_ns(), replayed.histogram.max_ns());
    EXPECT_TRUE(row.histogram.buckets() == replayed.histogram.buckets());
    EXPECT_EQ(row.errnos, replayed.errnos);
    EXPECT_EQ(row.restarts, replayed.restarts);
    EXPECT_EQ(row.cause_ns[CAUSE_THROTTLED], replayed.cause_ns[CAUSE_THROTTLED]);
    ++compared;
  }
  EXPECT_GT(compared, 10U);
  EXPECT_EQ(kernel.total().histogram.count(), analysis.total().histogram.count());
}

std::vector<std::string> finding_texts(const Snapshot& snapshot) {
  std::vector<std::string> texts;
  for (const Finding& finding : diagnose(snapshot).list) texts.push_back(finding.text);
  return texts;
}

void expect_same_from_file(const std::string& path, const Snapshot& live) {
  Aggregator read({.kind = live.kind, .by = live.by});
  Timeline timeline;
  timeline.add_observer(read, true);
  EXPECT_TRUE(read_recording(path, timeline).notes.empty());
  EXPECT_TRUE(read.total().rows == live.rows);
  EXPECT_EQ(finding_texts(read.total()), finding_texts(live));
}

TEST(Capturing, TheAnalysisOfItsEventsAndOfTheirFileEqualsTheKernelsHistograms) {
  const ScratchCgroup cgroup;
  cgroup.set_quota(40'000, 50'000);
  Workload workload("calls 1000 + errors 10 + nap 20 500 + brief-naps 200 + ping-pong 300 " + both_cpus() +
                        " + futex-loop 300 + crowd 4 100 + forks 10 + threads 20 + signals 20 + restarted 2 + stopped"
                        " + thread-execs 5",
                    {.cgroup = &cgroup});
  const Grouping by_thread{{GroupKey::thread}};
  const Grouping by_call{{GroupKey::comm, GroupKey::syscall}};
  Aggregator waits({.kind = &wait_table, .by = by_thread});
  Aggregator calls({.kind = &call_table, .by = by_call});
  Timeline timeline;
  timeline.add_observer(waits, true);
  timeline.add_observer(calls);
  const ScratchDir folder;
  const std::string path = folder / "trace.wscope";
  const auto writer = pick_format(path).open(path, {});
  timeline.add_observer(*writer);

  Capture capture({.scope = {.cgroups = {cgroup.path()}},
                   .sched_by = by_thread,
                   .syscalls_by = by_call,
                   .record_sched = true,
                   .record_syscalls = true,
                   .ring_bytes = 16U << 20U});
  capture.start(&timeline);
  run_while_reading(workload, capture);
  capture.stop();

  ASSERT_EQ(capture.lost()[LossReason::ring_full], 0U);
  SCOPED_TRACE("missed switches: " + std::to_string(capture.lost()[LossReason::missed_switch]));
  expect_same_rows(capture.totals().sched.value(), waits.total());
  expect_same_rows(capture.totals().syscalls.value(), calls.total());
  writer->commit();
  expect_same_from_file(path, waits.total());
  expect_same_from_file(path, calls.total());
}

TEST(Capturing, AFullTableFoldsIntoTheOverflowRow) {
  Workload workload("team-calls 200 50");
  Capture capture({.scope = {.pids = {workload.pid()}, .syscalls = {getppid_call()}},
                   .syscalls_by = Grouping{{GroupKey::thread}},
                   .max_rows = 16});
  capture.start();
  workload.run();
  capture.stop();
  const Snapshot totals = capture.totals().syscalls.value();

  EXPECT_LE(totals.rows.size(), 17U);
  EXPECT_GE(totals.rows.at({.overflow = true}).histogram.count(), (200U - 16U) * 50U);
  EXPECT_EQ(totals.total().histogram.count(), 200U * 50U);
}

TEST(Capturing, WhatAStoppedReaderMissesIsCountedAndHistogramsStayExact) {
  constexpr std::uint64_t calls = 20'000;
  Workload workload("calls " + std::to_string(calls), {.name = "flood"});
  StreamAudit audit;
  Capture capture({.scope = {.pids = {workload.pid()}, .syscalls = {getppid_call()}},
                   .syscalls_by = Grouping{},
                   .record_syscalls = true,
                   .ring_bytes = 64U << 10U});
  capture.start(&audit);
  workload.run();
  capture.stop();
  const std::uint64_t dropped = capture.lost()[LossReason::ring_full];

  EXPECT_GT(audit.calls, 0U);
  EXPECT_GT(dropped, calls);
  EXPECT_EQ(audit.calls + dropped, 2 * calls);
  EXPECT_EQ(audit.lost[LossReason::ring_full], dropped);
  EXPECT_EQ(capture.totals().syscalls.value().total().histogram.count(), calls);
}

TEST(Capturing, EventsOfDifferentCpusComeInTimeOrder) {
  const auto rounds = static_cast<std::uint64_t>(scaled(5000, 1000));
  Workload workload("ping-pong " + std::to_string(rounds) + " " + both_cpus());
  StreamAudit audit;
  Capture capture({.scope = {.pids = {workload.pid()}}, .record_sched = true});
  capture.start(&audit);
  run_while_reading(workload, capture);
  capture.stop();

  EXPECT_EQ(audit.out_of_order, 0U);
  EXPECT_EQ(capture.lost()[LossReason::bad_record], 0U);
  for (const int cpu : {first_cpu(), last_cpu()})
    EXPECT_GT(audit.switches[static_cast<std::uint32_t>(cpu)], rounds / 10);
}

TEST(Capturing, ATimerStormDamagesNoRecordAndSkippedProbesAreCounted) {
  const auto calls = static_cast<std::uint64_t>(scaled(200'000, 10'000));
  Workload workload("timer-storm " + std::to_string(calls) + " " + std::to_string(scaled(50, 1000)) + " 400",
                    {.cpu = last_cpu()});
  StreamAudit audit;
  Capture capture({.scope = {.pids = {workload.pid()}, .syscalls = {marked_call()}},
                   .sched_by = Grouping{},
                   .syscalls_by = Grouping{},
                   .record_sched = true,
                   .record_syscalls = true,
                   .ring_bytes = 64U << 20U});
  const auto recursion_misses = [] {
    const std::vector<std::int64_t> counts = read_descriptor_fields(getpid(), "recursion_misses:");
    return static_cast<std::uint64_t>(std::accumulate(counts.begin(), counts.end(), std::int64_t{0}));
  };
  capture.start(&audit);
  const std::uint64_t misses_before = recursion_misses();
  run_while_reading(workload, capture);
  const std::uint64_t misses_during = recursion_misses() - misses_before;
  capture.stop();
  const Losses lost = capture.lost();

  EXPECT_EQ(audit.damaged, 0U);
  EXPECT_EQ(audit.out_of_order, 0U);
  EXPECT_EQ(lost[LossReason::bad_record], 0U);
  EXPECT_GE(lost[LossReason::probe_skipped], misses_during);
  EXPECT_LE(audit.calls, 2 * calls);
  EXPECT_GE(audit.calls + 2 * (lost[LossReason::probe_skipped] + lost[LossReason::ring_full]), 2 * calls);
  EXPECT_LE(lost[LossReason::probe_skipped], calls / 1000);
  EXPECT_GT(capture.totals().sched.value().total().histogram.count(), 100U);
}

}  // namespace
}  // namespace waitscope::test
