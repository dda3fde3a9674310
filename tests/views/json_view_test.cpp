#include <gtest/gtest.h>

#include <cerrno>
#include <nlohmann/json.hpp>

#include "render.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::json;

Json parsed_line(const std::string& line) {
  EXPECT_EQ(line.find('\n'), line.size() - 1);
  return Json::parse(line);
}

Json json_of(const Snapshot& snapshot) { return parsed_line(render(TableFormat::json, snapshot, {}, {.top = 1})); }

TEST(JsonView, WritesTheDocumentedObject) {
  const Findings findings{.list = {{.cause = Cause::other, .text = "verdict", .remedy = "remedy"}}};
  EXPECT_EQ(parsed_line(render(TableFormat::json, noisy_run(), findings)), Json::parse(R"({
    "schema": 1, "kind": "sched", "final": true, "time": "2026-12-25T10:00:05.000Z", "duration_ns": 10000000000,
    "by": ["thread"], "lost": {"missed_switch": 2}, "pending": {"count": 0, "oldest_ns": null, "oldest": []},
    "summary": [],
    "findings": [{"cause": "other", "text": "verdict", "remedy": "remedy", "limit": null, "ruled_out": null}],
    "rows": [{"key": {"tid": 812, "pid": 800, "comm": "api"}, "partial": false,
      "count": 3, "sum_ns": 9100000, "mean_ns": 3033333, "max_ns": 8000000,
      "p50_ns": 1019799, "p90_ns": 8000000, "p99_ns": 8000000, "p999_ns": 8000000,
      "buckets": [[102648, 1], [1064948, 1], [8519591, 1]],
      "time_ns": {"running": 900000, "waiting": 9100000, "blocked": 0, "asleep": 9990000000, "unknown": 0},
      "causes_ns": {"throttled": 0, "idle": 100000, "own": 0, "sibling": 0, "other": 9000000, "unknown": 0},
      "culprits": [{"comm": "backup", "cgroup": "/system.slice/backup.service", "cgroup_name": "backup.service",
                    "pid": 977, "cpu": 1, "ns": 9000000}],
      "throttled_by": []}]})"));
}

TEST(JsonView, HoldsEveryRowAndTheOverflow) {
  Snapshot run = noisy_run();
  RowBuilder(run.row({.overflow = true})).waits(1, 1h, CAUSE_UNKNOWN);
  RowBuilder(run.row({.comm = "outsider"})).spends(STATE_RUNNING, 1s);
  const Json rows = json_of(run).at("rows");
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_EQ(rows[0].at("key"), Json::parse(R"({"overflow": true})"));
  EXPECT_EQ(rows[0].at("buckets"), Json::parse("[[null, 1]]"));
  EXPECT_EQ(rows[2].at("key"), Json::parse(R"({"pid": null, "tid": null, "comm": "outsider"})"));
  EXPECT_TRUE(rows[2].at("max_ns").is_null());
}

TEST(JsonView, WhatASourceCannotTellIsNull) {
  Snapshot run = noisy_run();
  run.facts = {.switches = true, .wakeups = true};
  run.end_unix_ns.reset();
  const Json json = json_of(run);
  EXPECT_TRUE(json.at("time").is_null());
  EXPECT_TRUE(json.at("rows")[0].at("throttled_by").is_null());
  EXPECT_EQ(json.at("rows")[0].at("causes_ns"), Json::parse(R"({"throttled": null, "idle": 100000, "own": null,
                                                                "sibling": null, "other": 9000000, "unknown": 0})"));
}

TEST(JsonView, CallsWithoutTimesHaveOnlyCounts) {
  Snapshot run = ten_seconds(&call_table);
  calls_named(run, "openat").calls(9, 2us, STATE_RUNNING).fails(ENOENT, 4).fails(512, 1);
  EXPECT_EQ(json_of(run).at("rows")[0].at("min_ns"), 2000);
  run.facts = {.calls = true, .times = false};
  EXPECT_EQ(json_of(run).at("rows")[0], Json::parse(R"({
    "key": {"syscall": "openat", "abi": "x86_64"}, "count": 9, "errors": 4, "restarts": 1, "errnos": {"ENOENT": 4},
    "partial": false, "sum_ns": null, "mean_ns": null, "min_ns": null, "max_ns": null,
    "p50_ns": null, "p90_ns": null, "p99_ns": null, "p999_ns": null, "buckets": null,
    "time_ns": {"running": null, "waiting": null, "blocked": null, "asleep": null, "unknown": null}})"));
}

TEST(JsonView, SlowSpansHaveTheSameBreakdowns) {
  const Json wait = parsed_line(render(TableFormat::json, slow_wait()));
  EXPECT_EQ(wait.at("kind"), "slow_wait");
  EXPECT_EQ(wait.at("key").at("tid"), 812);
  EXPECT_EQ(wait.at("causes_ns").at("other"), 8'000'000);
  EXPECT_EQ(wait.at("throttled_by"), Json::parse(R"([{"cgroup": "/shop.slice", "quota_us": 20000, "period_us": 100000,
                                                      "cgroup_name": null,
                                                      "file": "/sys/fs/cgroup/shop.slice/cpu.max", "ns": 40000000}])"));
  const Json call = parsed_line(render(TableFormat::json, slow_call()));
  EXPECT_EQ(call.at("kind"), "slow_call");
  EXPECT_EQ(call.at("key").at("syscall"), "fdatasync");
  EXPECT_EQ(call.at("errno"), "EIO");
  EXPECT_EQ(call.at("time_ns").at("blocked"), 47'000'000);
}

TEST(JsonView, ASlowCallHasItsArgumentsAndFile) {
  SlowSpan span = slow_call();
  EXPECT_TRUE(parsed_line(render(TableFormat::json, span)).at("args").is_null());
  span.args = {{7}};
  span.detail = {{{0, ArgText::Kind::descriptor, false, "/data/log"}}};
  const Json call = parsed_line(render(TableFormat::json, span));
  EXPECT_EQ(call.at("args").at("fd"), "7</data/log>");
  EXPECT_EQ(call.at("file"), "/data/log");
  EXPECT_EQ(call.at("interrupted"), false);
}

TEST(JsonView, HostileNamesSurviveAsValidText) {
  std::string name = hostile_name();
  name.replace(name.find('\xff'), 1, "\xef\xbf\xbd");
  const Json json = json_of(hostile_run());
  EXPECT_EQ(json.at("rows")[0].at("key").at("comm"), name);
  EXPECT_EQ(json.at("pending").at("oldest")[0].at("holder").at("comm"), name);
  EXPECT_EQ(json.at("pending").at("oldest_ns"), 5'000'000);
}

}  // namespace
}  // namespace waitscope::test
