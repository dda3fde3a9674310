// why's figures, against the clock, the kernel's counters and a recording of the same time.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"
#include "support/why.hpp"

namespace waitscope::test {
namespace {

testing::Matcher<std::int64_t> is_between(std::int64_t least, std::int64_t most) {
  return testing::AllOf(testing::Ge(least), testing::Le(most));
}

std::int64_t ns_on_path(const WhyAnswer& answer, const std::string& command, const std::string& reason,
                        const std::string& on) {
  std::int64_t ns = 0;
  for (const WhyStep& step : answer.critical_path) {
    const bool matches = step.command.find(command) != std::string::npos && step.on.find(on) != std::string::npos;
    if (matches && step.reason == reason) ns += step.ns;
  }
  return ns;
}

TEST(HeavyWhy, MakesCriticalPathHasTheMirrorAndTheLock) {
  const WhyAnswer answer = run_scene({"make"}).answer;
  SCOPED_TRACE(answer.digest);
  expect_all_time_explained(answer);

  std::int64_t path_ns = 0;
  for (const WhyStep& step : answer.critical_path) path_ns += step.ns;
  EXPECT_GT(answer.duration_ns, 7000 * ms);
  EXPECT_THAT(path_ns, is_between(answer.duration_ns * 98 / 100, answer.duration_ns * 102 / 100));
  EXPECT_TRUE(std::ranges::is_sorted(answer.critical_path, {}, &WhyStep::start_ns));
  // Each timeout begins a little before its wait does.
  const std::int64_t early_ns = scaled(300, 1500) * ms;
  EXPECT_GT(ns_on_path(answer, "curl", "peer", "127.0.0.1:8081"), 4000 * ms - early_ns);
  EXPECT_GT(ns_on_path(answer, "flock", "lock", "cache.lock"), 3000 * ms - early_ns);
  EXPECT_EQ(ns_on_path(answer, "sleep", "timer", ""), 0);

  const auto has_finding = [&](const std::string& reason, const std::string& name) {
    return std::ranges::any_of(answer.findings, [&](const WhyFinding& finding) {
      return finding.cause == reason && finding.text.find(name) != std::string::npos;
    });
  };
  EXPECT_TRUE(has_finding("peer", "127.0.0.1:8081"));
  EXPECT_TRUE(has_finding("lock", "sync-cache"));
}

TEST(HeavyWhy, WaitsForACpuAreThoseOfSchedstat) {
  const SceneRun run = run_scene({"hog_counted"});
  SCOPED_TRACE(run.answer.digest);
  expect_all_time_explained(run.answer);

  // The kernel's count begins at the fork and ends before the exit, so the two differ by a turn of the hog at each end.
  const std::int64_t counted_ns = std::stoll(run.told.at("waiting_ns"));
  const std::int64_t slack_ns = run.answer.duration_ns / 20;
  EXPECT_GT(counted_ns, 4 * slack_ns);
  EXPECT_THAT(run.answer.waiting_ns(), is_between(counted_ns - slack_ns, counted_ns + slack_ns));
}

// Under emulation the kernel counts too little softirq time for this scene to be a judge.
TEST(HostWhy, AFloodsTimeIsThatOfProcStat) {
  const SceneRun run = run_scene({"flood_counted"});
  SCOPED_TRACE(run.answer.digest);
  expect_all_time_explained(run.answer);

  // Both figures come from a few hundred samples. The CPU's also has the softirqs that ran while the victim waited.
  const std::int64_t softirq_ns = std::stoll(run.told.at("softirq_ns"));
  const std::int64_t least_ns = softirq_ns - std::stoll(run.told.at("waiting_ns"));
  const std::int64_t most_ns = softirq_ns + std::stoll(run.told.at("irq_ns"));
  const std::int64_t slack_ns = run.answer.duration_ns * 15 / 100;
  EXPECT_GT(softirq_ns, 2 * slack_ns);
  EXPECT_THAT(run.answer.ns_in({"interrupts"}), is_between(least_ns - slack_ns, most_ns + slack_ns));
}

/// All of a finding but its figures.
std::vector<std::string> gist_of(const WhyAnswer& answer) {
  std::vector<std::string> gists;
  for (const WhyFinding& finding : answer.findings) {
    std::string gist = finding.cause + " on " + finding.on;
    for (const WhyLink& link : finding.chain) {
      gist += " < " + link.comm + ' ' + std::to_string(link.pid.value_or(0)) + ' ' + link.reason;
    }
    gists.push_back(gist);
  }
  return gists;
}

TEST(HeavyWhy, ARecordingOfTheSameTimeGivesTheSameAnswer) {
  const ScratchDir folder;
  const std::string file = folder / "chain.wscope";
  const WhyAnswer live = run_scene({"--record", file, "tcp_chain"}, {"-d", "2"}).answer;
  const Outcome outcome = run_program(waitscope_command({"why", "-r", file, "--top", "all", "-f", "json"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const WhyAnswer replayed = parse_why(outcome.out);
  SCOPED_TRACE("live: " + live.digest + "\nreplayed: " + replayed.digest);
  expect_all_time_explained(live);
  expect_all_time_explained(replayed);

  ASSERT_FALSE(live.findings.empty());
  ASSERT_EQ(gist_of(replayed), gist_of(live));
  EXPECT_THAT(replayed.findings[0].text, testing::HasSubstr("compute_ms"));

  // The recording encloses the live run, and the victim is one thread. Each run has probes and samples of its own.
  const std::int64_t edges_ns = replayed.duration_ns - live.duration_ns;
  const std::int64_t slack_ns = live.duration_ns / 50;
  const auto is_like = [&](std::int64_t live_ns) {
    return is_between(live_ns - slack_ns, live_ns + edges_ns + slack_ns);
  };
  EXPECT_GT(edges_ns, 0);
  EXPECT_THAT(replayed.findings[0].ns, is_like(live.findings[0].ns));
  ASSERT_EQ(live.rows.size(), 1U);
  ASSERT_EQ(replayed.rows.size(), 1U);
  for (const auto& [reason, ns] : live.rows[0].reasons_ns) {
    EXPECT_THAT(replayed.rows[0].reasons_ns, testing::Contains(testing::Pair(reason, is_like(ns))));
  }
}

}  // namespace
}  // namespace waitscope::test
