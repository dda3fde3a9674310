// why's first finding, for each stall that tests/stalls makes.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <span>

#include "support/kernel.hpp"
#include "support/why.hpp"

namespace waitscope::test {
namespace {

/// A {NAME} stands for what the scene has told.
struct KnownStall {
  std::string scene;
  std::string reason;
  /// Each is in the finding's text, `on`, limit or remedy.
  std::vector<std::string> names;
  /// How its chain begins. A link is a thread's name or a pid, then perhaps ": REASON". "..." skips any links.
  std::vector<std::string> chain;
  /// Of the run's length, the least that is lost.
  int percent = 20;
  int seconds = 1;
};

void PrintTo(const KnownStall& stall, std::ostream* out) { *out << stall.scene; }

/// These need only tests/workloads, and so are quick under emulation too.
std::vector<KnownStall> light_stalls() {
  return {
      {"mutex_timer", "lock", {"holder", "timer"}, {"holder: timer"}},
      {"flock", "lock", {"cache.lock", "holder"}, {"holder: timer"}},
      {"full_pipe", "backpressure", {"reader"}, {"reader: timer"}},
      {"tcp_chain", "peer", {"127.0.0.1:7001", "proxy", "store", "compute_ms"}, {"proxy: peer", "store: running"}},
      {"io_limit", "disk", {"table.dat", "{device}", "{limit_file}"}, {}},
      {"memory_limit", "memory", {"{cgroup}", "16", "{limit_file}"}, {}},
      {"sigstop", "stopped", {"SIGSTOP", "stopper"}, {"stopper"}},
      {"frozen", "stopped", {"{cgroup}"}, {}, 95},
  };
}

std::vector<KnownStall> stalls_of_cgroup_v2() {
  return {{"memory_high", "memory", {"{cgroup}", "16", "{limit_file}"}}};
}

std::vector<KnownStall> heavy_stalls() {
  const std::vector<std::string> to_redis{"app: peer", "redis-server: running"};
  std::vector<KnownStall> stalls{
      {"mutex_disk", "lock", {"holder", "journal.dat", "{device}"}, {"holder: disk"}},
      {"mutex_hog", "lock", {"holder", "hog"}, {"holder: sibling", "hog"}},
      {"deadlock", "lock", {"deadlock", "debit", "credit"}, {}, 95},
      {"flock_held", "lock", {"cache.lock", "holder"}, {"holder"}, 95},
      {"mmap_lock", "lock", {"mmap_lock", "holder"}, {"holder"}},
      {"inode_lock", "lock", {"inode", "holder"}, {"holder"}},
      {"postgres_row_held", "lock", {"still"}, {}, 95},
      {"postgres_row_released", "lock", {}, {"...", "{holder}: timer"}},
      {"java_monitor", "lock", {"monitor", "holder"}, {"holder: timer"}},
      {"java_gc", "lock", {"safepoint", "VM Thread"}, {"VM Thread"}},
      {"python_gil", "lock", {"GIL", "holder"}, {"holder: running"}},
      {"python_lock", "lock", {"holder"}, {"holder: timer"}},
      {"full_socket", "backpressure", {"127.0.0.1:5140", "reader"}, {"reader: timer"}},
      {"full_unix_socket", "backpressure", {"reader"}, {"reader: timer"}},
      {"redis_keys", "peer", {"127.0.0.1:8000", "app", "127.0.0.1:6379", "redis-server", "keysCommand"}, to_redis},
      {"redis_keys_veth", "peer", {"10.0.1.2:8000", "app", "10.0.2.2:6379", "redis-server", "keysCommand"}, to_redis},
      {"silent_dns", "peer", {"127.0.0.1:53"}, {}, 80},
      {"full_accept_queue", "peer", {"127.0.0.1:7001"}, {}, 95},
      {"slow_remote", "peer", {"10.0.1.2:7001"}, {}, 80},
      {"dead_remote", "peer", {"10.0.1.9:7001"}, {}, 95},
      {"postgres_fio", "disk", {"fdatasync", "pg_wal/", "{device}", "fio"}, {"...", "fio"}},
      {"crowded_loop", "peer", {"127.0.0.1:7001", "store"}, {"store: timer"}, 60},
      {"unix_request_held", "peer", {"store"}, {"store: timer"}, 95},
      {"straced", "stopped", {"ptrace", "strace"}, {"strace"}},
      {"sigstop_held", "stopped", {}, {}, 95},
      {"flood", "interrupts", {"NET_RX", "%"}, {}},
      // Who sent a stop is known only if it came during the run, so that must hold a whole one.
      {"pause_among_waits", "stopped", {"stopper"}, {"stopper"}, 40, 4},
  };
  // Under emulation, a request or a collection alone can take a second.
  for (KnownStall& stall : stalls) stall.seconds *= static_cast<int>(scaled(1, 4));
  return stalls;
}

std::vector<KnownStall> light_stalls_in_calls() {
  return {{"in_lock", "lock", {"handle_request", "stock_mutex", "flusher"}, {"flusher: timer"}, 5}};
}

std::vector<KnownStall> heavy_stalls_in_calls() {
  return {
      {"in_timer", "timer", {"handle_request", "back_off"}, {}, 1},
      {"in_code", "running", {"handle_request", "rehash_table"}, {}, 5},
      {"in_peer", "peer", {"127.0.0.1:7001", "store"}, {"store: timer"}, 5},
      {"in_pipe", "no_work", {"helper"}, {"helper: running"}, 1},
      {"in_hung", "lock", {"handle_request", "still held"}, {"flusher: timer"}, 95},
  };
}

bool is_link(const WhyLink& link, const std::string& wanted) {
  const auto is = [&](const std::string& who) { return wanted == who || wanted == who + ": " + link.reason; };
  return is(link.comm) || (link.pid && is(std::to_string(*link.pid)));
}

bool chain_begins(std::span<const WhyLink> chain, std::span<const std::string> wanted) {
  if (wanted.empty()) return true;
  if (chain.empty()) return false;
  if (wanted.front() == "...") return chain_begins(chain, wanted.subspan(1)) || chain_begins(chain.subspan(1), wanted);
  return is_link(chain.front(), wanted.front()) && chain_begins(chain.subspan(1), wanted.subspan(1));
}

void expect_first_finding(KnownStall stall, const SceneRun& run) {
  ASSERT_FALSE(run.answer.findings.empty());

  const WhyFinding& first = run.answer.findings.front();
  EXPECT_EQ(first.cause, stall.reason);
  EXPECT_GE(first.ns, run.answer.duration_ns * stall.percent / 100);
  EXPECT_LE(first.ns, run.answer.ns_in({first.cause}));
  const std::string said = first.text + '\n' + first.on + '\n' + first.limit + '\n' + first.remedy;
  for (const std::string& name : stall.names) EXPECT_THAT(said, testing::HasSubstr(run.filled(name)));
  for (std::string& link : stall.chain) link = run.filled(link);
  EXPECT_TRUE(chain_begins(first.chain, stall.chain)) << "wanted the chain " << testing::PrintToString(stall.chain);
}

class WhyStall : public testing::TestWithParam<KnownStall> {};

TEST_P(WhyStall, IsTheFirstFinding) {
  const KnownStall& stall = GetParam();
  const SceneRun run = run_scene({stall.scene}, {"-d", std::to_string(stall.seconds)});
  SCOPED_TRACE(run.answer.digest);
  expect_all_time_explained(run.answer);
  // Every victim lives through the run.
  for (const WhyRow& row : run.answer.rows) EXPECT_GE(sum_of(row.time_ns), run.answer.duration_ns * 98 / 100);
  expect_first_finding(stall, run);
}

class WhyInside : public testing::TestWithParam<KnownStall> {};

TEST_P(WhyInside, IsTheFirstFinding) {
  const SceneRun run = run_scene({GetParam().scene}, {"-d", std::to_string(scaled(700, 3000)) + "ms"});
  SCOPED_TRACE(run.answer.digest);
  expect_all_time_explained(run.answer);
  expect_first_finding(GetParam(), run);
}

/// Whatever else the machine does to its calls, no sleep between them may count.
TEST(HeavyWhyInside, TimeBetweenCallsIsNotJudged) {
  for (const char* scene : {"between_calls", "in_healthy"}) {
    const WhyAnswer answer = run_scene({scene}, {"-d", std::to_string(scaled(500, 3000)) + "ms"}).answer;
    SCOPED_TRACE(answer.digest);
    EXPECT_GT(answer.ns_in({"running"}), 0);
    EXPECT_EQ(answer.ns_in({"lock", "timer", "no_work"}), 0);
    for (const WhyFinding& finding : answer.findings)
      EXPECT_THAT(finding.cause, testing::Not(testing::AnyOf("lock", "timer", "no_work")));
  }
}

INSTANTIATE_TEST_SUITE_P(Light, WhyInside, testing::ValuesIn(light_stalls_in_calls()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Heavy, WhyInside, testing::ValuesIn(heavy_stalls_in_calls()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Light, WhyStall, testing::ValuesIn(light_stalls()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Guest, WhyStall, testing::ValuesIn(stalls_of_cgroup_v2()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Heavy, WhyStall, testing::ValuesIn(heavy_stalls()), testing::PrintToStringParamName());

}  // namespace
}  // namespace waitscope::test
