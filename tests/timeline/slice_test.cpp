#include "timeline/slice.hpp"

#include <gmock/gmock.h>

#include "support/trace_builder.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {
namespace {

using namespace std::chrono_literals;

/// Thread 7 queues on CPU 0 from 1 ms, and at 900 ms the trace tells of a loss there. Returns 7's state at 500 ms, and
/// the loss up to then.
std::pair<int, std::uint64_t> sliced_before_a_loss(std::uint32_t cpu_of_later_event) {
  test::TraceBuilder trace(2);
  trace.run(9, 0ms).wake(7, 1ms).on(cpu_of_later_event).wake(8, 600ms).on(0);
  trace.add(900ms, no_task, Loss{LossReason::ring_full, 50}).add(900ms, no_task, Gap{});
  Timeline timeline;
  const auto slice = make_slice(timeline, std::nullopt, 500'000'000);
  trace.play(*slice);
  int state = STATE_COUNT;
  timeline.for_each_thread([&](const LiveThread& thread) {
    if (thread.task.tid == 7) state = thread.clock.state;
  });
  return {state, timeline.lost().total()};
}

TEST(Slice, ThatEndsInsideAGapKnowsOfIt) {
  EXPECT_THAT(sliced_before_a_loss(1), testing::Pair(STATE_UNKNOWN, 50));
  EXPECT_THAT(sliced_before_a_loss(0), testing::Pair(STATE_WAITING, 0));
}

TEST(Slice, TellsOfTheCallsThatItLeavesOut) {
  Timeline timeline;
  const auto slice = make_slice(timeline, 100'000'000, std::nullopt);
  test::TraceBuilder()
      .run(7, 0ms)
      .enter(7, 1ms, "fsync")
      .leave(7, 900ms)
      .enter(7, 901ms, "read")
      .leave(7, 902ms)
      .play(*slice);
  EXPECT_THAT(slice->notes(), testing::ElementsAre(testing::EndsWith("1. The last, fsync, returned 800 ms later")));
}

}  // namespace
}  // namespace waitscope
