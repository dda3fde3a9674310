#include <fmt/core.h>

#include <random>

#include "model/reasons.hpp"
#include "views/metrics_reading.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;

/// Hands `Metrics` one interval after another, as `serve` does.
class StalledNode {
 public:
  explicit StalledNode(const MetricsOptions& options = {}) : metrics_(options) {}

  StallTotals::Entry& of(const std::string& cgroup, std::string_view reason) {
    threads_in(waits, cgroup);
    return stalls_.entries[{cgroup, reason}];
  }
  void stall(const std::string& cgroup, std::string_view reason, std::chrono::nanoseconds time,
             const std::string& culprit = "") {
    StallTotals::Entry& entry = of(cgroup, reason);
    entry.ended.add(static_cast<std::uint64_t>(time.count()));
    if (!culprit.empty()) entry.blame_ns[culprit] += static_cast<std::uint64_t>(time.count());
  }
  Scrape pass(std::chrono::nanoseconds duration = 10s) {
    waits.duration_ns = static_cast<std::uint64_t>(duration.count());
    metrics_.add(std::exchange(waits, interval_of(0s)));
    metrics_.add(std::exchange(stalls_, {}));
    return scrape(metrics_);
  }

  Snapshot waits = interval_of(0s);

 private:
  Metrics metrics_;
  StallTotals stalls_;
};

std::string stall_series(std::string_view family, std::string_view cgroup, std::string_view reason) {
  return fmt::format(R"(stall_{}{{cgroup="{}",reason="{}"}})", family, cgroup, reason);
}

std::string stalls_of(std::string_view cgroup, std::string_view reason) {
  return stall_series("seconds_count", cgroup, reason);
}

std::string stall_blame(std::string_view cgroup, std::string_view reason, std::string_view culprit) {
  return fmt::format(R"(stall_blame_seconds_total{{cgroup="{}",culprit_cgroup="{}",reason="{}"}})", cgroup, culprit,
                     reason);
}

std::string numbered_pod(std::size_t number) { return "/pod" + std::to_string(number); }

std::vector<std::string_view> every_stall_reason() {
  std::vector<std::string_view> reasons{long_poll_key};
  for (const ReasonEntry& entry : reason_table) {
    if (is_stall(entry.reason)) reasons.push_back(entry.key);
  }
  return reasons;
}

TEST(MetricsStalls, AServiceAddsUpItsPartsByReason) {
  StalledNode node;
  node.stall("/db.service/a", "lock", 125ms, "/db.service/b");
  node.stall("/db.service/b", "lock", 4s, "/backup.service/tar");
  node.stall("/db.service/b", "idle", 3us);
  node.of("/db.service/a", "peer").oldest_ns = 2'000'000'000;
  node.of("/db.service/b", "peer").oldest_ns = 1'000'000'000;

  const std::string pending = stall_series("longest_pending_seconds", "/db.service", "peer");
  const Scrape expected{{stalls_of("/db.service", "lock"), 2},
                        {stall_series("seconds_sum", "/db.service", "lock"), 4.125},
                        {R"(stall_seconds_bucket{cgroup="/db.service",reason="lock",le="0.015625"})", 0},
                        {R"(stall_seconds_bucket{cgroup="/db.service",reason="lock",le="0.125"})", 1},
                        {R"(stall_seconds_bucket{cgroup="/db.service",reason="lock",le="1"})", 1},
                        {R"(stall_seconds_bucket{cgroup="/db.service",reason="lock",le="4"})", 2},
                        {stall_blame("/db.service", "lock", "/db.service"), 0.125},
                        {stall_blame("/db.service", "lock", "/backup.service"), 4},
                        {stall_blame("/db.service", "lock", "(others)"), 0},
                        {stalls_of("/db.service", "idle"), 1},
                        {stalls_of("/db.service", "peer"), 0},
                        {R"(expired_stalls_total{reason="disk"})", 0},
                        {pending, 2}};
  const Scrape series = node.pass();
  for (const auto& [name, value] : expected) EXPECT_EQ(series.at(name), value) << name;
  EXPECT_FALSE(series.contains(stalls_of("/db.service", "disk")));
  EXPECT_FALSE(series.contains(stall_blame("/db.service", "peer", "(others)")));
  EXPECT_EQ(node.pass().at(pending), 0);
}

TEST(MetricsStalls, TheyExpireWithTheirCgroupAndDeadCulpritsToo) {
  StalledNode node;
  node.stall("/job", "disk", 3s);
  node.stall("/api", "lock", 1s, "/job");
  node.pass();
  threads_in(node.waits, "/api");
  Scrape series = node.pass(301s);
  EXPECT_EQ(series.at(stalls_of("/api", "lock")), 1);
  EXPECT_FALSE(series.contains(stall_blame("/api", "lock", "/job")));
  EXPECT_FALSE(series.contains(stalls_of("/job", "disk")));
  EXPECT_EQ(series.at(R"(expired_stall_seconds_total{reason="disk"})"), 3);

  node.stall("/job", "disk", 1s);
  series = node.pass();
  EXPECT_FALSE(series.contains(stalls_of("/job", "disk"))) << "its old counter must be seen to be gone";
  EXPECT_EQ(series.at(stalls_of("(overflow)", "disk")), 1);
}

TEST(MetricsStalls, ShortWaitsForACpuCrowdOutNoPodsFirstLock) {
  StalledNode node;
  Scrape series;
  for (const bool locks : {false, false, true}) {
    for (std::size_t pod = 0; pod < 300; ++pod) {
      for (const char* reason : {"idle", "own", "sibling", "other"})
        node.of(numbered_pod(pod), reason).ended.add(500'000'000, 50'000);
      if (locks) node.stall(numbered_pod(pod), "lock", 2ms, numbered_pod(pod));
    }
    series = node.pass();
  }
  EXPECT_FALSE(series.contains(stalls_of("(overflow)", "lock")));
  EXPECT_EQ(sum_of_series(series, "stall_seconds_count") + sum_of_series(series, "expired_stalls_total"),
            3 * 300 * 4 * 50'000 + 300);
}

TEST(MetricsStalls, ANewSuffererShowsAtOnceAmongHeavierOnesAndStays) {
  StalledNode node;
  const auto pass = [&] {
    for (std::size_t pod = 0; pod < 320; ++pod) {
      for (const char* reason : {"peer", "long_poll", "disk"}) node.stall(numbered_pod(pod), reason, 10s);
    }
    threads_in(node.waits, "/late");
    threads_in(node.waits, "/later");
    return node.pass();
  };
  for (std::size_t pod = 0; pod < 300; ++pod) threads_in(node.waits, numbered_pod(pod));
  node.pass();
  pass();
  node.stall("/pod100", "lock", 100ms, "/pod101");
  node.stall("/late", "peer", 100ms, "/later");
  for (int tick = 0; tick < 8; ++tick) {
    const Scrape series = pass();
    ASSERT_EQ(series.at(stall_blame("/pod100", "lock", "/pod101")), 0.1) << tick;
    ASSERT_EQ(series.at(stalls_of("/late", "peer")), 1) << tick;
    ASSERT_GT(sum_of_series(series, R"(cgroup_info{cgroup="/later")"), 0) << "a culprit needs its names";
    ASSERT_GT(series.at(stalls_of("(overflow)", "peer")), 0);
  }
}

TEST(MetricsStalls, ASuffererTakesADeadCgroupsPlaceBeforeASleepers) {
  StalledNode node({.max_cgroups = 2});
  threads_in(node.waits, "/sleeper");
  node.stall("/job", "disk", 1s);
  node.pass();
  threads_in(node.waits, "/sleeper");
  node.of("/new", "lock").oldest_ns = 100'000'000;
  node.waits.owners.add({"/new", {"", "", "cache"}});
  const Scrape series = node.pass();
  EXPECT_EQ(series.at(stall_series("longest_pending_seconds", "/new", "lock")), 0.1);
  EXPECT_EQ(sum_of_series(series, R"(cgroup_info{cgroup="/new",container="cache")"), 1);
  EXPECT_TRUE(series.contains(R"(runqueue_wait_seconds_count{cgroup="/sleeper"})"));
  EXPECT_EQ(series.at(R"(expired_stalls_total{reason="disk"})"), 1);
}

TEST(MetricsStalls, SteadyEqualsDoNotTakeTurnsAndAGrowingOneGetsIn) {
  StalledNode node({.max_cgroups = 50});
  Scrape series;
  std::chrono::nanoseconds growing = 100ms;
  for (int tick = 0; tick < 40; ++tick) {
    for (std::size_t pod = 0; pod < 50; ++pod) {
      for (const char* reason : {"lock", "disk", "peer"}) node.stall(numbered_pod(pod), reason, 1s);
    }
    if (tick >= 30) growing += growing * 4 / 5;
    node.stall("/pod0", "memory", growing);
    series = node.pass();
    if (tick != 29) continue;
    EXPECT_FALSE(series.contains(stalls_of("/pod0", "memory")));
    EXPECT_LE(sum_of_series(series, "expired_stalls_total"), 4) << "only to make room for the overflow's own series";
  }
  EXPECT_TRUE(series.contains(stalls_of("/pod0", "memory")));
}

TEST(MetricsStalls, UnderChurnCountersOnlyRiseAndEachReasonAddsUp) {
  std::mt19937 random(1);
  const std::vector<std::string_view> reasons = every_stall_reason();
  StalledNode node({.max_cgroups = 30, .expiry_ns = 150'000'000'000});
  std::map<std::string_view, Histogram> totals;
  Scrape before;
  for (std::size_t tick = 0; tick < 80; ++tick) {
    for (int stall = 0; stall < 60; ++stall) {
      const std::string_view reason = reasons[random() % reasons.size()];
      const std::uint64_t ns = 1000ULL << (random() % 23);
      const auto pod = [&] { return numbered_pod(random() % 2 == 0 ? random() % 10 : tick + random() % 20); };
      node.stall(pod(), reason, std::chrono::nanoseconds(ns), reason == "lock" || reason == "peer" ? pod() : "");
      totals[reason].add(ns);
    }
    Scrape series = node.pass();
    for (const auto& [name, value] : before) {
      if (const auto now = series.find(name); now != series.end()) {
        ASSERT_GE(now->second, value) << name;
      }
    }
    for (const auto& total : totals) {
      const auto sum_of = [&](std::string_view live, std::string_view expired) {
        const std::string label = fmt::format(R"(reason="{}"}})", total.first);
        double sum = 0;
        for (const auto& [name, value] : series)
          sum += (name.starts_with(live) || name.starts_with(expired)) && name.ends_with(label) ? value : 0;
        return sum;
      };
      ASSERT_EQ(sum_of("stall_seconds_count", "expired_stalls_total"), total.second.count());
      ASSERT_NEAR(sum_of("stall_seconds_sum", "expired_stall_seconds"),
                  static_cast<double>(total.second.sum_ns()) / 1e9, 1e-9);
    }
    before = std::move(series);
  }
  EXPECT_GT(sum_of_series(before, "expired_stalls_total"), 0);
  EXPECT_GT(before.at(stalls_of("(overflow)", "lock")), 0);
}

TEST(MetricsStalls, ACulpritOutsideTheScopeHasItsTimeAndItsNamesUntilItIsDropped) {
  StalledNode node;
  const auto pass = [&](std::chrono::seconds time) {
    threads_in(node.waits, "/web");
    return node.pass(time);
  };
  pass(600s);
  node.stall("/web", "peer", 2s, "/db");
  threads_in(node.waits, "/web").waits_for(1, 1ms, {.cgroup = "/batch.service"});
  node.waits.owners.add({"/db", {"shop", "db-0", "pg"}});
  for (const Scrape& series : {pass(10s), pass(200s)}) {
    EXPECT_EQ(series.at(stall_blame("/web", "peer", "/db")), 2);
    EXPECT_EQ(sum_of_series(series, R"(cgroup_info{cgroup="/db",container="pg")"), 1);
    EXPECT_EQ(sum_of_series(series, R"(cgroup_info{cgroup="/batch.service")"), 1);
  }
  EXPECT_EQ(sum_of_series(pass(200s), "cgroup_info{"), 1);
}

TEST(MetricsStalls, TheWorstCaseStaysUnder15000Series) {
  StalledNode node;
  for (const std::size_t culprits : {0U, 1U, 8U}) {
    for (std::size_t pod = 0; pod < 320; ++pod) {
      RowBuilder row = threads_in(node.waits, numbered_pod(pod));
      for (std::size_t culprit = 0; culprit < 8; ++culprit)
        row.waits_for(1, 1ms, {.cgroup = numbered_pod(1000 + 8 * pod + culprit)});
      for (const std::string_view reason : every_stall_reason()) {
        node.stall(numbered_pod(pod), reason, 1s);
        for (std::size_t culprit = 0; culprit < culprits; ++culprit)
          node.of(numbered_pod(pod), reason).blame_ns[numbered_pod(culprit)] = 1'000'000;
      }
    }
    const std::size_t size = node.pass().size();
    EXPECT_LT(size, 14'900U) << "triggers and features need a few more";
    EXPECT_GT(size, 14'000U);
  }
}

}  // namespace
}  // namespace waitscope::test
