#include <gmock/gmock.h>

#include <algorithm>

#include "base/text.hpp"
#include "formats/text/line_formatter.hpp"
#include "formats/write_trace.hpp"
#include "support/child.hpp"
#include "support/paths.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::EndsWith;
using testing::HasSubstr;

std::string lines_of(const TraceBuilder& trace, const LineOptions& options) {
  struct Printer : TimelineObserver {
    void on_begin(const Timeline& timeline) override {
      lines = make_line_formatter(timeline, options, [this](std::string_view more) { text += more; });
    }
    void on_event(const Event& event) override { lines->event(event); }
    void on_task_gone(const Task& task) override { lines->task_gone(task); }
    void on_end(std::uint64_t /*end_ns*/) override { lines->flush(); }

    LineOptions options;
    std::unique_ptr<LineFormatter> lines;
    std::string text;
  } printer;
  printer.options = options;
  Timeline timeline;
  timeline.add_observer(printer);
  trace.play(timeline);
  return printer.text;
}

TEST(TextLines, HaveTheKernelsLayout) {
  TraceBuilder trace;
  trace.thread(7, "api", 5).wake(7, 1499ns).run(7, 2500ns, SWITCH_RUNNABLE).run(0, 1s);
  trace.add(1s, no_task, Loss{LossReason::ring_full, 12}).add(1s, no_task, Loss{LossReason::truncated, 1});
  EXPECT_THAT(lines_of(trace, {}),
              EndsWith("          <idle>-0       (-------) [000] .....     1.000001: sched_wakeup: "
                       "comm=api pid=7 prio=120 target_cpu=000\n"
                       "          <idle>-0       (-------) [000] .....     1.000003: sched_switch: prev_comm=swapper/0 "
                       "prev_pid=0 prev_prio=120 prev_state=R ==> next_comm=api next_pid=7 next_prio=120\n"
                       "             api-7       (      5) [000] .....     2.000000: sched_switch: prev_comm=api "
                       "prev_pid=7 prev_prio=120 prev_state=R+ ==> next_comm=swapper/0 next_pid=0 next_prio=120\n"
                       "          <idle>-0       (-------) [000] ...ff     2.000000: sched_switch: prev_comm=swapper/0 "
                       "prev_pid=0 prev_prio=120 prev_state=R ==> next_comm=api next_pid=7 next_prio=120\n"
                       "             api-7       (      5) [000] ...ff     2.000000: sched_switch: prev_comm=api "
                       "prev_pid=7 prev_prio=120 prev_state=S ==> next_comm=swapper/0 next_pid=0 next_prio=120\n"
                       "CPU:0 [LOST 12 EVENTS]\n"
                       "# lost truncated: 1\n"));
}

TEST(TextLines, NamesStayNames) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a\nb\x1b[2J", R"(a\nb\x1b[2J)"}, {"x pid=1", R"(x pid\x3d1)"}, {"-1 [0] 1.0: x:", R"(-1 \x5b0] 1.0: x:)"},
      {"</script>", R"(\x3c/script>)"},  {"a\\n", R"(a\x5cn)"},        {"caf\xc3\xa9 [2]\xc3", "caf\xc3\xa9 [2]?"}};
  for (const auto& [name, shown] : cases) {
    TraceBuilder trace;
    trace.thread(7, name).run(7, 1us).sleep(7, 2us);
    EXPECT_THAT(lines_of(trace, {}), HasSubstr(shown + "-7 "));
    EXPECT_THAT(lines_of(trace, {}), HasSubstr("next_comm=" + shown + " next_pid=7"));
    EXPECT_EQ(std::ranges::count(lines_of(trace, {.layout = LineLayout::json}), '\n'), 2);
  }
}

// Both files get the same records, so this also shows that text has the archive's whole chains.
TEST(TextLines, AreWhatTraceCmdReportsOfTheSameEvents) {
  if (run_program({"sh", "-c", "command -v trace-cmd"}).status != 0) GTEST_SKIP() << "trace-cmd is not installed";
  TraceBuilder trace = random_schedule({.cpus = 1, .calls = false, .execs = true, .drop_percent = 2});
  for (const switch_state state : {SWITCH_STOPPED, SWITCH_TRACED, SWITCH_ZOMBIE, SWITCH_PARKED, SWITCH_IDLE}) {
    trace.run(5000 + state, 1h + state * 2ms).run(0, 1h + state * 2ms + 1ms, state);
  }
  const ScratchDir folder;
  write_trace(trace, folder / "trace.dat");
  const std::string theirs = run_program({"trace-cmd", "report", "-t", folder / "trace.dat"}).out;
  const std::string ours = lines_of(trace, {.layout = LineLayout::report, .nanoseconds = true});

  // A .dat has one name for each tid, where we give the name at the time.
  const auto after_names = [](const std::string& text) {
    std::vector<std::string_view> lines = split(text, "\n");
    for (std::string_view& line : lines) line.remove_prefix(line.size() > 16 ? 16 : 0);
    return lines;
  };
  EXPECT_EQ(after_names(ours), after_names(theirs));
}

}  // namespace
}  // namespace waitscope::test
