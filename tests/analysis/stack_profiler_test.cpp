#include "analysis/stack_profiler.hpp"

#include <gmock/gmock.h>

#include "analysis/aggregator.hpp"
#include "support/trace_builder.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {
namespace {

using namespace std::chrono_literals;

/// As "tid state innermost-frame milliseconds xCOUNT".
std::vector<std::string> profiled(const test::TraceBuilder& trace, const StackFilter& filter = {}) {
  StackProfiler profiler(filter);
  Timeline timeline;
  timeline.add_observer(profiler);
  trace.play(timeline, 100ms);
  std::vector<std::string> texts;
  for (const StackRow& row : profiler.profile().rows) {
    texts.push_back(std::to_string(*row.thread->tid) + " " + std::string(state_names.at(row.state)) + " " +
                    (row.stack ? row.stack->frames.back().name : "?") + " " + std::to_string(row.ns / 1'000'000) +
                    " x" + std::to_string(row.count));
  }
  return texts;
}

/// Thread 7 ends in a wait that follows a sleep. Thread 8 is never seen to leave a CPU.
test::TraceBuilder two_places() {
  test::TraceBuilder trace;
  trace.run(7, 0ms).sleep(7, 1ms).in("main;f").wake(7, 11ms).run(7, 13ms);
  trace.sleep(7, 20ms).in("main;f").wake(7, 25ms).run(7, 26ms);
  trace.block(7, 30ms).in("main;h").wake(8, 40ms, WakeKind::wakeup_new).run(8, 44ms).wake(7, 80ms);
  return trace;
}

TEST(StackProfiler, ASleepAndTheWaitAfterItBelongWhereTheThreadLeftItsCpu) {
  EXPECT_THAT(profiled(two_places()),
              testing::UnorderedElementsAre("7 asleep f 15 x2", "7 waiting f 3 x2", "7 blocked h 50 x1",
                                            "7 waiting h 20 x1", "8 waiting ? 4 x1"));
}

TEST(StackProfiler, TheFilterJudgesEachSpanAlone) {
  EXPECT_THAT(profiled(two_places(), {.slower_ns = 5'000'000}),
              testing::UnorderedElementsAre("7 asleep f 10 x1", "7 blocked h 50 x1", "7 waiting h 20 x1"));
  EXPECT_THAT(profiled(two_places(), {.states = {false, false, true}}), testing::ElementsAre("7 blocked h 50 x1"));
}

TEST(StackProfiler, EachStateAddsUpToWhatSchedCounts) {
  for (std::uint32_t seed = 1; seed <= 40; ++seed) {
    const test::TraceBuilder trace = test::random_schedule(
        {.seed = seed, .equal_times = seed % 2 == 0, .execs = true, .stacks = true, .drop_percent = seed % 3 * 2});
    Scope narrower;
    if (seed % 5 == 0) narrower.cpus = {1, 2};
    StackProfiler profiler;
    Aggregator aggregator({.interval_ns = seed % 4 * 1'000'000ULL});
    Timeline timeline(narrower);
    timeline.add_observer(profiler);
    timeline.add_observer(aggregator);
    trace.play(timeline);

    StateTimes expected = aggregator.total().total().time_ns;
    expected[STATE_RUNNING] = expected[STATE_UNKNOWN] = 0;
    StateTimes times{};
    for (const StackRow& row : profiler.profile().rows) times.at(row.state) += row.ns;
    EXPECT_EQ(times, expected) << "seed " << seed;
    EXPECT_GT(profiler.profile().rows.size(), 20) << "seed " << seed;
    EXPECT_EQ(profiler.profile().duration_ns, aggregator.total().duration_ns) << "seed " << seed;
  }
}

}  // namespace
}  // namespace waitscope
