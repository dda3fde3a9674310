// Calls of functions in the files that Perfetto opens, judged by its own trace processor.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "formats/slices/function_tracks.hpp"
#include "formats/write_trace.hpp"
#include "support/function_trace.hpp"
#include "support/trace_processor.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

/// The parameter is a file's ending.
class FunctionsInPerfetto : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!has_trace_processor()) GTEST_SKIP() << trace_processor_missing;
  }

  std::map<std::string, std::vector<std::string>> answers(const std::map<std::string, std::string>& queries) {
    write_trace(trace, folder / ("calls" + GetParam()));
    const PerfettoView view = open_in_perfetto(folder / ("calls" + GetParam()), queries);
    EXPECT_THAT(view.problems, IsEmpty());
    return view.answers;
  }
  static std::string arg(const std::string& key) {
    return std::string("extract_arg(arg_set_id, '") + (GetParam() == ".pftrace" ? "debug." : "args.") + key + "')";
  }

  FunctionTrace trace;
  ScratchDir folder;
};
INSTANTIATE_TEST_SUITE_P(Formats, FunctionsInPerfetto, testing::Values(".pftrace", ".json"));

TEST_P(FunctionsInPerfetto, NestWithSyscallsAndHaveTheirFieldsAsArgumentsAndCounters) {
  using enum FunctionCall::Outcome;
  trace.header().facts.reasons = true;
  trace.thread(7, "shop").run(7, 1us).enter(7, 20us, "write");
  trace.call(7, 21us, 22us, {.function = "kernel:tcp_sendmsg", .fields = {signed_field("size", 512)}});
  trace.leave(7, 25us);
  trace.call(7, 10us, 30us, {.function = "inlined"});
  trace.call(7, 10us, 40us,
             locked_for({.function = "place",
                         .object = 0x1000,
                         .fields = {enum_field("o->state", 0, "NEW"), enum_field("o->state@exit", 2, "PAID"),
                                    real_field("retval", 1.5), text_field("object", "\"mine\"")}},
                        4000));
  trace.call(7, 50us, 60us, {.function = "ship", .object = 0x1000, .fields = {enum_field("o->state", 2, "PAID")}});
  trace.call(7, 45us, 45us, {.function = "thrower", .outcome = never_returned}, 65us);
  trace.enter(7, 80us, "read").sleep(7, 81us).in("main;read");
  trace.call(7, 5us, 5ms, {.function = "main", .outcome = under_way});
  trace.call(7, 70us, 5ms, {.function = "serve", .outcome = under_way});

  auto found = answers(
      {{"slices",
        "select slice.name, depth, ts - 1000000000, dur from slice join thread_track on track_id = thread_track.id "
        "join thread using (utid) where tid = 7 and category in ('function', 'syscall') order by ts"},
       {"args", "select " + arg("o->state") + ", " + arg("o->state@exit") + ", " + arg("retval") + ", " +
                    arg("object") + ", " + arg("lock_ns") + ", " + arg("asleep_ns") +
                    " from slice where name = 'place'"},
       {"counters",
        "select replace(t.name, ' value', ''), pid, ts - 1000000000, value from counter join process_counter_track t "
        "on track_id = t.id join process using (upid) where pid = 7 order by ts, 1"}});
  EXPECT_THAT(found["slices"],
              ElementsAre("main (under way)|0|5000|4995000", "place|1|9999|30001", "inlined|2|10000|20000",
                          "write|3|20000|5000", "kernel:tcp_sendmsg|4|21000|1000", "thrower (never returned)|1|45000|0",
                          "ship|1|50000|10000", "serve (under way)|1|70000|4930000"));
  EXPECT_THAT(found["args"], ElementsAre("NEW|PAID|1.5|\"mine\"|4000|4000"));
  EXPECT_THAT(found["counters"],
              ElementsAre("o->state of 0x1000|7|10000|0", "kernel:tcp_sendmsg: size|7|21000|512",
                          "o->state of 0x1000|7|40000|2", "place: retval|7|40000|1.5", "o->state of 0x1000|7|50000|2"));
}

TEST_P(FunctionsInPerfetto, KeepTheirOwnTimesWhereFibersAndGoroutinesOverlap) {
  struct Open {
    TraceBuilder::Time start;
    std::int64_t number;
  };
  // The first five are fibers, which move between two threads and make syscalls. The others are goroutines.
  std::vector<std::vector<Open>> stacks(10);
  std::mt19937 random(1);
  std::int64_t count = 0;
  trace.thread(7, "a").thread(8, "b", 7);
  for (TraceBuilder::Time now = 10us; now < 20ms; now += 10us) {
    const std::size_t strand = random() % stacks.size();
    const auto tid = static_cast<std::int32_t>(7 + random() % 2);
    std::vector<Open>& stack = stacks[strand];
    if (random() % 5 == 0) {
      trace.enter(tid, now, "read").leave(tid, now + 9us);
    } else if (stack.empty() || (stack.size() < 3 && random() % 2 == 0)) {
      stack.push_back({now + 1us, static_cast<std::int64_t>(stack.size())});
    } else {
      const Open open = stack.back();
      stack.pop_back();
      trace.call(tid, open.start, now,
                 {.function = "f",
                  .object = 0x1000 + static_cast<std::uint64_t>(count++),
                  .strand = strand < 5 ? 0 : strand,
                  .fields = {signed_field("o->took", (now - open.start).count()), signed_field("level", open.number)}});
    }
  }
  auto found =
      answers({{"exact", "select count(*), sum(dur = " + arg("o->took") + ") from slice where category = 'function'"},
               {"syscalls", "select distinct dur from slice where category = 'syscall'"},
               {"strands", "select count(distinct track_id), count(distinct track_id || " + arg("goroutine") +
                               "), max(depth), max(depth - " + arg("level") + ") from slice where " + arg("goroutine") +
                               " is not null"},
               {"counters",
                "select count(distinct track_id), count(*) from counter join counter_track t on track_id = t.id "
                "where name like 'o->took%'"}});
  const std::string all = std::to_string(count);
  EXPECT_THAT(found["exact"], ElementsAre(all + "|" + all));
  EXPECT_THAT(found["syscalls"], ElementsAre("9000"));
  EXPECT_THAT(found["strands"], ElementsAre("5|5|2|0"));
  EXPECT_THAT(found["counters"], ElementsAre(std::to_string(FunctionTracks::objects_per_field + 1) + "|" + all));
}

TEST_P(FunctionsInPerfetto, NestWhenTheyBeginAndEndTogetherLongAfterBoot) {
  constexpr int rounds = 300;
  for (int round = 0; round < rounds; ++round) {
    const TraceBuilder::Time start = 13h + round * 1'000'003ns;
    const TraceBuilder::Time end = start + 32us + round * 7ns;
    trace.call(7, start + 13ns, end, {.function = "inner"}).call(7, start, end, {.function = "middle"});
    trace.call(7, start, end, {.function = "outer"});
  }
  auto found = answers({{"depths", "select name, depth, count(*) from slice group by 1, 2 order by 2"}});
  EXPECT_THAT(found["depths"], ElementsAre("outer|0|300", "middle|1|300", "inner|2|300"));
}

TEST(Nesting, TakesACallerOfVeryManyButNoneThatBeginsInsideAnother) {
  Nesting nesting;
  std::uint64_t now_ns = 0;
  const auto run = [&](int calls) {
    for (int call = 0; call < calls; ++call, now_ns += 10) ASSERT_EQ(nesting.fit(now_ns + 1, now_ns + 9), now_ns + 1);
  };
  run(20'000);
  const std::uint64_t entry_ns = now_ns += 3;
  run(20'000);
  EXPECT_EQ(nesting.fit(15, now_ns), std::nullopt);
  EXPECT_EQ(nesting.fit(entry_ns + 15, now_ns), std::nullopt);
  EXPECT_EQ(nesting.fit(entry_ns, now_ns), entry_ns);
}

TEST(TrackPool, GivesATrackToAnotherOwnerOnlyOnceItIsFreeAndHasALimit) {
  TrackPool pool(SideTrack::Home::process, "t", 1);
  const auto track_for = [&](std::uint64_t owner, std::uint64_t start_ns, std::uint64_t end_ns) {
    const auto place = pool.place(owner, start_ns, end_ns);
    return place ? place->track->name : "none";
  };
  EXPECT_EQ(track_for(1, 10, 20), "t 1");
  EXPECT_EQ(track_for(2, 30, 40), "t 1");
  EXPECT_EQ(track_for(2, 5, 50), "t 2");
  for (std::uint64_t owner = 3; owner <= TrackPool::max_tracks; ++owner) track_for(owner, 1, 60);
  EXPECT_EQ(track_for(9999, 1, 70), "none");
  EXPECT_EQ(track_for(9999, 1, 1), "t 1");
}

}  // namespace
}  // namespace waitscope::test
