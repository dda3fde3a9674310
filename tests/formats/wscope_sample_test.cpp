// Recordings of short shell commands, made in guests. They must never be made anew: they stand for the files that users
// keep.
#include <gmock/gmock.h>

#include <algorithm>

#include "analysis/aggregator.hpp"
#include "analysis/reporter.hpp"
#include "stream_log.hpp"
#include "support/reason_lines.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

TEST(WscopeSample, Version1StillGivesItsFigures) {
  const std::string path = source_dir() / "tests/formats/samples/version1.wscope";
  Aggregator waits({.kind = &wait_table});
  Aggregator calls({.kind = &call_table});
  Timeline timeline;
  timeline.add_observer(waits, true);
  timeline.add_observer(calls);
  EXPECT_TRUE(read_recording(path, timeline).notes.empty());
  EXPECT_EQ(waits.total().total().histogram.count(), 203U);
  EXPECT_EQ(waits.total().total().histogram.sum_ns(), 126358921U);
  EXPECT_EQ(calls.total().total().histogram.count(), 430U);
  EXPECT_EQ(calls.total().total().histogram.sum_ns(), 2293946815U);

  const StreamLog log = log_of_file(path);
  const auto lines_with = [&](std::string_view text) {
    return std::ranges::count_if(log.lines,
                                 [&](const std::string& line) { return line.find(text) != std::string::npos; });
  };
  EXPECT_EQ(log.header.scope.command.at(0), "sh");
  EXPECT_EQ(lines_with(" switch "), 630);
  EXPECT_EQ(lines_with("irq softirq_entry"), 251);
  EXPECT_GT(lines_with("/etc/passwd"), 0);
}

/// One `flock` waits behind another, whose child sleeps.
TEST(WscopeSample, ReasonsStillNameTheLockAndItsHolder) {
  const std::string path = source_dir() / "tests/formats/samples/reasons.wscope";
  const auto holder_and_time = [](const ReasonLines& told) {
    std::pair<std::int32_t, std::uint64_t> longest;
    for (const auto& [task, span] : told.spans) {
      if (task.tid == 161 && span.reason == Reason::lock && span.on.name == "/tmp/a.lock" && span.ns > longest.second) {
        longest = {span.behind.pid, span.ns};
      }
    }
    return longest;
  };
  ReasonLines whole;
  EXPECT_TRUE(read_recording(path, whole.timeline).notes.empty());
  EXPECT_EQ(whole.timeline.event_count(), 3442U);
  EXPECT_EQ(whole.spans.size(), 754U);
  EXPECT_THAT(holder_and_time(whole), testing::Pair(158, 467'948'556));

  ReasonLines part;
  read_recording(path, part.timeline, {1'700'000'000, 1'800'000'000});
  EXPECT_THAT(holder_and_time(part), testing::Pair(158, 99'999'999));
}

/// A hundred orders of tests/functions/programs/shop.cpp, of which the last waits for the stock.
TEST(WscopeSample, FunctionsStillHaveTheirTimesAndFields) {
  Timeline timeline;
  Reporter reporter(timeline, 2);
  EXPECT_TRUE(read_recording(source_dir() / "tests/formats/samples/functions.wscope", timeline).notes.empty());
  const RecordingReport report = reporter.report();
  EXPECT_EQ(timeline.function_call_count(), 302U);
  const Row& place = report.functions.rows.at({.function = "shop::place"});
  EXPECT_EQ(place.histogram.count(), 100U);
  EXPECT_EQ(place.histogram.sum_ns(), 67'428'692U);
  EXPECT_EQ(place.reasons_ns.at(index_of(Reason::lock)), 20'852'938U);
  EXPECT_EQ(report.functions.rows.at({.function = "shop::audit"}).never_returned, 1U);

  std::string fields;
  for (const auto& [label, value] : report.slowest_functions.at(1).function.value().fields) {
    fields += label + "=" + reading_text(value) + " ";
  }
  EXPECT_EQ(fields, R"(order->id=100 order->state=NEW order->state@exit=PLACED order->user->name="ada" retval=80 )");
}

}  // namespace
}  // namespace waitscope::test
