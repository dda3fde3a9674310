// What a verdict may claim, and about whom.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "analysis/compare.hpp"
#include "analysis/findings.hpp"
#include "analysis/reporter.hpp"
#include "support/snapshot_builder.hpp"
#include "support/trace_builder.hpp"
#include "timeline/slice.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

RecordingReport report_on(const TraceBuilder& trace, TraceBuilder::Time end, TraceBuilder::Time from = {}) {
  Timeline timeline;
  Reporter reporter(timeline, 3);
  const auto slice = make_slice(timeline, from.count(), end.count());
  trace.play(from > 0ms ? static_cast<EventSink&>(*slice) : timeline, end);
  return reporter.report();
}

/// In the order of the text.
std::string all_said(const Findings& findings) {
  std::string text = fmt::to_string(fmt::join(findings.summary, " "));
  for (const Finding& finding : findings.list) text += (text.empty() ? "" : " ") + finding.text;
  return text;
}

/// The traced process "api" is on the CPU from the start.
TraceBuilder traced_api() {
  TraceBuilder trace;
  trace.header().scope.pids = {7};
  trace.thread(7, "api").wake(7, 0ms, WakeKind::wakeup_new).run(7, 0ms);
  return trace;
}

TraceBuilder api_on_a_lock() {
  return traced_api().enter(7, 45ms, "flock").sleep(7, 45ms).wake(7, 700ms).run(7, 700ms).leave(7, 700ms);
}

TEST(Verdict, SleepIsNotJudgedAndComesFirst) {
  const RecordingReport report = report_on(api_on_a_lock(), 1s);
  for (const Findings& findings : {report.findings, diagnose(report.programs), diagnose(report.calls)}) {
    EXPECT_THAT(findings.summary,
                ElementsAre(StartsWith("Not judged: 655 ms asleep"), StartsWith("Ruled out: "),
                            StartsWith("Try: `waitscope why` tells idle from stalled; `waitscope stacks` ")));
    EXPECT_FALSE(findings.is_all_clear);
  }
  EXPECT_THAT(report.findings.summary.at(0), HasSubstr("mostly in flock"));
}

TEST(Verdict, WhatAFilterLeavesOutIsNotJudged) {
  TraceBuilder by_call = traced_api().enter(7, 1ms, "getpid").leave(7, 2ms);
  TraceBuilder by_cpu = by_call;
  by_call.header().scope.syscalls = select_syscalls({"getpid"});
  by_cpu.header().scope.cpus = {0};
  const auto rest = StartsWith("Ruled out for the rest: ");

  EXPECT_THAT(diagnose(report_on(by_call, 1s).calls).summary, ElementsAre(HasSubstr("--syscall leaves out"), rest));
  EXPECT_THAT(report_on(by_cpu, 1s).findings.summary, ElementsAre(HasSubstr("-C leaves out"), rest));
}

TEST(Verdict, ASliceOfAThrottledWaitBlamesNoBystander) {
  TraceBuilder trace = traced_api();
  trace.thread(8, "bystander").thread(7, "api", 0, "/shop").wake(8, 9ms).run(8, 10ms);
  trace.run(7, 100ms, SWITCH_SLEEPING, 90'000'000);

  for (const auto& [from, to] : {std::pair(20ms, 80ms), std::pair(20ms, 110ms)}) {
    EXPECT_THAT(all_said(report_on(trace, to, from).findings), AllOf(HasSubstr("quota"), Not(HasSubstr("bystander"))));
  }
}

TEST(Verdict, OnlyThreadsThatNeverSleptAreHealthy) {
  const RecordingReport report = report_on(traced_api().enter(7, 1ms, "getpid").leave(7, 2ms), 1s);
  EXPECT_THAT(report.findings.summary, ElementsAre(StartsWith("Healthy: ")));
  EXPECT_TRUE(report.findings.is_all_clear);
  EXPECT_THAT(all_said(diagnose(report.calls)), StartsWith("Ruled out: calls that")) << "they are not all of its time";
}

TEST(Verdict, AFindingThatExplainsLittleLeavesTheSleepOpen) {
  Snapshot run = ten_seconds();
  run.scope.pids = {7};
  threads_named(run, "api").spends(STATE_ASLEEP, 9s).waits_for(10, 4ms, backup_job());
  EXPECT_EQ(diagnose(run).list.size(), 1U);
  EXPECT_THAT(diagnose(run).unjudged, StartsWith("Not judged: 9 s asleep"));
  threads_named(run, "api").waits_for(250, 4ms, backup_job());
  EXPECT_EQ(diagnose(run).unjudged, "");
}

TEST(Verdict, BlockingBelowTheThresholdIsNotRuledOut) {
  Snapshot run = ten_seconds();
  run.scope.pids = {7};
  threads_named(run, "api").spends(STATE_RUNNING, 9s).spends(STATE_BLOCKED, 655ms);
  EXPECT_THAT(diagnose(run).summary, ElementsAre("Too little for a finding: 655 ms blocked.", Not(HasSubstr("disk"))));
}

TEST(Verdict, AStalledCallLeadsAReportThoughOthersOfItsNameSlept) {
  TraceBuilder trace = traced_api();
  trace.enter(7, 1ms, "read").sleep(7, 1ms).wake(7, 5s).run(7, 5s).leave(7, 5s);
  trace.enter(7, 6s, "read").block(7, 6s).wake(7, 6655ms).run(7, 6655ms).leave(7, 6655ms);
  EXPECT_EQ(all_said(report_on(trace, 10s).findings), "One read by api (tid 7) was blocked for 655 ms.");
}

TraceBuilder api_behind_a_holder(TraceBuilder::Time held) {
  TraceBuilder trace = traced_api();
  trace.thread(8, "holder").enter(7, 1ms, "futex").sleep(7, 1ms).in("main;pthread_mutex_lock;futex_wait_[k]");
  trace.wake(8, 1ms, WakeKind::wakeup_new).run(8, 1ms).wake(7, 1ms + held, WakeKind::waking).by(Waker::task);
  return trace.wake(7, 1ms + held).run(7, 1ms + held, SWITCH_SLEEPING).leave(7, 1ms + held);
}

TEST(Verdict, AHoldUpIsAFindingAndAChange) {
  const RecordingReport report = report_on(api_behind_a_holder(655ms), 1s);
  EXPECT_EQ(all_said(report.findings), "api (tid 7) was held up by holder (tid 8) for 655 ms in futex.");
  EXPECT_EQ(compare_reports(report_on(api_behind_a_holder(1ms), 1s), report).changes.at(0).text,
            "api: time held up by other threads rose from 0 s to 655 ms per second.");
}

TEST(Verdict, AComparisonSaysWhatBecameOfSleep) {
  EXPECT_THAT(compare_reports(report_on(traced_api(), 1s), report_on(api_on_a_lock(), 1s)).summary,
              AllOf(HasSubstr("nothing changed beyond noise in waits for a CPU"), HasSubstr("Not judged: sleep"),
                    HasSubstr("from 0 s (0% of the threads' time) to 655 ms")));
}

TEST(Verdict, ASliceInsideABlockedCallIsBlocked) {
  TraceBuilder trace = traced_api();
  trace.enter(7, 1ms, "fsync").block(7, 1ms).wake(7, 1s).run(7, 1s).block(7, 1s).wake(7, 3s).run(7, 3s).leave(7, 3s);
  trace.block(7, 3100ms);
  EXPECT_EQ(all_said(diagnose(report_on(trace, 2s, 500ms).calls)),
            "api (tid 7) has been blocked for 1.5 s, in fsync, which began before the trace and has not returned.");
  EXPECT_EQ(all_said(diagnose(report_on(trace, 3150ms, 500ms).calls)),
            "api (tid 7) was blocked for 2.5 s, in fsync, which began before the trace.");
}

TEST(Verdict, ACallThatIsStillAsleepIsListedAndNotJudged) {
  for (const auto from : {0ms, 100ms}) {
    const Snapshot calls = report_on(traced_api().enter(7, 45ms, "flock").sleep(7, 45ms), 700ms, from).calls;
    ASSERT_EQ(calls.open_calls.count, 1U);
    EXPECT_EQ(calls.open_calls.longest.at(0).is_inherited, from > 0ms);
    EXPECT_THAT(all_said(diagnose(calls)),
                StartsWith(fmt::format("Not judged: {} ms asleep, mostly in flock", from > 0ms ? 600 : 655)));
  }
}

TEST(Verdict, ACallThatAThreadWasFoundInEndsWhenItNextRuns) {
  TraceBuilder trace;
  trace.header().scope.pids = {7};
  trace.add(0ms, trace.thread(7, "api").id_of(7), TaskFound{STATE_ASLEEP, find_syscall(Abi::x86_64, "futex")});
  EXPECT_THAT(all_said(diagnose(report_on(trace, 1s, 400ms).calls)), HasSubstr("600 ms asleep, mostly in futex"));
  const Snapshot calls = report_on(trace.wake(7, 900ms).run(7, 900ms), 1s).calls;
  EXPECT_EQ(calls.open_calls.count, 0U);
  EXPECT_THAT(all_said(diagnose(calls)), HasSubstr("900 ms asleep, mostly in futex"));
}

TEST(Verdict, ACrowdOfShortProcessesHidesNoVictim) {
  const auto report_after_crowd = [](TraceBuilder::Time starved) {
    TraceBuilder trace;
    TraceBuilder::Time now{};
    for (std::int32_t pid = 100; pid < 17'100; ++pid, now += 20us) {
      trace.thread(pid, "true").wake(pid, now, WakeKind::wakeup_new).run(pid, now).exit(pid, now + 10us);
    }
    trace.thread(20'000, "api").thread(20'001, "hog").run(20'001, now).wake(20'000, now, WakeKind::wakeup_new);
    return report_on(trace.run(20'000, now + starved, SWITCH_SLEEPING), 2s);
  };
  const RecordingReport report = report_after_crowd(1s);
  EXPECT_THAT(all_said(report.findings), StartsWith("api waited 1 s"));
  EXPECT_THAT(compare_reports(report_after_crowd(1ms), report).changes.at(0).text, StartsWith("api: waiting"));
}

TEST(Verdict, TheOverflowRowIsNobody) {
  Snapshot run = ten_seconds();
  run.scope.pids = {7};
  RowBuilder(run.row({.overflow = true})).waits_for(1000, 4ms, backup_job()).spends(STATE_BLOCKED, 3s);
  threads_named(run, "api").waits(1, 1ms, CAUSE_IDLE);
  EXPECT_THAT(all_said(diagnose(run)), AllOf(StartsWith("The traced threads waited 4 s"), Not(HasSubstr("overflow"))));
}

TEST(Verdict, ACommandGoesByWhatWaited) {
  Snapshot run = ten_seconds();
  run.scope.command = {"taskset", "-c", "0", "./api"};
  threads_named(run, "taskset").waits_for(1, 4ms, backup_job());
  threads_named(run, "api").waits_for(1000, 4ms, backup_job());
  EXPECT_THAT(diagnose(run).list.at(0).text, StartsWith("api waited 4 s"));
  threads_named(run, "gzip").waits_for(500, 4ms, backup_job());
  EXPECT_THAT(diagnose(run).list.at(0).text, StartsWith("api and the rest of the command waited 6 s"));
}

TEST(Verdict, OnlyOneThreadsTimeIsAShareOfTheRun) {
  const auto verdict_on = [](const RowKey& key) {
    Snapshot run = ten_seconds();
    RowBuilder(run.row(key)).spends(STATE_RUNNING, 1s).waits_for(750, 4ms, backup_job());
    return diagnose(run).list.at(0).text;
  };
  EXPECT_THAT(verdict_on({.tid = 7}), HasSubstr("3 s for a CPU, 30% of 10 s."));
  EXPECT_THAT(verdict_on({.pid = 7}), HasSubstr("3 s for a CPU in 10 s, 75% of its threads' runnable time."));
}

TEST(Verdict, JobsThatWaitForEachOtherNeedCpusNotFewerJobs) {
  const auto remedy_for = [](std::chrono::seconds ran) {
    Snapshot run = ten_seconds();
    threads_named(run, "cc1").spends(STATE_RUNNING, ran).waits(5000, 4ms, CAUSE_OWN);
    return diagnose(run).list.at(0).remedy;
  };
  EXPECT_THAT(remedy_for(20s), StartsWith("add CPUs"));
  EXPECT_THAT(remedy_for(10s), StartsWith("allow it more CPUs"));
}

TEST(Verdict, HeavyLossIsInEveryHeadline) {
  TraceBuilder trace = traced_api().run(9, 1ms).run(7, 500ms, SWITCH_SLEEPING);
  const RecordingReport whole = report_on(trace, 1s);
  EXPECT_THAT(all_said(whole.findings), StartsWith("api waited"));
  const RecordingReport holed = report_on(trace.add(600ms, no_task, Loss{LossReason::ring_full, 5000}), 1s);
  trace.header().scope.command = {"api"};
  for (const std::string& headline : {all_said(holed.findings), all_said(report_on(trace, 1s).findings),
                                      all_said(diagnose(holed.programs)), compare_reports(holed, whole).summary}) {
    EXPECT_THAT(headline, StartsWith("Many events were lost"));
  }
}

}  // namespace
}  // namespace waitscope::test
