// What `report` makes of calls of functions.
#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>

#include "analysis/plots.hpp"
#include "formats/write_trace.hpp"
#include "support/child.hpp"
#include "support/function_trace.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

/// An order each 10 ms, among `baskets` objects. `place` takes 1 ms and calls `price`; order 7 also waits 8 ms for a
/// lock.
FunctionTrace orders_trace(int orders, int baskets) {
  FunctionTrace trace;
  trace.header().facts = {.pids = true, .cgroups = true, .functions = true};
  trace.thread(7, "shop");
  for (int id = 1; id <= orders; ++id) {
    const TraceBuilder::Time start = id * 10ms;
    const auto call = [&](std::string name, CallField state, CallField result) {
      return FunctionCall{
          .function = std::move(name),
          .object = 0x1000 + 0x10 * static_cast<std::uint64_t>(id % baskets),
          .fields = {signed_field("order->id", id), enum_field("order->state", 0, "NEW"), state, result}};
    };
    trace.call(7, start + 100us, start + 300us,
               call("price", enum_field("order->state@exit", 1, "PRICED"), real_field("retval", id / 4.0)));
    const FunctionCall place =
        call("place<b>", enum_field("order->state@exit", 2, "PLACED"), signed_field("retval", -id));
    trace.call(7, start, start + (id == 7 ? 9ms : 1ms), locked_for(place, id == 7 ? 8'000'000 : 0));
  }
  const TraceBuilder::Time end = (orders + 1) * 10ms;
  trace.call(7, end, end, {.function = "price", .outcome = FunctionCall::Outcome::never_returned});
  return trace;
}

class FunctionReport : public testing::Test {
 protected:
  FunctionReport() { write_trace(orders_trace(10, 2), folder / "orders.wscope"); }

  std::string report_as(const std::string& format) {
    const Outcome outcome = run_program({build_dir() / "waitscope", "report", folder / "orders.wscope", "-f", format});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  ScratchDir folder;
};

TEST_F(FunctionReport, InTextHasTheFunctionsTheSlowestCallsAndTheFields) {
  const std::string text = report_as("text");
  EXPECT_THAT(text, ContainsRegex("\nplace<b> +10 +18 ms "));
  EXPECT_THAT(text, ContainsRegex("\n0.070000 s +shop +7 +9 ms +asleep 8 ms +place<b>\n +order->id=7 "));
  EXPECT_THAT(text, ContainsRegex("\nprice +retval +10 +0.25 +1.375 +2.5\n"));
}

TEST_F(FunctionReport, InCsvHasTheLeastMeanAndGreatestOfLengthsAndFields) {
  const std::string csv = report_as("csv");
  EXPECT_THAT(
      csv, ContainsRegex("count,sum_ns,min_ns,mean_ns,max_ns,.*,function,never_returned,untimed,field,min,mean,max,"));
  EXPECT_THAT(csv,
              ContainsRegex("\nfunction,+10,18000000,1000000,1800000,9000000,,10000000,0,0,8000000,0,+place<b>,0,0,"));
  EXPECT_THAT(csv, ContainsRegex("\nfunction,+10,2000000,200000,200000,200000,[0-9,]+price,1,0,"));
  EXPECT_THAT(csv, ContainsRegex("\nfield,+10,+place<b>,,,retval,-10,-5.5,-1,"));
  EXPECT_THAT(csv, testing::Not(HasSubstr("order->state")));
}

TEST_F(FunctionReport, InJsonHasRowsCallsAndFields) {
  std::ofstream(folder / "report.json") << report_as("json");
  const Outcome outcome = run_program(
      {"node", "-p",
       "const {functions: [row], slowest_functions: [call], function_fields: [field]} = require(process.argv[1]);"
       "JSON.stringify([row.key, row.max_ns, call.start_ns, call.key.fields, field])",
       folder / "report.json"});
  EXPECT_EQ(outcome.out, R"([{"function":"place<b>"},9000000,70000000,)"
                         R"({"order->id":7,"order->state":"NEW","order->state@exit":"PLACED","retval":-7},)"
                         R"({"function":"place<b>","field":"order->id","count":10,"min":1,"mean":5.5,"max":10}])"
                         "\n")
      << outcome.err;
}

TEST_F(FunctionReport, AsAPagePlotsFieldsAndShowsAnObjectsTree) {
  std::ofstream(folder / "orders.html") << report_as("html");
  const auto texts_of = [](const std::string& selector) {
    return "eval [...document.querySelectorAll('" + selector +
           "')].slice(0, 4).map(each => each.textContent).join('|')";
  };
  const auto choose = [](int which, int option) {
    return "eval { const select = document.querySelectorAll('#function-fields select')[" + std::to_string(which) +
           "]; select.selectedIndex = " + std::to_string(option) + "; select.onchange(); }";
  };
  const std::vector<std::pair<std::string, std::string>> steps_and_answers = {
      {texts_of("nav a"), R"("Findings|Functions|Objects|Losses and limits")"},
      {"eval { window.drawn = new Set(); CanvasRenderingContext2D.prototype.fillText = text => drawn.add(text); 0 }",
       "0"},
      {choose(0, 1), "null"},
      {"eval [...drawn].filter(text => /^[A-Z]/.test(text)).join()", R"("PLACED,NEW")"},
      {choose(1, 1), "null"},
      {texts_of("#function-fields .note"), R"("10 of 20 points.")"},
      {texts_of("#objects h3"), R"("Calls on 0x1010")"},
      {texts_of(".tree td:nth-child(2)"), R"("▾place<b>|▾price|▾place<b>|▾price")"},
      {texts_of(".tree strong"), R"("PLACED|PRICED|3|NEW")"},
      {texts_of(".tree [aria-selected] .reading"), R"("order->id=7|order->state=NEW → PLACED|retval=-7")"},
      {"click .tree button", "null"},
      {"eval document.querySelectorAll('.tree tr[hidden]').length", "1"},
      {"click #slowest-functions tbody tr:nth-child(3)", "null"},
      {texts_of("#objects h3"), R"("Calls on 0x1000")"},
      {"click #functions tbody tr:nth-child(2)", "null"},
      {texts_of("#functions .pair .note"), R"("11 points.")"},
      {"eval document.querySelectorAll('b').length", "0"},
  };
  Args command{"node", source_dir() / "tests/support/browser.js", folder / "profile", folder / "orders.html"};
  std::string expected;
  for (const auto& [step, answer] : steps_and_answers) {
    command.push_back(step);
    expected += answer + "\n";
  }
  const Outcome outcome = run_program(command);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, expected + "[]\n") << "the last line has the console's messages and any requests";
}

TEST(FunctionPlots, KeepTheSlowestCallAndWhatItCalledWhenTheyThin) {
  for (const int baskets : {1, 2000}) {
    const auto collector = make_plot_collector({.tracepoint_values = 2000, .objects = 3, .calls_per_object = 6});
    Timeline timeline;
    timeline.add_observer(*collector);
    orders_trace(2000, baskets).play(timeline);
    const Plots& plots = collector->plots;

    const Series& series = plots.functions.at("place<b>");
    EXPECT_EQ(series.total, 2000);
    EXPECT_LE(series.size() * (series.fields.size() + 2), 1000);
    EXPECT_THAT(series.fields[0].values, Contains(PlotValue::of_unsigned(9'000'000)));
    EXPECT_THAT(plots.functions.at("price").fields.back().values, Contains(PlotValue::of_real(500)));

    ASSERT_EQ(plots.objects.size(), std::min(baskets, 3));
    EXPECT_EQ(plots.has_more_objects, baskets > 3);
    std::vector<std::uint64_t> ids;
    for (const PlotObject::Entry& entry : plots.objects[0].calls) ids.push_back(entry.call.fields[0].value.bits);
    if (baskets == 1) EXPECT_THAT(ids, ElementsAre(6, 7, 7, 1999, 2000, 2000));
    if (baskets > 1) EXPECT_THAT(ids, ElementsAre(7, 7));
  }
}

}  // namespace
}  // namespace waitscope::test
