// `why --in` and the chains of slow calls, from streams of calls and reasons.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "analysis/slow_call_explainer.hpp"
#include "analysis/timeline_explainer.hpp"
#include "support/trace_builder.hpp"

namespace waitscope::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

constexpr std::int32_t worker_tid = 1;
constexpr std::int32_t flusher_tid = 2;

std::uint64_t from_ms(double ms) { return static_cast<std::uint64_t>(std::llround(ms * 1e6)); }

FunctionQuery query_of_calls(const std::vector<std::string>& targets, const std::vector<std::string>& conditions = {}) {
  FunctionQuery query{.fields = parse_field_queries({}, conditions)};
  for (const std::string& typed : targets) query.targets.push_back(parse_function_target(typed));
  return query;
}

CallField number_field(std::string label, std::uint64_t number) {
  return {std::move(label), {FieldReading::Kind::unsigned_number, number}};
}

/// A process with the threads `worker` and `flusher`. Times are in milliseconds, and steps come as they end.
class CallStory {
 public:
  using Delays = std::map<Reason, double>;

  explicit CallStory(FunctionQuery query = query_of_calls({"place"}), std::uint64_t slower_ns = from_ms(10))
      : explainer_(timeline_, {.inside = std::move(query)}),
        slow_(slower_ns, [this](const SlowSpan& span) { slow_calls.push_back(span); }) {
    waits.facts = {true, true, true, false, true, true, true, true, false, true, true, true, true};
    waits.scope.pids = {worker_tid};
    timeline_.add_observer(slow_, true);
    timeline_.begin({.scope = waits.scope, .facts = waits.facts});
    for (const auto& [tid, comm] : {std::pair(worker_tid, "worker"), std::pair(flusher_tid, "flusher")}) {
      const Task task{.id = static_cast<TaskId>(tid), .tid = tid, .pid = 1, .comm = comm, .process_comm = "worker"};
      timeline_.event({.task = task.id, .payload = TaskUpdate{&task}});
    }
  }

  /// Whatever `delays` leave of it was running.
  CallStory& call(double from, double to, const Delays& delays = {}, FunctionCall call = {}) {
    if (call.function.empty()) call.function = "place";
    call.start_ns = from_ms(from);
    call.end_ns = from_ms(to);
    call.time_ns[STATE_RUNNING] = call.reasons_ns[REASON_RUNNING] = call.ns();
    for (const auto& [reason, ms] : delays) {
      call.time_ns[state_for(reason)] += call.reasons_ns[index_of(reason)] = from_ms(ms);
      call.time_ns[STATE_RUNNING] = call.reasons_ns[REASON_RUNNING] -= from_ms(ms);
    }
    now_ns_ = std::max(now_ns_, call.end_ns);
    call.exited_tid = has_exited_ ? worker_tid : 0;
    timeline_.event({now_ns_, 0, has_exited_ ? no_task : worker_tid, calls_.encode(call, now_ns_)});
    return *this;
  }

  /// Of 1 ms each, every 2 ms.
  CallStory& quick_calls(double from, int count) {
    for (int index = 0; index < count; ++index) call(from + 2 * index, from + 2 * index + 1);
    return *this;
  }

  CallStory& span(std::int32_t tid, double from, double to, Reason reason, ReasonSpan span = {},
                  std::string_view stack = "") {
    span.reason = reason;
    span.state = span.form == ReasonSpan::Form::sample ? STATE_RUNNING : state_for(reason);
    span.start_ns = from_ms(from);
    span.end_ns = from_ms(to);
    span.ns = span.end_ns - span.start_ns;
    now_ns_ = std::max(now_ns_, span.end_ns);
    const StackRef kept = stack.empty() ? nullptr : make_stack(stack);
    timeline_.event({now_ns_, 0, static_cast<TaskId>(tid), reasons_.encode(span, now_ns_), false, kept.get()});
    return *this;
  }

  CallStory& sample(double at, std::string_view stack, Reason reason = Reason::running) {
    return span(worker_tid, std::max(at - 10, 0.0), at, reason, {.form = ReasonSpan::Form::sample}, stack);
  }

  /// The worker sleeps until the flusher, which was asleep on a timer, wakes it.
  CallStory& behind_flusher(double from, double to, Reason reason = Reason::lock) {
    span(flusher_tid, from, to, Reason::timer);
    const Obstacle on{reason == Reason::lock ? "pthread mutex" : ""};
    return span(worker_tid, from, to, reason, {.on = on, .behind = {.pid = 1, .tid = flusher_tid, .ran_ns = 1}});
  }

  CallStory& worker_exits() {
    timeline_.event({now_ns_, no_cpu, worker_tid, Gap{false, false, true}});
    has_exited_ = true;
    return *this;
  }

  void advance_to(double at) { slow_.advance_to(from_ms(at)); }

  Explanation end() {
    timeline_.end(now_ns_);
    waits.duration_ns = now_ns_;
    return explainer_.explain(waits);
  }

  Snapshot waits;
  std::vector<SlowSpan> slow_calls;

 private:
  static thread_state state_for(Reason reason) {
    if (reason == Reason::unexplained) return STATE_UNKNOWN;
    return reason == Reason::running ? STATE_RUNNING : is_wait_for_cpu(reason) ? STATE_WAITING : STATE_ASLEEP;
  }

  Timeline timeline_;
  TimelineExplainer explainer_;
  SlowCallExplainer slow_;
  std::uint32_t types_ = 0;
  FunctionEncoder::Declare declare_ = [this](std::string name, const std::vector<DeclaredType::Field>& fields) {
    return DeclaredType(types_++, std::move(name), fields);
  };
  FunctionEncoder calls_{declare_};
  ReasonEncoder reasons_{declare_};
  std::uint64_t now_ns_ = 0;
  bool has_exited_ = false;
};

std::uint64_t judged_for(const Explanation& explanation, Reason reason) {
  std::uint64_t ns = 0;
  for (const ExplainedRow& row : explanation.rows) {
    EXPECT_EQ(std::reduce(row.time_ns.begin(), row.time_ns.end()),
              std::reduce(row.reasons_ns.begin(), row.reasons_ns.end()));
    ns += row.reasons_ns[index_of(reason)];
  }
  return ns;
}

std::vector<std::string> finding_texts(const Explanation& explanation) {
  std::vector<std::string> texts;
  for (const Finding& finding : explanation.findings.list) texts.push_back(finding.whole_text());
  return texts;
}

TEST(InsideCalls, SaysWhatTheSlowestDidDifferentlyAndWhichValuesSetThemApart) {
  CallStory story;
  double at = 0;
  for (std::uint64_t id = 0; id < 400; ++id) {
    const bool is_slow = id % 100 == 50;
    const FunctionCall call{.fields = {number_field("id", id), number_field("tier", is_slow ? 9 : id % 3)}};
    if (is_slow) story.behind_flusher(at + 0.5, at + 46.5);
    story.call(at, at + (is_slow ? 47 : 1), {{Reason::lock, is_slow ? 46 : 0}}, call);
    at += 50;
  }
  const Explanation explanation = story.end();

  EXPECT_THAT(finding_texts(explanation),
              ElementsAre("In place, worker (pid 1) waited 184 ms for a lock (pthread mutex), held by flusher (tid 2 "
                          "of worker), in 4 stalls of up to 46 ms. flusher slept on a timer for 100% of that."));
  EXPECT_THAT(explanation.calls.value().at(0).sentences,
              ElementsAre("The slowest 1% of place (4 calls, 47 ms each) spent 46 ms more behind a lock, held by "
                          "flusher, than the typical call of 1 ms.",
                          "tier was 9 in all of the 4 slowest, and in none of 396 others."));
  EXPECT_EQ(judged_for(explanation, Reason::running), from_ms(400));
}

TEST(InsideCalls, ANumberSetsTheSlowestApartByABound) {
  CallStory story;
  for (std::uint64_t id = 0; id < 5000; ++id) {
    const std::uint64_t size = id % 250 == 7 ? 9000 + id : id % 97;
    const auto at = static_cast<double>(id * 10);
    story.call(at, at + (size > 100 ? 9 : 1), {}, {.fields = {number_field("size", size), number_field("id", id)}});
  }
  EXPECT_THAT(story.end().calls.value().at(0).sentences,
              ElementsAre(StartsWith("The slowest 0.4% of place (20 calls, 9 ms each) spent 8 ms more running than"),
                          testing::MatchesRegex("size was 9007 or more in all of the 20 slowest, and in none of 5.. "
                                                "others picked at random.")));
}

TEST(InsideCalls, AStallBetweenCallsIsNotBlamed) {
  CallStory story;
  const Explanation explanation = story.quick_calls(0, 50).behind_flusher(100, 900).quick_calls(901, 50).end();
  EXPECT_THAT(finding_texts(explanation), IsEmpty());
  EXPECT_TRUE(explanation.findings.is_all_clear);
  EXPECT_EQ(judged_for(explanation, Reason::lock), 0);
  EXPECT_EQ(judged_for(explanation, Reason::running), from_ms(100));
}

TEST(InsideCalls, NorDoesItDescribeTheShortOnesInside) {
  CallStory story;
  story.behind_flusher(0, 100);
  for (int at = 101; at < 200; ++at) story.call(at, at + 0.5, {{Reason::lock, 0.25}});
  EXPECT_THAT(finding_texts(story.end()),
              ElementsAre(AllOf(HasSubstr("for a lock, in 99 stalls"), Not(HasSubstr("flusher")))));
}

TEST(InsideCalls, ShortStallsAreCountedExactlyAndDescribedByOneThatWasTold) {
  CallStory story;
  for (int at = 0; at < 100; ++at) {
    if (at == 40) story.behind_flusher(40.1, 40.3);
    story.call(at, at + 0.5, {{Reason::lock, 0.2}});
  }
  EXPECT_THAT(
      finding_texts(story.end()),
      ElementsAre(HasSubstr("20 ms for a lock (pthread mutex), held by flusher (tid 2 of worker), in 100 stalls")));
}

TEST(InsideCalls, OneShortTimerInAQuickCallIsAFinding) {
  CallStory story;
  story.quick_calls(0, 1000).span(worker_tid, 2000.5, 2005.5, Reason::timer, {}, "main;place;back_off");
  const Explanation explanation = story.call(2000, 2006, {{Reason::timer, 5}}).end();
  EXPECT_THAT(finding_texts(explanation), ElementsAre("In place, worker (pid 1) slept on a timer for 5 ms, in one "
                                                      "stall. That was in back_off < place < main."));
}

TEST(InsideCalls, AHiccupOfTheSchedulerIsNone) {
  CallStory story;
  story.quick_calls(0, 1000).span(worker_tid, 2000.5, 2003.5, Reason::other);
  EXPECT_TRUE(story.call(2000, 2004, {{Reason::other, 3}}).end().findings.is_all_clear);
}

TEST(InsideCalls, AWaitForWorkLeadsToWhoeverEndedIt) {
  CallStory story;
  story.behind_flusher(1, 21, Reason::no_work).call(0, 22, {{Reason::no_work, 20}});
  EXPECT_THAT(finding_texts(story.end()),
              ElementsAre("In place, worker (pid 1) waited 20 ms for flusher (tid 2 of worker), in one stall. flusher "
                          "slept on a timer for 100% of that."));
}

TEST(InsideCalls, FramesKnowBetterThanTheProbes) {
  CallStory story;
  const Explanation explanation = story.behind_flusher(1, 21).call(0, 22, {{Reason::no_work, 20}}).end();
  EXPECT_EQ(judged_for(explanation, Reason::lock), from_ms(20));
  EXPECT_EQ(judged_for(explanation, Reason::no_work), 0);
  EXPECT_EQ(story.slow_calls.at(0).reason, Reason::lock);
}

TEST(InsideCalls, SlowCodeIsNamedByTheSamplesOfTheSlowCalls) {
  CallStory story;
  for (int at = 0; at < 1000; at += 2) story.sample(at + 0.5, "main;place;parse").call(at, at + 1);
  for (int at = 1005; at < 1040; at += 10) story.sample(at, "main;place;rehash");
  const Explanation explanation = story.call(1000, 1041).sample(1050, "main;tidy").end();
  EXPECT_THAT(finding_texts(explanation),
              ElementsAre("In place, 1 call ran for 40 ms longer than usual, mostly in rehash < place < main."));
}

TEST(InsideCalls, SoIsCodeThatIsAlwaysSlow) {
  CallStory story;
  for (int at = 0; at < 100; at += 20) story.sample(at + 9, "main;place;sort").call(at, at + 15);
  EXPECT_THAT(finding_texts(story.end()),
              ElementsAre("place was on a CPU for 75 ms, 15 ms in a typical call, mostly in sort < place < main."));
}

TEST(InsideCalls, SamplesFindSpinningInCallsThatAreShorterThanTheirPeriod) {
  CallStory story;
  for (int at = 0; at < 1000; ++at) {
    if (at % 20 == 0) story.sample(at + 0.25, "main;place", at % 40 == 0 ? Reason::lock : Reason::running);
    story.call(at, at + 0.5);
  }
  const Explanation explanation = story.end();
  EXPECT_NEAR(static_cast<double>(judged_for(explanation, Reason::lock)), 250e6, 10e6);
  EXPECT_EQ(explanation.findings.list.at(0).reason, Reason::lock);
}

TEST(InsideCalls, NestedAndRecursiveCallsCountTimeOnce) {
  CallStory story(query_of_calls({"*"}));
  const CallStory::Delays locked{{Reason::lock, 30}};
  story.behind_flusher(10, 40).call(9, 41, locked, {"take"}).call(8, 42, locked).call(5, 45, locked, {"retry"});
  const Explanation explanation = story.call(46, 47).call(0, 50, locked).end();
  EXPECT_EQ(judged_for(explanation, Reason::lock), from_ms(30));
  EXPECT_EQ(judged_for(explanation, Reason::running), from_ms(20));
  EXPECT_THAT(finding_texts(explanation), Contains(StartsWith("In take, worker (pid 1) waited 30 ms for a lock")));
  const JudgedCalls& place = explanation.calls.value().at(1);
  EXPECT_EQ(std::tuple(place.function, place.histogram.count(), place.histogram.sum_ns(), place.recursive),
            std::tuple("place", 1, from_ms(50), 2));
}

TEST(InsideCalls, AlsoWhenOneHoldsMoreThanAreRemembered) {
  CallStory story(query_of_calls({"*"}));
  constexpr int count = 40'000;
  for (int at = 1; at <= count; ++at) story.call(at, at + 0.5);
  const Explanation explanation =
      story.call(0, count + 1, {{Reason::timer, 1}}, {"serve", FunctionCall::Outcome::under_way}).end();
  EXPECT_EQ(judged_for(explanation, Reason::running), from_ms(count));
  EXPECT_EQ(explanation.calls.value().at(0).histogram.count() + explanation.calls.value().at(1).histogram.count(),
            count);
}

TEST(InsideCalls, GoroutinesOfOneThreadDoNotNest) {
  CallStory story;
  story.call(2, 3, {}, {.strand = 7}).call(0, 50, {{Reason::unexplained, 50}}, {.strand = 8});
  const Explanation explanation = story.end();
  EXPECT_EQ(judged_for(explanation, Reason::unexplained), from_ms(50));
  EXPECT_THAT(explanation.findings.summary,
              ElementsAre("No finding, but not all of the time was judged.",
                          StartsWith("Not judged: 50 ms in 1 call of place, whose goroutine left its thread"),
                          StartsWith("Not judged: any goroutine")));
}

TEST(InsideCalls, ACallThatHasHungSinceBeforeTheRunIsKnownByItsStack) {
  const auto hang = [](CallStory& story) {
    story.span(flusher_tid, 0, 900, Reason::no_work, {.form = ReasonSpan::Form::under_way}, "main;flush");
    const ReasonSpan held{.form = ReasonSpan::Form::under_way, .behind = {1, flusher_tid}, .is_inherited = true};
    return story.span(worker_tid, 0, 900, Reason::lock, held, "main;place;take").end();
  };
  CallStory story;
  const Explanation explanation = hang(story);
  EXPECT_THAT(finding_texts(explanation),
              ElementsAre(AllOf(StartsWith("In place, worker (pid 1) waited 900 ms for a lock, held by flusher"),
                                HasSubstr("still held"))));
  EXPECT_EQ(explanation.calls.value().at(0).under_way, 1);

  CallStory conditional(query_of_calls({"place"}, {"id == 7"}));
  EXPECT_THAT(hang(conditional).findings.summary,
              Contains("Not judged: 900 ms asleep in calls of place from before the run, which --where cannot test."));
}

TEST(InsideCalls, OneThatHasReturnedSinceEndsWithItsLastStack) {
  CallStory story;
  story.span(worker_tid, 0, 20, Reason::lock, {}, "main;place")
      .span(worker_tid, 20, 25, Reason::timer, {.form = ReasonSpan::Form::brief});
  const Explanation explanation = story.quick_calls(25, 5).end();
  EXPECT_EQ(judged_for(explanation, Reason::lock), from_ms(20));
  EXPECT_EQ(judged_for(explanation, Reason::timer), 0);
  EXPECT_THAT(explanation.findings.summary,
              Contains("1 call of place began before the run, and only the rest was judged."));
}

TEST(InsideCalls, OneThatNeverSleepsIsKnownByItsSamples) {
  CallStory story;
  for (int at = 10; at <= 500; at += 10) story.sample(at, "main;place;loop");
  story.span(worker_tid, 0, 500, Reason::running, {.form = ReasonSpan::Form::under_way});
  EXPECT_THAT(finding_texts(story.end()), ElementsAre("place was on a CPU for 500 ms, mostly in loop < place < main."));
}

TEST(InsideCalls, ItGoesOnPastTheCallsInsideIt) {
  CallStory story(query_of_calls({"place*"}));
  for (int at = 10; at <= 500; at += 10) story.call(at - 6, at - 5, {}, {"place_item"}).sample(at, "main;place;loop");
  story.span(worker_tid, 0, 500, Reason::running, {.form = ReasonSpan::Form::under_way});
  EXPECT_THAT(finding_texts(story.end()), ElementsAre("place was on a CPU for 450 ms, mostly in loop < place < main."));
}

TEST(InsideCalls, WhoeverCutsATimerShortIsNotBehindIt) {
  CallStory story;
  EXPECT_THAT(finding_texts(story.behind_flusher(1, 201, Reason::timer).call(0, 202, {{Reason::timer, 200}}).end()),
              ElementsAre(Not(HasSubstr("flusher"))));
}

TEST(InsideCalls, TheSleepsOfOneThatThrewAreJudgedOnce) {
  CallStory story(query_of_calls({"*e"}));
  story.span(worker_tid, 2, 32, Reason::peer, {}, "main;serve;place;ask")
      .span(worker_tid, 33, 38, Reason::timer, {}, "main;serve");
  story.call(1, 1, {}, {.outcome = FunctionCall::Outcome::never_returned}).call(39, 40);
  const Explanation explanation = story.call(0, 41, {{Reason::peer, 30}, {Reason::timer, 5}}, {"serve"}).end();
  EXPECT_THAT(finding_texts(explanation),
              ElementsAre(StartsWith("In place, worker (pid 1) waited 30 ms for replies"),
                          StartsWith("In serve, worker (pid 1) slept on a timer for 5 ms")));
  EXPECT_EQ(judged_for(explanation, Reason::peer), from_ms(30));
}

TEST(InsideCalls, SoAreThoseOfOneThatWasKilled) {
  CallStory story;
  story.span(worker_tid, 1, 9, Reason::timer, {}, "main").span(worker_tid, 11, 511, Reason::peer, {}, "main;place;ask");
  const Explanation explanation =
      story.worker_exits().call(10, 10, {}, {.outcome = FunctionCall::Outcome::never_returned}).end();
  EXPECT_THAT(finding_texts(explanation),
              ElementsAre(StartsWith("In place, worker (pid 1) waited 500 ms for replies")));
  EXPECT_EQ(explanation.calls.value().at(0).never_returned, 1);
}

TEST(InsideCalls, WhatWasNotSeenIsNeverHealthy) {
  using enum FunctionCall::Outcome;
  const auto summary_after = [](const std::function<void(CallStory&)>& flaw,
                                FunctionQuery query = query_of_calls({"place"})) {
    CallStory story(std::move(query));
    flaw(story.quick_calls(0, 10));
    const Findings findings = story.end().findings;
    EXPECT_FALSE(findings.is_all_clear);
    return findings.summary.back();
  };
  EXPECT_THAT(summary_after([](CallStory& story) { story.call(30, 30, {}, {.outcome = never_returned}); }),
              StartsWith("Not judged: 1 call of place that never returned"));
  EXPECT_THAT(summary_after([](CallStory& story) { story.call(30, 30, {}, {.outcome = untimed}); }),
              StartsWith("Not judged: 1 call of place whose return was not seen"));
  EXPECT_THAT(summary_after([](CallStory& story) { story.call(30, 30, {}, {.outcome = instant}); }),
              HasSubstr("a lone probe has no length"));
  EXPECT_EQ(summary_after([](CallStory& story) { story.waits.lost[LossReason::ring_full] = 1; }),
            "Not judged: any calls among 1 lost event.");
  EXPECT_EQ(summary_after([](CallStory& story) { story.call(30, 39, {{Reason::unexplained, 8}}); }),
            "Not judged: 8 ms that is unexplained.");
  EXPECT_EQ(summary_after([](CallStory& story) { story.span(worker_tid, 30, 90, Reason::timer, {}, "main;place"); }),
            "Not judged: 60 ms asleep in calls of place that stacks show, but no probe timed.");
  EXPECT_THAT(summary_after([](CallStory& story) { story.span(flusher_tid, 0, 500, Reason::lock, {}, "main;take"); }),
              StartsWith("Not judged: 1 thread stalled since before the run"));
  EXPECT_THAT(summary_after([](CallStory& story) { story.call(30, 31, {}, {.strand = 1}); }),
              StartsWith("Not judged: any goroutine that has been parked"));
  EXPECT_EQ(summary_after([](CallStory&) {}, query_of_calls({"place", "cancel"})),
            "Not judged: no call of cancel was seen.");

  const Findings none = CallStory().behind_flusher(0, 500).end().findings;
  EXPECT_THAT(none.summary,
              ElementsAre("Nothing was judged: no call of place was seen.", HasSubstr("1 thread stalled")));
  EXPECT_FALSE(none.is_all_clear);
}

TEST(SlowCalls, EachComesWithItsChainOnceThoseBehindItHaveBeenHeard) {
  CallStory story;
  story.quick_calls(0, 5).span(worker_tid, 11, 41, Reason::peer,
                               {.on = {"reply", "10.0.0.1:80"}, .behind = {1, flusher_tid}});
  story.call(10, 42, {{Reason::peer, 30}}).advance_to(100);
  EXPECT_THAT(story.slow_calls, IsEmpty());
  story.span(flusher_tid, 0, 200, Reason::disk).advance_to(1000);

  ASSERT_EQ(story.slow_calls.size(), 1);
  const SlowSpan& slow = story.slow_calls[0];
  EXPECT_EQ(std::tuple(slow.ns, slow.reason, slow.on.name), std::tuple(from_ms(32), Reason::peer, "10.0.0.1:80"));
  EXPECT_EQ(chain_text(slow.chain, slow.owners), "flusher, disk");
}

TEST(SlowCalls, AWakersRunDoesNotCoverItsOwnSleep) {
  CallStory story;
  story.span(flusher_tid, 1, 20.9, Reason::timer);
  story.span(worker_tid, 1, 21, Reason::lock, {.behind = {.pid = 1, .tid = flusher_tid, .ran_ns = from_ms(20)}});
  story.call(0, 22, {{Reason::lock, 20}}).end();
  EXPECT_EQ(chain_text(story.slow_calls.at(0).chain, {}), "flusher, timer");
}

TEST(SlowCalls, OneThatRanHasTheCodeOfItsOwnSamples) {
  CallStory story;
  story.sample(5, "main;tidy").sample(15, "main;place;sort;less").sample(25, "main;place;sort;swap").call(10, 30).end();
  EXPECT_EQ(code_text(*story.slow_calls.at(0).stack), "sort < place < main");
}

TEST(SlowCalls, NoneIsLostOrLosesItsChainAsTheLedgerForgets) {
  CallStory story;
  for (int at = 0; at < 90'000; ++at) {
    story.behind_flusher(20 * at + 1, 20 * at + 12);
    if (at % 9000 == 8999) story.call(20 * at, 20 * at + 13, {{Reason::lock, 11}});
  }
  const Explanation explanation = story.end();
  ASSERT_EQ(story.slow_calls.size(), 10);
  for (const SlowSpan& slow : story.slow_calls) EXPECT_EQ(chain_text(slow.chain, slow.owners), "flusher, timer");
  EXPECT_THAT(finding_texts(explanation), Contains(HasSubstr("held by flusher (tid 2 of worker), in 10 stalls")));
}

}  // namespace
}  // namespace waitscope::test
