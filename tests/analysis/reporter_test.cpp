#include "analysis/reporter.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/compare.hpp"
#include "analysis/findings.hpp"
#include "base/error.hpp"
#include "support/trace_builder.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {
namespace {

using namespace std::chrono_literals;
using test::TraceBuilder;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using Time = TraceBuilder::Time;

constexpr std::uint64_t ns_in(Time time) { return static_cast<std::uint64_t>(time.count()); }

RecordingReport reported(const TraceBuilder& trace, Time end = {}, std::size_t worst_count = 3) {
  Timeline timeline;
  Reporter reporter(timeline, worst_count);
  trace.play(timeline, end);
  return reporter.report();
}

/// The wall time, and the threads' time.
std::pair<Time, Time> idle_overlap_of(const TraceBuilder& trace) {
  const IdleBesideWaits idle = reported(trace).idle_beside_waits.value_or(IdleBesideWaits{1, 1});
  return {Time(idle.wall_ns), Time(idle.waited_ns)};
}

std::pair<Time, Time> overlap(Time wall, Time waited) { return {wall, waited}; }

/// Thread 9 holds CPU 0 from the start. CPU 1 is idle from 10 ms.
TraceBuilder one_busy_cpu() {
  TraceBuilder trace(2);
  trace.run(9, 0ms).on(1).run(20, 0ms).sleep(20, 10ms).on(0);
  return trace;
}

TEST(Reporter, KeepsTheWorstWaitsAndBlamesByName) {
  TraceBuilder trace;
  trace.thread(7, "api", 7, "/shop").thread(9, "backup", 9, "/batch").thread(10, "backup", 10, "/batch");
  Time now = 0ms;
  for (const Time wait : {3ms, 40ms, 1ms, 20ms, 20ms, 5ms}) {
    trace.run(wait == 20ms ? 10 : 9, now).wake(7, now).run(7, now + wait, SWITCH_SLEEPING).sleep(7, now + 50ms);
    now += 100ms;
  }
  const RecordingReport report = reported(trace);
  const auto ended = [](Time at) { return Field(&SlowSpan::end_ns, test::trace_start_ns + ns_in(at)); };
  EXPECT_THAT(report.worst_waits, ElementsAre(ended(140ms), ended(320ms), ended(420ms)));
  EXPECT_THAT(report.worst_waits[0].culprits,
              ElementsAre(Culprit{"backup", "/batch", 9, 0, ns_in(40ms), 0, 0, test::switched_standing}));
  ASSERT_EQ(report.delays.size(), 1);
  EXPECT_EQ(report.delays[0].victim, "api");
  EXPECT_EQ(report.delays[0].culprit,
            (Culprit{"backup", "/batch", std::nullopt, 0, ns_in(89ms), 0, 0, test::switched_standing}));
  EXPECT_FALSE(report.idle_beside_waits);
}

TEST(Reporter, KeepsOnlyTheHeaviestDelays) {
  constexpr int pairs = RecordingReport::max_delays + 5;
  TraceBuilder trace;
  for (int tid = 10; tid < 10 + pairs; ++tid) {
    const Time now = tid * 1s;
    trace.run(9, now).wake(tid, now).run(tid, now + tid * 1us, SWITCH_SLEEPING).exit(tid, now + 100ms);
  }
  const RecordingReport report = reported(trace);
  EXPECT_EQ(report.delay_count, pairs);
  ASSERT_EQ(report.delays.size(), RecordingReport::max_delays);
  EXPECT_EQ(report.delays[0].victim, "t10014");
  EXPECT_EQ(report.delays.back().victim, "t15");
}

TEST(Reporter, ASleepingCallIsNotAmongTheWorst) {
  TraceBuilder trace;
  trace.run(7, 0ms).enter(7, 1ms, "poll").sleep(7, 2ms).wake(7, 500ms).run(7, 500ms).leave(7, 501ms);
  trace.enter(7, 510ms, "fsync").block(7, 511ms).wake(7, 700ms).run(7, 700ms).leave(7, 701ms);
  const RecordingReport report = reported(trace, {}, 1);
  EXPECT_THAT(report.worst_calls, ElementsAre(Field(&SlowSpan::ns, ns_in(191ms))));
  EXPECT_THAT(report.findings.list, Contains(Field(&Finding::text, HasSubstr("fsync took 191 ms"))));
  EXPECT_THAT(report.findings.summary, IsEmpty());
}

TEST(Reporter, ACallThatIsStuckIsNoAllClear) {
  const auto findings_of = [](const TraceBuilder& trace) { return diagnose(reported(trace, 900ms).calls).list; };
  TraceBuilder trace;
  trace.run(7, 0ms).enter(7, 1ms, "fsync").block(7, 2ms).wake(7, 802ms).run(7, 802ms).block(7, 850ms);
  EXPECT_THAT(
      findings_of(trace),
      ElementsAre(Field(&Finding::text, "t7 (tid 7) has been blocked for 850 ms, in fsync, which has not returned.")));
  Snapshot asleep = reported(trace.wake(7, 860ms).run(7, 860ms).sleep(7, 861ms), 900ms).calls;
  EXPECT_THAT(diagnose(asleep).list, ElementsAre(Field(&Finding::text, HasSubstr("blocked for 810 ms"))));
  asleep.final = false;
  EXPECT_THAT(diagnose(asleep).list, IsEmpty()) << "or every later interval would repeat it";

  TraceBuilder unseen;
  unseen.run(7, 0ms).block(7, 2ms);
  EXPECT_THAT(findings_of(unseen), IsEmpty()) << "it may be a kernel thread";
  unseen.header().scope.tids = {7};
  EXPECT_THAT(findings_of(unseen),
              ElementsAre(Field(&Finding::text, HasSubstr("blocked for 898 ms, outside any call"))));
}

TEST(Reporter, WithoutWakeupsNothingIsRuledOutThatCannotBeSeen) {
  TraceBuilder trace;
  trace.header().facts = {.switches = true};
  const RecordingReport report = reported(trace.run(7, 0ms).run(9, 1ms).run(7, 200ms));
  EXPECT_THAT(report.findings.list, ElementsAre(Field(&Finding::ruled_out, "")));
  EXPECT_THAT(report.notes, Contains(HasSubstr("wakeup latency is missing")));
}

TEST(Reporter, WithoutCgroupsManyProcessesOfOneNameAreOneCulprit) {
  TraceBuilder trace;
  trace.header().facts = {.switches = true, .wakeups = true};
  trace.thread(7, "api", 7, "").wake(7, 0ms);
  for (int job = 0; job < 20; ++job) trace.thread(100 + job, "cc", 0, "").run(100 + job, job * 1ms, SWITCH_SLEEPING);
  const RecordingReport report = reported(trace.run(7, 20ms, SWITCH_SLEEPING));
  ASSERT_EQ(report.delays.size(), 1);
  EXPECT_EQ(report.delays[0].culprit.ns, ns_in(20ms));
  EXPECT_EQ(report.programs.total().cause_ns[CAUSE_OTHER], ns_in(20ms));
}

TEST(IdleOverlap, WaitsThatOverlapCountOnceInWallTime) {
  TraceBuilder trace = one_busy_cpu();
  trace.wake(7, 20ms).wake(8, 25ms).run(7, 30ms, SWITCH_SLEEPING);
  trace.on(1).run(20, 32ms).sleep(20, 36ms).on(0).run(8, 40ms, SWITCH_SLEEPING);
  EXPECT_EQ(idle_overlap_of(trace), overlap(16ms, 21ms));
}

TEST(IdleOverlap, AWaitCountsUntilItsThreadMovesToTheIdleCpu) {
  EXPECT_EQ(idle_overlap_of(one_busy_cpu().wake(7, 20ms).on(1).migrate(7, 26ms, 0, 1).run(7, 27ms)), overlap(6ms, 6ms));
}

TEST(IdleOverlap, ThrottledTimeAndTimeOnAnIdleCpuDoNotCount) {
  EXPECT_EQ(idle_overlap_of(one_busy_cpu().wake(7, 20ms).run(7, 100ms, SWITCH_SLEEPING, ns_in(77ms))),
            overlap(3ms, 3ms));
  EXPECT_EQ(idle_overlap_of(one_busy_cpu().sleep(9, 15ms).wake(7, 20ms).run(7, 100ms)), overlap(0ms, 0ms));
}

TEST(IdleOverlap, ACpuIsNotIdleAcrossAGap) {
  TraceBuilder trace = one_busy_cpu();
  trace.wake(7, 20ms).on(1).add(24ms, idle_task, Gap{}).on(0).run(7, 50ms, SWITCH_SLEEPING);
  EXPECT_EQ(idle_overlap_of(trace), overlap(4ms, 4ms));
}

/// Every 100 ms, api waits behind cron and then behind backup, or is throttled, and then blocks in an fsync.
struct Service {
  std::int32_t pid = 7;
  int rounds = 20;
  Time behind_backup = 0ms;
  Time throttled = 0ms;
  Time blocked = 1ms;
  std::int64_t result = 0;
  std::optional<Facts> facts;

  RecordingReport report() const {
    const Limit limit{"/shop", 20'000, 100'000, "cpu.max"};
    TraceBuilder trace;
    if (facts) trace.header().facts = *facts;
    trace.thread(pid, "api", pid, "/shop").thread(pid + 1, "cron");
    if (behind_backup > 0ms) trace.thread(pid + 2, "backup");
    for (int round = 0; round < rounds; ++round) {
      Time now = round * 100ms;
      trace.run(pid + 1, now).wake(pid, now);
      now += 5ms;
      const Throttle throttle{&limit, test::trace_start_ns + ns_in(now + throttled)};
      if (behind_backup > 0ms) trace.run(pid + 2, now, SWITCH_SLEEPING);
      if (throttled > 0ms) trace.sleep(pid + 1, now).add(now + throttled, trace.id_of(pid), throttle);
      now += behind_backup + throttled;
      trace.run(pid, now, SWITCH_SLEEPING, ns_in(throttled)).enter(pid, now, "fsync").block(pid, now);
      now += blocked;
      trace.wake(pid, now).run(pid, now).leave(pid, now, result).sleep(pid, now + 1ms);
    }
    return reported(trace, rounds * 100ms);
  }
};

Comparison compared(const Service& before, const Service& after) {
  return compare_reports(before.report(), after.report());
}

std::vector<std::string> sentences_of(const Comparison& comparison) {
  std::vector<std::string> sentences;
  sentences.reserve(comparison.changes.size());
  for (const Change& change : comparison.changes) {
    sentences.push_back(std::string(verdict_names[static_cast<std::size_t>(change.verdict)]) + " " + change.text +
                        (change.why.empty() ? "" : " " + change.why));
  }
  return sentences;
}

TEST(Compare, OtherPidsAnotherLengthAndNoiseAreNoChange) {
  const Comparison comparison = compared({}, {.pid = 700, .rounds = 60, .behind_backup = 500us, .blocked = 1200us});
  EXPECT_THAT(sentences_of(comparison), IsEmpty());
  EXPECT_THAT(comparison.summary, HasSubstr("nothing changed"));
}

TEST(Compare, NamesTheCulpritBehindAChangeInEitherDirection) {
  const Service noisy{.pid = 700, .rounds = 40, .behind_backup = 40ms};
  EXPECT_THAT(sentences_of(compared({}, noisy)),
              ElementsAre("worse api: waiting for a CPU rose from 50 ms to 450 ms per second (9.0x). "
                          "time behind backup went from 0 s to 400 ms per second.",
                          "new backup: it ran 400 ms and waited 0 s per second."));
  EXPECT_THAT(sentences_of(compared(noisy, {})),
              ElementsAre("better api: waiting for a CPU fell from 450 ms to 50 ms per second (9.0x). "
                          "time behind backup went from 400 ms to 0 s per second.",
                          HasSubstr("gone backup")));
}

TEST(Compare, NamesAQuotaOnlyIfBothFilesKnowQuotas) {
  const Service limited{.throttled = 60ms};
  EXPECT_THAT(
      sentences_of(compared({}, limited)),
      ElementsAre(HasSubstr("0 s to 600 ms per second. The limit that it met was none, and is 20 ms per 100 ms")));
  const Comparison blind = compared({.facts = Facts{.switches = true, .wakeups = true}}, limited);
  EXPECT_THAT(sentences_of(blind), ElementsAre(HasSubstr("on an idle CPU or throttled went from 0 s to 600 ms")));
  EXPECT_THAT(blind.notes, Contains(HasSubstr("no syscalls")));
}

TEST(Compare, NamesTheStateOrErrorBehindASyscallsChange) {
  EXPECT_THAT(sentences_of(compared({}, {.blocked = 30ms, .result = -5})),
              ElementsAre("worse api: time blocked rose from 10 ms to 300 ms per second (30x).",
                          "worse fsync: busy time rose from 1 ms to 30 ms per call (30x). "
                          "time blocked went from 1 ms to 30 ms per call.",
                          "worse fsync: failures rose from 0.0% to 100.0% of calls. "
                          "EIO went from 0.0% to 100.0% of calls."));
}

TEST(Compare, TimeThatWasLostIsNoImprovement) {
  const Service whole{.behind_backup = 40ms};
  TraceBuilder gapped;
  gapped.thread(7, "api", 7, "/shop").thread(9, "backup").run(9, 0ms).wake(7, 0ms).run(7, 45ms, SWITCH_SLEEPING);
  gapped.sleep(7, 46ms).add(1999ms, no_task, Loss{LossReason::ring_full, 300}).add(1999ms, no_task, Gap{});
  const Comparison comparison = compare_reports(whole.report(), reported(gapped, 2000ms));
  EXPECT_THAT(sentences_of(comparison), IsEmpty());
  EXPECT_THAT(comparison.notes, Contains(HasSubstr("lost many events")));
}

TEST(Compare, NamesASyscallThatOnlyOneFileHas) {
  const auto log_of = [](bool has_more) {
    TraceBuilder log;
    log.header().facts = {.calls = true};
    for (Time now = 0ms; now < 1s; now += 10ms) {
      log.enter(7, now, "write").leave(7, now + 10us);
      if (!has_more) continue;
      log.enter(7, now + 20us, "getpid").leave(7, now + 30us).enter(7, now + 40us, "openat").leave(7, now + 50us, -13);
      log.enter(7, now + 1ms, "fsync").leave(7, now + 9ms);
    }
    return reported(log, 1s);
  };
  EXPECT_THAT(sentences_of(compare_reports(log_of(false), log_of(true))),
              ElementsAre("new fsync: 100 calls, taking 800 ms per second.", "new openat: 100 calls; 100 failed."));
  EXPECT_THAT(sentences_of(compare_reports(log_of(true), log_of(false))),
              Contains("gone fsync: 100 calls in the baseline, taking 800 ms per second."));
}

TEST(Compare, LeavesOutWhatOnlyOneFileCanTell) {
  const Service untimed{.facts = Facts{.calls = true, .times = false}};
  EXPECT_THAT(sentences_of(compared(untimed, {.behind_backup = 40ms, .blocked = 30ms})), IsEmpty());
  EXPECT_FALSE(compared(untimed, {}).baseline.duration_ns);
  EXPECT_THROW(compared({.facts = Facts{.switches = true}}, {}), Error);
}

}  // namespace
}  // namespace waitscope
