#include "cli/run/event_loop.hpp"

#include <gmock/gmock.h>
#include <sys/eventfd.h>

#include <array>

#include "base/fd.hpp"

namespace waitscope {
namespace {

using namespace std::chrono_literals;

TEST(EventLoop, TimersFireInOrderAndNeverEarly) {
  EventLoop loop;
  std::vector<int> order;
  loop.after(3ms, [&] { loop.stop(); });
  loop.after(2ms, [&] { order.push_back(2); });
  loop.after(1ms, [&] { order.push_back(1); });
  loop.after(EventLoop::Clock::duration::max(), [&] { order.push_back(9); });
  loop.run();
  EXPECT_THAT(order, testing::ElementsAre(1, 2));
  EXPECT_GE(loop.elapsed(), 3ms);
}

// Otherwise `-d 5 -i 1` would end with an interval of no length.
TEST(EventLoop, TheEndWinsATieWithATick) {
  EventLoop loop;
  int ticks = 0;
  loop.every(2ms, [&] { ++ticks; });
  loop.after(2ms, [&] { loop.stop(); });
  loop.run();
  EXPECT_EQ(ticks, 0);
}

TEST(EventLoop, MissedTicksAreDropped) {
  EventLoop loop;
  int ticks = 0;
  loop.every(1ms, [&] {
    ++ticks;
    usleep(30'000);
  });
  loop.after(20ms, [&] { loop.stop(); });
  loop.run();
  EXPECT_THAT(ticks, testing::AnyOf(1, 2));
}

TEST(EventLoop, AFloodStarvesNoOne) {
  const Fd flood(eventfd(1, 0));
  const Fd once(eventfd(1, 0));
  EventLoop loop;
  int calls = 0;
  loop.on_readable(flood.get(), [] {});
  loop.on_readable(once.get(), [&] {
    ++calls;
    loop.forget(once.get());
    loop.after(2ms, [&] { loop.stop(); });
  });
  loop.run();
  EXPECT_EQ(calls, 1);
}

TEST(EventLoop, NoticesThatAReaderHasGone) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  Fd reader(ends[0]);
  const Fd writer(ends[1]);
  EventLoop loop;
  loop.after(1ms, [&] { reader = Fd(); });
  loop.on_closed(writer.get(), [&] { loop.stop(); });
  loop.run();
  EXPECT_FALSE(reader);
}

}  // namespace
}  // namespace waitscope
