// The flags of `functions`, and its reading of a recording.
#include <gmock/gmock.h>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/dispatch.hpp"
#include "cli/flags/table_flags.hpp"
#include "cli/outputs/trace_outputs.hpp"
#include "support/error_of.hpp"
#include "support/paths.hpp"
#include "support/tabled_calls.hpp"
#include "support/tracer.hpp"
#include "usage/help.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Arguments functions_arguments(std::string_view line) {
  const auto words = split(line, " ");
  return parse_arguments(functions_command(), {words.begin(), words.end()});
}

std::vector<GroupKey> function_keys_for(std::string_view line) {
  return read_table_options(functions_arguments(line), &function_table).by.keys;
}

TEST(FunctionFlags, TargetsStandAnywhereBeforeTheCommand) {
  const Arguments arguments = functions_arguments("malloc --field arg0 shop::* -d 1 kernel:vfs_read -- ./shop 5");
  EXPECT_THAT(arguments.operands, ElementsAre("malloc", "shop::*", "kernel:vfs_read"));
  EXPECT_THAT(arguments.command, ElementsAre("./shop", "5"));
  EXPECT_EQ(usage_line(functions_command()), "waitscope functions [FLAGS] TARGET... [-- CMD...]");
}

TEST(FunctionFlags, FieldsMakeRowsUnlessSlowCallsShowThem) {
  using enum GroupKey;
  EXPECT_THAT(function_keys_for("f"), ElementsAre(function));
  EXPECT_THAT(function_keys_for("f --where x==1"), ElementsAre(function));
  EXPECT_THAT(function_keys_for("f --field x"), ElementsAre(function, field));
  EXPECT_THAT(function_keys_for("f --field x --slower 1ms"), ElementsAre(function));
  EXPECT_THAT(function_keys_for("f --field x --slower 1ms --by field,thread"), ElementsAre(function, field, thread));
  EXPECT_THAT(function_keys_for("f --by thread"), ElementsAre(thread));
}

TEST(FunctionFlags, WrongUsageGetsItsCauseAndRemedy) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"-p 1", "no function is named"},
      {"f --by field --where x==1", "--by field needs a field"},
      {"f --by syscall", "use waitscope syscalls"},
      {"f --sort errors", "cannot sort calls by 'errors'"},
      {"shop.wscope", "put -r before it"}};
  for (const auto& [line, words] : cases) {
    EXPECT_THAT(error_of<UsageError>([&] { function_keys_for(line); }), HasSubstr(words)) << line;
  }
}

class RecordedFunctionTables : public testing::Test {
 protected:
  RecordedFunctionTables() {
    TabledTrace trace;
    trace.thread(7, "shop").thread(9, "batch");
    for (int id = 1; id <= 6; ++id) {
      const std::vector fields{tabled_id(id), tabled_tier(id % 3 == 0 ? "GOLD" : "BASIC")};
      const std::int32_t tid = id == 1 ? 9 : 7;
      trace.ends(tid, id * 100ms - 1ms, with_call_fields(tabled_call("shop::price", 10us), fields));
      trace.ends(tid, id * 100ms, with_call_fields(tabled_call("shop::place", 2ms, id == 6 ? 30ms : 0ms), fields));
    }
    save(trace, "shop.wscope");
    save(TraceBuilder().run(7, 1ms), "sched.wscope");
  }

  void save(const TraceBuilder& trace, const std::string& name) const {
    TraceOutputs outputs({{folder_ / name, &pick_format(name)}}, {});
    trace.play(outputs, 1s);
    outputs.commit();
    outputs.throw_if_failed();
  }

  Outcome read(const std::string& flags, const std::string& file = "shop.wscope") const {
    const auto words = split(flags, " ");
    return run_program(waitscope_command({"functions", "-r", folder_ / file}) + Args(words.begin(), words.end()));
  }

  ScratchDir folder_;
};

TEST_F(RecordedFunctionTables, WithoutATargetEveryFunctionHasARowAndTheFieldsAreOffered) {
  const Outcome outcome = read("");
  EXPECT_THAT(outcome.out, ContainsRegex("\nshop::place +6 +42 ms [^\n]*\nshop::price +6 +60 us "));
  EXPECT_THAT(outcome.err, HasSubstr("add --field with order->id or tier"));
}

TEST_F(RecordedFunctionTables, TargetsFieldsConditionsAndTheScopeAllNarrow) {
  EXPECT_THAT(read("shop::place --field tier --where order->id!=3 --comm shop").out,
              AllOf(ContainsRegex("\nshop::place +GOLD +1 +32 ms [^\n]*\nshop::place +BASIC +3 +6 ms "),
                    Not(HasSubstr("shop::price"))));
}

TEST_F(RecordedFunctionTables, OnlySlowCallsThatPassGetALine) {
  EXPECT_THAT(read("--slower 10ms").out, HasSubstr("shop 7  shop::place  order->id=6 tier=GOLD  32 ms: lock 30 ms"));
  EXPECT_THAT(read("--slower 10ms --field tier").out, HasSubstr("shop 7  shop::place  tier=GOLD  32 ms"));
  EXPECT_THAT(read("--slower 10ms --where tier==BASIC").out, AllOf(HasSubstr("8 calls"), Not(HasSubstr("shop 7"))));
}

TEST_F(RecordedFunctionTables, WhatTheRecordingLacksIsAnError) {
  const std::vector<std::pair<Outcome, std::string>> cases = {
      {read("shop::plaec"), "no call of 'shop::plaec' in this scope and time\nhint: did you mean shop::place"},
      {read("--field order->state"), "no field 'order->state' of shop::price\nhint: choose order->id or tier"},
      {read("--where tier!=GOLDD"), "tier is never GOLDD in the recording\nhint: did you mean GOLD?"},
      {read("--where order->id==GOLD"), "cannot be compared with GOLD"},
      {read("--list *"), "--list searches programs"},
      {read("", "sched.wscope"), "has no calls of functions"}};
  for (const auto& [outcome, words] : cases) {
    EXPECT_NE(outcome.status, 0) << words;
    EXPECT_THAT(outcome.err, HasSubstr(words));
  }
}

TEST_F(RecordedFunctionTables, AnEnumsValueWithoutANameEqualsNoName) {
  TabledTrace trace;
  trace.thread(7, "shop");
  trace.ends(7, 1ms, with_call_fields(tabled_call("f", 1us), {{"tier", {FieldReading::Kind::signed_number, 9}}}));
  save(trace.ends(7, 2ms, with_call_fields(tabled_call("f", 2us), {tabled_tier("GOLD")})), "odd.wscope");
  EXPECT_THAT(read("--where tier==GOLD", "odd.wscope").out, HasSubstr("1 call took 2 us"));
  EXPECT_THAT(read("--where tier!=GOLD", "odd.wscope").out, HasSubstr("1 call took 1 us"));
}

TEST_F(RecordedFunctionTables, ACallWhoseThreadHasExitedIsInThatThreadsScope) {
  TabledTrace trace;
  trace.thread(7, "shop").thread(9, "batch").run(7, 1ms);
  trace.ends(7, 2ms, tabled_call("f", 1us)).exit(7, 5ms);
  save(trace.ends(7, 6ms, {.function = "f", .outcome = FunctionCall::Outcome::never_returned, .exited_tid = 7})
           .ends(9, 7ms, tabled_call("f", 1us)),
       "gone.wscope");
  const auto why = [&](const std::string& comm) {
    return run_program(waitscope_command({"why", "-r", folder_ / "gone.wscope", "--in", "f", "--comm", comm})).out;
  };
  EXPECT_THAT(read("--comm shop", "gone.wscope").out, HasSubstr("1 call of f never returned"));
  EXPECT_THAT(read("--comm batch", "gone.wscope").out, Not(HasSubstr("never returned")));
  EXPECT_THAT(why("shop"), AllOf(HasSubstr("never returned"), Not(HasSubstr("Healthy"))));
  EXPECT_THAT(why("batch"), Not(HasSubstr("never returned")));
}

TEST_F(RecordedFunctionTables, ACallFromBeforeASliceIsInNoRowButIsJudged) {
  const Args slice = {"why", "-r", folder_ / "shop.wscope", "--in", "shop::place", "--from", "580ms"};
  EXPECT_THAT(run_program(waitscope_command(slice)).out, HasSubstr("1 call of shop::place began before the run"));
  const Outcome table = read("--from 580ms");
  EXPECT_THAT(table.out, Not(HasSubstr("shop::place")));
  EXPECT_THAT(table.err, HasSubstr("under way at --from are left out: 1"));
}

TEST_F(RecordedFunctionTables, WhyJudgesTheCallsThatPassAndRefusesWhatIsNotThere) {
  const auto why = [&](const Args& flags, const std::string& file = "shop.wscope") {
    return run_program(waitscope_command({"why", "-r", folder_ / file}) + flags);
  };
  EXPECT_THAT(why({"--in", "shop::place"}).out,
              AllOf(HasSubstr("In shop::place, shop (pid 7) waited 30 ms for a lock"), HasSubstr("order->id=6")));
  EXPECT_THAT(why({"--in", "shop::place", "--where", "tier == BASIC"}).out,
              AllOf(ContainsRegex("shop::place +4 "), Not(HasSubstr("lock"))));
  EXPECT_THAT(why({"--in", "shop::place", "--where", "order->id == 99"}).out, HasSubstr("Nothing was judged"));
  EXPECT_THAT(why({"--in", "cancel"}).err, HasSubstr("-e 'sched,function:cancel'"));
  EXPECT_THAT(why({"--in", "shop::place"}, "sched.wscope").err, HasSubstr("-e sched,function:NAME"));
  EXPECT_THAT(why({"--field", "tier"}).err, HasSubstr("why --in NAME"));
}

}  // namespace
}  // namespace waitscope::test
