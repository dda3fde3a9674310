#include "analysis/aggregator.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "support/trace_builder.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t one_ms = 1'000'000;

Snapshot aggregated(const test::TraceBuilder& trace, AggregatorOptions options = {.by = {{GroupKey::comm}}},
                    std::chrono::nanoseconds end = {}) {
  Aggregator aggregator(std::move(options));
  Timeline timeline;
  timeline.add_observer(aggregator, true);
  trace.play(timeline, end);
  return aggregator.total();
}

test::TraceBuilder neighbourhood(std::uint32_t cpus = 1) {
  test::TraceBuilder trace(cpus);
  trace.thread(7, "api", 7, "/shop").thread(8, "api-gc", 7, "/shop").thread(9, "cron", 9, "/shop");
  trace.thread(10, "backup", 10, "/batch");
  return trace;
}

TEST(Aggregator, AWaitSplitsAmongThoseWhoHeldTheCpu) {
  test::TraceBuilder trace = neighbourhood();
  trace.wake(7, 0ms).run(8, 1ms).run(9, 3ms).run(10, 6ms).run(7, 10ms);
  const Row row = aggregated(trace).rows.at({.comm = "api"});
  EXPECT_EQ(row.cause_ns, (CauseTimes{0, one_ms, 2 * one_ms, 3 * one_ms, 4 * one_ms, 0}));
  EXPECT_EQ(row.culprits, (std::vector<Culprit>{{"backup", "/batch", 10, 0, 4 * one_ms, 0, 0, test::switched_standing},
                                                {"cron", "/shop", 9, 0, 3 * one_ms, 0, 0, test::switched_standing}}));
}

TEST(Aggregator, ThrottledTimeComesFirstAndBlamesNobody) {
  test::TraceBuilder trace = neighbourhood();
  const Limit limit{"/shop", 20'000, 100'000, "cpu.max"};
  trace.run(7, 0ms).run(9, 20ms).run(10, 100ms).add(103ms, trace.id_of(7), Throttle{&limit});
  trace.run(7, 103ms, SWITCH_PREEMPTED, 80 * one_ms);
  const Row row = aggregated(trace).rows.at({.comm = "api"});
  EXPECT_EQ(row.cause_ns, (CauseTimes{80 * one_ms, 0, 0, 0, 3 * one_ms, 0}));
  EXPECT_THAT(row.throttled_by, testing::ElementsAre(LimitShare{limit, 80 * one_ms}));
}

TEST(Aggregator, WhoeverRanDuringTheThrottleIsNotBlamed) {
  test::TraceBuilder trace = neighbourhood();
  const Limit limit{"/shop", 20'000, 100'000, "cpu.max"};
  trace.run(7, 0ms).run(8, 10ms).run(10, 20ms).run(8, 100ms);
  trace.add(103ms, trace.id_of(7), Throttle{&limit, test::trace_start_ns + 100 * one_ms});
  trace.run(7, 103ms, SWITCH_PREEMPTED, 80 * one_ms);
  EXPECT_EQ(aggregated(trace).rows.at({.comm = "api"}).cause_ns, (CauseTimes{80 * one_ms, 0, 13 * one_ms, 0, 0, 0}));
}

TEST(Aggregator, AThreadThatMovesWhileItWaitsBlamesEachCpusHolder) {
  test::TraceBuilder trace = neighbourhood(2);
  trace.on(1).run(10, 0ms).on(0).run(9, 0ms).wake(7, 1ms).migrate(7, 3ms, 0, 1).on(1).run(7, 8ms);
  EXPECT_EQ(aggregated(trace).rows.at({.comm = "api"}).culprits,
            (std::vector<Culprit>{{"backup", "/batch", 10, std::nullopt, 5 * one_ms, 0, 0, test::switched_standing},
                                  {"cron", "/shop", 9, std::nullopt, 2 * one_ms, 0, 0, test::switched_standing}}));
}

TEST(Aggregator, AThreadThatMovesUnseenBlamesNeitherCpusHolder) {
  const auto causes_after = [](WakeKind kind) {
    test::TraceBuilder trace = neighbourhood(2);
    trace.header().facts.wakeups = kind == WakeKind::wakeup;
    trace.on(1).run(10, 0ms).on(0).run(9, 0ms).wake(7, 1ms, kind).on(1).run(7, 8ms);
    return aggregated(trace).rows.at({.comm = "api"}).cause_ns;
  };
  EXPECT_EQ(causes_after(WakeKind::wakeup), (CauseTimes{0, 0, 0, 0, 0, 7 * one_ms}));
  EXPECT_EQ(causes_after(WakeKind::waking), (CauseTimes{0, 0, 0, 0, 7 * one_ms, 0})) << "its CPU was yet to be picked";
}

/// Two neighbours take turns of about 3 and 1 units for the whole of each wait. Returns the first one's share.
double sampled_share(std::chrono::nanoseconds unit, int turns_per_wait, int waits) {
  test::TraceBuilder trace = neighbourhood();
  std::mt19937 random(3);
  std::chrono::nanoseconds now{};
  const auto about = [&](int units) { return unit * units * static_cast<int>(90 + random() % 21) / 100; };
  for (int wait = 0; wait < waits; ++wait) {
    trace.run(7, now).run(10, now += 1us);
    for (int turn = 0; turn < turns_per_wait; ++turn) trace.run(9, now += about(3)).run(10, now += about(1));
  }
  const Row row = aggregated(trace.run(7, now)).rows.at({.comm = "api"});
  EXPECT_EQ(row.cause_ns[CAUSE_UNKNOWN] + row.cause_ns[CAUSE_IDLE], 0U);
  return static_cast<double>(row.cause_ns[CAUSE_OTHER]) / static_cast<double>(row.histogram.sum_ns());
}

TEST(Aggregator, SampledSharesOfBusyCpusComeWithin3Points) {
  EXPECT_NEAR(sampled_share(2us, 20, 1000), 0.75, 0.03) << "waits shorter than a sample's spacing";
  EXPECT_NEAR(sampled_share(1ms, 20, 50), 0.75, 0.03) << "long waits of long turns";
  EXPECT_NEAR(sampled_share(20us, 1000, 40), 0.75, 0.03) << "waits that outlast the recent history";
  EXPECT_GT(sampled_share(500ns, 1000, 20), 0.5) << "the whole recent history within one tick";
}

TEST(Aggregator, AThreadThatNeverRunsIsPending) {
  test::TraceBuilder trace = neighbourhood();
  trace.run(10, 0ms).wake(7, 100ms, WakeKind::wakeup_new);
  const Snapshot total = aggregated(trace, {.by = {{GroupKey::comm}}}, 900ms);
  ASSERT_EQ(total.pending.count, 1U);
  EXPECT_EQ(total.pending.oldest[0].ns, 800 * one_ms);
  EXPECT_EQ(total.pending.oldest[0].holder->comm, "backup");
  EXPECT_EQ(total.rows.at({.comm = "api"}).time_ns, (StateTimes{0, 800 * one_ms, 0, 0, 0}));
}

std::optional<Culprit> holder_at(std::chrono::nanoseconds end, const test::TraceBuilder& trace) {
  const Pending pending = aggregated(trace, {.by = {{GroupKey::comm}}}, end).pending;
  EXPECT_EQ(pending.oldest.at(0).task.comm, "api");
  return pending.oldest.at(0).holder;
}

TEST(Aggregator, APendingWaitsHolderHadTheCpuLongestAndNeedNotHaveItLast) {
  test::TraceBuilder trace = neighbourhood();
  trace.thread(11, "waitscope").run(10, 0ms).wake(7, 100ms).run(11, 899ms);
  EXPECT_EQ(holder_at(900ms, trace), (Culprit{"backup", "/batch", 10, 0, 799 * one_ms, 0, 0, test::switched_standing}));
  trace.sleep(11, 900ms);
  EXPECT_EQ(holder_at(901ms, trace), (Culprit{"backup", "/batch", 10, 0, 799 * one_ms, 0, 0, test::switched_standing}));
  trace.run(8, 902ms);
  EXPECT_EQ(holder_at(1700ms, trace), (Culprit{"api", "/shop", 7, 0, 798 * one_ms, 0, 0, test::switched_standing}))
      << "only the last second counts";
}

TEST(Aggregator, APendingWaitsHolderNeedsNoSwitch) {
  test::TraceBuilder trace = neighbourhood();
  trace.add(0ms, trace.id_of(10), TaskFound{STATE_RUNNING}).add(0ms, trace.id_of(7), TaskFound{STATE_WAITING});
  EXPECT_EQ(holder_at(500ms, trace), (Culprit{"backup", "/batch", 10, 0, 500 * one_ms}));
}

TEST(Aggregator, APendingWaitHasNoHolderOnACpuThatWasIdleCrowdedOrOutOfSight) {
  EXPECT_EQ(holder_at(900ms, neighbourhood().wake(7, 0ms).run(10, 600ms)), std::nullopt);

  test::TraceBuilder crowd = neighbourhood();
  crowd.wake(7, 0ms);
  for (std::int32_t turn = 0; turn < 6; ++turn) crowd.run(20 + turn, turn * 100ms);
  EXPECT_EQ(holder_at(600ms, crowd), std::nullopt);

  EXPECT_EQ(holder_at(900ms, neighbourhood().run(9, 0ms).wake(7, 1ms).run(10, 2ms).drop_last().run(8, 899ms)),
            std::nullopt);
}

TEST(Aggregator, ALongRunShowsInEachIntervalThatItCovers) {
  test::TraceBuilder trace = neighbourhood();
  trace.wake(7, 0ms, WakeKind::wakeup_new).run(7, 0ms).block(7, 250ms);
  std::vector<StateTimes> intervals;
  const auto keep = [&](const Snapshot& interval) { intervals.push_back(interval.total().time_ns); };
  aggregated(trace, {.interval_ns = 100 * one_ms, .on_interval = keep}, 300ms);
  EXPECT_THAT(intervals, testing::ElementsAre(StateTimes{100 * one_ms}, StateTimes{100 * one_ms},
                                              StateTimes{50 * one_ms, 0, 50 * one_ms}));
}

TEST(Aggregator, ARenamedThreadsWaitsGoUnderTheNameThatTheyEndWith) {
  test::TraceBuilder trace = neighbourhood();
  trace.wake(7, 0ms).run(7, 1ms).sleep(7, 2ms).wake(7, 3ms).thread(7, "renamed").run(7, 5ms);
  const Snapshot total = aggregated(trace);
  EXPECT_EQ(total.rows.at({.comm = "api"}).histogram.sum_ns(), one_ms);
  EXPECT_EQ(total.rows.at({.comm = "renamed"}).histogram.sum_ns(), 2 * one_ms);
}

TEST(Aggregator, PartsAddUpInAnySchedule) {
  const auto sum = [](const auto& parts) { return std::reduce(parts.begin(), parts.end()); };
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    const test::TraceBuilder trace = test::random_schedule({.seed = seed, .drop_percent = seed % 2 == 0 ? 5U : 0U});
    Histogram of_intervals;
    const auto keep = [&](const Snapshot& interval) { of_intervals += interval.total().histogram; };
    const std::uint64_t tenth_ns = (trace.events().back().time_ns - test::trace_start_ns) / 10;
    const Snapshot waits =
        aggregated(trace, {.by = {{GroupKey::thread}}, .interval_ns = tenth_ns, .on_interval = keep});
    EXPECT_GT(of_intervals.count(), 0U);
    EXPECT_EQ(of_intervals, waits.total().histogram);
    for (const auto& [key, row] : waits.rows) EXPECT_EQ(sum(row.cause_ns), row.histogram.sum_ns()) << seed;
    const Snapshot calls = aggregated(trace, {.kind = &call_table, .by = {{GroupKey::syscall}}});
    for (const auto& [key, row] : calls.rows) EXPECT_EQ(sum(row.time_ns), row.histogram.sum_ns()) << seed;
  }
}

}  // namespace
}  // namespace waitscope
