#include "model/snapshot.hpp"

#include <gtest/gtest.h>

namespace waitscope {
namespace {

TEST(Snapshot, KeysPastTheLimitFoldIntoOneRowAndTheTotalHolds) {
  Snapshot snapshot;
  const auto keys = static_cast<std::int32_t>(Snapshot::max_rows + 100);
  for (std::int32_t tid = 0; tid < keys; ++tid) snapshot.row({.tid = tid}).histogram.add(10);
  snapshot.row({.tid = 0}).histogram.add(10);
  EXPECT_EQ(snapshot.rows.size(), Snapshot::max_rows + 1);
  EXPECT_EQ(snapshot.rows.at({.overflow = true}).histogram.count(), 100U);
  EXPECT_EQ(snapshot.total().histogram.count(), Snapshot::max_rows + 101);
}

TEST(Row, CulpritsOfOneNameAndCgroupMergeAndLoseTheirPid) {
  Row row;
  row.add_culprit({"backup", "/a", 7, 0, 30});
  row.add_culprit({"cc1", "/a", 8, 0, 20});
  row.add_culprit({"cc1", "/a", 9, 0, 20});
  EXPECT_EQ(row.culprits, (std::vector<Culprit>{{"cc1", "/a", std::nullopt, 0, 40}, {"backup", "/a", 7, 0, 30}}));
}

TEST(Row, ALateCulpritClimbsIntoAFullList) {
  Row row;
  for (std::size_t i = 0; i < Row::max_listed; ++i) row.add_culprit({.comm = std::to_string(i), .ns = 100});
  for (int i = 0; i < 20; ++i) row.add_culprit({.comm = "late", .ns = 10});
  EXPECT_EQ(row.culprits.size(), Row::max_listed);
  EXPECT_EQ(row.culprits.front().comm, "late");
  EXPECT_EQ(row.culprits.front().ns, 200U);
}

TEST(Row, ALateCulpritClimbsAmidPassersBy) {
  Row row;
  for (std::size_t i = 0; i < Row::max_listed; ++i) row.add_culprit({.comm = std::to_string(i), .ns = 100});
  for (int i = 0; i < 1000; ++i) {
    row.add_culprit({.comm = "late", .ns = 10});
    for (const char* name : {"a", "b", "c"}) row.add_culprit({.comm = name + std::to_string(i), .ns = 1});
  }
  EXPECT_EQ(row.culprits.front().comm, "late");
  EXPECT_EQ(row.culprits.front().ns, 10'000U);
}

TEST(Row, ASumWithAPartialRowIsPartial) {
  Row row;
  row += Row{.partial = true};
  row += Row{};
  EXPECT_TRUE(row.partial);
}

TEST(Scope, ListsAddUpAndFlagsNarrowEachOther) {
  const Task task{.tid = 8, .pid = 7, .comm = "a-very-long-nam", .cgroup = "/shop.slice/api"};
  EXPECT_TRUE((Scope{.pids = {6, 7}, .tids = {8}}.has_task(task)));
  EXPECT_FALSE((Scope{.pids = {7}, .tids = {7}}.has_task(task)));
  EXPECT_TRUE(Scope{.comms = {"a-very-long-name-indeed"}}.has_task(task));
  EXPECT_TRUE(Scope{.comms = {"a-very*"}}.has_task(task));
  EXPECT_FALSE(Scope{.comms = {"a-very"}}.has_task(task));
  EXPECT_TRUE(Scope{.cgroups = {"/shop.slice"}}.has_task(task));
  EXPECT_TRUE(Scope{.cgroups = {"/"}}.has_task(task));
  EXPECT_FALSE(Scope{.cgroups = {"/shop"}}.has_task(task));
}

}  // namespace
}  // namespace waitscope
