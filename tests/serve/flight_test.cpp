// The flight recorder on made-up streams, whose time passes at once.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <thread>

#include "analysis/aggregator.hpp"
#include "analysis/findings.hpp"
#include "analysis/timeline_explainer.hpp"
#include "formats/readers.hpp"
#include "serve/flight_folder.hpp"
#include "serve/flight_recorder.hpp"
#include "support/error_of.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/trace_builder.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using FlightTime = TraceBuilder::Time;

constexpr std::int32_t api = 7;
constexpr std::int32_t backup = 8;

std::uint64_t flight_ns(FlightTime time) { return static_cast<std::uint64_t>(time.count()); }

/// What a saved file holds.
struct SavedFlight {
  explicit SavedFlight(const std::string& path) {
    Timeline timeline;
    Aggregator threads({.by = {{GroupKey::thread}}});
    timeline.add_observer(threads, true);
    EXPECT_THAT(read_recording(path, timeline).notes, IsEmpty());
    EXPECT_EQ(timeline.bridge_count(), 0U);
    snapshot = threads.total();
    from = FlightTime(timeline.header().start_ns - trace_start_ns);
    to = from + FlightTime(snapshot.duration_ns);
  }

  Snapshot snapshot;
  FlightTime from{};
  FlightTime to{};
};

std::string first_finding_of_why(const std::string& path) {
  Timeline timeline;
  TimelineExplainer explainer(timeline, {});
  Aggregator waits({.by = grouping_for_explainer()});
  timeline.add_observer(waits, true);
  read_recording(path, timeline);
  return explainer.explain(waits.total()).findings.list.at(0).whole_text();
}

class Flight : public testing::Test {
 protected:
  Flight() { trace.thread(api, "api", 0, "/shop").thread(backup, "backup", 0, "/backup").thread(9, "chatter"); }

  /// On CPU 0.
  void stall(FlightTime at, FlightTime length) {
    trace.on(0).wake(backup, at - 2ms).run(backup, at - 1ms).wake(api, at);
    trace.run(api, at + length, SWITCH_SLEEPING).sleep(api, at + length + 1ms);
  }

  /// Short waits on CPU 1, at uneven times so that they do not compress to nothing.
  void chatter(FlightTime from, FlightTime to, FlightTime step = 20ms) {
    for (FlightTime at = from; at < to; at += step) {
      const FlightTime wait(1000 + (noise = noise * 6364136223846793005U + 1) % 9973);
      trace.on(1).wake(9, at).run(9, at + wait).sleep(9, at + 2 * wait);
    }
  }

  /// With a tick every 200 ms. The stream stands still while a file is written, as if the disk were fast.
  void fly(FlightTime end, const std::function<void(FlightRecorder&, FlightTime)>& before_tick = {}) {
    FlightRecorder recorder(options);
    recorder.begin(trace.header());
    auto event = trace.events().begin();
    for (FlightTime now = 200ms; now <= end; now += 200ms) {
      const std::uint64_t now_ns = trace_start_ns + flight_ns(now);
      for (; event != trace.events().end() && event->time_ns <= now_ns; ++event) recorder.event(*event);
      if (before_tick) before_tick(recorder, now);
      recorder.tick(now_ns);
      while (recorder.is_saving()) {
        std::this_thread::sleep_for(1ms);
        recorder.tick(now_ns);
      }
    }
    recorder.end(trace_start_ns + flight_ns(end));
    counts = recorder.counts();
    news = recorder.take_news();
  }

  std::vector<std::string> files() const {
    std::vector<std::string> paths;
    for (const auto& entry : std::filesystem::directory_iterator(options.dir)) paths.push_back(entry.path());
    std::ranges::sort(paths);
    return paths;
  }

  ScratchDir folder;
  FlightOptions options{.dir = folder / "flights", .trigger_ns = flight_ns(100ms)};
  TraceBuilder trace{2};
  std::uint64_t noise = 1;
  FlightCounts counts;
  std::vector<std::string> news;
};

TEST_F(Flight, AStallLeavesOneRecordingOfTheWindowAndItsVerdict) {
  stall(10ms, 1ms);  // from here on the state of both threads is known
  chatter(20ms, 29900ms);
  stall(29950ms, 200ms);  // a scan sees it under way, or only its end does
  chatter(31s, 60s);
  fly(60s);

  ASSERT_THAT(files(), ElementsAre(EndsWith("/waitscope-flight-20231114T221350.150Z-wait.wscope")));
  EXPECT_THAT(counts.saved, ElementsAre(1, 0, 0));
  EXPECT_THAT(counts.rate_limited, ElementsAre(0, 0, 0));
  ASSERT_THAT(news, ElementsAre(testing::StartsWith("saved " + files()[0])));
  EXPECT_THAT(news[0], EndsWith("): " + first_finding_of_why(files()[0])));
  EXPECT_THAT(news[0], EndsWith(" up to 200 ms at a time. backup (/backup) held the CPU for 100% of that."));
  const SavedFlight saved(files()[0]);
  EXPECT_THAT(saved.from, testing::AllOf(testing::Ge(17s), testing::Le(20150ms)));
  EXPECT_EQ(saved.to, 31200ms);
  EXPECT_EQ(saved.snapshot.total().histogram.max_ns(), flight_ns(200ms));
  EXPECT_EQ(saved.snapshot.total().time_ns[STATE_UNKNOWN], 0U);
}

TEST_F(Flight, LossesInARecordingCastDoubtOnItsVerdict) {
  stall(10ms, 1ms);
  stall(1s, 200ms);
  trace.on(1).add(3s, no_task, Loss{LossReason::ring_full, 1000});
  stall(5s, 400ms);
  fly(10s);

  ASSERT_THAT(news, ElementsAre(testing::Not(HasSubstr("Many events were lost")), HasSubstr("Many events were lost")));
}

TEST_F(Flight, TheVerdictOnASignalIsTheFirstFindingOfWhy) {
  options.trigger_ns.reset();
  chatter(0s, 20s);
  for (FlightTime at = 21s; at < 30s; at += 1s) stall(at, 200ms);
  fly(35s, [](FlightRecorder& recorder, FlightTime now) {
    if (now == 30s) recorder.trigger();
  });

  EXPECT_THAT(news, ElementsAre(EndsWith("): " + first_finding_of_why(files().at(0)))));
}

TEST_F(Flight, TheStallThatTriggeredComesFirstHoweverSmall) {
  options.trigger_ns = flight_ns(5ms);
  trace.on(1).block(9, 1ms);  // which is worse, and never ends
  stall(10ms, 1ms);
  stall(5s, 6ms);
  fly(10s);

  ASSERT_THAT(news, ElementsAre(EndsWith("): " + first_finding_of_why(files().at(0)))));
  EXPECT_THAT(news[0], testing::ContainsRegex(R"(\): api .* waited 7 ms for a CPU)"));
}

TEST_F(Flight, StallsOfOneReasonUseUpNoRecordingOfAnother) {
  stall(10ms, 1ms);
  stall(100s, 150ms);
  int completions = 0;
  fly(110s, [&](FlightRecorder& recorder, FlightTime now) {
    recorder.complete_reasons_with([&] { ++completions; });
    const std::uint64_t now_ns = trace_start_ns + flight_ns(now);
    recorder.notice({{.tid = 20, .comm = "app"}, now_ns - flight_ns(190ms), now_ns, true, true, Reason::peer});
  });

  EXPECT_THAT(files(), SizeIs(5 + 1));
  EXPECT_EQ(completions, 5 + 1);
  EXPECT_THAT(news, testing::Contains(testing::ContainsRegex("^saved .* api .* up to 150 ms")));
  EXPECT_THAT(news,
              testing::Contains(testing::ContainsRegex("^no flight recording .* app .* waited 190 ms for replies")));
}

TEST_F(Flight, AFailedVerdictDoesNotCostTheRecording) {
  FlightFolder flights(options.dir, options.max_bytes);
  std::vector<std::string> removed;
  const auto saved = flights.save({.clip = {std::make_shared<const std::string>("no block")}}, removed);
  EXPECT_THAT(saved.value().verdict, testing::StartsWith("no verdict, since "));
  EXPECT_EQ(read_text(saved->path), "no block");
}

TEST_F(Flight, AWaitAtTheTriggerOrOutOfScopeSavesNothing) {
  stall(1s, 100ms);
  fly(5s);
  stall(6s, 3s);
  trace.header().scope.cpus = {1};
  fly(12s);

  trace = TraceBuilder(2);
  const Task outsider{.id = trace.id_of(api), .tid = api, .in_scope = false};
  trace.add(0s, outsider.id, TaskUpdate{&outsider});
  stall(1s, 3s);
  fly(6s);
  EXPECT_THAT(files(), IsEmpty());
}

TEST_F(Flight, AThreadThatStarvesForAnHourLeavesARecordingOfEachEnd) {
  stall(1s, 1h);
  fly(1h + 5s);

  EXPECT_THAT(files(), ElementsAre(EndsWith("-pending.wscope"), EndsWith("-wait.wscope")));
  EXPECT_THAT(counts.rate_limited, ElementsAre(0, 0, 0));
  EXPECT_THAT(news, ElementsAre(HasSubstr("has been waiting 2 s for CPU 0, which backup (/backup) holds."),
                                testing::ContainsRegex("waited 60 min for a CPU.* backup")));
}

TEST_F(Flight, AWaitThatGoesOnIsNotBlamedOnTheHolderWhereAQuotaCausedTheEarlierOnes) {
  trace.run(backup, 1ms).wake(api, 10ms).run(api, 100ms, SWITCH_PREEMPTED, flight_ns(90ms)).run(backup, 102ms);
  fly(5s);

  const std::string verdict = "A CPU quota is the likely cause: it explains 100% of the waits that ended.";
  EXPECT_THAT(news, ElementsAre(EndsWith("for CPU 0. " + verdict)));
  const Finding first = diagnose(SavedFlight(files().at(0)).snapshot).list.at(0);
  EXPECT_THAT(first.text, EndsWith("for CPU 0. " + verdict));
  EXPECT_THAT(first.remedy, HasSubstr("raise the quota on /shop"));
}

TEST_F(Flight, AWaitThatTheKernelCallsThrottledIsNotBlamedOnTheHolder) {
  trace.run(backup, 1ms).wake(api, 10ms);
  fly(5s, [&](FlightRecorder& recorder, FlightTime) {
    recorder.confirm_waits_with([&](std::uint64_t) { return std::map<TaskId, bool>{{trace.id_of(api), true}}; });
  });

  EXPECT_THAT(news, ElementsAre(EndsWith("for CPU 0, throttled by a CPU quota.")));
  EXPECT_THAT(diagnose(SavedFlight(files().at(0)).snapshot).list.at(0).text, EndsWith("throttled by a CPU quota."));
}

TEST_F(Flight, TheWindowReachesBackToTheStartOfAWaitThatIsLonger) {
  options.window_ns = flight_ns(1s);
  options.trigger_ns = flight_ns(5s);
  chatter(0s, 9s);
  trace.on(0).run(backup, 9s).wake(api, 10s);
  chatter(10s, 15500ms);
  trace.on(0).run(api, 15500ms, SWITCH_SLEEPING);
  fly(20s);

  ASSERT_THAT(files(), SizeIs(1));
  EXPECT_EQ(SavedFlight(files()[0]).snapshot.total().histogram.max_ns(), flight_ns(5500ms));
}

TEST_F(Flight, ARecordingFitsASmallCapAndStillExplainsAWaitThatBeganBeforeIt) {
  options.max_bytes = 64 << 10;
  options.trigger_ns = flight_ns(2s);
  trace.run(backup, 1ms).wake(api, 2ms);
  chatter(1s, 2100ms, 100us);
  trace.on(0).run(api, 2102ms, SWITCH_SLEEPING);
  chatter(2103ms, 3s, 100us);
  fly(5s);

  ASSERT_THAT(files(), SizeIs(1));
  EXPECT_LE(std::filesystem::file_size(files()[0]), options.max_bytes * 3 / 4);
  EXPECT_THAT(news, ElementsAre(testing::ContainsRegex(
                        R"(waited 2.1 s for a CPU. The recording has only the end of that. .* backup \(/backup\))")));
  const SavedFlight saved(files()[0]);
  EXPECT_GT(saved.from, 1s);
  EXPECT_LT(saved.from, 2s);
  EXPECT_GT(saved.to, 2102ms);
}

TEST_F(Flight, AStormIsRateLimitedAndEachWaitCountsOnce) {
  constexpr int stalls = 900;
  for (int index = 0; index < stalls; ++index) stall(1s + index * 2s, 450ms);
  fly(stalls * 2s);

  EXPECT_THAT(files(), SizeIs(5 + 2));  // at once, and then one every ten minutes
  EXPECT_EQ(std::reduce(counts.rate_limited.begin(), counts.rate_limited.end()), stalls - 7U);
}

TEST_F(Flight, ASmallStallHoldsBackItsLikeButNotAWorseOne) {
  stall(1s, 150ms);
  stall(3100ms, 170ms);
  stall(5100ms, 250ms);
  fly(10s);

  EXPECT_THAT(news, ElementsAre(HasSubstr("up to 150 ms"), HasSubstr("up to 250 ms"),
                                testing::ContainsRegex("no flight recording of 1 long wait.* api .* waited 170 ms")));
  EXPECT_THAT(counts.rate_limited, ElementsAre(1, 0, 0));
}

TEST_F(Flight, AnOutageIsKeptAfterStallsHaveUsedUpTheAllowance) {
  stall(1s, 900ms);  // nor does one bad incident set the bar for all
  for (int index = 1; index < 7; ++index) stall(index * 20s, 150ms);
  stall(150s, 4s);
  stall(170s, 500ms);
  fly(180s);

  ASSERT_THAT(news, SizeIs(10));
  EXPECT_THAT(news[5], testing::StartsWith("no flight recording of 1 long wait"));
  EXPECT_THAT(news[7], testing::ContainsRegex("^saved .*-pending.wscope"));
  EXPECT_THAT(news[8], testing::ContainsRegex("^saved .* up to 4 s"));
  EXPECT_THAT(news[9], testing::ContainsRegex("^saved .* up to 500 ms"));
}

TEST_F(Flight, AnOutageThatBeginsAsAStallsRecordingEndsGetsItsOwn) {
  stall(1s, 150ms);
  stall(2s, 4s);
  fly(10s);

  ASSERT_THAT(files(), SizeIs(3));
  EXPECT_GT(SavedFlight(files()[1]).snapshot.pending.oldest.at(0).ns, flight_ns(1s));
}

TEST_F(Flight, AFullFolderKeepsTheWorstAcrossRestartsUntilTheyAreOld) {
  namespace fs = std::filesystem;
  options.max_bytes = 100'000;
  // Each file is then made so large that two fill the folder.
  const auto run = [&](FlightTime at, FlightTime length) {
    trace = TraceBuilder(2);
    stall(at, length);
    fly(at + 3s);
    fs::resize_file(files().back(), 50'000);
    return files().back();
  };
  const std::string outage = run(1s, 900ms);
  const std::string small = run(2s, 150ms);
  const std::string medium = run(3s, 400ms);
  EXPECT_THAT(files(), ElementsAre(outage, medium));
  EXPECT_THAT(news, ElementsAre(testing::StartsWith("removed " + small), HasSubstr("waited 400 ms")));

  run(4s, 150ms);
  EXPECT_THAT(files(), ElementsAre(outage, medium));
  EXPECT_THAT(news, ElementsAre(testing::ContainsRegex("not saved: worse incidents fill .* waited 150 ms")));
  EXPECT_THAT(counts.rate_limited, ElementsAre(1, 0, 0));

  fs::last_write_time(outage, fs::last_write_time(outage) - 30 * 24h);
  const std::string later = run(5s, 150ms);
  EXPECT_THAT(files(), ElementsAre(medium, later));
}

TEST_F(Flight, AWaitThatTheKernelDeniesIsNoTriggerAndBecomesUnknown) {
  trace.run(backup, 1ms).wake(api, 2ms);  // and its switch is missed
  chatter(1010ms, 30s);
  int questions = 0;
  fly(30s, [&](FlightRecorder& recorder, FlightTime now) {
    recorder.confirm_waits_with([&](std::uint64_t) { return ++questions, std::map<TaskId, bool>(); });
    if (now == 25s) recorder.trigger();
  });

  ASSERT_THAT(files(), ElementsAre(EndsWith("-signal.wscope")));
  EXPECT_EQ(questions, 2);
  EXPECT_EQ(SavedFlight(files()[0]).snapshot.pending.count, 0U);
}

TEST_F(Flight, SignalsHaveALimitOfTheirOwnAndStoppingSavesTheLast) {
  options.trigger_ns.reset();
  stall(1s, 200ms);
  fly(30s, [](FlightRecorder& recorder, FlightTime now) {
    if (now >= 2s) recorder.trigger();
  });
  EXPECT_THAT(counts.saved, ElementsAre(0, 0, 12));
  EXPECT_GT(counts.rate_limited[2], 0U);

  fly(2s, [](FlightRecorder& recorder, FlightTime now) {
    if (now == 2s) recorder.trigger();
  });
  EXPECT_THAT(news, ElementsAre(HasSubstr("backup (/backup) held the CPU")));
  EXPECT_THAT(files(), SizeIs(13));  // though one had the same time
}

TEST_F(Flight, ThreadsWhoseExitsWereLostAreForgotten) {
  // No kernel hands out the first tid. The second lives.
  trace.thread(first_outside_tid - 1, "dead").thread(getpid(), "alive").thread(first_outside_tid, "outside");
  for (const std::int32_t tid : {first_outside_tid - 1, getpid(), first_outside_tid}) trace.block(tid, 1ms);
  trace.add(1s, no_task, Loss{LossReason::ring_full, 1});
  chatter(2s, 50s, 1s);
  fly(50s, [](FlightRecorder& recorder, FlightTime now) {
    if (now == 50s) recorder.trigger();
  });

  ASSERT_THAT(files(), SizeIs(1));
  std::vector<std::string> names;
  for (const auto& [key, row] : SavedFlight(files()[0]).snapshot.rows) names.push_back(key.comm.value_or(""));
  EXPECT_THAT(names, testing::IsSupersetOf({"alive", "outside"}));
  EXPECT_THAT(names, testing::Not(testing::Contains("dead")));
}

TEST_F(Flight, OnlyOurOwnFilesMakeRoom) {
  namespace fs = std::filesystem;
  options.max_bytes = 100'000;
  const fs::path dir = options.dir;
  fs::create_directory(dir);
  const auto fill = [](const fs::path& path) { std::ofstream(path) << std::string(40'000, 'x'); };
  const std::string start = "waitscope-flight-20200101T0000";
  const std::vector<std::string> others{"waitscope-20200101-000000.wscope", start + "00.000Z-wait.wscope.keep",
                                        start + "00.000Z-outage.wscope",    "a" + start + "00.000Z-wait.wscope",
                                        start + "0x.000Z-wait.wscope",      "waitscope-flight-.wscope"};
  for (const std::string& name : others) fill(dir / name);
  fill(folder / "target");
  fs::create_symlink(folder / "target", dir / (start + "01.000Z-wait.wscope"));
  fs::create_directory(dir / (start + "02.000Z-wait.wscope"));
  for (const char* rest : {"05.000Z-pending", "03.000Z-wait", "04.000Z-signal"}) fill(dir / (start + rest + ".wscope"));
  std::vector<std::string> expected = files();
  std::erase(expected, dir / (start + "03.000Z-wait.wscope"));

  stall(1s, 200ms);
  fly(3s);
  expected.push_back(dir / "waitscope-flight-20231114T221321.200Z-wait.wscope");
  EXPECT_THAT(files(), testing::UnorderedElementsAreArray(expected));
  EXPECT_EQ(fs::file_size(folder / "target"), 40'000U);
}

TEST_F(Flight, ABlockedFolderCostsOnlyThatRecordingAndAVanishedOneIsMadeAgain) {
  stall(1s, 200ms);
  stall(21s, 200ms);
  fly(25s, [&](FlightRecorder& /*recorder*/, FlightTime now) {
    if (now == 1s || now == 10s) std::filesystem::remove(options.dir);
    if (now == 1s) std::ofstream(options.dir) << "a file in its place";
  });

  EXPECT_THAT(counts.failed, ElementsAre(1, 0, 0));
  EXPECT_THAT(news, ElementsAre(HasSubstr("not saved: cannot open the folder"), HasSubstr("waited 200 ms")));
  EXPECT_THAT(files(), SizeIs(1));
}

TEST_F(Flight, BadOptionsAreRefusedAtOnce) {
  const auto refusal = [](const FlightOptions& bad) { return error_of([&] { const FlightRecorder recorder(bad); }); };
  std::ofstream(folder / "file") << "text";
  EXPECT_THAT(refusal({.dir = folder / "file"}), HasSubstr("not a directory"));
  EXPECT_THAT(refusal({.dir = folder / "a/b"}), HasSubstr("cannot make the folder"));
  EXPECT_THAT(refusal({.dir = "/proc"}), HasSubstr("/proc"));
  EXPECT_THAT(refusal({.dir = options.dir, .window_ns = 1}), HasSubstr("--flight-window"));
  EXPECT_THAT(refusal({.dir = options.dir, .max_bytes = 1000}), HasSubstr("--flight-max-size"));
}

}  // namespace
}  // namespace waitscope::test
