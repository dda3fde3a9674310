#include <gmock/gmock.h>

#include "formats/stream_log.hpp"
#include "formats/write_trace.hpp"
#include "support/expected_figures.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;

/// A viewer's file spaces events of one time by a nanosecond, and the kernel's text has only microseconds.
void expect_same_waits(const std::filesystem::path& copy, const std::filesystem::path& original) {
  const double slack_ns = copy.extension() == ".txt" ? 1000 : 3;
  const auto expected = figures_of(original).under("/waits");
  const RecordingFigures read = figures_of(copy);
  ASSERT_EQ(read.under("/waits").size(), expected.size());
  ASSERT_FALSE(expected.empty());
  EXPECT_EQ(read.lost.total(), 0U);
  for (const auto& [key, value] : expected) {
    const std::uint64_t count = expected.at(key.substr(0, key.rfind('/')) + "/count");
    EXPECT_NEAR(static_cast<double>(read.values.at(key)), static_cast<double>(value),
                key.ends_with("count") ? 0 : slack_ns * static_cast<double>(count))
        << key;
  }
}

TEST(RoundTrip, EachFormatThatWeWriteReadsBackWithTheSameWaits) {
  const ScratchDir folder;
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    const TraceBuilder trace = random_schedule({.seed = seed, .steps = 600, .stacks = seed % 2 == 0});
    write_trace(trace, folder / "original.wscope");
    for (const WritableFormat& format : writable_formats()) {
      const std::string name = "copy" + std::string(format.endings.front());
      SCOPED_TRACE(name + " of seed " + std::to_string(seed));
      write_trace(trace, folder / name);
      expect_same_waits(folder / name, folder / "original.wscope");
    }
  }
}

TEST(RoundTrip, NoFormatMakesAWaitOfAGap) {
  TraceBuilder trace;
  trace.run(1, 0ms).wake(2, 1ms).run(2, 3ms).drop_last().sleep(2, 4ms).drop_last().run(1, 5ms).drop_last();
  trace.wake(3, 500ms).run(3, 501ms).drop_last().run(2, 900ms).wake(4, 901ms).run(4, 903ms);
  const ScratchDir folder;
  write_trace(trace, folder / "original.wscope");
  for (const std::string ending : {".pftrace", ".json"}) {
    write_trace(trace, folder / ("copy" + ending));
    const RecordingFigures read = figures_of(folder / ("copy" + ending));
    EXPECT_FALSE(read.values.contains("/waits/3/count")) << ending;
    EXPECT_EQ(read.values.at("/waits/4/count"), 1U) << ending;
  }
}

TEST(RoundTrip, APerfettoTraceKeepsTheStacksOfSwitches) {
  TraceBuilder trace;
  trace.run(7, 0ms).sleep(7, 1ms).in("main;flush").wake(7, 5ms).run(7, 6ms).sleep(7, 7ms).in("main;nap");
  const ScratchDir folder;
  write_trace(trace, folder / "copy.pftrace");
  const StreamLog log = log_of_file(folder / "copy.pftrace");
  EXPECT_TRUE(log.header.facts.stacks);
  using testing::ContainsRegex;
  EXPECT_THAT(log.switches, testing::ElementsAre(Not(ContainsRegex("stack")), ContainsRegex("main .* flush"),
                                                 Not(ContainsRegex("stack")), ContainsRegex("main .* nap")));
}

}  // namespace
}  // namespace waitscope::test
