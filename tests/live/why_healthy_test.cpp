// why finds nothing in programs that nothing holds up.
#include <gtest/gtest.h>

#include "support/why.hpp"

namespace waitscope::test {
namespace {

class WhyHealthy : public testing::TestWithParam<std::string> {};

TEST_P(WhyHealthy, HasNoFinding) {
  const WhyAnswer answer = run_scene({GetParam()}, {"-d", "1"}).answer;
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
