#include <gmock/gmock.h>

#include <bit>

#include "analysis/aggregator.hpp"
#include "analysis/findings.hpp"
#include "support/error_of.hpp"
#include "support/tabled_calls.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(FunctionAggregation, EachOutcomeIsCountedAsItselfInTheIntervalOfItsEnd) {
  using enum FunctionCall::Outcome;
  FunctionCall open = tabled_call("serve", 1ms, 8ms);
  open.outcome = under_way;
  TabledTrace trace;
  trace.ends(7, 4ms, tabled_call("place", 1ms, 2ms)).ends(7, 5ms, {.function = "parse", .outcome = never_returned});
  trace.ends(8, 12ms, tabled_call("place", 5ms)).ends(8, 13ms, {.function = "free", .outcome = untimed});
  trace.ends(8, 14ms, {.function = "usdt:a:b", .outcome = instant}).ends(7, 15ms, open);

  std::vector<std::size_t> rows_by_interval;
  Aggregator aggregator({.kind = &function_table,
                         .by = {{GroupKey::function}},
                         .interval_ns = 10'000'000,
                         .on_interval = [&](const Snapshot& each) { rows_by_interval.push_back(each.rows.size()); }});
  Timeline timeline;
  timeline.add_observer(aggregator);
  trace.play(timeline);

  const Snapshot& total = aggregator.total();
  EXPECT_THAT(rows_by_interval, ElementsAre(2, 3));
  const Row& place = total.rows.at({.function = "place"});
  EXPECT_EQ(place.histogram.count(), 2U);
  EXPECT_EQ(place.time_ns, (StateTimes{6'000'000, 0, 0, 2'000'000, 0}));
  EXPECT_EQ(place.reasons_ns[index_of(Reason::lock)], 2'000'000U);
  EXPECT_EQ(total.rows.at({.function = "parse"}).never_returned, 1U);
  EXPECT_EQ(total.rows.at({.function = "free"}).untimed, 1U);
  EXPECT_EQ(total.rows.at({.function = "usdt:a:b"}).instants, 1U);
  EXPECT_EQ(total.total().histogram.count(), 3U);
  ASSERT_EQ(total.open_calls.count, 1U);
  EXPECT_EQ(total.open_calls.longest[0].function, "serve");
  EXPECT_EQ(total.open_calls.asleep_ns, 8'000'000U);
}

bool passes_recorded_test(const std::string& test, FieldReading value) {
  CallPicker picker({.fields = parse_field_queries({}, {test})});
  const bool passes = picker.pick({.function = "f", .fields = {{"x", std::move(value)}}}) != nullptr;
  picker.require_sensible_conditions();
  return passes;
}

TEST(CallPicking, ConditionsCompareByTheKindOfValue) {
  using enum FieldReading::Kind;
  const FieldReading minus_one{signed_number, UINT64_MAX};
  const FieldReading huge{unsigned_number, UINT64_MAX};
  const FieldReading gold{enumerator, 2, "GOLD"};
  const std::vector<std::tuple<std::string, FieldReading, bool>> cases = {
      {"x < 0", minus_one, true},
      {"x == -1", minus_one, true},
      {"x >= -2", minus_one, true},
      {"x < 0", huge, false},
      {"x == -1", huge, false},
      {"x == 0x7f10", {pointer, 0x7f10}, true},
      {"x != NULL", {pointer, 0}, false},
      {"x == true", {boolean, 1}, true},
      {"x > 1.25", {real, std::bit_cast<std::uint64_t>(1.5)}, true},
      {"x == Tier::GOLD", gold, true},
      {"x != BASIC", gold, true},
      {"x <= 1", gold, false},
      {"x == \"7\"", {text, 0, "7"}, true},
      {"x == get", {text, 0, "getset"}, false},
      {"x == 0", {none, 0, "optimized out"}, false},
      {"x != 0", {none, 0, "optimized out"}, false}};
  for (const auto& [test, value, holds] : cases) {
    EXPECT_EQ(passes_recorded_test(test, value), holds) << test << " of " << reading_text(value);
  }
  EXPECT_THAT(error_of([&] { passes_recorded_test("x < GOLD", gold); }), HasSubstr("only == and !="));
  EXPECT_THAT(error_of([&] { passes_recorded_test("x == many", huge); }), HasSubstr("cannot be compared with many"));
}

TEST(FunctionFindings, ADelayIsNamedAtTheInnermostFunctionThatHasIt) {
  FunctionRun run;
  run.add(tabled_call("handle", 20ms, 20ms), 5).add(tabled_call("Book<int>::reserve", 1ms, 20ms), 5);
  const Findings findings = diagnose(run.snapshot);
  ASSERT_EQ(findings.list.size(), 1U);
  EXPECT_EQ(findings.list[0].key(), "lock");
  EXPECT_EQ(findings.list[0].text,
            "Book<int>::reserve waited for a lock for 100 ms, 95% of its time in 5 calls. Likewise handle.");
  EXPECT_THAT(findings.list[0].remedy, HasSubstr("`waitscope why --in 'Book<int>::reserve'`"));
}

TEST(FunctionFindings, TheValuesOfAFieldAreJudgedTogether) {
  FunctionRun run;
  for (int id = 0; id < 20; ++id)
    run.add(with_call_fields(tabled_call("place", 1ms, 1ms, Reason::other), {tabled_id(id)}));
  EXPECT_EQ(diagnose(run.snapshot).list.at(0).text, "place waited for a CPU for 20 ms, 50% of its time in 20 calls.");
}

TEST(FunctionFindings, WithoutADelayThereIsNeitherAFindingNorAnAllClear) {
  for (const FunctionCall& call :
       {tabled_call("f", 1s), tabled_call("f", 1ms, 5ms), tabled_call("f", 1s, 100ms),
        tabled_call("f", 1ms, 1s, Reason::no_work), tabled_call("f", 1ms, 1s, Reason::unexplained)}) {
    const Findings findings = diagnose(FunctionRun().add(call).snapshot);
    EXPECT_THAT(findings.list, IsEmpty());
    EXPECT_FALSE(findings.is_all_clear);
    EXPECT_THAT(findings.sentences(), ElementsAre(HasSubstr("f: 1 call took"), HasSubstr("why --in f`")));
  }
}

TEST(FunctionFindings, RowsThatMixFunctionsAreNotJudged) {
  FunctionRun run({{GroupKey::thread}});
  const Findings findings =
      diagnose(run.add(tabled_call("outer", 1ms, 1s)).add(tabled_call("inner", 1ms, 1s)).snapshot);
  EXPECT_THAT(findings.list, IsEmpty());
  EXPECT_THAT(findings.summary, ElementsAre(HasSubstr("counts in both")));
}

TEST(FunctionFindings, LostStacksCastNoDoubtOnTheCounts) {
  FunctionRun run;
  run.add(tabled_call("f", 1ms)).snapshot.lost[LossReason::failed_walk] = 1000;
  EXPECT_THAT(diagnose(run.snapshot).list, IsEmpty());
  run.snapshot.lost[LossReason::ring_full] = 1000;
  EXPECT_EQ(diagnose(run.snapshot).list.at(0).key(), "lost");
}

TEST(FunctionFindings, TheSummaryTellsOfCallsThatAreInNoFigure) {
  using enum FunctionCall::Outcome;
  FunctionRun run;
  EXPECT_THAT(diagnose(run.snapshot).summary, ElementsAre(HasSubstr("No call was seen in 10 s.")));
  run.add({.function = "parse", .outcome = never_returned}, 3).add({.function = "lex", .outcome = never_returned});
  run.add({.function = "free", .outcome = untimed}).snapshot.open_calls.add({.ns = 1, .function = "serve"});
  EXPECT_THAT(
      diagnose(run.snapshot).summary,
      ElementsAre("No call was seen to return in 10 s.", HasSubstr("4 calls, 3 of them of parse, never returned"),
                  HasSubstr("1 call of free whose end no probe could see"), HasSubstr("1 call was still under way")));
}

TEST(FunctionFindings, TheTimesOfNestedFunctionsAreNotAddedUp) {
  FunctionRun run;
  run.add(tabled_call("outer", 3s)).add(tabled_call("inner", 1s), 2).snapshot.scope.command = {"./shop"};
  EXPECT_THAT(diagnose(run.snapshot).summary,
              ElementsAre("shop took 10 s.",
                          AllOf(HasSubstr("3 calls of 2 functions"), HasSubstr("outer took the most time, 3 s"))));
}

}  // namespace
}  // namespace waitscope::test
