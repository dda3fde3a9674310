#include <gmock/gmock.h>
#include <linux/futex.h>

#include "analysis/aggregator.hpp"
#include "support/reason_lines.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;

std::vector<std::string> inferred_for(std::int32_t tid, const TraceBuilder& trace, TraceBuilder::Time end = {},
                                      const Scope& scope = {}) {
  ReasonLines told(scope);
  trace.play(told.timeline, end);
  std::erase_if(told.lines, [&](const std::string& line) { return !line.starts_with(std::to_string(tid) + " "); });
  return told.lines;
}

struct OneSleep {
  std::string_view call;
  std::string file;
  switch_state state = SWITCH_SLEEPING;
  std::array<std::uint64_t, 6> args{};
  std::string_view stack;
  std::string_view call_before;
};

/// What is inferred of a sleep that thread 8 ends, without its thread and times.
std::string inferred_of(const OneSleep& sleep) {
  const CallDetail detail{{{.kind = ArgText::Kind::descriptor, .text = sleep.file}}};
  TraceBuilder trace;
  trace.run(7, 0ms);
  if (!sleep.call_before.empty()) trace.enter(7, 0ms, sleep.call_before).leave(7, 0ms);
  if (!sleep.call.empty()) {
    trace.add(0ms, trace.id_of(7), CallEnter{find_syscall(Abi::x86_64, sleep.call).value(), sleep.args, &detail});
  }
  trace.run(8, 0ms, sleep.state);
  if (!sleep.stack.empty()) trace.in(sleep.stack);
  std::string line = inferred_for(7, trace.wake(7, 50ms).by(Waker::task)).at(0);
  return line.erase(line.find(" 0-50"), 5).substr(2);
}

TEST(InferredReasons, JudgeASleepByItsCallAndDescriptor) {
  const std::string client = "TCP:[10.0.0.1:41000->10.0.0.2:80]";
  const std::vector<std::pair<OneSleep, std::string>> cases = {
      {{"flock", "/run/a.lock"}, "lock on flock /run/a.lock by 8"},
      {{.call = "futex", .args = {0x1000, FUTEX_WAIT_PRIVATE, 2}}, "lock on futex by 8"},
      {{.call = "futex", .args = {0x1000, FUTEX_WAIT_BITSET_PRIVATE, 2}}, "no_work? on futex by 8"},
      {{"fdatasync", "/db/wal", SWITCH_UNINTERRUPTIBLE}, "disk on fdatasync /db/wal by 8"},
      {{"read", "/db/table", SWITCH_UNINTERRUPTIBLE}, "disk on read /db/table by 8"},
      {{"read", "/proc/1/maps", SWITCH_UNINTERRUPTIBLE}, "unexplained on read /proc/1/maps by 8"},
      {{"write", "pipe:[12]"}, "backpressure on pipe:[12] by 8"},
      {{"read", "pipe:[12]"}, "no_work on read pipe:[12] by 8"},
      {{"connect", client}, "peer on 10.0.0.2:80 by 8"},
      {{.call = "recvfrom", .file = client, .call_before = "sendto"}, "peer on 10.0.0.2:80 by 8"},
      {{.call = "recvfrom", .file = client, .call_before = "recvfrom"}, "no_work? on recvfrom 10.0.0.2:80 by 8"},
      {{.call = "read", .file = "TCP:[10.0.0.2:80->10.0.0.1:41000]", .call_before = "write"},
       "no_work on read 10.0.0.1:41000 by 8"},
      {{"epoll_wait"}, "no_work? on epoll_wait by 8"},
      {{"wait4"}, "child on wait4 by 8"},
      {{"clock_nanosleep"}, "timer on clock_nanosleep by 8"},
      {{"poll"}, "timer on poll by 8"},
      {{.call = "poll", .args = {0x1000, 1}}, "no_work? on poll by 8"},
  };
  for (const auto& [sleep, expected] : cases) EXPECT_EQ(inferred_of(sleep), expected);
}

TEST(InferredReasons, JudgeASleepByItsStateAndFrames) {
  EXPECT_EQ(inferred_of({}), "no_work? by 8");
  EXPECT_EQ(inferred_of({.state = SWITCH_UNINTERRUPTIBLE}), "unexplained on an uninterruptible sleep by 8");
  EXPECT_EQ(inferred_of({.state = SWITCH_IDLE}), "no_work by 8");
  EXPECT_EQ(inferred_of({"flock", "/a", SWITCH_STOPPED}), "stopped on stop signal");
  EXPECT_EQ(inferred_of({.stack = "main;__x64_sys_wait4_[k]"}), "child on wait4 by 8 in main");
  EXPECT_EQ(inferred_of({.stack = "main;x64_sys_call_[k];ksys_write_[k]"}), "backpressure on write by 8 in main");
  EXPECT_EQ(inferred_of({.call = "splice", .stack = "main;pipe_wait_writable_[k]"}),
            "backpressure on splice by 8 in main");
  const auto in_futex = [](const std::string& frames) {
    return inferred_of({.stack = "main;" + frames + ";__x64_sys_futex_[k];futex_wait_[k]"});
  };
  EXPECT_EQ(in_futex("Latch::take_lock;syscall"), "lock on futex by 8 in main");
  EXPECT_EQ(in_futex("next_block;syscall"), "no_work? on unknown futex by 8 in main");
  EXPECT_EQ(in_futex("pthread_mutex_lock"), "lock on pthread mutex by 8 in main");
  EXPECT_EQ(in_futex("pthread_cond_wait"), "no_work on futex by 8 in main");
  EXPECT_EQ(
      inferred_of({.state = SWITCH_UNINTERRUPTIBLE, .stack = "main;__x64_sys_ioctl_[k];gpu_fence_[k];schedule_[k]"}),
      "unexplained on gpu_fence by 8 in main");
}

TEST(InferredReasons, NameTheCulpritOfAWaitAlsoOutsideTheScope) {
  TraceBuilder trace;
  trace.thread(9, "hog", 9, "/batch").run(7, 0ms).run(9, 10ms).run(7, 40ms).exit(7, 50ms);
  for (const std::int32_t pid : {7, 9}) {
    EXPECT_THAT(inferred_for(7, trace, {}, {.pids = {pid}}),
                ElementsAre("7 running 0-10", "7 other 10-40 on CPU 0 by 9", "7 running 40-50"));
  }
}

TEST(InferredReasons, NameTheQuotaOfAThrottledWait) {
  const Limit limit{"/api", 20'000, 100'000, "/api/cpu.max"};
  TraceBuilder trace;
  trace.run(7, 0ms).run(0, 20ms).add(100ms, trace.id_of(7), Throttle{&limit}).run(7, 100ms, {}, 80'000'000);
  EXPECT_THAT(inferred_for(7, trace),
              Contains("7 throttled 20-100 on CPU quota /api (20 ms per 100 ms in /api/cpu.max)"));
}

TEST(InferredReasons, SumShortSpansUpAndKeepTheOrderOfTime) {
  TraceBuilder trace;
  trace.run(7, 0ms);
  for (int turn = 0; turn < 10; ++turn)
    trace.block(7, turn * 1ms + 700us).wake(7, (turn + 1) * 1ms).run(7, (turn + 1) * 1ms);
  trace.block(7, 10ms).wake(7, 12ms);
  EXPECT_THAT(inferred_for(7, trace),
              ElementsAre("7 brief running 0-10 7000 us x10", "7 brief unexplained 0-10 3000 us x10",
                          "7 unexplained 10-12 on an uninterruptible sleep"));
}

TEST(InferredReasons, KeepCpusApartForAScopeThatNamesSome) {
  TraceBuilder trace(2);
  trace.run(7, 0ms).sleep(7, 1ms).on(1).wake(7, 1ms).run(7, 1ms).sleep(7, 3ms);
  EXPECT_THAT(inferred_for(7, trace), ElementsAre("7 brief running 0-3 3000 us x2"));
  EXPECT_THAT(inferred_for(7, trace, {}, {.cpus = {1}}),
              ElementsAre("7 brief running 0-3 1000 us x1", "7 brief running 0-3 2000 us x1"));
}

TEST(InferredReasons, TellBirthsAndWhatIsUnderWayAtTheEnd) {
  TraceBuilder trace;
  trace.add(0ms, trace.id_of(6), TaskFound{STATE_ASLEEP, find_syscall(Abi::x86_64, "flock")});
  trace.run(7, 0ms).wake(8, 20ms, WakeKind::wakeup_new);
  EXPECT_THAT(inferred_for(6, trace, 90ms), ElementsAre("6 under way lock 0-90 on flock"));
  EXPECT_THAT(inferred_for(7, trace, 90ms), ElementsAre("7 under way running 0-90"));
  EXPECT_THAT(inferred_for(8, trace, 90ms),
              ElementsAre("8 birth running 20-20 by 7", "8 under way sibling 20-90 on CPU 0 by 7"));
}

TEST(InferredReasons, CallOnlyAGapUnexplained) {
  TraceBuilder trace;
  trace.wake(7, 20ms).run(7, 20ms).sleep(7, 30ms).add(40ms, no_task, Gap{}).wake(7, 50ms);
  EXPECT_THAT(inferred_for(7, trace), ElementsAre("7 no_work? 0-20", "7 running 20-30", "7 unexplained 30-50"));

  TraceBuilder without_wakeups;
  without_wakeups.header().facts.wakeups = without_wakeups.header().facts.wakings = false;
  without_wakeups.run(7, 0ms).sleep(7, 0ms).run(7, 20ms).block(7, 20ms).run(7, 40ms);
  EXPECT_THAT(inferred_for(7, without_wakeups), ElementsAre("7 no_work? 0-20", "7 unexplained 20-40"));
}

TEST(InferredReasons, BlameNobodyWhoMayOnlyHaveHostedAnInterrupt) {
  TraceBuilder trace;
  trace.run(7, 0ms).enter(7, 0ms, "fsync").run(8, 0ms, SWITCH_UNINTERRUPTIBLE).wake(7, 20ms, WakeKind::waking);
  trace.wake(7, 20ms).run(7, 20ms).enter(7, 20ms, "flock").run(8, 20ms, SWITCH_SLEEPING);
  trace.wake(7, 40ms, WakeKind::waking).wake(7, 40ms);
  EXPECT_THAT(inferred_for(7, trace), ElementsAre("7 disk 0-20 on fsync", "7 lock 20-40 on flock by 8"));
}

TEST(InferredReasons, AreNoneWhereTheProbesToldThem) {
  TraceWithReasons trace;
  trace.run(7, 0ms).block(7, 10ms).wake(7, 50ms);
  trace.tell(7, 51ms, 10ms, 50ms, {.reason = Reason::memory});
  EXPECT_THAT(inferred_for(7, trace, 90ms), ElementsAre("7 memory 10-50"));
}

TEST(InferredReasons, AddUpToEachStateInAnySchedule) {
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    ReasonLines told;
    Aggregator waits({});
    told.timeline.add_observer(waits, true);
    random_schedule({.seed = seed, .equal_times = seed % 3 == 0, .stacks = seed % 2 == 0}).play(told.timeline);
    StateTimes time_ns{};
    for (const auto& [task, span] : told.spans) {
      time_ns.at(span.state) += span.ns;
      EXPECT_TRUE(entry_of(span.reason).is_told_by(told.timeline.header().facts));
    }
    EXPECT_EQ(time_ns, waits.total().total().time_ns) << seed;
  }
}

}  // namespace
}  // namespace waitscope::test
