// What slices, conversions and `stacks` make of a recording that holds reasons.
#include <gmock/gmock.h>

#include "base/text.hpp"
#include "cli/outputs/trace_outputs.hpp"
#include "formats/readers.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/reason_lines.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// Thread 7 waits for a lock from 100 ms to 5 s, behind thread 8, which runs. Thread 9 sleeps throughout.
void add_long_stall(TraceWithReasons& trace) {
  using Form = ReasonSpan::Form;
  const ReasonSpan sample{Form::sample, Reason::running, STATE_RUNNING};
  const auto sample_in = [&](std::string_view frames) {
    ReasonSpan told = sample;
    told.stack = make_stack(frames);
    return told;
  };
  const ReasonSpan stall{.form = Form::under_way, .reason = Reason::lock, .on = {"flock", "/a"}, .behind = {8, 8}};
  trace.thread(7, "app").thread(8, "holder").thread(9, "idler").run(7, 0ms);
  trace.tell(7, 20ms, 10ms, 20ms, sample_in("main;parse"));
  trace.run(8, 100ms, SWITCH_SLEEPING);
  trace.tell(7, 110ms, 0ms, 100ms, {.form = Form::brief, .reason = Reason::running, .ns = 80'000'000, .count = 40});
  trace.tell(8, 120ms, 110ms, 120ms, sample_in("work;hash")).tell(8, 130ms, 120ms, 130ms, sample_in("work;hash"));
  for (const auto at : {250ms, 500ms, 750ms}) trace.tell(7, at, 100ms, at, stall);
  // A block ends after so many events, and a reader that has no need to go on stops there.
  for (int step = 0; step < 40'000; ++step) trace.wake(8, 800ms + step * 100us);
  trace.wake(7, 5s);
  trace.tell(7, 5s, 100ms, 5s, {.reason = Reason::lock, .on = stall.on, .behind = stall.behind});
  trace.tell(8, 6s, 100ms, 6s, {.form = Form::under_way, .reason = Reason::running});
  trace.tell(9, 6s, 0s, 6s, {.form = Form::under_way, .reason = Reason::no_work, .stack = make_stack("idle")});
}

class WithReasons : public testing::Test {
 protected:
  WithReasons() {
    TraceWithReasons trace;
    add_long_stall(trace);
    TraceOutputs outputs({{folder / "in.wscope", &pick_format("in.wscope")}}, {});
    trace.play(outputs);
    outputs.commit();
  }

  Outcome attempt(std::string_view line) const {
    const auto words = split(line, " ");
    return run_program(waitscope_command({words.begin(), words.end()}), [&] { current_path(folder.path()); });
  }

  Outcome succeed(std::string_view line) const {
    const Outcome outcome = attempt(line);
    EXPECT_EQ(outcome.status, 0) << line << "\n" << outcome.err;
    return outcome;
  }

  std::vector<std::string> reasons_in(const std::string& name, const ReadOptions& options = {}) const {
    ReasonLines told;
    read_recording(folder / name, told.timeline, options);
    return told.lines;
  }

  ScratchDir folder;
};

TEST_F(WithReasons, ASliceHasThoseOfItsOwnTimeHoweverLateTheyAreTold) {
  const std::vector<std::string> sliced = reasons_in("in.wscope", {50'000'000, 125'000'000});
  EXPECT_THAT(sliced, ElementsAre("7 brief running 50-100 40000 us x20", "8 sample running 110-120 in work",
                                  "7 under way lock 100-125 on flock /a by 8", "8 under way running 100-125",
                                  "9 under way no_work 50-125 in idle"));
  succeed("convert in.wscope --from 50ms --to 125ms -o part.wscope");
  EXPECT_EQ(reasons_in("part.wscope"), sliced);

  EXPECT_THAT(reasons_in("in.wscope", {1'000'000'000, 2'000'000'000}),
              testing::Contains("7 under way lock 1000-2000 on flock /a by 8").Times(1));
  EXPECT_THAT(reasons_in("in.wscope", {.to_ns = 10'000'000, .late_reasons = false}),
              ElementsAre("7 brief running 0-10 8000 us x4"));
}

TEST_F(WithReasons, ANarrowerCopyKeepsTheStacksThatChainsLeadTo) {
  succeed("convert in.wscope -p 7 -o app.wscope");
  EXPECT_EQ(reasons_in("app.wscope"), reasons_in("in.wscope"));
}

TEST_F(WithReasons, ViewersGetTheSameFileAsWithoutThemAndAreToldSo) {
  TraceWithReasons trace;
  add_long_stall(trace);
  trace.header().facts.reasons = trace.header().facts.samples = false;
  TraceOutputs plain({{folder / "plain.wscope", &pick_format("plain.wscope")}}, {});
  plain.begin(trace.header());
  for (const Event& event : trace.events()) {
    if (!is_reason_event(event)) plain.event(event);
  }
  plain.end(trace.events().back().time_ns);
  plain.commit();

  for (const std::string ending : {".pftrace", ".json", ".tar.gz", ".dat", ".txt"}) {
    EXPECT_THAT(succeed("convert in.wscope -o a" + ending).err,
                AllOf(HasSubstr("converted 40,003 events"), HasSubstr("left out the reasons")));
    EXPECT_THAT(succeed("convert plain.wscope -o b" + ending).err, Not(HasSubstr("left out")));
    EXPECT_TRUE(read_text(folder / ("a" + ending)) == read_text(folder / ("b" + ending))) << ending;
  }
  EXPECT_TRUE(succeed("replay in.wscope").out == succeed("replay plain.wscope").out);
  EXPECT_THAT(succeed("replay in.wscope --reasons --filter flock").out, HasSubstr("reason=lock"));
  succeed("report in.wscope -o a.html");
  EXPECT_THAT(read_text(folder / "a.html"), Not(HasSubstr("within_ns")));
}

TEST_F(WithReasons, StacksShowTheSamples) {
  EXPECT_EQ(succeed("stacks -r in.wscope --state running -f folded").out,
            "app;main;parse;[running] 10000000\nholder;work;hash;[running] 20000000\n");
  EXPECT_EQ(succeed("stacks -r in.wscope --state running -p 8 --to 125ms -f folded").out,
            "holder;work;hash;[running] 10000000\n");
  EXPECT_THAT(succeed("stacks -r in.wscope --state running").out,
              testing::StartsWith("30 ms running during 6 s\n\n20 ms (67%)  holder  running in 2 samples\n"));
  EXPECT_THAT(succeed("stacks -r in.wscope --state running -f json").out,
              HasSubstr(R"("time_ns": {"running": 30000000, "waiting": null,)"));
  for (const std::string states : {"", " --state running,asleep"}) {
    EXPECT_THAT(attempt("stacks -r in.wscope" + states).err,
                AllOf(HasSubstr("has no stacks"), HasSubstr("--state running")));
  }
}

}  // namespace
}  // namespace waitscope::test
