// The names of pods and containers, through recordings and their filters.
#include <gmock/gmock.h>

#include <fstream>

#include "analysis/aggregator.hpp"
#include "formats/redact.hpp"
#include "stream_log.hpp"
#include "support/pods.hpp"
#include "timeline/owner_join.hpp"
#include "write_trace.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

class RecordedOwners : public testing::Test {
 protected:
  void tell_all(TraceBuilder::Time at) {
    for (const OwnerTable::Entry& named : owners_.entries()) trace_.add(at, no_task, OwnerUpdate{named.get()});
  }
  /// web waits for db, and then for its pod's quota.
  void contend(TraceBuilder::Time at) {
    trace_.wake(8, at).run(8, at).wake(7, at).run(7, at + 5ms, SWITCH_SLEEPING).sleep(7, at + 6ms).wake(7, at + 7ms);
    trace_.add(at + 50ms, trace_.id_of(7), Throttle{&quota_}).run(7, at + 50ms, SWITCH_PREEMPTED, 43'000'000);
    trace_.sleep(7, at + 51ms);
  }
  void SetUp() override { trace_.thread(7, "python3", 0, web_cgroup()).thread(8, "python3", 0, db_cgroup()); }

  /// As a flight recording, whose window starts at a checkpoint after all of the trace.
  OwnerTable in_last_checkpoint() const {
    Blocks blocks;
    wscope::Encoder encoder(blocks.sink());
    encoder.begin(log_of(trace_).header);
    for (const Event& event : trace_.events()) encoder.event(event);
    encoder.checkpoint();
    Blocks window;
    write_opening(window.sink(), log_of(trace_).header, blocks.labels.back());
    window.bytes += blocks.bytes.substr(blocks.offsets.back());
    write_end(window.sink(), blocks.labels.back());
    return log_of_bytes(window.bytes).owners;
  }

  const OwnerTable owners_ = shop_owners();
  const Limit quota_{pod_cgroup('a'), 20'000, 100'000};
  TraceBuilder trace_;
  const ScratchDir folder_;
};

TEST_F(RecordedOwners, ANameThatCameLateIsInTheTablesOfTheFileAndOfItsSlices) {
  contend(1ms);
  tell_all(100ms);
  contend(200ms);
  write_trace(trace_, folder_ / "late.wscope");
  for (const ReadOptions& part : {ReadOptions{}, {.from_ns = 150'000'000}, {.to_ns = 60'000'000}}) {
    Timeline timeline;
    Aggregator waits({.by = {{GroupKey::cgroup}}});
    timeline.add_observer(waits, true);
    EXPECT_THAT(read_recording(folder_ / "late.wscope", timeline, part).notes, testing::IsEmpty());
    const Row& row = waits.total().rows.at({.cgroup = web_cgroup()});
    EXPECT_EQ(waits.total().owners.name_of(row.culprits.at(0).cgroup.value()), "shop/db-0/pg");
    EXPECT_EQ(waits.total().owners.name_of(row.throttled_by.at(0).limit.cgroup), "shop/web-0");
  }
}

TEST_F(RecordedOwners, APodHasItsWaitsFromBeforeItsName) {
  contend(1ms);
  tell_all(5s);
  write_trace(trace_, folder_ / "late.wscope");
  for (ReadOptions part : {ReadOptions{}, {.to_ns = 60'000'000}}) {
    Timeline timeline({.pods = {"web-0"}});
    Aggregator waits({.by = {{GroupKey::cgroup}}});
    timeline.add_observer(waits, true);
    OwnerJoin join(timeline);
    part.owners = &join.owners();
    read_recording(folder_ / "late.wscope", join, part);
    ASSERT_EQ(waits.total().rows.size(), 1U);
    EXPECT_EQ(waits.total().rows.at({.cgroup = web_cgroup()}).histogram.sum_ns(), 48'000'000U);
    EXPECT_EQ(waits.total().owners.name_of(web_cgroup()), "shop/web-0/app");
  }
}

TEST_F(RecordedOwners, ACheckpointHasThoseOfLiveTasksAndThoseToldLately) {
  tell_all(1ms);
  contend(owner_retold_ns * 1ns);
  EXPECT_EQ(in_last_checkpoint().name_of(docker_cgroup('d')), "cache") << "though no task is in it";
  contend(60s);
  const OwnerTable later = in_last_checkpoint();
  EXPECT_EQ(later.name_of(web_cgroup()), "shop/web-0/app");
  EXPECT_EQ(later.name_of(pod_cgroup('b')), "shop/db-0");
  EXPECT_EQ(later.entries().size(), 4U);
}

TEST_F(RecordedOwners, RedactionKeepsWhatBelongsTogetherAndNoName) {
  tell_all(0ms);
  contend(1ms);
  StreamLog log;
  trace_.play(*make_redactor(log));
  const Owner web = log.owners.find(log.tasks.at(trace_.id_of(7)).cgroup)->owner;
  const Owner db = log.owners.find(log.tasks.at(trace_.id_of(8)).cgroup)->owner;
  EXPECT_EQ(web.pod_namespace, db.pod_namespace);
  EXPECT_NE(web.pod, db.pod);
  EXPECT_NE(web.container, db.container);
  for (const char* secret : {"shop ", "web-0", " app ", "cache ", "kubepods", "aaaaaaaa", "dddddddd"}) {
    EXPECT_THAT(log.lines, testing::Each(Not(HasSubstr(secret))));
  }
}

TEST_F(RecordedOwners, AViewerShowsThemBesideThePaths) {
  tell_all(0ms);
  contend(1ms);
  write_trace(trace_, folder_ / "trace.json");
  std::string text;
  std::getline(std::ifstream(folder_ / "trace.json"), text, '\0');
  EXPECT_THAT(text, HasSubstr(R"("culprit_cgroup":")" + db_cgroup() + R"(","culprit_cgroup_name":"shop/db-0/pg")"));
  EXPECT_THAT(text, HasSubstr(R"("throttled by shop/web-0")"));
  EXPECT_THAT(text, HasSubstr(R"("cgroup_name":"shop/web-0/app")"));
}

}  // namespace
}  // namespace waitscope::test
