#include "views/html/html_report.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>

#include "analysis/plots.hpp"
#include "analysis/reporter.hpp"
#include "support/child.hpp"
#include "support/lock_chain.hpp"
#include "support/paths.hpp"
#include "support/trace_builder.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;

constexpr PlotLimits tight_limits{
    .runs = 200, .steps = 64, .detailed_waits = 2, .wait_values = 200, .call_values = 400, .tracepoint_values = 200};

struct Plotted {
  RecordingReport report;
  Plots plots;

  explicit Plotted(const TraceBuilder& trace, const PlotLimits& limits = {}) {
    Timeline timeline;
    Reporter reporter(timeline, limits.detailed_waits);
    const auto collector = make_plot_collector(limits);
    timeline.add_observer(*collector);
    trace.play(timeline);
    report = reporter.report();
    plots = collector->plots;
  }

  /// Of the first CPU, as "name start-end" in microseconds.
  std::vector<std::string> runs() const {
    std::vector<std::string> texts;
    for (const CpuRun& run : plots.timeline.lanes.at(0).runs) {
      texts.push_back(plots.names[run.thread.name] + " " + std::to_string(run.start_ns / 1000) + "-" +
                      std::to_string(run.end_ns / 1000));
    }
    return texts;
  }
};

const EventType gauge_format{.system = "test", .name = "gauge"};

/// A thousand rounds of 10 ms, in which "api" waits 10 us for "hog", reads for 1 us and reports a level of 5. In round
/// 300 it waits 5 ms, in round 400 it reads for 2 ms, and rounds 500 and 600 have the extreme levels.
TraceBuilder long_trace(const std::string& api = "api") {
  TraceBuilder trace;
  trace.thread(7, api).thread(8, "hog");
  for (int round = 0; round < 1000; ++round) {
    TraceBuilder::Time now = round * 10ms;
    trace.run(8, now).wake(7, now += 100us).run(7, now += round == 300 ? 5ms : 10us, SWITCH_SLEEPING);
    trace.enter(7, now, "read").leave(7, now += round == 400 ? 2ms : 1us);
    if (round == 100) trace.enter(7, now, "fsync").leave(7, now += 1us);
    const char* level = round == 500 ? "level=-9" : round == 600 ? "level=77" : "level=5";
    trace.add(now, trace.id_of(7), TypedEvent{.type = &gauge_format, .text = level}).sleep(7, now + 100us);
  }
  return trace;
}

TEST(Plots, KeepAShortRecordingWhole) {
  TraceBuilder trace;
  trace.run(8, 10us).wake(7, 20us).run(7, 50us).sleep(7, 60us);
  const Plotted plotted(trace);
  EXPECT_THAT(plotted.runs(), ElementsAre("(idle) 0-10", "t8 10-50", "t7 50-60"));
  EXPECT_TRUE(plotted.plots.timeline.lanes[0].steps.empty());
  EXPECT_THAT(plotted.plots.waits.fields[0].values, ElementsAre(PlotValue::of_unsigned(30'000)));
}

TEST(Plots, TellWhenAWaitCameToItsLastCpu) {
  TraceBuilder trace(2);
  trace.run(8, 10us).wake(7, 20us).migrate(7, 45us, 0, 1).on(1).run(7, 50us);
  EXPECT_THAT(Plotted(trace).plots.waits.fields[2].values, ElementsAre(PlotValue::of_unsigned(25'000)));
}

TEST(Plots, DoNotGuessWhoRanDuringAGap) {
  TraceBuilder trace;
  trace.run(8, 10us).run(9, 20us).drop_last().run(7, 30us).run(8, 40us);
  trace.add(45us, no_task, Gap{}).run(7, 50us).sleep(7, 60us);
  EXPECT_THAT(Plotted(trace).runs(),
              ElementsAre("(idle) 0-10", "(unknown) 10-30", "t7 30-40", "(unknown) 40-50", "t7 50-60"));
}

TEST(Plots, KeepOutliersAndTheWorstWaitsSurroundingsWhenTheyThin) {
  const Plotted plotted(long_trace(), tight_limits);
  const Plots& plots = plotted.plots;
  EXPECT_THAT(plotted.runs(), testing::IsSupersetOf({"hog 3000000-3005100", "api 3005100-3005201"}));
  EXPECT_LT(plotted.runs().size(), 20);
  EXPECT_THAT(plots.waits.fields[0].values, Contains(PlotValue::of_unsigned(5'000'000)));

  const Series& reads = plots.calls.at(*find_syscall(Abi::x86_64, "read"));
  EXPECT_EQ(reads.total, 1000);
  EXPECT_LE(reads.size(), 100);
  EXPECT_THAT(reads.fields[0].values, Contains(PlotValue::of_unsigned(2'000'000)));
  EXPECT_GT(std::ranges::count_if(reads.time_ns, [](std::uint64_t ns) { return ns > 5'000'000'000; }), 20);
  EXPECT_EQ(plots.calls.at(*find_syscall(Abi::x86_64, "fsync")).size(), 1);

  const Series& levels = plots.tracepoints.at("test:gauge");
  EXPECT_LE(levels.size(), 66);
  EXPECT_THAT(levels.fields[0].values, testing::IsSupersetOf({PlotValue::of_signed(-9), PlotValue::of_signed(77)}));
}

TEST(Plots, StayWithinTheirLimitsAndStillAddUp) {
  for (const std::uint32_t cpus : {1U, 4U, 30U}) {
    const Plotted plotted(random_schedule({.seed = cpus, .cpus = cpus, .threads = 60, .steps = 4000}), tight_limits);
    const Plots& plots = plotted.plots;
    std::size_t runs = 0;
    std::size_t steps = 0;
    for (const CpuLane& lane : plots.timeline.lanes) {
      runs += lane.runs.size();
      steps += lane.steps.size();
      std::uint64_t known_ns = 0;
      for (const CpuStep& step : lane.steps) known_ns += step.idle_ns + step.busy_ns;
      EXPECT_EQ(known_ns, plots.duration_ns) << "CPU " << lane.cpu << " of " << cpus;
    }
    EXPECT_LE(runs, tight_limits.runs);
    EXPECT_LE(steps, tight_limits.steps);
    EXPECT_LE(plots.waits.size() * 5, tight_limits.wait_values);
    std::size_t call_points = 0;
    for (const auto& [call, series] : plots.calls) call_points += series.size();
    EXPECT_LE(call_points * 4, tight_limits.call_values);

    HeatMap::Cell all;
    for (const auto& column : plots.heat.columns) {
      for (const HeatMap::Cell& cell : column) all = {all.count + cell.count, all.sum_ns + cell.sum_ns};
    }
    const Histogram waits = plotted.report.threads.total().histogram;
    EXPECT_EQ(all.count, waits.count());
    EXPECT_EQ(all.sum_ns, waits.sum_ns());
  }
}

TEST(HtmlReport, StaysUnderTenMegabytesWithEveryPlotFullOfLongNumbers) {
  const PlotLimits limits;
  constexpr std::uint64_t minute_ns = 60'000'000'000;
  constexpr PlotThread thread{INT32_MAX, PlotThread::max_names - 1};
  const auto full_series = [&](std::size_t values, const std::vector<std::uint64_t>& fields) {
    const std::size_t size = values / (fields.size() + 2);
    Series series{.total = UINT64_MAX, .threads = std::vector(size, thread)};
    for (std::size_t point = 0; point < size; ++point) series.time_ns.push_back(point * minute_ns);
    for (const std::uint64_t value : fields) {
      series.fields.push_back({"field", std::vector(size, PlotValue::of_unsigned(value))});
    }
    return series;
  };
  // No byte takes more room in a page than this one.
  Plots plots{.names = std::vector(PlotThread::max_names, std::string(PlotLimits::name_bytes + 2, '<')),
              .texts = std::vector(PlotLimits::texts + PlotLimits::fields_in_all + 2 * PlotLimits::tracepoint_series,
                                   std::string(PlotLimits::text_bytes + 2, '<'))};
  plots.heat.columns.assign(256, std::vector(70, HeatMap::Cell{1'000'000, minute_ns}));
  plots.timeline.step_ns = minute_ns;
  CpuLane& lane = plots.timeline.lanes.emplace_back();
  for (std::size_t run = 0; run < limits.runs; ++run)
    lane.runs.push_back({run * minute_ns, (run + 1) * minute_ns, thread});
  const CpuStep::Share share{thread, minute_ns / 4};
  lane.steps.assign(limits.steps, {share.ns, 3 * share.ns, {share, share, share}});
  plots.waits = full_series(limits.wait_values, {minute_ns, max_cpus, minute_ns});
  plots.tracepoints["wide"] =
      full_series(limits.tracepoint_values, std::vector(PlotLimits::fields_per_series, UINT64_MAX));
  plots.calls[Syscall{}] = full_series(limits.call_values, {minute_ns, UINT64_MAX});

  RecordingReport report{.header = TraceBuilder().header()};
  for (std::int32_t number = 0; number < 600; ++number) {
    Row& calls = report.calls.row({.syscall = Syscall{.number = number}});
    for (int octave = 0; octave < 40; ++octave) calls.histogram.add((number == 0 ? 2ULL : 1ULL) << octave);
    calls.time_ns[STATE_RUNNING] = calls.histogram.sum_ns();
    report.processes.row({.pid = number, .comm = std::string(200, '<')});
  }
  for (char letter = 'a'; letter < 'z'; ++letter) {
    const std::vector frames(max_stack_frames, Frame{.name = letter + std::string(30, '<')});
    report.worst_waits.push_back({.stack = StackTable().intern(frames)});
  }
  EXPECT_THAT(html_report(report, plots).size(), testing::AllOf(testing::Gt(7'000'000), testing::Lt(10'000'000)));

  // Functions get two more.
  FunctionCall call{.function = std::string(40, '<'), .end_ns = minute_ns};
  call.fields.assign(8, {std::string(40, 'f'), {FieldReading::Kind::text, 0, std::string(256, '<')}});
  for (std::size_t number = 0; number < PlotLimits::function_series; ++number) {
    const std::string name = std::to_string(number) + call.function;
    report.functions.row({.function = name}).histogram = report.calls.rows.begin()->second.histogram;
    plots.functions[name].fields.assign(call.fields.size(), {call.fields[0].label});
    plots.functions[name].fields[0].enumerators[0] = plots.texts[0];
    report.slowest_functions.push_back({.function = call});
  }
  plots.objects.assign(limits.objects, {.calls = std::vector(10, PlotObject::Entry{.call = call})});
  EXPECT_THAT(html_report(report, plots).size(), testing::AllOf(testing::Gt(10'000'000), testing::Lt(12'000'000)));
}

TEST(HtmlReport, WorksInABrowser) {
  const ScratchDir folder;
  const auto page_of = [&](const std::string& name, const Plotted& plotted) {
    std::ofstream(folder / name) << html_report(plotted.report, plotted.plots);
    return (folder / name).string();
  };
  TraceBuilder counts_only;
  counts_only.header().facts = {.calls = true, .times = false};
  counts_only.enter(7, 0us, "read").leave(7, 0us);

  const auto text_of = [](const std::string& selector) {
    return "eval document.querySelector('" + selector + "').textContent";
  };
  const std::string section_ids = "eval [...document.querySelectorAll('section')].map(section => section.id).join()";
  const std::vector<std::pair<std::string, std::string>> steps_and_answers = {
      {section_ids, R"("findings,processes,heat,timeline,delays,calls,tracepoints,losses")"},
      {text_of("#worst-waits td"), R"("</script><b> 7")"},
      {"eval document.querySelectorAll('b').length", "0"},
      {text_of("#timeline .range"), R"("10 s from 0.00 s")"},
      {"click #worst-waits tbody tr", "null"},
      // The wait is 5 ms from 3.0001 s, and gets half its length on either side.
      {text_of("#timeline .range"), R"("10 ms from 2.9976 s")"},
      // During the wait the CPU has the palette's first color, that of "hog".
      {"eval document.querySelector('#timeline canvas').getContext('2d').getImageData(500, 28, 1, 1).data.join()",
       R"("59,125,221,255")"},
      {text_of("#timeline") + ".includes('Thinned')", "true"},
      {"eval { const input = document.querySelector('#tracepoints input'); input.value = '-9'; input.oninput(); }",
       "null"},
      {text_of("#tracepoints .note") + ".slice(0, 5)", R"("1 of ")"},
      {"click #calls tbody tr:nth-child(2)", "null"},
      {text_of("#calls .pair .note"), R"("1 point.")"},
      {"open " + page_of("chain.html", Plotted(lock_chain("<b>f", "</script><b>"))), "null"},
      {text_of("#hold-ups .link p"),
       R"x("<b>f 8 woke api 7, and was blocked in fsync for 90% of that time (90 ms).")x"},
      {"click #hold-ups li summary", "null"},
      {text_of("#hold-ups details[open] li:last-child"), R"("</script><b> /bin/app")"},
      {text_of("#hold-ups details[open] .note") + ".includes('PreserveFramePointer')", "true"},
      {text_of("#worst-waits .frames") + ".slice(0, 28)", R"x("fsync < </script><b> < (cut)")x"},
      {"click #worst-waits tbody tr:nth-child(3)", "null"},
      {"eval document.querySelectorAll('#worst-waits .stack li').length", "12"},
      {"click #hold-ups button", "null"},
      {text_of("#timeline .range") + ".slice(0, 6)", R"("120 ms")"},
      {"eval document.querySelectorAll('b').length", "0"},
      {"open " + page_of("counts.html", Plotted(counts_only)), "null"},
      {text_of("#calls tbody"), R"("read10")"},
      {"eval document.querySelectorAll('canvas').length", "0"},
  };

  Args command{"node", source_dir() / "tests/support/browser.js", folder / "profile",
               page_of("thinned.html", Plotted(long_trace("</script><b>"), tight_limits))};
  std::string expected;
  for (const auto& [step, answer] : steps_and_answers) {
    command.push_back(step);
    expected += answer + "\n";
  }
  const Outcome outcome = run_program(command);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, expected + "[]\n") << "the last line has the console's messages and any requests";
}

}  // namespace
}  // namespace waitscope::test
