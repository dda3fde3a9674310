// What Perfetto's recorder writes only on other kernels or with other settings than those of our samples.
#include <gmock/gmock.h>
#include <zstd.h>

#include <protozero/pbf_writer.hpp>

#include "formats/stream_log.hpp"
#include "support/expected_figures.hpp"

namespace waitscope::test {
namespace {

std::string proto_field(std::uint32_t tag, const std::string& bytes) {
  std::string field;
  protozero::pbf_writer(field).add_bytes(tag, bytes);
  return field;
}

std::string proto_field(std::uint32_t tag, std::uint64_t number) {
  std::string field;
  protozero::pbf_writer(field).add_uint64(tag, number);
  return field;
}

std::string trace_packet(const std::string& fields) { return proto_field(1, proto_field(10, 1) + fields); }

std::string switch_packet(std::uint64_t time_ns, std::uint64_t prev, std::uint64_t state, std::uint64_t next,
                          std::uint64_t cpu = 0) {
  const std::string change = proto_field(2, prev) + proto_field(4, state) + proto_field(6, next);
  return trace_packet(proto_field(
      1,
      proto_field(1, cpu) + proto_field(2, proto_field(1, time_ns) + proto_field(2, prev) + proto_field(4, change))));
}

std::vector<std::uint16_t> states_in(const std::string& trace) {
  struct : EventSink {
    void begin(const StreamHeader& /*header*/) override {}
    void end(std::uint64_t /*end_ns*/) override {}
    void event(const Event& event) override {
      if (const auto* change = std::get_if<Switch>(&event.payload)) states.push_back(change->prev_state);
    }
    std::vector<std::uint16_t> states;
  } sink;
  const ScratchDir folder;
  std::ofstream(folder / "trace") << trace;
  read_recording(folder / "trace", sink);
  return sink.states;
}

TEST(PerfettoReader, StatesGoByTheKernelsRelease) {
  const auto of_release = [](const std::string& release) {
    return trace_packet(proto_field(45, proto_field(1, proto_field(3, release))));
  };
  EXPECT_THAT(states_in(switch_packet(10, 1, 4096, 2) + switch_packet(20, 2, 64, 3) + switch_packet(30, 3, 130, 1) +
                        of_release("4.9.1")),
              testing::ElementsAre(SWITCH_PREEMPTED, SWITCH_DEAD, SWITCH_UNINTERRUPTIBLE));
  EXPECT_THAT(states_in(of_release("5.10.0") + switch_packet(10, 1, 256, 2) + switch_packet(20, 2, 64, 3)),
              testing::ElementsAre(SWITCH_PREEMPTED, SWITCH_PARKED));
}

TEST(PerfettoReader, PacketsMayBePackedWithZstdAndOutOfOrder) {
  const std::string first = switch_packet(10, 1, 1, 2) + switch_packet(30, 2, 1, 1);
  const std::string second = switch_packet(20, 3, 2, 4, 1);
  std::string packed(ZSTD_compressBound(second.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), second.data(), second.size(), 1));
  EXPECT_THAT(states_in(first + proto_field(1, proto_field(133, packed))),
              testing::ElementsAre(SWITCH_SLEEPING, SWITCH_UNINTERRUPTIBLE, SWITCH_SLEEPING));
}

TEST(PerfettoReader, ADroppedPacketIsALossButNotAtTheStart) {
  const auto after_drop = [](std::uint64_t time_ns) {
    return trace_packet(proto_field(42, 1) +
                        proto_field(1, proto_field(2, proto_field(1, time_ns) + proto_field(4, proto_field(6, 1)))));
  };
  EXPECT_EQ(log_of_bytes(after_drop(10) + switch_packet(20, 1, 1, 0)).lost.total(), 0U);
  EXPECT_EQ(log_of_bytes(switch_packet(10, 1, 1, 0) + after_drop(20)).lost[LossReason::ring_full], 1U);
}

TEST(PerfettoReader, NoWaitSpansEventsThatARingBufferOverwrote) {
  const auto waking = [](std::uint64_t time_ns) {
    const std::string fields = proto_field(2, 7) + proto_field(5, 1);
    return trace_packet(
        proto_field(1, proto_field(2, proto_field(1, time_ns) + proto_field(2, 1) + proto_field(20, fields))));
  };
  const ScratchDir folder;
  const auto waited_ns = [&](const std::string& trace) {
    std::ofstream(folder / "trace") << trace;
    return figures_of(folder / "trace").values["/waits/7/sum_ns"];
  };
  const std::string turn = switch_packet(5'000'000, 0, 0, 7, 1);
  const std::string overwritten = trace_packet(proto_field(35, proto_field(1, proto_field(3, 9))));
  EXPECT_EQ(waited_ns(waking(1'000'000) + turn), 4'000'000U);
  EXPECT_EQ(waited_ns(waking(1'000'000) + turn + overwritten), 0U);
  // Without that sign, a second waking shows that it has run meanwhile.
  EXPECT_EQ(waited_ns(waking(1'000'000) + waking(4'000'000) + turn), 1'000'000U);
}

TEST(PerfettoReader, AProfilersSamplesAreOnTheTracesClock) {
  constexpr std::uint64_t raw_clock = 5;
  const auto clock = [](std::uint64_t id, std::uint64_t time_ns) {
    return proto_field(1, proto_field(1, id) + proto_field(2, time_ns));
  };
  const std::string id = proto_field(1, 1);
  const std::string listed = proto_field(5, id + proto_field(2, "draw")) + proto_field(17, id + proto_field(2, "app")) +
                             proto_field(19, id + proto_field(7, 1)) +
                             proto_field(6, id + proto_field(2, 1) + proto_field(3, 1)) +
                             proto_field(7, id + proto_field(2, 1));
  const std::string at_100_hz = proto_field(12, proto_field(1, proto_field(2, 100) + proto_field(4, 1)));
  const StreamLog log =
      log_of_bytes(trace_packet(proto_field(6, clock(raw_clock, 1000) + clock(6, 9'000'001'000))) +
                   trace_packet(proto_field(13, 1) + proto_field(59, proto_field(58, raw_clock) + at_100_hz)) +
                   trace_packet(proto_field(8, 2000) + proto_field(12, listed) +
                                proto_field(66, proto_field(2, 7) + proto_field(3, 8) + proto_field(4, 1))));
  EXPECT_TRUE(log.header.facts.is_profile());
  EXPECT_THAT(log.lines.back(), testing::AllOf(testing::StartsWith("9000002000 "), testing::HasSubstr("draw /app")));
}

}  // namespace
}  // namespace waitscope::test
