#include "views/why/why_view.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "render.hpp"
#include "support/explanation_builder.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

Explanation slow_build() {
  Explanation run{.by = {{GroupKey::comm}},
                  .scope = {.command = {"/usr/bin/make", "-j4"}},
                  .facts = facts_with_reasons,
                  .duration_ns = 10'000'000'000};
  std::uint64_t start_ns = 0;
  const auto add = [&](std::chrono::nanoseconds time, PathStep step) {
    step.ns = static_cast<std::uint64_t>(time.count());
    step.start_ns = std::exchange(start_ns, start_ns + step.ns);
    run.critical_path.push_back(step);
  };
  add(20ms, {.command = "make -j4"});
  add(1s, {.command = "/usr/lib/gcc/cc1plus big.cpp"});
  add(3s, {.command = "flock .lock",
           .pid = 7,
           .reason = Reason::lock,
           .on = {"flock", "/src/.lock"},
           .chain = {{.comm = "sync-cache", .reason = Reason::timer}}});
  add(4s, {.command = "curl --user secret", .reason = Reason::peer, .on = {.name = "127.0.0.1:8081"}});
  add(1950ms, {.command = "/usr/lib/gcc/cc1plus big.cpp", .stack = stack_named({"parse"})});
  add(30ms, {.command = "ld"});
  return run;
}

Explanation hostile_explanation() {
  const std::string name = "=" + hostile_name() + "</script>,";
  const Obstacle on{"flock", name, name, name, name};
  const Chain chain{{.comm = name, .program = name, .cgroup = name, .on = on, .stack = stack_named({name})}};
  Explanation run{
      .by = {{GroupKey::thread, GroupKey::cgroup}}, .scope = {.command = {name}}, .facts = facts_with_reasons};
  ExplainedRow& row = run.rows.emplace_back(ExplainedRow{.key = {.pid = 1, .tid = 2, .comm = name, .cgroup = name}});
  stall(row, Reason::lock, on, 1, 1s, chain).stack = chain[0].stack;
  run.critical_path = {{.command = name, .reason = Reason::lock, .on = on, .ns = 5, .chain = chain},
                       {.command = name, .ns = 5, .stack = chain[0].stack}};
  run.findings.list.push_back({.reason = Reason::lock, .on = name, .chain = chain});
  return run;
}

TEST(WhyText, GivesTheFindingsThenTheStallsThenTheRestOfTheTime) {
  EXPECT_EQ(why_text(slow_backend(), 0, {}), R"(nginx waited 2.8 s for replies from app.
  app waited for redis-server.
  redis-server was running, in keysCommand.
  Try: find who sends that work.
  Ruled out: disk, memory, locks.

  LOST  STALLS     MAX  THREADS  REASON  ON              BEHIND IT
 2.8 s       4  700 ms  nginx    peer    127.0.0.1:8000  app < redis-server, running
300 ms     100    3 ms  nginx    other   CPU 0           app
Otherwise it ran for 600 ms and had no work for 1.3 s. Unexplained: 0 s.
lost: none
)");
}

TEST(WhyText, AddsUpTheCriticalPathAndFoldsItsSmallSteps) {
  EXPECT_THAT(why_text(slow_build(), 0, {}), StartsWith(R"(make took 10 s. Its critical path:
    4 s  40%  curl --user secret  peer     127.0.0.1:8081
    3 s  30%  flock .lock         lock     flock /src/.lock, behind it: sync-cache, timer
    3 s  30%  cc1plus big.cpp     running  in parse
  50 ms   1%  (2 smaller steps)
)"));
}

TEST(WhyText, GivesAStepsCulpritALineOfItsOwnRatherThanCutIt) {
  EXPECT_THAT(why_text(slow_build(), 0, {.width = 70}),
              HasSubstr("lock\n        flock /src/.lock, behind it: sync-cache, timer\n"));
}

TEST(WhyText, DoesNotSayHowLongAnUnfinishedCommandTook) {
  Explanation run = slow_build();
  run.scope.may_be_part = true;
  EXPECT_THAT(why_text(run, 0, {}), StartsWith("make was traced for 10 s."));
}

TEST(WhyText, LeavesTinyStallsToTop) {
  Explanation run = slow_backend();
  stall(run.rows[0], Reason::disk, {.kind = "fsync"}, 2, 1ms);
  EXPECT_THAT(why_text(run, 0, {}), AllOf(Not(HasSubstr("fsync")), HasSubstr("... and 1 more, 2 ms in all")));
  EXPECT_THAT(why_text(run, SIZE_MAX, {}), HasSubstr("fsync"));
  EXPECT_THAT(why_text(run, 1, {}), HasSubstr("... and 2 more, 302 ms in all"));
}

TEST(WhyText, AHealthyRunHasNoTable) {
  Explanation run{.facts = facts_with_reasons, .duration_ns = 1'000'000'000, .findings = {.summary = {"Healthy."}}};
  run.rows.resize(1);
  stall(run.rows[0], Reason::idle, {}, 3, 20us);
  spend(run.rows[0], Reason::timer, 1s);
  spend(run.rows[0], Reason::no_work, 7s);
  EXPECT_EQ(why_text(run, 0, {.width = 120}),
            "Together its threads ran for 0 s, slept on a timer for 1 s and had no work for 7 s. Unexplained: 0 s.\n"
            "Healthy.\nlost: none\n");
}

TEST(WhyText, RanksAcrossRowsAndMarksDeadlocksAndStallsUnderWay) {
  Explanation run = slow_backend();
  run.rows.push_back({.key = {.comm = "left"}});
  Stalls& stalls = stall(run.rows[1], Reason::lock, {"pthread mutex"}, 1, 5s,
                         {{.comm = "right"}, {.comm = "left", .reason = Reason::lock}});
  stalls.under_way = 1;
  stalls.is_deadlock = true;
  EXPECT_THAT(
      why_text(run, 0, {}),
      AllOf(HasSubstr(
                "BEHIND IT\n   5 s       1     5 s  left     lock*   pthread mutex   deadlock: right < left, lock\n"),
            HasSubstr("\n* some were still under way")));
}

TEST(WhyText, FitsAnyWidthAndCutsPathsInTheMiddle) {
  Explanation run = slow_backend();
  run.critical_path = slow_build().critical_path;
  std::string path = "/var/";
  for (int part = 0; part < 40; ++part) path += "数据/";
  stall(run.rows[0], Reason::disk, {"fsync", path + "wal", "vda"}, 1, 1s);
  EXPECT_THAT(why_text(run, 0, {}), AllOf(HasSubstr("fsync /var"), HasSubstr("/wal on vda")));
  for (std::size_t width = 30; width <= 100; ++width) {
    const std::string text = why_text(run, 0, {.width = width});
    EXPECT_EQ(text, valid_utf8(text));
    for (const std::string_view line : split(text, "\n")) EXPECT_LE(display_width(line), width) << line;
  }
}

TEST(WhyJson, WritesTheDocumentedObject) {
  nlohmann::json json = nlohmann::json::parse(why_json(slow_backend()));
  const auto chain = nlohmann::json::parse(R"([
    {"comm": "app", "pid": 20, "tid": 21, "cgroup": "/app", "reason": "peer", "on": "127.0.0.1:6379",
     "cgroup_name": null, "on_name": null, "ns": 2700000000, "stack": null},
    {"comm": "redis-server", "pid": 30, "tid": null, "cgroup": null, "reason": "running", "on": null, "ns": 2600000000,
     "cgroup_name": null, "on_name": null,
     "stack": {"cut": null, "frames": [{"name": "call", "module": "/usr/bin/server", "offset": null, "kernel": false},
       {"name": "keysCommand", "module": "/usr/bin/server", "offset": null, "kernel": false}]}}])");
  for (nlohmann::json* holder : {&json["findings"][0], &json["rows"][0]["stalls"][0]}) {
    EXPECT_EQ((*holder)["chain"], chain);
    holder->erase("chain");
  }
  json["rows"][0]["stalls"].erase(1);
  EXPECT_EQ(json, nlohmann::json::parse(R"({
    "schema": 1, "kind": "why", "final": true, "time": null, "duration_ns": 5000000000, "by": ["comm"], "lost": {},
    "summary": [], "critical_path": [],
    "findings": [{"cause": "peer", "remedy": "find who sends that work.", "limit": null,
      "text": "nginx waited 2.8 s for replies from app. app waited for redis-server. redis-server was running, in keysCommand.",
      "ruled_out": "disk, memory, locks.", "ns": 2800000000, "on": "127.0.0.1:8000", "on_name": null}],
    "rows": [{"key": {"comm": "nginx"},
      "time_ns": {"running": 600000000, "waiting": 300000000, "blocked": 0, "asleep": 4100000000, "unknown": 0},
      "reasons_ns": {"throttled": 0, "idle": 0, "own": 0, "sibling": 0, "other": 300000000, "unexplained": 0,
        "interrupts": 0, "steal": null, "lock": 0, "disk": 0, "memory": 0, "peer": 2800000000, "backpressure": 0,
        "stopped": 0, "child": 0, "running": 600000000, "timer": 0, "no_work": 1300000000},
      "stalls": [{"reason": "peer", "on": "127.0.0.1:8000", "count": 4, "sum_ns": 2800000000, "max_ns": 700000000,
        "buckets": [[707106781, 4]], "under_way": 0, "deadlock": false, "stack": null, "on_name": null}]}]})"));
}

TEST(WhyJson, KeepsEachStepOfThePathInOrder) {
  const nlohmann::json path = nlohmann::json::parse(why_json(slow_build()))["critical_path"];
  ASSERT_EQ(path.size(), 6);
  nlohmann::json step = path[2];
  EXPECT_EQ(step["chain"][0]["comm"], "sync-cache");
  step.erase("chain");
  EXPECT_EQ(step, nlohmann::json::parse(R"({"command": "flock .lock", "pid": 7, "reason": "lock",
    "on": "flock /src/.lock", "on_name": null, "start_ns": 1020000000, "ns": 3000000000, "stack": null})"));
}

TEST(WhyCsv, HasALineForEachRowItsStallsAndEachStep) {
  Explanation run = slow_backend();
  run.critical_path = {slow_build().critical_path[2]};
  const std::string csv = why_csv(run);
  const std::vector<std::string_view> lines = split(csv, "\n");
  ASSERT_EQ(lines.size(), 5);
  EXPECT_THAT(
      lines[0],
      AllOf(
          StartsWith("time,kind,comm,reason,on,count,sum_ns,max_ns,under_way,chain,command,start_ns,time_running_ns,"),
          HasSubstr(",reasons_interrupts_ns,reasons_steal_ns,reasons_lock_ns,")));
  EXPECT_THAT(lines[1], StartsWith(",why,nginx,,,,,,,,,,600000000,300000000,0,4100000000,0,0,0,0,0,300000000,0,0,,0,"));
  EXPECT_THAT(
      lines[2],
      StartsWith(",stalls,nginx,peer,127.0.0.1:8000,4,2800000000,700000000,0,\"app < redis-server, running\",,,,"));
  EXPECT_THAT(
      lines[4],
      StartsWith(
          ",step,,lock,flock /src/.lock,1,3000000000,3000000000,,\"sync-cache, timer\",flock .lock,1020000000,,"));
}

TEST(WhyInCalls, TextStartsWithTheCalls) {
  EXPECT_EQ(why_text(slow_orders(), 0, {}), R"(IN                       CALLS  TYPICAL    MAX  JUDGED  SPENT ON
shop::place  100 + 2 under way     1 ms  47 ms  146 ms  running 68%, lock 32%
The slowest waited.

  LOST  STALLS     MAX  THREADS  REASON  ON             BEHIND IT
 46 ms       1   46 ms  shop     lock    pthread mutex  flusher, timer
Otherwise the calls ran for 100 ms. Unexplained: 0 s.
lost: none
)");
}

TEST(WhyInCalls, JsonComparesTheSlowestWithTheTypical) {
  const nlohmann::json calls = nlohmann::json::parse(why_json(slow_orders()))["calls"].at(0);
  EXPECT_EQ(calls["function"], "shop::place");
  EXPECT_EQ(calls["sum_ns"], 146'000'000);
  EXPECT_EQ(calls["typical"]["reasons_ns"]["lock"], 0);
  EXPECT_EQ(calls["slowest"]["reasons_ns"]["lock"], 46'000'000);
  EXPECT_EQ(calls["differences"][0]["chain"][0]["comm"], "flusher");
  EXPECT_EQ(calls["telling_fields"], nlohmann::json::parse(R"([{"fields": {"tier": "GOLD"}, "relation": "==",
    "slow": 1, "slow_sampled": 1, "others": 0, "others_sampled": 99}])"));
  EXPECT_EQ(calls["longest"][0]["ns"], 47'000'000);
  EXPECT_EQ(calls["longest"][0]["parts"][0]["on"], "pthread mutex");
}

TEST(WhyInCalls, CsvAddsLinesAndTwoLastColumns) {
  const std::string csv = why_csv(slow_orders());
  const std::vector<std::string_view> lines = split(csv, "\n");
  const auto line_with = [](const char* start, const char* end) {
    return AllOf(StartsWith(start), testing::EndsWith(end));
  };
  EXPECT_THAT(
      lines,
      testing::ElementsAre(
          line_with("time,kind,comm,reason,", ",on_name,in,mean_ns"), line_with(",why,shop,", ",,"),
          line_with(",stalls,shop,lock,", ",,"), line_with(",calls,,,,100,146000000,47000000,2,", ",shop::place,"),
          line_with(",typical,,,,99,", ",shop::place,1000000"), line_with(",slowest,,,,1,", ",shop::place,47000000"),
          line_with(",difference,,lock,pthread mutex,,,,,\"flusher, timer\"", ",shop::place,46000000")));
  EXPECT_EQ(std::ranges::count(lines[3], ','), std::ranges::count(lines[0], ','));
}

TEST(WhyInCalls, HostileNamesStayText) {
  const std::string name = "=" + hostile_name() + "</script>,";
  const Explanation run = slow_orders(name, name);
  EXPECT_PRED1(is_plain_text, why_text(run, 0, {}));
  EXPECT_PRED1(is_plain_text, why_csv(run));
  EXPECT_THAT(why_csv(run), AllOf(Not(HasSubstr(",=")), Not(HasSubstr(",\"="))));
  EXPECT_EQ(nlohmann::json::parse(why_json(run))["calls"][0]["function"], valid_utf8(name));
  EXPECT_THAT(why_page(run), AllOf(Not(HasSubstr("</script>,")), Not(HasSubstr("\x1b"))));
}

TEST(WhyPage, HoldsTheChainButNoArguments) {
  Explanation run = slow_backend();
  run.critical_path = slow_build().critical_path;
  EXPECT_THAT(why_page(run), AllOf(HasSubstr("\"keysCommand\""), HasSubstr("\"curl\""), Not(HasSubstr("secret"))));
}

TEST(WhyViews, KeepHostileNamesText) {
  const Explanation run = hostile_explanation();
  EXPECT_PRED1(is_plain_text, why_text(run, 0, {}));
  EXPECT_PRED1(is_plain_text, why_csv(run));
  EXPECT_THAT(why_csv(run), AllOf(Not(HasSubstr(",=")), Not(HasSubstr(",\"="))));
  EXPECT_THAT(why_json(run), Not(HasSubstr("\x1b")));
  EXPECT_EQ(nlohmann::json::parse(why_json(run))["critical_path"][0]["command"],
            valid_utf8(run.critical_path[0].command));
  EXPECT_THAT(why_page(run), AllOf(Not(HasSubstr("</script>,")), Not(HasSubstr("\x1b"))));
}

}  // namespace
}  // namespace waitscope::test
