#include <cerrno>
#include <random>

#include "timeline/tally.hpp"
#include "views/metrics_reading.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;

std::string waits_of(const std::string& cgroup) { return "runqueue_wait_seconds_count{cgroup=\"" + cgroup + "\"}"; }

std::string blame_on(const std::string& culprit) {
  return R"(runqueue_blame_seconds_total{cgroup="/api",culprit_cgroup=")" + culprit + "\"}";
}

/// An interval in which each culprit delays /api once.
Snapshot api_delayed_by(const std::vector<std::string>& culprits, std::chrono::nanoseconds each,
                        std::chrono::nanoseconds duration = 10s) {
  Snapshot interval = interval_of(duration);
  RowBuilder api = threads_in(interval, "/api");
  for (const std::string& culprit : culprits) api.waits_for(1, each, {.cgroup = culprit});
  return interval;
}

TEST(Metrics, KnownCountersStartAtZeroAndLossesCountOnce) {
  Metrics metrics;
  metrics.expect_trigger("signal");
  metrics.set_feature("throttling", false);
  Scrape series = scrape(metrics);
  for (const char* name : {R"(lost_total{reason="ring_full"})", R"(flight_recordings_total{trigger="signal"})",
                           R"(flight_recordings_failed_total{trigger="signal"})", "expired_waits_total",
                           R"(feature_available{feature="throttling"})"}) {
    EXPECT_EQ(series.at(name), 0) << name;
  }

  for (const TableKind* kind : {&wait_table, &call_table, &wait_table}) {
    Snapshot interval{.kind = kind};
    interval.lost[LossReason::ring_full] = 3;
    metrics.add(interval);
  }
  metrics.count_recording("signal", RecordingOutcome::skipped, 4);
  series = scrape(metrics);
  EXPECT_EQ(sum_of_series(series, "lost_total"), 6);
  EXPECT_EQ(series.at(R"(flight_recordings_skipped_total{trigger="signal"})"), 4);
  EXPECT_EQ(sum_of_series(series, "flight_"), 4);
}

TEST(Metrics, AServiceAddsUpItsPartsWhichAreNotItsNeighbours) {
  Snapshot interval = interval_of(10s);
  threads_in(interval, "/db.service/a").waits_for(2, 1s, {.cgroup = "/db.service/b"}).spends(STATE_RUNNING, 3s);
  threads_in(interval, "/db.service/b").waits_for(1, 4s, backup_job()).spends(STATE_BLOCKED, 5s);
  threads_in(interval, "/db.service/b").waits(1, 1s, CAUSE_OTHER).spends(STATE_UNKNOWN, 7s);
  interval.pending.add({.task = {.cgroup = "/db.service/a"}, .ns = 2'000'000'000});
  interval.pending.add({.task = {.cgroup = "/db.service/b"}, .ns = 1'000'000'000});
  Metrics metrics;
  metrics.add(interval);

  const std::string pending = R"(runqueue_longest_pending_seconds{cgroup="/db.service"})";
  const Scrape expected{
      {waits_of("/db.service"), 4},
      {R"(runqueue_wait_seconds_sum{cgroup="/db.service"})", 7},
      {R"(runqueue_wait_cause_seconds_total{cause="sibling",cgroup="/db.service"})", 2},
      {R"(runqueue_wait_cause_seconds_total{cause="other",cgroup="/db.service"})", 5},
      {R"(runqueue_wait_cause_seconds_total{cause="throttled",cgroup="/db.service"})", 0},
      {R"(runqueue_blame_seconds_total{cgroup="/db.service",culprit_cgroup="/db.service"})", 2},
      {R"(runqueue_blame_seconds_total{cgroup="/db.service",culprit_cgroup="/system.slice/backup.service"})", 4},
      {R"x(runqueue_blame_seconds_total{cgroup="/db.service",culprit_cgroup="(others)"})x", 1},
      {R"(thread_state_seconds_total{cgroup="/db.service",state="running"})", 3},
      {R"(thread_state_seconds_total{cgroup="/db.service",state="blocked"})", 5},
      {R"(cgroup_info{cgroup="/db.service",container="",container_id="",namespace="",pod="",pod_uid="",unit="db.service"})",
       1},
      {"unknown_thread_seconds_total", 7},
      {pending, 2}};
  const Scrape series = scrape(metrics);
  for (const auto& [name, value] : expected) EXPECT_EQ(series.at(name), value) << name;
  metrics.add(interval_of(1s));
  EXPECT_EQ(scrape(metrics).at(pending), 0);
}

TEST(Metrics, ADeadCgroupExpiresAndASleepingOneStays) {
  Tally tally(interval_of(0s), true);
  threads_in(tally.current(), "/job").waits(3, 1s, CAUSE_IDLE);
  Metrics metrics;
  for (std::uint64_t minute = 1; minute <= 7; ++minute) {
    thread_clock clock{};
    clock.state = STATE_ASLEEP;
    tally.add_open({.cgroup = "/sleeper"}, 0, clock, minute * 60'000'000'000);
    metrics.add(tally.end_interval(60'000'000'000, std::nullopt));
    const Scrape series = scrape(metrics);
    EXPECT_TRUE(series.contains(waits_of("/sleeper")));
    EXPECT_EQ(series.contains(waits_of("/job")), minute < 7);
    EXPECT_EQ(series.at("expired_wait_seconds_total"), minute < 7 ? 0 : 3);
  }
  EXPECT_TRUE(tally.total().rows.empty());
}

TEST(Metrics, AStreamOfShortJobsKeepsNoServiceOut) {
  Metrics metrics({.max_cgroups = 4});
  for (int tick = 0; tick < 14; ++tick) {
    Snapshot interval = interval_of(10s);
    for (int job = 0; job < 5; ++job) threads_in(interval, "/job" + std::to_string(tick * 5 + job));
    if (tick > 0) threads_in(interval, "/web").waits(1, 1ms, CAUSE_IDLE);
    metrics.add(interval);
  }
  const Scrape series = scrape(metrics);
  EXPECT_EQ(series.at(waits_of("(overflow)")), 11) << "until the first jobs have been dead for two minutes";
  EXPECT_EQ(series.at(waits_of("/web")), 2);
}

TEST(Metrics, ALateSuffererTakesThePlaceOfTheCalmestCgroup) {
  Metrics metrics({.max_cgroups = 2});
  for (const auto late_wait : {1ms, 5000ms}) {
    Snapshot interval = interval_of(10s);
    threads_in(interval, "/busy").waits(1, 200ms, CAUSE_IDLE);
    threads_in(interval, "/calm").waits(1, 1ms, CAUSE_IDLE);
    threads_in(interval, "/late").waits(1, late_wait, CAUSE_IDLE);
    metrics.add(interval);
  }
  const Scrape series = scrape(metrics);
  EXPECT_EQ(series.at(waits_of("/late")), 1);
  EXPECT_EQ(series.at(waits_of("/busy")), 2);
  EXPECT_FALSE(series.contains(waits_of("/calm")));
}

TEST(Metrics, ALateHeavyCulpritIsNamedAtOnceAndEqualsDoNotTakeTurns) {
  Metrics metrics;
  metrics.add(api_delayed_by({"/1", "/2", "/3", "/4", "/5"}, 10ms));
  metrics.add(api_delayed_by({"/6"}, 15ms));
  EXPECT_FALSE(scrape(metrics).contains(blame_on("/6")));
  metrics.add(api_delayed_by({"/heavy"}, 200ms));
  Scrape series = scrape(metrics);
  EXPECT_EQ(series.at(blame_on("/heavy")), 0.2);
  EXPECT_EQ(series.at(blame_on("(others)")), 0.015);
  EXPECT_FALSE(series.contains(blame_on("/5")));

  metrics.add(api_delayed_by({"/5"}, 1s));
  EXPECT_FALSE(scrape(metrics).contains(blame_on("/5"))) << "its old counter must be seen to be gone";
  metrics.add(api_delayed_by({"/5"}, 1s, 2min));
  EXPECT_EQ(scrape(metrics).at(blame_on("/5")), 1);
}

TEST(Metrics, OldHeavyCulpritsGiveWayAndDeadOnesExpire) {
  Metrics metrics;
  const auto pass = [&](Snapshot interval) {
    for (const char* cgroup : {"/1", "/2", "/3", "/4"}) threads_in(interval, cgroup);
    metrics.add(interval);
    return scrape(metrics);
  };
  pass(api_delayed_by({"/1", "/2", "/3", "/4", "/dead"}, 1h));
  Scrape series = pass(api_delayed_by({}, 0s, 24h));
  EXPECT_FALSE(series.contains(blame_on("/dead")));
  EXPECT_EQ(series.at(blame_on("/4")), 3600);
  series = pass(api_delayed_by({"/new", "/newer"}, 5ms));
  EXPECT_EQ(series.at(blame_on("/new")), 0.005);
  EXPECT_EQ(series.at(blame_on("/newer")), 0.005);
}

TEST(Metrics, WhatReturnsJustAfterExpiringShowsNoFallingCounter) {
  Metrics metrics;
  const auto pass = [&](std::chrono::seconds duration, bool job_runs) {
    Snapshot interval =
        api_delayed_by(job_runs ? std::vector<std::string>{"/job"} : std::vector<std::string>{}, 1s, duration);
    if (job_runs) threads_in(interval, "/job").waits(1, 1ms, CAUSE_IDLE);
    metrics.add(interval);
    return scrape(metrics);
  };
  pass(1s, true);
  EXPECT_EQ(pass(1s, true).at(blame_on("/job")), 2);
  pass(301s, false);
  Scrape series = pass(1s, true);
  EXPECT_FALSE(series.contains(blame_on("/job")));
  EXPECT_FALSE(series.contains(waits_of("/job")));
  EXPECT_EQ(series.at(blame_on("(others)")), 1);
  EXPECT_EQ(series.at(waits_of("(overflow)")), 1);
  series = pass(120s, true);
  EXPECT_EQ(series.at(blame_on("/job")), 1);
  EXPECT_EQ(series.at(waits_of("/job")), 1);
}

TEST(Metrics, UnderChurnCountersOnlyRiseAndTotalsAddUp) {
  std::mt19937 random(1);
  Metrics metrics({.max_cgroups = 6, .expiry_ns = 150'000'000'000});
  Scrape before;
  double waits = 0;
  double seconds = 0;
  for (unsigned tick = 0; tick < 150; ++tick) {
    Snapshot interval = interval_of(10s);
    for (int wait = 0; wait < 12; ++wait) {
      const auto cgroup = [&] { return wait % 2 == 0 ? "/api" : "/job" + std::to_string(tick / 3 + random() % 4); };
      const std::chrono::microseconds time(1U << (random() % 22));
      threads_in(interval, cgroup()).waits_for(1, time, {.cgroup = "/hog" + std::to_string(tick / 2 + random() % 9)});
      waits += 1;
      seconds += std::chrono::duration<double>(time).count();
    }
    metrics.add(interval);
    Scrape series = scrape(metrics);
    ASSERT_LE(series.size(), 7 * 33 + 4 + loss_names.size());
    for (const auto& [name, value] : before) {
      if (const auto now = series.find(name); now != series.end()) {
        ASSERT_GE(now->second, value) << name;
      }
    }
    ASSERT_EQ(sum_of_series(series, "runqueue_wait_seconds_count") + series.at("expired_waits_total"), waits);
    for (const char* family : {"runqueue_wait_seconds_sum", "runqueue_wait_cause"}) {
      ASSERT_NEAR(sum_of_series(series, family) + series.at("expired_wait_seconds_total"), seconds, 1e-9);
    }
    before = std::move(series);
  }
  EXPECT_GT(before.at("expired_waits_total"), 0);
  EXPECT_GT(before.at(waits_of("(overflow)")), 0);
}

TEST(Metrics, TheWorstCaseStaysUnder10000SeriesOr18000WithSyscalls) {
  Metrics metrics;
  for (const char* name : {"a", "b", "c", "d", "e", "f"}) {
    metrics.expect_trigger(name);
    metrics.set_feature(name, true);
  }
  Snapshot waits = interval_of(1s);
  for (int cgroup = 0; cgroup < 400; ++cgroup) {
    RowBuilder row = threads_in(waits, "/" + std::to_string(cgroup));
    for (int culprit = 0; culprit < 8; ++culprit) row.waits_for(1, 1ms, {.cgroup = "/" + std::to_string(culprit)});
  }
  metrics.add(waits);
  Scrape series = scrape(metrics);
  EXPECT_LE(series.size(), 10'000U);
  EXPECT_EQ(series.at(waits_of("(overflow)")), 100 * 8);

  Snapshot calls{.kind = &call_table};
  for (int number = 0; number < 600; ++number) {
    for (const Abi abi : {Abi::x86_64, Abi::i386}) {
      RowBuilder row(calls.row({.syscall = Syscall{abi, number}}));
      for (std::uint32_t code = 1; code <= 5; ++code) row.calls(1, 1ms, STATE_RUNNING).fails(code, 1);
    }
  }
  metrics.add(calls);
  series = scrape(metrics);
  EXPECT_LE(series.size(), 18'000U);
  EXPECT_EQ(sum_of_series(series, "syscall_duration_seconds_count"), 6000);
  EXPECT_EQ(sum_of_series(series, "syscall_errors_total"), 6000);
}

TEST(Metrics, CallsOfOneNameShareASeriesWhoseSumOutgrows64Bits) {
  Snapshot calls{.kind = &call_table};
  for (const Abi abi : {Abi::x86_64, Abi::i386}) {
    RowBuilder(calls.row({.syscall = find_syscall(abi, "futex")}))
        .calls(1, 9'000'000'000s, STATE_ASLEEP)
        .fails(EAGAIN, 1);
  }
  Metrics metrics;
  metrics.add(calls);
  metrics.add(calls);
  const Scrape series = scrape(metrics);
  EXPECT_EQ(series.at(R"(syscall_duration_seconds_sum{syscall="futex"})"), 36e9);
  EXPECT_EQ(series.at(R"(syscall_errors_total{errno="EAGAIN",syscall="futex"})"), 4);
}

}  // namespace
}  // namespace waitscope::test
