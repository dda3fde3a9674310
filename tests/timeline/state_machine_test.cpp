#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "model/row.hpp"
#include "support/trace_builder.hpp"
#include "timeline/stream_state.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;

/// The spans of each thread, as they end and as the tables count them.
struct SpanLog : TimelineObserver {
  explicit SpanLog(const TraceBuilder& trace) {
    timeline.add_observer(*this, true);
    timeline.follow_changes();
    trace.play(timeline);
  }

  void on_change(const ThreadState& thread, const Span& span) override {
    if (span.ns() > 0) ended[thread.task.id].push_back(span);
  }
  void on_span(const Task& task, const Span& span) override {
    std::string& line = counted[task.tid].emplace_back(fmt::format("{} {}-{}", state_names[span.state],
                                                                   (span.start_ns - trace_start_ns) / 1000,
                                                                   (span.end_ns - trace_start_ns) / 1000));
    if (span.waker.kind == Waker::task) line += " by " + timeline.task(span.waker.task).comm;
    if (span.cause != Cause::unknown) line += fmt::format(" for {}", entry_of(span.cause).key);
  }

  Timeline timeline;
  std::map<TaskId, std::vector<Span>> ended;
  std::map<std::int32_t, std::vector<std::string>> counted;
};

TEST(StateMachine, GivesASpanItsStartItsWakerAndItsCause) {
  TraceBuilder trace;
  trace.wake(7, 0us).run(7, 0us).run(8, 10us, SWITCH_SLEEPING).wake(7, 30us).by(Waker::task);
  trace.run(7, 50us, SWITCH_SLEEPING).run(8, 60us).run(7, 70us);
  EXPECT_THAT(SpanLog(trace).counted[7],
              testing::ElementsAre("running 0-10", "asleep 10-30 by t8", "waiting 30-50 by t8 for sibling",
                                   "running 50-60", "waiting 60-70 for sibling"));
}

TEST(StateMachine, EndsEachSpanWhereTheNextBeginsWhateverIsLost) {
  for (std::uint32_t seed = 1; seed <= 6; ++seed) {
    const SpanLog log(random_schedule({.seed = seed, .execs = true, .stacks = true, .drop_percent = seed % 3}));
    ASSERT_FALSE(log.ended.empty());
    for (const auto& [id, spans] : log.ended) {
      std::uint64_t reached_ns = trace_start_ns;
      for (const Span& span : spans) ASSERT_EQ(span.start_ns, std::exchange(reached_ns, span.end_ns)) << seed;
    }
  }
}

TEST(StateMachine, LeavesACheckpointAndATimelineAgreeingAfterEveryEvent) {
  for (std::uint32_t seed = 1; seed <= 6; ++seed) {
    TraceBuilder trace = random_schedule({.seed = seed, .drop_percent = 2 * (seed % 3)});
    Timeline timeline;
    StreamState checkpoint;
    timeline.begin(trace.header());
    checkpoint.begin(trace.header());
    for (const Event& event : trace.events()) {
      timeline.event(event);
      checkpoint.apply(event);
      for (const KnownThread* thread : checkpoint.named_threads()) {
        const thread_clock& clock = timeline.state_of(thread->task.id).clock;
        ASSERT_EQ(std::pair(clock.state, clock.since_ns), std::pair(thread->clock.state, thread->clock.since_ns))
            << seed;
      }
    }
  }
}

}  // namespace
}  // namespace waitscope::test
