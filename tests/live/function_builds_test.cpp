// Counts and values, against programs that print their own, as each compiler builds them.
#include <gmock/gmock.h>

#include "support/kernel.hpp"
#include "support/probed.hpp"

namespace waitscope::test {
namespace {

Args builds_of(const std::string& program) {
#ifdef __x86_64__
  const Args compilers = {"clang", "gcc"};
#else
  const Args compilers = {"clang"};
#endif
  Args builds;
  for (const std::string& compiler : compilers) {
    for (const char* flags : {"-O0-4", "-O0-5", "-O2-4", "-O2-5"}) builds.push_back(program + "-" + compiler + flags);
  }
  return builds;
}

void expect_values(const std::string& scene, const std::string& function, const Args& fields, const Args& flags = {}) {
  expect_calls_as_told(functions_of({"values::" + function}, fields) + flags, builds_of("values"), {scene});
}

void expect_shapes(const std::string& scene, const Args& targets, const Args& fields = {}) {
  expect_calls_as_told(functions_of(targets, fields), builds_of("shapes"), {scene});
}

TEST(HeavyFunctionFields, NarrowAndNegativeArguments) {
  expect_values("registers", "in_registers", {"a", "b", "c", "d", "e", "f", "g", "retval"});
}

TEST(HeavyFunctionFields, ArgumentsOnTheStack) {
  expect_values("stack", "on_stack", {"a", "f", "g", "h", "i", "j", "arg8", "retval"});
}

TEST(HeavyFunctionFields, StructsByValueAndByReference) {
  expect_values("structs", "by_value", {"pair.left", "pair.right", "pair.far", "bulk.third", "other.right", "retval"});
}

TEST(HeavyFunctionFields, MembersAtDepth) {
  expect_values(
      "members", "inspect",
      {"order->user->tier", "order->user->name", "order->user->serial", "order->user->home.zip",
       "order->user->home.city", "order->user->friend_of->friend_of->home.zip", "order->cents", "order->lowest_byte"});
}

TEST(HeavyFunctionFields, BitFields) {
  expect_values("bits", "inspect", {"order->is_gift", "order->change", "order->wide", "order->mood"});
}

TEST(HeavyFunctionFields, Strings) { expect_values("texts", "greet", {"text"}); }

TEST(HeavyFunctionFields, AStringOnAPageNotYetTouched) { expect_values("untouched", "greet", {"text"}); }

TEST(HeavyFunctionFields, MembersAndGlobalsAtEntryAndExit) {
  expect_values("moments", "Order::add",
                {"this->cents@both", "this->mood@both", "values::total", "hidden", "latest->cents@exit", "retval"});
}

TEST(HeavyFunctionFields, MembersOfAResult) {
  expect_values("results", "owner", {"order->id@exit", "retval->name", "retval->tier"});
}

TEST(HeavyFunctionFields, ConditionsKeepOnlyTheCallsThatMeetAll) {
  expect_values("conditions", "inspect", {"order->id"},
                {"--where", "order->user->tier == GOLD", "--where", "order->user->name == \"ada\"", "--where",
                 "order->cents < -3", "--where", "order->id@exit != 12"});
}

TEST(HeavyFunctionFields, NullAndBadPointersGiveNull) {
  expect_values("bad_pointers", "inspect", {"order->id", "order->user->tier", "order->user->name"});
}

TEST(HeavyFunctionFields, WhatWasOptimizedOutIsNull) {
  expect_values("forgotten", "forgetful", {"needed", "needless"});
}

TEST(HeavyFunctionShapes, RecursionLoopsColdPartsAndSwitchTables) { expect_shapes("shapes", {"shapes::*"}); }

TEST(HeavyFunctionShapes, EachExitGivesItsOwnCallsResult) {
  expect_shapes("exits", {"shapes::with_*", "shapes::fibonacci"}, {"n", "retval"});
}

TEST(HeavyFunctionShapes, InlinedCopiesCountWithTheFunction) { expect_shapes("copies", {"copies::inlined"}); }

TEST(HeavyFunctionShapes, TailCallsInACircleAreAllCounted) { expect_shapes("mutual", {"mutual::*"}); }

TEST(HeavyFunctionShapes, ExceptionsLongjmpAndExitNeverReturn) { expect_shapes("leaving", {"leaving::*er"}); }

TEST(HeavyFunctionShapes, AThrownCallIsNotEndedByOtherCodeInItsFrame) {
  expect_shapes("sharing", {"leaving::relayer", "leaving::failer"});
}

TEST(HeavyFunctionShapes, ATailCallLastsUntilItsCalleeReturns) {
  const ProbedTrace trace = trace_scene(functions_of({"tails::*"}), builds_of("shapes"), {"tails"});

  for (const ProbedRun& run : trace.runs) {
    const Figures spent_ns = parse_figures(run.output);
    EXPECT_EQ(spent_ns.size(), 3U);
    for (const auto& spent : spent_ns) {
      SCOPED_TRACE(run.name + " " + spent.first);
      const ReportRow row =
          trace.summary.sum([&](const ReportKey& key) { return key.pid == run.pid && key.function == spent.first; });
      // Where the callee is not known, calls are untimed until the place that they return to has a probe.
      EXPECT_EQ(row.count + row.untimed, 20);
      EXPECT_GT(row.count, 0);
      if (spent.first == "tails::direct" || run.name.find("O0") != std::string::npos) EXPECT_EQ(row.untimed, 0);
      EXPECT_EQ(row.never_returned, 0);
      EXPECT_GE(row.sum_ns, row.count * 5 * ms);
      EXPECT_LE(row.sum_ns, spent.second);
    }
  }
}

}  // namespace
}  // namespace waitscope::test
