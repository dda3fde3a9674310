#include "cli/run/supervisor.hpp"

#include <gtest/gtest.h>

#include <csignal>

namespace waitscope {
namespace {

/// A Supervisor blocks signals for good, which the other tests must not inherit.
class SupervisorTest : public testing::Test {
 protected:
  void SetUp() override { sigprocmask(SIG_SETMASK, nullptr, &mask_); }
  void TearDown() override { sigprocmask(SIG_SETMASK, &mask_, nullptr); }

  Supervisor supervisor;

 private:
  sigset_t mask_{};
};

TEST_F(SupervisorTest, SignalsArriveAsRequestsToStop) {
  supervisor.begin({}, std::nullopt);
  for (const int number : {SIGINT, SIGTERM}) {
    EXPECT_FALSE(supervisor.take_signals());
    raise(number);
    EXPECT_TRUE(supervisor.take_signals());
  }
  EXPECT_EQ(supervisor.wait_for_command(), 0);
}

TEST_F(SupervisorTest, NohupIsHonoured) {
  const auto before = signal(SIGHUP, SIG_IGN);
  supervisor.begin({}, std::nullopt);
  raise(SIGHUP);
  EXPECT_FALSE(supervisor.take_signals());
  signal(SIGHUP, before);
}

TEST_F(SupervisorTest, ASignalIsPassedOnToTheCommandWhichDoesNotBlockIt) {
  supervisor.begin({"sleep", "20"}, std::nullopt);
  supervisor.child()->release();
  raise(SIGTERM);
  EXPECT_EQ(supervisor.wait_for_command(), 128 + SIGTERM);
}

TEST_F(SupervisorTest, ACommandThatWasInterruptedBeforeItsStartCountsAsKilled) {
  supervisor.begin({"true"}, std::nullopt);
  raise(SIGINT);
  ASSERT_TRUE(supervisor.take_signals());
  EXPECT_EQ(supervisor.wait_for_command(), 128 + SIGINT);
}

}  // namespace
}  // namespace waitscope
