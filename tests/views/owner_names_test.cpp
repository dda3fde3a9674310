// Each view names pods and containers, and those for programs keep the path too.
#include <gmock/gmock.h>

#include "render.hpp"
#include "support/explanation_builder.hpp"
#include "support/pods.hpp"
#include "views/metrics_reading.hpp"
#include "views/stacks/stack_view.hpp"
#include "views/top/regroup.hpp"
#include "views/why/why_view.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

Snapshot web_behind_db() {
  Snapshot run = ten_seconds();
  run.by = {{GroupKey::cgroup}};
  run.owners = shop_owners();
  threads_in(run, web_cgroup())
      .waits_for(1, 8ms, {.comm = "postgres", .cgroup = db_cgroup()})
      .throttled(1, 80ms, {pod_cgroup('a'), 20'000, 100'000});
  return run;
}

TEST(OwnerNames, TablesHaveThem) {
  EXPECT_THAT(render(TableFormat::text, web_behind_db()), AllOf(HasSubstr("shop/web-0/app"), Not(HasSubstr("aaaa"))));
  EXPECT_THAT(render(TableFormat::json, web_behind_db()),
              AllOf(HasSubstr(R"("key": {"cgroup": ")" + web_cgroup() + R"("}, "cgroup_name": "shop/web-0/app")"),
                    HasSubstr(db_cgroup() + R"(", "cgroup_name": "shop/db-0/pg")"),
                    HasSubstr(pod_cgroup('a') + R"(", "cgroup_name": "shop/web-0")")));
  EXPECT_THAT(render(TableFormat::csv, web_behind_db()),
              AllOf(HasSubstr(",partial,cgroup_name\n"), HasSubstr(web_cgroup()), EndsWith(",shop/web-0/app\n")));
}

TEST(OwnerNames, ASlowWaitTellsWhereItsVictimAndItsCulpritAre) {
  SlowSpan span = slow_wait();
  span.task.cgroup = web_cgroup();
  span.culprits[0].cgroup = docker_cgroup('d');
  span.find_owners(shop_owners());
  EXPECT_THAT(render(TableFormat::text, span),
              AllOf(HasSubstr("api 812 in shop/web-0/app  waited"), HasSubstr("backup in cache 8 ms")));
}

TEST(OwnerNames, TopFiltersByThem) {
  EXPECT_EQ(regroup(web_behind_db(), {{GroupKey::cgroup}}, "Web-0").rows.size(), 1U);
  EXPECT_EQ(regroup(web_behind_db(), {{GroupKey::cgroup}}, "db-0").rows.size(), 0U);
}

TEST(OwnerNames, ChainsAndObstaclesHaveThem) {
  Explanation explanation{.by = {{GroupKey::comm}}, .facts = facts_with_reasons, .owners = shop_owners()};
  ExplainedRow& row = explanation.rows.emplace_back(ExplainedRow{.key = {.comm = "app"}});
  stall(row, Reason::peer, {.name = "10.0.0.2:80"}, 1, 2s,
        {{.comm = "pg", .cgroup = db_cgroup(), .reason = Reason::lock},
         {.comm = "wal", .cgroup = db_cgroup(), .reason = Reason::disk}});
  stall(row, Reason::memory, {.name = web_cgroup(), .limit = "9 MiB", .limit_file = web_cgroup() + "/memory.max"}, 1,
        1s);
  for (const std::string& shown : {why_text(explanation, 0, {.width = 200}), why_page(explanation)}) {
    EXPECT_THAT(shown, AllOf(HasSubstr("pg in shop"), HasSubstr("wal, disk"), HasSubstr("app (9 MiB in memory.max)"),
                             Not(HasSubstr("kubepods"))));
  }
  EXPECT_THAT(why_json(explanation), AllOf(HasSubstr(db_cgroup() + R"(", "cgroup_name": "shop/db-0/pg")"),
                                           HasSubstr(R"("on_name": "shop/web-0/app")")));
  EXPECT_THAT(why_csv(explanation), AllOf(HasSubstr(",on_name\n"), EndsWith(",shop/web-0/app\n")));
  explanation.findings.list.emplace_back().set_obstacle(Reason::memory, {.name = pod_cgroup('b')});
  EXPECT_THAT(why_json(explanation), HasSubstr(R"("on_name": "shop/db-0")"));
}

TEST(OwnerNames, StacksCanBeKeptApartByThem) {
  StackProfile profile{.owners = shop_owners()};
  const Task web{.tid = 7, .pid = 7, .comm = "python3", .cgroup = web_cgroup()};
  const Task db{.tid = 8, .pid = 8, .comm = "python3", .cgroup = db_cgroup()};
  for (const Task* task : {&web, &db}) profile.add(task, STATE_BLOCKED, nullptr, 1000);
  std::string text;
  stacks_text(profile, {.by = {{GroupKey::comm, GroupKey::cgroup}}}, [&](std::string_view piece) { text += piece; });
  EXPECT_THAT(text, AllOf(HasSubstr("python3 in shop/web-0/app"), HasSubstr("python3 in shop/db-0/pg")));
}

TEST(OwnerNames, ARolledUpLabelNamesWhatItStandsFor) {
  for (const auto& [depth, labels] : {std::pair{4U, R"(container="app")"}, {3U, R"(container="",)"}}) {
    Metrics metrics({.roll_up = {CgroupRollUp::Rule::depth, depth}});
    metrics.add(web_behind_db());
    Snapshot deleted = web_behind_db();
    deleted.owners = {};
    metrics.add(deleted);
    EXPECT_THAT(metrics.render(MetricsFormat::text),
                AllOf(HasSubstr(labels), HasSubstr(R"(namespace="shop",pod="web-0")")));
  }
  Metrics coarse({.roll_up = {CgroupRollUp::Rule::depth, 2}});
  coarse.add(web_behind_db());
  EXPECT_THAT(coarse.render(MetricsFormat::text), Not(HasSubstr("shop")));
}

}  // namespace
}  // namespace waitscope::test
