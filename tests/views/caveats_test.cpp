// What the tables say beside their figures, so that none misleads.
#include <gmock/gmock.h>

#include <chrono>
#include <string>

#include "render.hpp"
#include "views/report_view.hpp"
#include "views/stacks/stack_rows.hpp"
#include "views/top/regroup.hpp"
#include "views/top/top_screen.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST(PartialRow, SaysSoInEveryFormat) {
  Snapshot run = ten_seconds(&call_table);
  calls_named(run, "read").calls(7, 1ms, STATE_RUNNING);
  EXPECT_THAT(render(TableFormat::text, run), Not(HasSubstr("partial")));
  run.rows.begin()->second.partial = true;
  EXPECT_THAT(render(TableFormat::text, run), AllOf(ContainsRegex("read +7\\+ "), HasSubstr("+ marks a partial row")));
  EXPECT_THAT(render(TableFormat::json, run), HasSubstr(R"("partial": true)"));
  EXPECT_THAT(render(TableFormat::csv, run), AllOf(HasSubstr(",partial\n"), testing::EndsWith(",true\n")));
}

TEST(PartialRow, IsAnyThatTopMergesBesideAnOverflow) {
  Snapshot run = ten_seconds();
  run.by = fine_grouping(run.kind, {});
  RowBuilder(run.row({.pid = 7, .tid = 7, .comm = "api"})).waits(3, 1ms, CAUSE_IDLE);
  RowBuilder(run.row({.overflow = true})).waits(1, 1ms, CAUSE_IDLE);
  TopState state({.diagnose = [](const Snapshot& /*shown*/) { return Findings{}; }});
  state.feed(run);
  EXPECT_THAT(printed(top_screen(state, {}, 24), false), AllOf(ContainsRegex("api +3\\+ "), HasSubstr("partial row")));
}

TEST(UnreturnedCalls, GetALineForEachNameAndCall) {
  Snapshot run = ten_seconds(&call_table);
  const auto add = [&](std::int32_t tid, const char* call, std::uint64_t ns) {
    run.open_calls.add(
        {.task = {.tid = tid, .comm = "api"}, .call = find_syscall(Abi::x86_64, call), .asleep_ns = ns, .ns = ns});
  };
  for (std::int32_t tid = 100; tid < 120; ++tid) add(tid, "futex", 9'000'000'000);
  add(7, "flock", 655'000'000);
  EXPECT_THAT(render(TableFormat::text, run),
              HasSubstr("unreturned: futex in api 100, asleep for 9 s; the longest of 20 threads\n"
                        "unreturned: flock in api 7, asleep for 655 ms\nlost"));
  EXPECT_THAT(render(TableFormat::json, run), HasSubstr(R"("unreturned": {"count": 21,)"));
}

TEST(Mostly, IsNoShareOfASliver) {
  Snapshot starved = ten_seconds();
  threads_named(starved, "api").waits(1, 20us, CAUSE_IDLE).spends(STATE_WAITING, 9s);
  EXPECT_THAT(render(TableFormat::text, starved), HasSubstr("unfinished 100%"));

  RecordingReport report{.calls = ten_seconds(&call_table)};
  report.header.facts = report.calls.facts;
  calls_named(report.calls, "poll").calls(1, 22s, STATE_ASLEEP).calls(1, 28ms, STATE_WAITING);
  EXPECT_THAT(report_text(report, {}), ContainsRegex("poll .* 28 ms +asleep 100%"));
}

TEST(StackTotals, TellOfHeavyLoss) {
  StackProfile profile;
  profile.lost[LossReason::ring_full] = 99;
  EXPECT_THAT(stack_totals_text(profile), testing::StartsWith("No time"));
  profile.lost[LossReason::ring_full] = 5000;
  EXPECT_THAT(stack_totals_text(profile), testing::StartsWith("Many events were lost"));
}

}  // namespace
}  // namespace waitscope::test
