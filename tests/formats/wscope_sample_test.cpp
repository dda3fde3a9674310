// A recording of a short shell command on Linux 6.1. It must never be made anew: it stands for the files that users
// keep.
#include <gtest/gtest.h>

#include <algorithm>

#include "analysis/aggregator.hpp"
#include "stream_log.hpp"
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

}  // namespace
}  // namespace waitscope::test
