#include <gmock/gmock.h>

#include <algorithm>

#include "base/text.hpp"
#include "render.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;

/// The line after the header.
std::string first_record(const std::string& csv) { return std::string(split(csv, "\n").at(1)); }

TEST(CsvView, WritesOneHeaderThenALinePerRow) {
  Snapshot run = noisy_run();
  const auto view = make_table_view(TableFormat::csv, run, {});
  std::string out;
  view->snapshot(run, {}, out);
  const std::string whole = out;
  EXPECT_EQ(out,
            "time,final,pid,tid,comm,count,sum_ns,mean_ns,max_ns,p50_ns,p90_ns,p99_ns,p999_ns,time_running_ns,"
            "time_waiting_ns,time_blocked_ns,time_asleep_ns,time_unknown_ns,causes_throttled_ns,causes_idle_ns,"
            "causes_own_ns,causes_sibling_ns,causes_other_ns,causes_unknown_ns,overflow,kind,duration_ns,pending_count,"
            "pending_oldest_ns,lost,lost_ring_full,lost_missed_switch,lost_probe_skipped,lost_no_task_storage,"
            "lost_truncated,lost_bad_record,lost_rate_limited,lost_culprits_full,lost_stacks_full,lost_failed_walk,"
            "partial\n"
            "2026-12-25T10:00:05.000Z,true,800,812,api,3,9100000,3033333,8000000,1019799,8000000,8000000,8000000,"
            "900000,9100000,0,9990000000,0,0,100000,0,0,9000000,0,false,sched,10000000000,0,,2,0,2,0,0,0,0,0,0,0,0,"
            "false\n");
  view->snapshot(run, {}, out);
  EXPECT_EQ(out, whole + first_record(whole) + "\n");
}

TEST(CsvView, NoCellIsAFormula) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"=1+1", "'=1+1"},   {"+1", "'+1"},          {"-bash", "'-bash"},  {"@x", "'@x"},
      {" =1", "' =1"},     {"\t=1", "\\t=1"},      {"a,=1", "\"a,=1\""}, {"a;=1", "\"a;=1\""},
      {"a\n=1", "a\\n=1"}, {"a\"b", "\"a\"\"b\""}, {"a-b", "a-b"},       {"", ""}};
  for (const auto& [name, cell] : cases) {
    Snapshot run = ten_seconds();
    threads_named(run, name).waits(7, 1ms, CAUSE_IDLE);
    EXPECT_THAT(first_record(render(TableFormat::csv, run)), testing::HasSubstr(",true," + cell + ",7,"));
  }
  EXPECT_TRUE(is_plain_text(render(TableFormat::csv, hostile_run())));
}

TEST(CsvView, LossShowsEvenWithoutRows) {
  Snapshot run = ten_seconds();
  EXPECT_EQ(split(render(TableFormat::csv, run), "\n").size(), 1U);
  run.lost[LossReason::ring_full] = 9;
  EXPECT_THAT(first_record(render(TableFormat::csv, run)), testing::EndsWith(",9,9,0,0,0,0,0,0,0,0,0,false"));
}

TEST(CsvView, ASlowSpanFitsTheColumnsAndIsNeitherIntervalNorSummary) {
  for (const SlowSpan& span : {slow_wait(), slow_call()}) {
    const std::string out = render(TableFormat::csv, span);
    EXPECT_EQ(std::ranges::count(first_record(out), ','), std::ranges::count(split(out, "\n").at(0), ','));
    EXPECT_THAT(first_record(out), testing::ContainsRegex("^,,(api|fdatasync,x86_64),1,48000000,.*,slow_(wait|call),"));
  }
}

}  // namespace
}  // namespace waitscope::test
