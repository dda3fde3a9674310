#include "analysis/explainer.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <numeric>

#include "support/pods.hpp"
#include "support/trace_builder.hpp"

namespace waitscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Told = ReasonSpan::Form;

constexpr std::uint64_t ms_ns = 1'000'000;

/// Threads go by tid. Those below 100 are in scope, and each hundred is one process.
class Story {
 public:
  explicit Story(ExplainerOptions options = {}) : explainer_(std::move(options)) {
    waits.by = grouping_for_explainer();
    waits.facts = {true, true, true, false, true, true, true, true, false, true, true, true};
    waits.scope.pids = {1};
    explainer_.begin(0);
  }

  Story& name(std::int32_t tid, std::string comm) {
    names_[tid] = std::move(comm);
    return *this;
  }

  Story& place(std::int32_t pid, std::string cgroup) {
    cgroups_[pid] = std::move(cgroup);
    return *this;
  }

  /// Times are in milliseconds. A waker has run for a microsecond.
  Story& tell(std::int32_t tid, double from, double to, Reason reason, ReasonSpan span = {}) {
    span.reason = reason;
    span.state = reason == Reason::running ? STATE_RUNNING : is_wait_for_cpu(reason) ? STATE_WAITING : STATE_ASLEEP;
    span.start_ns = static_cast<std::uint64_t>(from * ms_ns);
    span.end_ns = static_cast<std::uint64_t>(to * ms_ns);
    if (span.ns == 0) span.ns = span.end_ns - span.start_ns;
    if (span.behind.tid != 0) span.behind.pid = pid_of(span.behind.tid);
    if (span.behind.tid != 0 && span.form == Told::whole) span.behind.ran_ns = 1000;
    explainer_.add({.id = static_cast<TaskId>(tid),
                    .tid = tid,
                    .pid = pid_of(tid),
                    .comm = comm_of(tid),
                    .process_comm = comm_of(pid_of(tid)),
                    .cgroup = cgroups_[pid_of(tid)],
                    .in_scope = tid < 100 || waits.scope.pids.empty()},
                   span);
    return *this;
  }

  Story& sample(std::int32_t tid, double at, std::string_view stack, Reason reason = Reason::running,
                Obstacle on = {}) {
    return tell(tid, at - 5, at, reason,
                {.form = Told::sample, .cpu = 0, .on = std::move(on), .stack = stacks_.intern(*make_stack(stack))});
  }

  Explanation until(double end) {
    const auto end_ns = static_cast<std::uint64_t>(end * ms_ns);
    waits.duration_ns = end_ns - std::exchange(judged_ns_, end_ns);
    return explainer_.explain(end_ns, waits);
  }

  Snapshot waits;

 private:
  static std::int32_t pid_of(std::int32_t tid) { return std::max(tid / 100 * 100, 1); }
  std::string comm_of(std::int32_t tid) const {
    return names_.contains(tid) ? names_.at(tid) : "t" + std::to_string(tid);
  }

  Explainer explainer_;
  StackTable stacks_;
  std::map<std::int32_t, std::string> names_;
  std::map<std::int32_t, std::string> cgroups_;
  std::uint64_t judged_ns_ = 0;
};

ReasonSpan on_mutex(std::int32_t holder, std::uint64_t object = 7, Told form = Told::whole) {
  return {.form = form, .on = {"pthread mutex"}, .object = object, .behind = {.tid = holder}};
}

ReasonSpan on_reply(std::int32_t server) { return {.on = {"reply", "10.0.0.1:80"}, .behind = {.tid = server}}; }

std::vector<std::string> links_of(const Chain& chain) {
  std::vector<std::string> links;
  for (const ChainLink& link : chain) links.push_back(link.comm + " " + std::string(entry_of(link.reason).key));
  return links;
}

TEST(Explainer, FollowsAChainOverSixHopsToTheCodeThatRan) {
  Story story;
  story.tell(1, 0, 500, Reason::peer, on_reply(100));
  for (std::int32_t hop = 100; hop < 600; hop += 100) story.tell(hop, 0, 500, Reason::peer, on_reply(hop + 100));
  story.tell(600, 0, 500, Reason::running);
  for (int at = 5; at <= 500; at += 5)
    story.sample(600, at, at % 2 == 0 ? "main;call;keys;match" : "main;call;keys;next");

  const Finding finding = story.until(500).findings.list.at(0);
  EXPECT_EQ(finding.reason, Reason::peer);
  EXPECT_THAT(links_of(finding.chain),
              ElementsAre("t100 peer", "t200 peer", "t300 peer", "t400 peer", "t500 peer", "t600 running"));
  EXPECT_EQ(finding.steps.back(), "t600 was running for 100% of that, in keys < call < main.");
}

TEST(Explainer, TellsProgramsOfOneNameApartByTheirContainers) {
  Story story;
  story.waits.scope = {};
  story.waits.owners = shop_owners();
  for (const std::int32_t pid : {100, 200, 300, 400}) story.name(pid, "python3");
  story.place(100, web_cgroup()).place(200, db_cgroup()).place(300, docker_cgroup('d')).place(400, docker_cgroup('d'));
  story.tell(100, 0, 900, Reason::peer, on_reply(200));
  story.tell(200, 0, 900, Reason::throttled, {.on = {"CPU quota", db_cgroup(), "", "20 ms per 100 ms", "/cpu.max"}});
  story.tell(300, 0, 500, Reason::peer, on_reply(400)).tell(400, 0, 500, Reason::running);

  std::vector<std::string> told;
  for (const Finding& finding : story.until(900).findings.list) told.push_back(finding.text + " " + finding.remedy);
  EXPECT_THAT(told, testing::Contains(
                        "python3 (pid 100) in shop/web-0/app waited 900 ms for replies from python3 (10.0.0.1:80) in "
                        "shop/db-0/pg, in one stall. raise resources.limits.cpu of shop/db-0/pg (now 200m) or remove "
                        "it, or use less CPU time."));
  EXPECT_THAT(told, testing::Contains(testing::StartsWith(
                        "python3 (pid 300) in cache waited 500 ms for replies from python3 (10.0.0.1:80), in one")));
}

TEST(Explainer, SharesALocksTimeAmongItsHolders) {
  Story story;
  story.tell(1, 0, 1000, Reason::lock, on_mutex(200));
  story.tell(200, 0, 900, Reason::lock, on_mutex(300)).tell(200, 900, 1000, Reason::running);
  story.tell(300, 0, 900, Reason::timer);

  const Chain chain = story.until(1000).findings.list.at(0).chain;
  ASSERT_THAT(links_of(chain), ElementsAre("t300 timer"));
  EXPECT_NEAR(static_cast<double>(chain[0].ns), 900.0 * ms_ns, 1e4);
}

TEST(Explainer, JoinsTheSleepsOfALockThatTimeoutsEnd) {
  Story story;
  story.tell(1, 0, 400, Reason::lock, on_mutex(0)).tell(1, 400, 400.1, Reason::running);
  story.tell(1, 400.1, 600, Reason::lock, on_mutex(200)).tell(200, 0, 600, Reason::timer);

  const Stalls stalls = story.until(600).rows.at(0).stalls.at(0);
  EXPECT_EQ(stalls.histogram.count(), 1U);
  EXPECT_EQ(stalls.histogram.max_ns(), 599'900'000U);
  EXPECT_GT(stalls.chain.at(0).ns, 599 * ms_ns);
}

TEST(Explainer, ACycleIsADeadlockOnlyWhileAllStillWait) {
  Story stuck;
  stuck.tell(1, 0, 500, Reason::lock, on_mutex(2, 7, Told::under_way))
      .tell(2, 0, 500, Reason::lock, on_mutex(3, 8, Told::under_way));
  stuck.tell(3, 0, 500, Reason::lock, on_mutex(1, 9, Told::under_way));
  EXPECT_THAT(stuck.until(500).findings.list.at(0).steps.back(),
              testing::MatchesRegex("This is a deadlock: (t. < ){3}t.\\."));

  Story taking_turns;
  taking_turns.tell(1, 0, 300, Reason::lock, on_mutex(2)).tell(1, 300, 600, Reason::timer);
  taking_turns.tell(2, 0, 300, Reason::timer).tell(2, 300, 600, Reason::lock, on_mutex(1, 7, Told::under_way));
  EXPECT_THAT(taking_turns.until(600).findings.list.at(0).steps,
              testing::Not(testing::Contains(HasSubstr("deadlock"))));
}

TEST(Explainer, ALockHeldWithinTheProcessIsNoDeadlock) {
  Story story;
  const ReasonSpan on_file{.form = Told::under_way, .on = {"flock", "/a"}, .behind = {.pid = 1}};
  story.tell(1, 0, 500, Reason::lock, on_file).tell(2, 0, 500, Reason::lock, on_file).tell(3, 0, 500, Reason::timer);
  EXPECT_THAT(links_of(story.until(500).findings.list.at(0).chain), ElementsAre("t3 timer"));
}

TEST(Explainer, ACrowdOnOneLockIsJudgedInBoundedTime) {
  Story story;
  for (int tid = 1; tid <= 60; ++tid) {
    for (int at = 0; at < 200; at += 2) {
      story.tell(tid, at, at + 1, Reason::lock, {.form = Told::brief})
          .tell(tid, at + 1, at + 2, Reason::lock, on_mutex((tid + at) % 60 + 1));
    }
  }
  EXPECT_EQ(story.until(200).findings.list.at(0).ns, 60 * 200 * ms_ns);
}

TEST(Explainer, ALongPollRanksLast) {
  Story story;
  story.tell(1, 0, 1000, Reason::peer, on_reply(100)).tell(100, 0, 1000, Reason::no_work);
  story.tell(2, 0, 200, Reason::disk, {.on = {"fsync", "/a", "vda"}}).tell(2, 200, 1000, Reason::no_work);

  const std::vector<Finding> findings = story.until(1000).findings.list;
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings[0].reason, Reason::disk);
  EXPECT_THAT(findings[1].steps.back(), HasSubstr("long poll"));
}

TEST(Explainer, OnePauseOutranksMoreTimeInShortStalls) {
  Story story;
  for (int at = 0; at < 3000; at += 20)
    story.tell(1, at, at + 14, Reason::disk).tell(1, at + 14, at + 20, Reason::running);
  story.tell(1, 3000, 3950, Reason::stopped);

  const std::vector<Finding> findings = story.until(3950).findings.list;
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings[0].reason, Reason::stopped);
  EXPECT_EQ(findings[1].ns, 2100 * ms_ns);
}

TEST(Explainer, ShortStallsAreDescribedByTheOneThatWasTold) {
  Story story;
  story.tell(1, 0, 999, Reason::disk, {.form = Told::brief, .ns = 900 * ms_ns, .count = 3000});
  story.tell(1, 0, 999, Reason::running, {.form = Told::brief, .ns = 99 * ms_ns, .count = 3000});
  story.tell(1, 999, 999.3, Reason::disk, {.on = {"fdatasync", "/db/wal", "vda"}});

  const Explanation explanation = story.until(999.3);
  EXPECT_EQ(explanation.findings.list.at(0).on, "fdatasync /db/wal on vda");
  EXPECT_EQ(explanation.rows.at(0).stalls.at(0).histogram.count(), 3001U);
}

TEST(Explainer, SamplesSplitTheTimeOnACpu) {
  Story story;
  story.tell(1, 0, 1000, Reason::running);
  for (int at = 5; at <= 1000; at += 5) {
    at % 25 == 0 ? story.sample(1, at, "main") : story.sample(1, at, "main", Reason::interrupts, {"NET_RX"});
  }
  const Explanation explanation = story.until(1000);
  EXPECT_EQ(explanation.findings.list.at(0).text, "t1 (pid 1) lost 800 ms to interrupts (NET_RX), 80% of 1 s.");
  EXPECT_EQ(explanation.rows.at(0).time_ns[STATE_RUNNING], 1000 * ms_ns);
}

TEST(Explainer, IsHealthyOnlyIfAllTimeWasJudged) {
  const auto verdict = [](ReasonSpan sleep, double told_until) {
    return Story().tell(1, 0, told_until, Reason::no_work, std::move(sleep)).until(1000).findings;
  };
  EXPECT_TRUE(verdict({}, 1000).is_all_clear);
  for (const Findings& findings :
       {verdict({.on = {"Go scheduler"}, .is_unsure = true}, 1000), verdict({.form = Told::under_way}, 3)}) {
    EXPECT_FALSE(findings.is_all_clear);
    EXPECT_THAT(findings.list, IsEmpty());
    EXPECT_THAT(findings.summary.back(), HasSubstr("Not judged"));
  }
  EXPECT_FALSE(Story().until(1000).findings.is_all_clear);
}

TEST(Explainer, ASilentUnixSocketIsAStallIfItsServerIsBusy) {
  const auto reason_behind = [](Reason server) {
    Story story;
    story.tell(
        1, 0, 500, Reason::no_work,
        {.form = Told::under_way, .on = {std::string(unsure_reply_kind)}, .behind = {.pid = 100}, .is_unsure = true});
    story.tell(100, 0, 500, server, {.form = Told::under_way});
    return story.until(500).rows.at(0).reasons_ns[REASON_PEER];
  };
  EXPECT_EQ(reason_behind(Reason::lock), 500 * ms_ns);
  EXPECT_EQ(reason_behind(Reason::no_work), 0U);
}

TEST(Explainer, TheCriticalPathGoesThroughTheChildThatEndedLast) {
  Story story;
  story.waits.scope = {.command = {"make"}};
  story.name(1, "make").name(100, "quick").name(200, "slow");
  story.tell(1, 0, 10, Reason::running).tell(1, 10, 110, Reason::child, {.behind = {.tid = 100}});
  story.tell(1, 110, 510, Reason::child, {.behind = {.tid = 200}}).tell(1, 510, 520, Reason::running);
  story.tell(100, 5, 5, Reason::running, {.form = Told::birth, .behind = {.tid = 1}})
      .tell(100, 5, 110, Reason::running);
  story.tell(200, 8, 8, Reason::running, {.form = Told::birth, .behind = {.tid = 1}}).tell(200, 8, 510, Reason::disk);

  std::vector<std::string> steps;
  for (const PathStep& step : story.until(520).critical_path) {
    steps.push_back(step.command + " " + std::to_string(step.start_ns / ms_ns) + "+" + std::to_string(step.ns / ms_ns));
  }
  EXPECT_THAT(steps, ElementsAre("make 0+8", "slow 8+502", "make 510+10"));
}

TEST(Explainer, ALongRunKeepsItsTotalsAndItsOldestHolder) {
  constexpr int turns = 300'000;
  Story story;
  story.tell(200, 0, 5000, Reason::timer);
  for (int turn = 0; turn < turns; ++turn) {
    story.tell(2, turn * 2, turn * 2 + 1, Reason::disk).tell(2, turn * 2 + 1, turn * 2 + 2, Reason::no_work);
  }
  story.tell(1, 0, 5000, Reason::lock, on_mutex(200));

  const std::vector<ExplainedRow> rows = story.until(turns * 2).rows;
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0].stalls.at(0).histogram.count(), turns);
  EXPECT_EQ(rows[0].reasons_ns[REASON_NO_WORK], turns * ms_ns);
  EXPECT_THAT(links_of(rows[1].stalls.at(0).chain), ElementsAre("t200 timer"));
}

TEST(Explainer, SleepsForOneReplyThatTimeoutsPartAreOneStall) {
  Story story;
  for (int part = 0; part < 6; ++part) {
    story.tell(1, part * 50, part * 50 + 50, Reason::peer, {.on = {"reply", "a:1"}, .is_retry = part % 4 > 0});
  }
  const Histogram lengths = story.until(300).rows.at(0).stalls.at(0).histogram;
  EXPECT_EQ(lengths.count(), 2U);
  EXPECT_EQ(lengths.max_ns(), 200 * ms_ns);
}

TEST(Explainer, ALockThatIsRetriedAcrossTheEndOfAnIntervalIsListedInBoth) {
  Story story;
  story.tell(1, 0, 50, Reason::lock).tell(1, 50, 60, Reason::other).tell(1, 60, 90, Reason::lock);
  for (const double end : {55, 90}) {
    const ExplainedRow row = story.until(end).rows.at(0);
    EXPECT_EQ(row.stalls.at(0).histogram.sum_ns(), (end == 55 ? 50 : 30) * ms_ns);
  }
}

RC_GTEST_PROP(Explainer, ReasonsAddUpToTheTimeOfEachInterval, ()) {
  Story story({.by = {{GroupKey::thread}}});
  constexpr int threads = 4;
  constexpr int end = 400;
  for (int tid = 1; tid <= threads; ++tid) {
    for (int at = 0; at < end;) {
      const int to = std::min(at + *rc::gen::inRange(1, 60), end);
      const auto any_reason = [] { return static_cast<Reason>(*rc::gen::inRange<int>(0, REASON_COUNT)); };
      if (*rc::gen::arbitrary<bool>()) {
        story.tell(tid, at, to, any_reason(), on_mutex(*rc::gen::inRange(0, threads + 1)));
      } else {
        for (int part = 0; part < 3; ++part)
          story.tell(tid, at, to, any_reason(),
                     {.form = Told::brief, .ns = *rc::gen::inRange<std::uint64_t>(1, 20 * ms_ns)});
      }
      if (to >= 5)
        story.sample(tid, to, "main", *rc::gen::element(Reason::running, Reason::memory, Reason::interrupts));
      at = to;
    }
  }
  const int middle = *rc::gen::inRange(1, end);
  for (const auto& [until, length] : {std::pair(middle, middle), std::pair(end, end - middle)}) {
    const Explanation explanation = story.until(until);
    RC_ASSERT(explanation.rows.size() == std::size_t{threads});
    for (const ExplainedRow& row : explanation.rows) {
      std::uint64_t listed_ns = 0;
      for (const Stalls& stalls : row.stalls) listed_ns += stalls.histogram.sum_ns();
      RC_ASSERT(std::reduce(row.reasons_ns.begin(), row.reasons_ns.end()) ==
                static_cast<std::uint64_t>(length) * ms_ns);
      RC_ASSERT(std::reduce(row.time_ns.begin(), row.time_ns.end()) == static_cast<std::uint64_t>(length) * ms_ns);
      RC_ASSERT(listed_ns == row.stalled_ns());
    }
  }
}

}  // namespace
}  // namespace waitscope::test
