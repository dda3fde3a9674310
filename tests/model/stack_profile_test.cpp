#include "model/stack_profile.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace waitscope {
namespace {

std::vector<Frame> numbered_frames(int first, int count) {
  std::vector<Frame> frames;
  for (int number = first; number < first + count; ++number) frames.push_back({"f" + std::to_string(number), "/app"});
  return frames;
}

TEST(StackTable, GivesBackItsFramesInBothDirections) {
  StackTable table;
  const StackRef many = table.intern(numbered_frames(0, 20'000));
  const std::vector<Frame> frames{{"f19999", "/app"}, {"f0", "/app"}, {"f128", "/app"}, {"f127", "/app"}};
  for (const StackRef& stack : {table.intern(frames), StackTable().intern(*table.intern(frames))}) {
    EXPECT_TRUE(std::ranges::equal(stack->frames, frames));
    EXPECT_TRUE(std::equal(stack->frames.rbegin(), stack->frames.rend(), frames.rbegin(), frames.rend()));
    EXPECT_EQ(stack->hash, StackTable().intern(frames)->hash);
  }
}

TEST(StackTable, HoldsEachFrameOnceAndOnlyWhileItIsKept) {
  StackTable table;
  StackRef first = table.intern(numbered_frames(0, 100));
  const std::size_t bytes = table.bytes();
  EXPECT_EQ(table.intern(numbered_frames(0, 100)), first);
  StackRef second = table.intern(numbered_frames(1, 99));
  EXPECT_LT(table.bytes(), bytes + 300);
  first.reset();
  EXPECT_EQ(table.intern(numbered_frames(500, 3))->frames.back().name, "f502");
  EXPECT_TRUE(std::ranges::equal(second->frames, numbered_frames(1, 99)));
  second.reset();
  EXPECT_EQ(table.bytes(), 0U);
}

class FullStackProfile : public testing::Test {
 protected:
  void add(std::int32_t tid, const std::string& comm, const std::string& leaf, std::uint64_t ns) {
    const Task task{.tid = tid, .pid = tid, .comm = comm};
    profile.add(&task, STATE_ASLEEP, table.intern({{"main"}, {leaf}}).get(), ns);
    ASSERT_LE(profile.rows.bytes(), profile.max_bytes);
  }

  /// By "name leaf".
  std::map<std::string, std::uint64_t> times() const {
    std::map<std::string, std::uint64_t> ns;
    for (const StackRow& row : profile.rows) {
      ns[row.thread->comm.value_or("?") + " " + (row.stack ? row.stack->frames.back().name : "?")] += row.ns;
    }
    return ns;
  }

  StackTable table;
  StackProfile profile{.max_bytes = 100'000};
};

TEST_F(FullStackProfile, KeepsTheHeaviestStacksWhenEverTheyComeAndAllTheTime) {
  add(7, "app", "early", 900);
  for (int leaf = 0; leaf < 3000; ++leaf) {
    add(8, "cc", std::string(200, 'x') + std::to_string(leaf), 5);
    if (leaf == 2000) add(7, "app", "late", 800);
    if (leaf % 10 == 0) add(7, "app", "often", 4);
  }
  EXPECT_THAT(times(), testing::IsSupersetOf({testing::Pair("app early", 900), testing::Pair("app late", 800),
                                              testing::Pair("app often", 1200)}));
  EXPECT_EQ(profile.total_ns(), 900 + 800 + 1200 + 15'000U);
  EXPECT_GT(profile.lost[LossReason::stacks_full], 2500U);
  EXPECT_EQ(times().at("cc ?"), 5 * profile.lost[LossReason::stacks_full]);
}

TEST_F(FullStackProfile, KeepsAStackThatIsHeavyThroughManyThreads) {
  for (int tid = 1; tid <= 3000; ++tid) add(tid, "worker", "lock", 5);
  EXPECT_THAT(times(), testing::ElementsAre(testing::Pair("worker lock", 15'000)));
  for (int tid = 1; tid <= 3000; ++tid) add(tid, "job" + std::to_string(tid), "read", 5);
  EXPECT_GT(times().at("? read"), 10'000U);
  EXPECT_EQ(profile.total_ns(), 30'000U);
  EXPECT_EQ(profile.lost.total(), 0U);
}

}  // namespace
}  // namespace waitscope
