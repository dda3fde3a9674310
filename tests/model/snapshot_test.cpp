#include "model/snapshot.hpp"

#include <gtest/gtest.h>

namespace waitscope {
namespace {

TEST(Snapshot, PastTheLimitTheLightestRowsFoldAndOneThatReturnsIsPartial) {
  Snapshot snapshot;
  const auto add = [](Snapshot& to, std::int32_t tid, thread_state state, std::uint64_t ns) {
    to.row({.tid = tid}).histogram.add(ns);
    to.row({.tid = tid}).time_ns[state] += ns;
  };
  constexpr auto crowd = static_cast<std::int32_t>(Snapshot::max_rows);
  constexpr std::int32_t light = 0;
  for (std::int32_t tid = 1; tid < crowd; ++tid) add(snapshot, tid, STATE_RUNNING, 1000);
  snapshot.row({.tid = light}).time_ns[STATE_RUNNING] = 1;
  add(snapshot, crowd, STATE_RUNNING, 5000);
  add(snapshot, crowd + 1, STATE_WAITING, 500);
  snapshot.trim();
  EXPECT_LT(snapshot.rows.size(), Snapshot::max_rows);
  EXPECT_EQ(snapshot.total().histogram.count(), Snapshot::max_rows + 1);
  EXPECT_FALSE(snapshot.rows.at({.tid = crowd}).partial);
  EXPECT_FALSE(snapshot.rows.at({.tid = crowd + 1}).partial) << "it was hardly busy, but it waited longest";
  EXPECT_FALSE(snapshot.rows.contains({.tid = light}));

  Snapshot earlier;
  add(earlier, light, STATE_RUNNING, 1);
  earlier.append(snapshot);
  EXPECT_TRUE(earlier.rows.at({.tid = light}).partial);
  EXPECT_TRUE(snapshot.row({.tid = light}).partial);
  EXPECT_FALSE(snapshot.row({.tid = crowd + 2}).partial);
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
