// why finds nothing in programs that nothing holds up.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>

#include "support/why.hpp"

namespace waitscope::test {
namespace {

class WhyHealthy : public testing::TestWithParam<std::string> {};

/// From all CPUs, by the kernel's count.
std::int64_t stolen_from_machine_ns() {
  std::ifstream stat("/proc/stat");
  std::string word;
  for (int column = 0; column <= 8; ++column) stat >> word;
  return std::stoll(word) * 10 * ms;
}

TEST_P(WhyHealthy, HasNoFinding) {
  WhyAnswer answer;
  // A hypervisor does hold a program up. Where the kernel confirms such a finding, the scene was not the one meant.
  await("a second that the hypervisor leaves alone", [&] {
    const std::int64_t before_ns = stolen_from_machine_ns();
    answer = run_scene({GetParam()}, {"-d", "1"}).answer;
    const std::int64_t stolen_ns = stolen_from_machine_ns() - before_ns;
    return std::ranges::none_of(answer.findings, [&](const WhyFinding& finding) {
      return finding.cause == "steal" && finding.ns <= 2 * stolen_ns;
    });
  });
  SCOPED_TRACE(answer.digest);
  expect_all_time_explained(answer);
  EXPECT_TRUE(answer.findings.empty());
  // It has seen the program idle, and not just seen nothing.
  EXPECT_GT(answer.ns_in({"timer", "no_work", "child"}), answer.duration_ns / 2);
}

INSTANTIATE_TEST_SUITE_P(Heavy, WhyHealthy,
                         testing::Values("event_loop", "ticker", "thread_pool", "idle_children", "slow_client",
                                         "subscriber", "tail", "spare_sockets", "postgres_idle", "postgres_light",
                                         "redis_idle", "redis_light", "nginx_idle", "nginx_light", "java_idle",
                                         "java_light", "go_idle", "go_light"),
                         [](const auto& scene) { return scene.param; });

}  // namespace
}  // namespace waitscope::test
