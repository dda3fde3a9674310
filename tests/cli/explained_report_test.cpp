// Reports and comparisons of recordings that have reasons, and the pages that show explanations.
#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "analysis/compare.hpp"
#include "analysis/findings.hpp"
#include "support/child.hpp"
#include "support/explanation_builder.hpp"
#include "support/paths.hpp"
#include "support/snapshot_builder.hpp"
#include "views/html/html_report.hpp"
#include "views/report_view.hpp"
#include "views/why/why_view.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

/// By its rows of waits alone, nginx was blocked for half of the time.
RecordingReport report_around(const Explanation& explanation) {
  RecordingReport report{.name = "run.wscope",
                         .header = {.scope = explanation.scope, .facts = explanation.facts},
                         .duration_ns = explanation.duration_ns,
                         .explanation = explanation,
                         .programs = ten_seconds(),
                         .calls = ten_seconds(&call_table)};
  RowBuilder(report.programs.row({.comm = "nginx"})).spends(STATE_BLOCKED, 5s);
  report.findings = diagnose(report);
  return report;
}

std::vector<std::string_view> finding_keys(const RecordingReport& report) {
  std::vector<std::string_view> keys;
  for (const Finding& finding : diagnose(report).list) keys.push_back(finding.key());
  return keys;
}

/// Five seconds in which "api" waits for a lock that "flusher" holds while it syncs.
Explanation behind_a_lock(int count, std::chrono::nanoseconds each) {
  ExplainedRow row{.key = {.comm = "api"}};
  stall(row, Reason::lock, {"flock", "/run/quiet.lock"}, 2, 10ms);
  stall(row, Reason::lock, {"pthread mutex", "log_lock"}, count, each,
        {{.comm = "flusher",
          .reason = Reason::disk,
          .on = {"fsync", "/db/log", "vda"},
          .stack = stack_named({"flush_log"})}});
  return {.facts = facts_with_reasons, .duration_ns = 5'000'000'000, .rows = {row}};
}

Comparison compared_runs(const Explanation& before, const Explanation& after) {
  return compare_reports(report_around(before), report_around(after));
}

TEST(ExplainedReport, StallsTakeThePlaceOfWaitsOnlyWhereTheFileHasReasons) {
  RecordingReport report = report_around(slow_backend());
  EXPECT_THAT(finding_keys(report), ElementsAre("peer"));
  EXPECT_THAT(report_text(report, {}), AllOf(StartsWith("nginx waited 2.8 s for replies from app.\n  app waited"),
                                             HasSubstr("app < redis-server, running")));
  report.header.facts.reasons = false;
  EXPECT_THAT(finding_keys(report), ElementsAre("blocked"));
  EXPECT_THAT(report_text(report, {}), Not(HasSubstr("BEHIND IT")));
}

TEST(ExplainedReport, FindingsOnCallsFollowAndEndAnAllClear) {
  RecordingReport report = report_around(slow_backend());
  report.header.facts.calls = true;
  RowBuilder(report.calls.row({.syscall = find_syscall(Abi::x86_64, "getrandom")})).calls(10, 500ms, STATE_RUNNING);
  EXPECT_THAT(finding_keys(report), ElementsAre("peer", "slow"));
  report.explanation.findings = {.summary = {"Healthy: ruled out all."}, .is_all_clear = true};
  EXPECT_THAT(finding_keys(report), ElementsAre("slow"));
  EXPECT_THAT(diagnose(report).summary, IsEmpty());
  EXPECT_FALSE(diagnose(report).is_all_clear);
}

TEST(ExplainedReport, JsonAndCsvHoldWhatWhyDoes) {
  const RecordingReport report = report_around(slow_backend());
  const auto json = nlohmann::json::parse(report_json(report));
  const auto why = nlohmann::json::parse(why_json(report.explanation));
  EXPECT_EQ(json["findings"], why["findings"]);
  EXPECT_EQ(json["reasons"], why["rows"]);
  EXPECT_EQ(json["facts"]["reasons"], true);
  EXPECT_THAT(report_csv(report),
              AllOf(HasSubstr(",peer,\"nginx waited 2.8 s for replies from app. app waited for redis-server."),
                    testing::ContainsRegex("\nreason,,,nginx,+1300000000,+no_work,,,,\n"),
                    testing::ContainsRegex(
                        "\nstalls,,,nginx,+4,2800000000,+redis-server,,2600000000,peer,127.0.0.1:8000,,,\n")));
}

TEST(CompareReasons, ALockHeldLongerIsWorseAndNamesWhoIsBehindIt) {
  const Comparison worse = compared_runs(behind_a_lock(50, 1ms), behind_a_lock(50, 40ms));
  ASSERT_EQ(worse.changes.size(), 1);
  const Change& change = worse.changes[0];
  EXPECT_EQ(change.verdict, Verdict::worse);
  EXPECT_EQ(change.shift, (Shift{"lock_ns_per_s", 14'000'000, 404'000'000}));
  EXPECT_EQ(change.text, "api: time lost to locks rose from 14 ms to 404 ms per second (28x).");
  EXPECT_EQ(change.why,
            "time on pthread mutex log_lock went from 10 ms to 400 ms per second. "
            "Behind it: flusher, disk on fsync /db/log on vda, in flush_log.");
  EXPECT_THAT(worse.summary, Not(HasSubstr("Not judged")));

  const Comparison better = compared_runs(behind_a_lock(50, 40ms), behind_a_lock(50, 1ms));
  ASSERT_EQ(better.changes.size(), 1);
  EXPECT_EQ(better.changes[0].verdict, Verdict::better);
  EXPECT_THAT(better.changes[0].why, HasSubstr("Behind it was: flusher"));
}

TEST(CompareReasons, SeesALongerHoldInAQueueThatWasAlwaysFull) {
  const Comparison comparison = compared_runs(behind_a_lock(2000, 2ms), behind_a_lock(40, 100ms));
  ASSERT_EQ(comparison.changes.size(), 1);
  EXPECT_EQ(comparison.changes[0].verdict, Verdict::worse);
  EXPECT_EQ(comparison.changes[0].shift.measure, "mean_lock_ns");
  EXPECT_THAT(comparison.changes[0].why, HasSubstr("flusher"));
}

TEST(CompareReasons, NoiseGapsAndIdleTimeRankNoChange) {
  Explanation idler = behind_a_lock(52, 41ms);
  spend(idler.rows[0], Reason::no_work, 2s);
  stall(idler.rows[0], Reason::unexplained, {}, 1, 200ms);
  const Comparison comparison = compared_runs(behind_a_lock(50, 40ms), idler);
  EXPECT_THAT(comparison.changes, IsEmpty());
  EXPECT_THAT(comparison.summary, AllOf(HasSubstr("nothing changed beyond noise in stalls."),
                                        HasSubstr("no_work from 0 s to 400 ms per second.")));
}

TEST(CompareReasons, LeavesOutWhatOnlyOneFileTells) {
  Explanation before = behind_a_lock(50, 1ms);
  Explanation after = before;
  after.facts.steal = true;
  stall(after.rows[0], Reason::steal, {}, 10, 100ms);
  EXPECT_THAT(compared_runs(before, after).changes, IsEmpty());
  before.facts.reasons = false;
  const Comparison comparison = compared_runs(before, behind_a_lock(50, 40ms));
  EXPECT_THAT(comparison.changes, IsEmpty());
  EXPECT_THAT(comparison.notes, Contains(HasSubstr("has no reasons")));
}

TEST(CompareReasons, ASlowerCommandNamesTheStepOfItsPath) {
  const auto build = [](std::uint64_t fetch_ns, const std::string& arguments) {
    return Explanation{.scope = {.command = {"make"}},
                       .facts = facts_with_reasons,
                       .duration_ns = 2'000'000'000 + fetch_ns,
                       .critical_path = {{.command = "cc " + arguments, .ns = 2'000'000'000},
                                         {.command = "curl " + arguments, .reason = Reason::peer, .ns = fetch_ns}}};
  };
  const Comparison comparison = compared_runs(build(100'000'000, "/tmp/a"), build(1'500'000'000, "/tmp/b"));
  ASSERT_EQ(comparison.changes.size(), 1);
  EXPECT_EQ(comparison.changes[0].why, "on its critical path, curl peer went from 100 ms to 1.5 s.");
}

TEST(ExplainedPages, WorkInABrowser) {
  Explanation run = slow_backend();
  run.rows[0].stalls[1].chain[0].comm = "</script><b>";
  run.critical_path = {{.command = "<b>cc", .ns = 1000}};
  const ScratchDir folder;
  std::ofstream(folder / "why.html") << why_page(run);
  std::ofstream(folder / "in.html") << why_page(slow_orders());
  std::ofstream(folder / "report.html") << html_report(report_around(run), {});
  const std::string section_ids = "eval [...document.querySelectorAll('section')].map(section => section.id).join()";
  const std::string last_link = "eval document.querySelector('#stalls .chain > ol > li:last-child').textContent";
  const std::string calls =
      "eval [...document.querySelectorAll('#calls tbody tr')].map(r => [...r.cells].map(c => c.textContent).join('|'))";
  const Outcome outcome =
      run_program({"node", source_dir() / "tests/support/browser.js", folder / "profile", folder / "why.html",
                   section_ids, "eval document.querySelector('.finding p:nth-child(3)').textContent", last_link,
                   "click #stalls tbody tr:nth-child(2)", last_link, "eval document.querySelectorAll('b').length",
                   "open " + (folder / "report.html").string(), section_ids, "open " + (folder / "in.html").string(),
                   section_ids, calls});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, R"("path,findings,stalls,reasons"
"redis-server was running, in keysCommand."
"redis-server 30 running, 2.6 s2 frameskeysCommandcall"
null
"</script><b> running, 0 s"
0
null
"findings,path,stalls,reasons,losses"
null
"calls,stalls,reasons"
["shop::place|100 + 2 under way|1 ms|47 ms|146 ms|running 68%, lock 32%","typical|1 ms||running 1 ms","slowest|47 ms||lock 46 ms, running 1 ms","47 ms|3 ms|tier=GOLD|shop|lock|pthread mutex|flusher, timer"]
[]
)");
}

}  // namespace
}  // namespace waitscope::test
