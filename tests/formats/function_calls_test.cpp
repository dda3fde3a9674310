// Calls of functions in files, in slices of them, and redacted.
#include <gmock/gmock.h>

#include "formats/readers.hpp"
#include "formats/redact.hpp"
#include "formats/text/line_formatter.hpp"
#include "formats/write_trace.hpp"
#include "model/function_plan.hpp"
#include "support/function_trace.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::MatchesRegex;

/// Keeps the calls, and what `replay` says of each.
class CallLog : public TimelineObserver {
 public:
  CallLog() { timeline.add_observer(*this); }

  void on_begin(const Timeline& begun) override {
    formatter_ = make_line_formatter(begun, {.layout = LineLayout::report, .filters = {"("}}, [this](auto text) {
      const std::size_t start = text.find("function_call:");
      if (start != text.npos) lines.emplace_back(trim(text.substr(start + 14)));
    });
  }
  void on_event(const Event& event) override {
    formatter_->event(event);
    formatter_->flush();
    const FunctionCall* call = decoder_.decode(event);
    if (call == nullptr) return;
    calls.push_back(*call);
    tids.push_back(timeline.task(event.task).tid);
  }

  Timeline timeline;
  std::vector<FunctionCall> calls;
  std::vector<std::int32_t> tids;
  std::vector<std::string> lines;

 private:
  FunctionDecoder decoder_;
  std::unique_ptr<LineFormatter> formatter_;
};

class RecordedCalls : public testing::Test {
 protected:
  RecordedCalls() {
    using enum FunctionCall::Outcome;
    trace.header().facts.reasons = true;
    trace.run(7, 1ms);
    trace.call(
        7, 12ms, 13ms,
        {.function = "price", .fields = {{"size", read_field({}, FIELD_NOT_HERE, 0, {})}, real_field("retval", 1.5)}});
    trace.call(7, 10ms, 20ms,
               locked_for({.function = "shop::place",
                           .object = 0x7f0000001000,
                           .fields = {signed_field("order->id", 700'000), enum_field("order->tier@exit", 2, "GOLD"),
                                      text_field("name", "al\nice")}},
                          8'000'000));
    trace.call(7, 22ms, 22ms, {.function = "kernel:panic", .outcome = never_returned}, 5s);
    trace.call(8, 25ms, 6s, {.function = "serve", .strand = 0xc000001000, .fields = {signed_field("retval", -1)}});
    trace.call(7, 5ms, 7s, {.function = "main", .outcome = under_way});
    trace.play(whole.timeline);
  }

  std::string written(const std::string& ending) {
    write_trace(trace, folder / ("calls" + ending));
    return folder / ("calls" + ending);
  }

  FunctionTrace trace;
  CallLog whole;
  ScratchDir folder;
};

TEST_F(RecordedCalls, HaveALineEach) {
  EXPECT_THAT(whole.lines,
              ElementsAre("price(retval=1.5) took 1 ms",
                          R"(shop::place(order->id=700000, order->tier@exit=GOLD, name="al\nice") )"
                          "on 0x7f0000001000 took 10 ms: lock 8 ms, running 2 ms",
                          "kernel:panic() never returned, entered 5 s ago",
                          "serve(retval=-1) in goroutine 0xc000001000 took 6 s", "main() under way for 7 s"));
  EXPECT_EQ(whole.timeline.function_call_count(), 5U);
}

TEST_F(RecordedCalls, ComeBackWholeFromAWscopeAndADat) {
  for (const char* ending : {".wscope", ".dat"}) {
    CallLog read;
    read_recording(written(ending), read.timeline);
    EXPECT_TRUE(read.timeline.header().facts.functions) << ending;
    EXPECT_TRUE(read.calls == whole.calls) << ending;
    EXPECT_EQ(read.tids, whole.tids) << ending;
  }
}

TEST_F(RecordedCalls, AreLeftOutOfAnArchiveWithANote) {
  const auto writer = schedviz_writer.open(folder / "calls.tar.gz", {});
  Timeline timeline;
  timeline.add_observer(*writer);
  trace.play(timeline);
  writer->commit();
  EXPECT_THAT(writer->notes(), ElementsAre(HasSubstr("left out the calls of functions")));
}

TEST_F(RecordedCalls, BelongToTheSliceInWhichTheyBegan) {
  CallLog part;
  const ReadSummary summary = read_recording(written(".wscope"), part.timeline,
                                             {.from_ns = 11'000'000, .to_ns = 30'000'000, .late_reasons = false});
  EXPECT_THAT(part.lines, ElementsAre("price(retval=1.5) took 1 ms", "kernel:panic() never returned, entered 8 ms ago",
                                      "serve(retval=null (not reached)) in goroutine 0xc000001000 under way for 5 ms"));
  EXPECT_THAT(part.tids, ElementsAre(7, 7, 8));
  EXPECT_EQ(part.calls.at(1).start_ns, whole.calls[2].start_ns);
  EXPECT_THAT(summary.function_note.value_or(""), EndsWith("left out: 2. The longest, main, began 6 ms earlier"));
}

TEST_F(RecordedCalls, KeepOnlyTheirShapeAndNumbersWhenRedacted) {
  trace.call(7, 8s, 9s,
             {.function = "usdt:shop:sale",
              .fields = {signed_field("arg0", 0x6563696c61),
                         signed_field("arg1", 3),
                         {"str(order->items[2].name)", {.text = "null pointer"}},
                         {"order", {FieldReading::Kind::pointer, 0x7f0000001000}}}});
  CallLog redacted;
  trace.play(*make_redactor(redacted.timeline));
  const auto like = [](std::string pattern) {
    for (std::size_t at = 0; (at = pattern.find('#')) != pattern.npos;) pattern.replace(at, 1, "[a-z]{10}");
    return MatchesRegex(pattern);
  };
  EXPECT_THAT(
      redacted.lines,
      ElementsAre(like(R"(#\(retval=1.5\) took 1 ms)"),
                  like(R"(#\(#->#=700000, #->#@exit=#, #="#"\) on 0x\w+ took 10 ms: lock 8 ms, running 2 ms)"),
                  like(R"(kernel:#\(\) never.*)"), like(R"(#\(retval=-1\) in goroutine.*)"), like(R"(#\(\) under.*)"),
                  like(R"(usdt:#\(arg0=0x\w+, arg1=3, str\(#->#\[2].#\)=null \(null pointer\), #=0x\w+\) took 1 s)")));
  ASSERT_EQ(redacted.calls.size(), 6U);
  EXPECT_NE(redacted.calls[1].object, whole.calls[1].object);
  EXPECT_NE(redacted.calls[3].strand, whole.calls[3].strand);
  EXPECT_NE(redacted.calls[5].fields[0].value.bits, 0x6563696c61U);
  EXPECT_EQ(redacted.calls[5].fields[3].value.bits, redacted.calls[1].object);
}

}  // namespace
}  // namespace waitscope::test
