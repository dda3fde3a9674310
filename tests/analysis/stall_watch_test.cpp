#include "analysis/stall_watch.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "model/reason_events.hpp"

namespace waitscope::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using WatchedForm = ReasonSpan::Form;

/// Threads go by tid, and each ten is one process, in a cgroup of that number. Times are in milliseconds.
class Watching : public testing::Test {
 protected:
  static constexpr std::uint64_t milli = 1'000'000;
  static constexpr std::int32_t tracer = 90;

  Watching() { watch.begin({}); }

  void introduce(std::int32_t tid, std::uint8_t flags = 0) {
    const std::int32_t pid = tid / 10 * 10;
    const Task task{.id = static_cast<TaskId>(tid),
                    .tid = tid,
                    .pid = pid,
                    .comm = fmt::format("t{}", tid),
                    .process_comm = fmt::format("t{}", pid),
                    .cgroup = fmt::format("/{}", pid),
                    .standing = {.flags = flags}};
    if (known_.insert(tid).second) watch.event({0, no_cpu, task.id, TaskUpdate{&task}});
  }

  void tell(std::int32_t tid, std::uint64_t from, std::uint64_t to, Reason reason, ReasonSpan span = {}) {
    introduce(tid);
    span.reason = reason;
    if (span.state == STATE_UNKNOWN) {
      span.state = reason == Reason::running ? STATE_RUNNING : is_wait_for_cpu(reason) ? STATE_WAITING : STATE_ASLEEP;
    }
    span.start_ns = from * milli;
    span.end_ns = to * milli;
    if (span.ns == 0) span.ns = span.end_ns - span.start_ns;
    watch.event({span.end_ns, no_cpu, static_cast<TaskId>(tid), encoder_.encode(span, span.end_ns)});
  }

  static Behind woken_by(std::int32_t tid) { return {.pid = tid / 10 * 10, .tid = tid, .ran_ns = 1000}; }
  static ReasonSpan reply(Behind behind, WatchedForm form = WatchedForm::whole) {
    return {.form = form, .on = {"reply", "10.0.0.1:80"}, .behind = std::move(behind)};
  }

  /// As "/10 lock: 1 in 400, oldest 0, 400 behind /20".
  std::vector<std::string> judge(std::uint64_t now) {
    watch.judge(now * milli);
    std::vector<std::string> lines;
    for (const auto& [key, entry] : watch.take_totals().entries) {
      lines.push_back(fmt::format("{} {}: {} in {}, oldest {}", key.cgroup, key.reason, entry.ended.count(),
                                  entry.ended.sum_ns() / milli, entry.oldest_ns / milli));
      for (const auto& [cgroup, ns] : entry.blame_ns) lines.back() += fmt::format(", {} behind {}", ns / milli, cgroup);
    }
    return lines;
  }

  std::vector<std::string> triggers;
  StallWatch watch{{.long_ns = 60 * milli,
                    .trigger_ns = 100 * milli,
                    .on_long_wait =
                        [this](const LongWait& wait) {
                          triggers.push_back(fmt::format("{} {} {}{}{}", wait.task.tid, entry_of(wait.reason).key,
                                                         wait.ns() / milli, wait.is_over ? "" : " pending",
                                                         wait.is_news ? "" : " again"));
                        },
                    .own_pid = tracer}};

 private:
  std::set<std::int32_t> known_;
  std::uint32_t types_ = 0;
  ReasonEncoder encoder_{
      [this](std::string name, const auto& fields) { return DeclaredType(types_++, std::move(name), fields); }};
};

TEST_F(Watching, ACulpritComesWithItsNamesHoweverLongItHasSlept) {
  for (const OwnedCgroup& named : {OwnedCgroup{"/20", {.container = "db"}}, {"/gone", {.container = "job"}}}) {
    watch.event({0, no_cpu, no_task, OwnerUpdate{&named}});
  }
  introduce(20);
  judge(1000);
  tell(20, 0, 600'000, Reason::timer);
  tell(10, 599'000, 600'000, Reason::lock, {.behind = woken_by(20)});
  watch.judge(600'000 * milli);
  EXPECT_EQ(watch.take_totals().owners.name_of("/20"), "db");
}

TEST_F(Watching, AStallIsBlamedWhileItLastsAndCountedOnceAsItEnds) {
  for (const std::uint64_t now : {1000U, 2000U}) {
    tell(10, 500, now, Reason::lock, {.form = WatchedForm::under_way, .behind = {20}});
    tell(20, 0, now, Reason::timer, {.form = WatchedForm::under_way});
    EXPECT_THAT(judge(now), ElementsAre(now == 1000 ? "/10 lock: 0 in 0, oldest 500, 500 behind /20"
                                                    : "/10 lock: 0 in 0, oldest 1500, 1000 behind /20"));
  }
  tell(20, 0, 2500, Reason::timer);
  tell(10, 500, 2500, Reason::lock, {.behind = woken_by(20)});
  EXPECT_THAT(judge(3000), ElementsAre("/10 lock: 1 in 2000, oldest 0, 500 behind /20"));
  EXPECT_THAT(judge(4000), IsEmpty());
  EXPECT_THAT(triggers, ElementsAre("10 lock 500 pending", "10 lock 1500 pending again", "10 lock 2000 again"));
}

TEST_F(Watching, ShortStallsAndWaitsForACpuAreCountedButTriggerNothing) {
  tell(10, 0, 900, Reason::lock, {.form = WatchedForm::brief, .ns = 300 * milli, .count = 600});
  tell(10, 900, 930, Reason::disk, {.form = WatchedForm::under_way});  // which then ends among the sums
  tell(20, 0, 400, Reason::throttled);
  tell(20, 500, 1000, Reason::other, {.form = WatchedForm::under_way});
  EXPECT_THAT(judge(1000), ElementsAre("/10 lock: 600 in 300, oldest 0", "/20 other: 0 in 0, oldest 500",
                                       "/20 throttled: 1 in 400, oldest 0"));
  tell(10, 900, 940, Reason::disk, {.form = WatchedForm::brief});
  tell(20, 500, 1200, Reason::other);
  EXPECT_THAT(judge(2000), ElementsAre("/10 disk: 1 in 40, oldest 0", "/20 other: 1 in 700, oldest 0"));
  EXPECT_THAT(triggers, IsEmpty());
}

TEST_F(Watching, IdlenessTheKernelsThreadsAndTheTracerTriggerNothing) {
  for (const Reason reason : {Reason::no_work, Reason::timer, Reason::child, Reason::running, Reason::unexplained}) {
    tell(10 + static_cast<std::int32_t>(reason) % 10, 0, 900, reason);
  }
  introduce(30, STANDING_KERNEL_THREAD);
  tell(30, 0, 900, Reason::disk);
  tell(tracer, 0, 900, Reason::disk);
  tell(40, 0, 900, Reason::unexplained, {.state = STATE_BLOCKED});
  EXPECT_THAT(judge(1000), ElementsAre("/40 unexplained: 1 in 900, oldest 0", "/90 disk: 1 in 900, oldest 0"));
  EXPECT_THAT(triggers, ElementsAre("40 unexplained 900"));
}

TEST_F(Watching, SleepsThatTimeOutAreOneStallButRequestsInARowAreNot) {
  for (std::uint64_t at = 0; at < 400; at += 50) {
    tell(10, at, at + 50, Reason::lock, {.behind = at == 350 ? woken_by(11) : Behind{}});
    tell(20, at, at + 50, Reason::peer, {.on = {"reply", "a:1"}, .is_retry = at > 0});
    tell(30, at, at + 50, Reason::peer, {.on = {"reply", "a:1"}});
    tell(40, 2 * at, 2 * at + 50, Reason::lock);
    tell(40, 2 * at + 50, 2 * at + 100, Reason::running);
  }
  tell(11, 0, 400, Reason::running);
  EXPECT_THAT(judge(1000), ElementsAre("/10 lock: 1 in 400, oldest 0, 400 behind /10", "/20 peer: 1 in 400, oldest 0",
                                       "/30 peer: 8 in 400, oldest 0", "/40 lock: 8 in 400, oldest 0"));
  EXPECT_THAT(triggers, ElementsAre("10 lock 400", "20 peer 400"));
}

TEST_F(Watching, SamplesInARowAreOneStall) {
  for (std::uint64_t at = 0; at < 400; at += 20) {
    tell(10, at, at + 20, at == 300 ? Reason::running : Reason::memory,
         {.form = WatchedForm::sample, .state = STATE_RUNNING});
  }
  tell(10, 0, 900, Reason::running);
  EXPECT_THAT(judge(1000), ElementsAre("/10 memory: 2 in 380, oldest 0"));
  EXPECT_THAT(triggers, ElementsAre("10 memory 300"));
}

TEST_F(Watching, AWaitForAPeerWithoutWorkIsALongPoll) {
  introduce(20);  // of which nothing is told
  tell(10, 100, 1000, Reason::peer, reply({20}, WatchedForm::under_way));
  tell(41, 500, 1000, Reason::timer, {.form = WatchedForm::under_way});  // a housekeeper
  tell(30, 100, 1000, Reason::peer, reply({40}, WatchedForm::under_way));
  tell(61, 101, 1000, Reason::timer, {.form = WatchedForm::under_way});  // which took the request up
  tell(50, 100, 1000, Reason::peer, reply({60}, WatchedForm::under_way));
  EXPECT_THAT(judge(1000), ElementsAre("/10 long_poll: 0 in 0, oldest 900, 900 behind /20",
                                       "/30 long_poll: 0 in 0, oldest 900, 900 behind /40",
                                       "/50 peer: 0 in 0, oldest 900, 900 behind /60"));
  EXPECT_THAT(triggers, ElementsAre("50 peer 900 pending"));
}

TEST_F(Watching, AWaitForARemotePeerTriggersOnlyIfItIsUnusual) {
  ReasonSpan inherited = reply({}, WatchedForm::under_way);
  inherited.is_inherited = true;
  tell(20, 0, 1000, Reason::peer, inherited);
  std::uint64_t now = 0;
  for (const std::uint64_t length : {500U, 500U, 600U, 4000U, 500U, 3'700'000U, 500U}) {
    if (length < 10'000) tell(10, now, now + length, Reason::peer, reply({}));
    judge(now += length + 1000);
  }
  EXPECT_THAT(triggers, ElementsAre("10 peer 500", "10 peer 4000", "10 peer 500"));
}

TEST_F(Watching, AnEventLoopsRequestIsOneStallWhicheverThreadWaitsAndItsHabitsAreLearntFirst) {
  const auto request = [&](std::uint64_t from, std::uint64_t parts) {
    for (std::uint64_t part = 0; part < parts; ++part) {
      tell(part % 2 == 0 ? 12 : 11, from + part * 40, from + part * 40 + 40, Reason::peer,
           {.on = {"reply", "a:1"}, .object = 7, .is_in_loop = true, .is_retry = part > 0});
    }
    return judge(from + parts * 40 + 1000);
  };
  EXPECT_THAT(request(0, 25), ElementsAre("/10 peer: 1 in 1000, oldest 0"));
  request(70'000, 30);
  EXPECT_THAT(triggers, IsEmpty());
  request(80'000, 100);
  EXPECT_THAT(triggers, ElementsAre("11 peer 4000"));
}

TEST_F(Watching, ARunOfWaitsForABusyPeerTriggersOnceAlsoIfItIsOlderThanTheStart) {
  for (const std::uint64_t at : {0U, 1000U, 2000U, 3000U}) {
    ReasonSpan wait = reply(woken_by(20));
    wait.is_inherited = at == 0;
    if (at != 1000) tell(20, at, at + 300, Reason::running);
    tell(10, at, at + 300, Reason::peer, wait);
    judge(at + 900);
    EXPECT_EQ(triggers.size(), at < 2000 ? 0U : 1U);
  }
}

TEST_F(Watching, AStallThatAVisitMissesIsNotCountedTwice) {
  tell(10, 0, 1000, Reason::disk, {.form = WatchedForm::under_way});
  judge(1000);
  EXPECT_THAT(judge(2000), ElementsAre("/10 disk: 1 in 1000, oldest 0"));
  tell(10, 0, 1990, Reason::disk);
  EXPECT_THAT(judge(3000), ElementsAre("/10 disk: 1 in 990, oldest 0"));
}

TEST_F(Watching, ASampleOrTwoAreNoLongStall) {
  for (const std::uint64_t at : {0U, 200U}) {
    tell(10, at, at + 200, Reason::lock, {.form = WatchedForm::sample, .state = STATE_RUNNING});
  }
  EXPECT_THAT(judge(1000), ElementsAre("/10 lock: 40 in 400, oldest 0"));
  EXPECT_THAT(triggers, IsEmpty());
}

TEST_F(Watching, AStallEndsWithItsThreadAlsoIfTheExitIsLost) {
  tell(10, 0, 1000, Reason::stopped, {.form = WatchedForm::under_way});
  tell(20, 0, 1000, Reason::stopped, {.form = WatchedForm::under_way});
  watch.event({1000 * milli, no_cpu, 10, Gap{.ends_task = true}});
  watch.keep_only({10});
  judge(1000);
  tell(20, 0, 2000, Reason::stopped);
  EXPECT_THAT(judge(2000), ElementsAre("/10 stopped: 1 in 1000, oldest 0", "/20 stopped: 1 in 1000, oldest 0"));
  EXPECT_THAT(triggers, testing::IsSupersetOf({"10 stopped 1000 again", "20 stopped 1000 again"}));
}

}  // namespace
}  // namespace waitscope::test
