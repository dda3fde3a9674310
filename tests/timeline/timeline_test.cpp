#include "timeline/timeline.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "support/trace_builder.hpp"

namespace waitscope {
namespace {

using namespace std::chrono_literals;
using test::TraceBuilder;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::uint64_t us = 1000;

/// What a timeline makes of a scenario, by tid.
struct Seen : TimelineObserver {
  explicit Seen(const TraceBuilder& trace, Scope narrower = {}) : timeline(std::move(narrower)) {
    timeline.add_observer(*this, true);
    trace.play(timeline);
  }

  void on_event(const Event& event) override {
    if (const auto* change = std::get_if<Switch>(&event.payload))
      switches.push_back({event.cpu, event.task, change->next});
  }
  void on_span(const Task& task, const Span& span) override { times[task.tid][span.state] += span.ns(); }
  void on_wait(const Wait& wait) override { waits[wait.task.tid].push_back(wait.end_ns - wait.start_ns); }
  void on_call(const Call& call) override { calls.push_back(call.time_ns); }

  Timeline timeline;
  std::vector<std::array<std::uint32_t, 3>> switches;
  std::map<std::int32_t, StateTimes> times;
  std::map<std::int32_t, std::vector<std::uint64_t>> waits;
  std::vector<StateTimes> calls;
};

TEST(Timeline, AWaitRunsFromTheWakeupOrThePreemptionToTheSwitch) {
  TraceBuilder trace;
  trace.wake(7, 10us).run(7, 35us).wake(8, 40us).run(8, 50us).run(7, 90us, SWITCH_SLEEPING);
  Seen seen(trace);
  EXPECT_THAT(seen.waits[7], ElementsAre(25 * us, 40 * us));
  EXPECT_THAT(seen.waits[8], ElementsAre(10 * us));
  EXPECT_FALSE(seen.waits.contains(0));
}

TEST(Timeline, WakingAThreadThatIsRunningOrWaitingStartsNothing) {
  TraceBuilder trace;
  trace.wake(7, 0us).wake(7, 3us).run(7, 5us).wake(7, 6us).sleep(7, 10us).wake(7, 900us).run(7, 902us);
  EXPECT_THAT(Seen(trace).waits[7], ElementsAre(5 * us, 2 * us));
}

TEST(Timeline, WakingStartsAWaitOnlyWhereThereAreNoWakeups) {
  TraceBuilder trace;
  trace.wake(7, 10us, WakeKind::waking).wake(7, 14us).run(7, 20us);
  EXPECT_THAT(Seen(trace).waits[7], ElementsAre(6 * us));
  trace.header().facts.wakeups = false;
  EXPECT_THAT(Seen(trace).waits[7], ElementsAre(10 * us));
}

TEST(Timeline, AWaitOlderThanTheTraceIsTimeButNotAWait) {
  TraceBuilder trace;
  trace.add(0us, trace.id_of(7), TaskFound{STATE_WAITING}).run(7, 30us);
  Seen seen(trace);
  EXPECT_THAT(seen.waits[7], IsEmpty());
  EXPECT_EQ(seen.times[7][STATE_WAITING], 30 * us);
}

TEST(Timeline, AWaitWhoseEndWasMissedIsDroppedAndTheChainIsBridged) {
  TraceBuilder trace;
  trace.wake(8, 0us).run(8, 1us).wake(7, 10us).run(7, 20us, SWITCH_SLEEPING).drop_last();
  trace.sleep(7, 50us).wake(7, 60us).run(7, 61us);
  Seen seen(trace);
  EXPECT_THAT(seen.waits[7], ElementsAre(1 * us));
  EXPECT_EQ(seen.times[7][STATE_RUNNING], 0U);
  EXPECT_EQ(seen.timeline.bridge_count(), 1U);
}

TEST(Timeline, AGapMakesTheSpanAcrossItUnknown) {
  TraceBuilder trace;
  trace.wake(7, 0us, WakeKind::wakeup_new).add(5us, trace.id_of(7), Gap{}).run(7, 900us);
  Seen seen(trace);
  EXPECT_THAT(seen.waits[7], IsEmpty());
  EXPECT_EQ(seen.times[7], (StateTimes{0, 0, 0, 0, 900 * us}));
}

TEST(Timeline, ACallSplitsIntoStates) {
  TraceBuilder trace;
  trace.run(7, 0us).enter(7, 10us, "fsync").block(7, 12us).wake(7, 42us).run(7, 47us).sleep(7, 48us);
  trace.wake(7, 148us).run(7, 149us).leave(7, 150us);
  EXPECT_THAT(Seen(trace).calls, ElementsAre(StateTimes{4 * us, 6 * us, 30 * us, 100 * us, 0}));
}

TEST(Timeline, ACallWithoutItsEntryOrItsExitIsNotCounted) {
  TraceBuilder trace;
  trace.run(7, 0us).enter(7, 1us, "read").drop_last().leave(7, 2us).enter(7, 3us, "exit_group").exit(7, 9us);
  EXPECT_THAT(Seen(trace).calls, IsEmpty());
}

TEST(Timeline, ACallWhoseReturnToTheCpuWasMissedIsPartlyUnknown) {
  TraceBuilder trace;
  trace.run(7, 0us).enter(7, 10us, "read").sleep(7, 12us).run(7, 40us).drop_last().leave(7, 50us);
  EXPECT_THAT(Seen(trace).calls, ElementsAre(StateTimes{2 * us, 0, 0, 0, 38 * us}));
}

TEST(Timeline, TheScopePicksTheThreadThatIsWokenNotTheWaker) {
  TraceBuilder trace;
  trace.wake(8, 0us).run(8, 1us).wake(7, 2us).run(7, 5us);
  const Seen seen(trace, {.pids = {7}});
  EXPECT_EQ(seen.waits, (std::map<std::int32_t, std::vector<std::uint64_t>>{{7, {3 * us}}}));
}

TEST(Timeline, WhateverIsDroppedEachChainIsWholeAndNoThreadIsOnTwoCpus) {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    const Seen seen(test::random_schedule({.seed = seed, .drop_percent = 10}));
    std::map<std::uint32_t, TaskId> current;
    for (const auto& [cpu, prev, next] : seen.switches) {
      ASSERT_EQ(current.try_emplace(cpu, prev).first->second, prev) << "seed " << seed;
      current.erase(cpu);
      for (const auto& [other_cpu, task] : current) ASSERT_TRUE(task != next || next == idle_task) << "seed " << seed;
      current[cpu] = next;
    }
    EXPECT_GT(seen.timeline.bridge_count(), 0U);
  }
}

}  // namespace
}  // namespace waitscope
