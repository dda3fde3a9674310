#include "host/owner_watch.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/pods.hpp"

namespace waitscope::test {
namespace {

class OwnerWatching : public testing::Test {
 protected:
  void at_second(double second, bool is_last = false) {
    watch_.poll(static_cast<std::uint64_t>((1000 + second) * 1e9), is_last);
  }
  std::string name() const { return watch_.table().name_of(web_cgroup()); }
  void SetUp() override { at_second(0); }

  std::optional<Owner> answer_;
  int questions_ = 0;
  OwnerWatch watch_{[this](std::string_view /*path*/, std::uint64_t /*now_ns*/) {
    ++questions_;
    return answer_;
  }};
};

TEST_F(OwnerWatching, ANameThatComesLateIsFoundWithoutAnotherMention) {
  watch_.mention(web_cgroup() + "/workers");
  EXPECT_FALSE(watch_.has_news());
  answer_ = {"shop", "web-0"};
  at_second(0.2);
  EXPECT_EQ(name(), "shop/web-0/111111111111");
  answer_->container = "app";
  at_second(0.4);
  EXPECT_THAT(watch_.take_news(), testing::ElementsAre(OwnedCgroup{pod_cgroup('a'), {"shop", "web-0"}},
                                                       OwnedCgroup{web_cgroup(), {"shop", "web-0", "app"}}));
}

TEST_F(OwnerWatching, ADeletedPodKeepsItsNameAndIsToldAgainOnlyNowAndThen) {
  answer_ = {"shop", "web-0", "app"};
  watch_.mention(web_cgroup());
  const std::vector<OwnedCgroup> told = watch_.take_news();
  answer_.reset();
  at_second(9);
  watch_.mention(web_cgroup());
  EXPECT_FALSE(watch_.has_news());
  at_second(3600);
  watch_.mention(web_cgroup());
  EXPECT_THAT(watch_.take_news(), testing::UnorderedElementsAreArray(told));
  EXPECT_EQ(questions_, 1);
  EXPECT_EQ(name(), "shop/web-0/app");
}

TEST_F(OwnerWatching, StopsAskingForWhatHasNoNameUntilTheEnd) {
  watch_.mention("/user.slice/user-1000.slice/user@1000.service/app.slice");
  EXPECT_EQ(questions_, 0);
  watch_.mention(web_cgroup());
  at_second(31);
  EXPECT_EQ(questions_, 1);
  answer_ = {"shop", "web-0", "app"};
  at_second(31, true);
  EXPECT_EQ(name(), "shop/web-0/app");
}

TEST_F(OwnerWatching, APauseContainerCostsFewQuestions) {
  answer_ = {"shop", "web-0"};
  watch_.mention(web_cgroup());
  for (int tenth = 1; tenth < 600; ++tenth) at_second(tenth / 10.0);
  EXPECT_LE(questions_, 12);
}

TEST_F(OwnerWatching, AnEndlessRunKeepsOnlyTheNamesInUse) {
  answer_ = {"shop", "web-0", "app"};
  for (int second = 0; second < 300; ++second) {
    at_second(second);
    watch_.mention(web_cgroup());
    watch_.mention(fmt::format("/docker/{:064x}", second));
    watch_.forget_unused();
  }
  EXPECT_EQ(watch_.table().entries().size(), 2U + 60U);
  EXPECT_EQ(name(), "shop/web-0/app");
}

}  // namespace
}  // namespace waitscope::test
