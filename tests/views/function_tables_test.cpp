#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/text.hpp"
#include "render.hpp"
#include "support/tabled_calls.hpp"
#include "views/functions/function_list.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

FunctionRun orders_by_tier() {
  FunctionRun run;
  run.add(with_call_fields(tabled_call("shop::place", 1ms, 19ms), {tabled_tier("GOLD")}), 2);
  run.add(with_call_fields(tabled_call("shop::place", 10us), {tabled_tier("BASIC")}), 100);
  return run;
}

SlowSpan slow_order() {
  return {.kind = &function_table,
          .task = FunctionRun().task,
          .end_ns = 12'000'345'000,
          .ns = 20'000'000,
          .function = with_call_fields(tabled_call("shop::place", 1ms, 19ms), {tabled_id(-7), tabled_tier("GOLD")}),
          .reason = Reason::lock,
          .on = {.kind = "mutex", .name = "stock_lock"},
          .chain = {{.comm = "auditor", .reason = Reason::timer, .stack = make_stack("audit;count_stock")}}};
}

std::string shown_slow_call(TableFormat format, const SlowSpan& span) {
  std::string out;
  make_table_view(format, FunctionRun({{GroupKey::thread}}).snapshot, {.field_labels = {"order->id", "tier"}})
      ->slow_span(span, out);
  return out;
}

TEST(FunctionTables, TextHasAColumnForEachFieldAndTellsWhereTheTimeWent) {
  EXPECT_THAT(render(TableFormat::text, orders_by_tier().snapshot),
              AllOf(ContainsRegex("FUNCTION +tier +CALLS +TOTAL +P50 +P99 +MAX +MOSTLY +1 us"),
                    ContainsRegex("\nshop::place +GOLD +2 +40 ms +20 ms +20 ms +20 ms +lock 95% +#\n"
                                  "shop::place +BASIC +100 +1 ms +10 us +10 us +10 us +running 100% +#\n"),
                    HasSubstr("\nshop::place tier=GOLD: lock 38 ms, running 2 ms\n")));
}

TEST(FunctionTables, WithoutReasonsTimeGoesByState) {
  FunctionRun run = orders_by_tier();
  run.snapshot.facts = {.functions = true};
  for (auto& [key, row] : run.snapshot.rows) {
    std::swap(row.reasons_ns[index_of(Reason::lock)], row.reasons_ns[index_of(Reason::unexplained)]);
  }
  EXPECT_THAT(render(TableFormat::text, run.snapshot), AllOf(HasSubstr("asleep 95%"), HasSubstr("has no reasons")));
  EXPECT_THAT(render(TableFormat::json, run.snapshot),
              AllOf(HasSubstr(R"("asleep": 38000000)"), HasSubstr(R"("unexplained": 38000000)"),
                    Not(HasSubstr(R"("lock": 0)"))));
}

TEST(FunctionTables, LongNamesAreShortenedOnlyWhileTheyStayApart) {
  const std::string store = "storage::engine::Table<std::basic_string<char>, ";
  FunctionRun run;
  run.add(tabled_call("github.com/example/shop/internal/orders.(*Book).Place", 3ms));
  run.add(tabled_call(store + "long>::insert", 2ms)).add(tabled_call(store + "long>::find", 1ms));
  run.add(tabled_call(store + "bool>::find", 1ms));
  const std::string text = render(TableFormat::text, run.snapshot);
  EXPECT_THAT(text, AllOf(HasSubstr("\norders.(*Book).Place "), HasSubstr("\nstorage::engine::Table::insert "),
                          HasSubstr("long>::find "), HasSubstr("bool>::find ")));
  for (const std::string_view line : split(text, "\n")) EXPECT_LE(display_width(line), 100U) << line;
}

TEST(FunctionTables, CallsWithoutALengthAreShownAndHaveNoDurations) {
  using enum FunctionCall::Outcome;
  FunctionRun run = orders_by_tier();
  run.add({.function = "parse", .outcome = never_returned}, 3)
      .add({.function = "usdt:shop:sale", .outcome = instant}, 5);
  EXPECT_THAT(render(TableFormat::text, run.snapshot),
              AllOf(HasSubstr("NO RETURN"), Not(HasSubstr("UNTIMED")), ContainsRegex("\nparse +- +0 +3 +- +- +- +-\n"),
                    ContainsRegex("\nusdt:shop:sale +- +5 +- +- +- +-\n")));
  EXPECT_THAT(
      render(TableFormat::json, run.snapshot),
      HasSubstr(R"("count": 5, "sum_ns": null, "mean_ns": null, "min_ns": null, "max_ns": null, "p50_ns": null, )"
                R"("p90_ns": null, "p99_ns": null, "p999_ns": null, "never_returned": 0, "untimed": 0, )"
                R"("instants": 5, "buckets": null, "time_ns": {"running": null)"));
}

TEST(FunctionTables, InstantsDoNotDistortTheCallsThatShareTheirRow) {
  FunctionRun run(Grouping{});
  run.add(tabled_call("f", 4ms)).add({.function = "usdt:a:b", .outcome = FunctionCall::Outcome::instant}, 9);
  EXPECT_THAT(
      render(TableFormat::json, run.snapshot),
      HasSubstr(
          R"("count": 10, "sum_ns": 4000000, "mean_ns": null, "min_ns": null, "max_ns": 4000000, "p50_ns": null)"));
}

TEST(FunctionTables, JsonGivesEachKindOfValueItsOwnForm) {
  using enum FieldReading::Kind;
  FunctionRun run;
  run.add(with_call_fields(tabled_call("f", 1ms), {tabled_id(-7),
                                                   tabled_tier("GOLD"),
                                                   {"size", {unsigned_number, UINT64_MAX}},
                                                   {"p", {pointer, 0x7f10}},
                                                   {"x", {real, std::bit_cast<std::uint64_t>(1.5)}},
                                                   {"y", {real, std::bit_cast<std::uint64_t>(HUGE_VAL)}},
                                                   {"ok", {boolean, 1}},
                                                   {"name", {text, 9, "12"}},
                                                   {"gone", {none, 0, "optimized out"}}}));
  EXPECT_THAT(render(TableFormat::json, run.snapshot),
              AllOf(HasSubstr(R"("kind": "functions")"),
                    HasSubstr(R"({"key": {"function": "f", "fields": {"order->id": -7, "tier": "GOLD", )"
                              R"("size": 18446744073709551615, "p": "0x7f10", "x": 1.5, "y": "inf", "ok": true, )"
                              R"("name": "12", "gone": null}}, "null_fields": {"gone": "optimized out"})"),
                    HasSubstr(R"("interrupts": null, "steal": null, "lock": 0)")));
}

TEST(FunctionTables, ASlowCallHasItsFieldsObstacleAndChainInEveryFormat) {
  EXPECT_EQ(
      shown_slow_call(TableFormat::text, slow_order()),
      "12.000345  shop 812  shop::place  order->id=-7 tier=GOLD  20 ms: lock 19 ms (mutex stock_lock), running 1 ms; "
      "behind it: auditor, timer in count_stock < audit\n");
  EXPECT_THAT(
      shown_slow_call(TableFormat::json, slow_order()),
      AllOf(HasSubstr(R"("kind": "slow_function")"),
            HasSubstr(R"("function": "shop::place", "fields": {"order->id": -7, "tier": "GOLD"}})"),
            HasSubstr(R"("reason": "lock", "on": "mutex stock_lock")"), HasSubstr(R"("chain": [{"comm": "auditor")")));
  const std::string csv = shown_slow_call(TableFormat::csv, slow_order());
  EXPECT_THAT(csv, AllOf(HasSubstr(",comm,function,fields_order->id,fields_tier,null_fields,count,"),
                         HasSubstr(",shop,shop::place,-7,GOLD,,1,20000000,"),
                         HasSubstr(R"(,lock,mutex stock_lock,"auditor, timer",false,slow_function,)")));
}

TEST(FunctionTables, TextLeavesOutOnlyTheFieldsThatAFunctionDoesNotHave) {
  SlowSpan span = slow_order();
  span.function->fields = {{"a", read_field({}, FIELD_NOT_HERE, 0, "")},
                           {"b", read_field({}, FIELD_OPTIMIZED_OUT, 0, "")}};
  EXPECT_THAT(shown_slow_call(TableFormat::text, span), HasSubstr("shop::place  b=null (optimized out)  20 ms"));
}

TEST(FunctionTables, CsvRowsFitTheHeaderWithOrWithoutFields) {
  FunctionRun run = orders_by_tier();
  run.add(with_call_fields(tabled_call("f", 1ms), {{"tier", {.text = "null pointer"}}}));
  run.add(with_call_fields(tabled_call("g", 1ms), {{"tier", {FieldReading::Kind::text, 0, "=1+1"}}}));
  add_function_call(run.snapshot.row({.overflow = true}), tabled_call("h", 1ms));
  const std::string csv = render(TableFormat::csv, run.snapshot, {}, {.field_labels = {"tier"}});
  EXPECT_THAT(csv,
              AllOf(HasSubstr(",f,,tier: null pointer,1,"), HasSubstr(",g,'=1+1,,1,"), HasSubstr(",(overflow),,,1,")));
  const std::vector<std::string_view> lines = split(csv, "\n");
  for (const std::string_view line : lines) EXPECT_EQ(std::ranges::count(line, ','), std::ranges::count(lines[0], ','));
}

TEST(FunctionTables, CallsUnderWayAreListedByFunction) {
  FunctionRun run;
  for (const char* name : {"serve", "serve", "accept"}) {
    run.snapshot.open_calls.add({.task = run.task, .ns = 3'000'000'000, .function = name});
  }
  EXPECT_THAT(
      render(TableFormat::text, run.snapshot),
      HasSubstr("unreturned: serve in shop 812, under way for 3 s; the longest of 2 calls\nunreturned: accept in"));
  EXPECT_THAT(render(TableFormat::json, run.snapshot),
              AllOf(HasSubstr(R"("unreturned": {"count": 3)"), HasSubstr(R"("function": "accept"})")));
}

TEST(FunctionTables, NoNameOrValueReachesTheTerminalRaw) {
  const std::string name = hostile_name();
  const FunctionCall call =
      with_call_fields(tabled_call(name, 1ms),
                       {{name, {FieldReading::Kind::text, 0, name}}, {"e", {FieldReading::Kind::enumerator, 0, name}}});
  FunctionRun run;
  run.add(call, 2).snapshot.open_calls.add({.ns = 3'000'000'000, .function = name});
  SlowSpan span = slow_order();
  span.function = call;
  span.on.name = name;
  const FilePlan plan{.functions = {{.name = name, .signature = name, .refusal = name}}};
  for (const TableFormat format : {TableFormat::text, TableFormat::csv}) {
    EXPECT_TRUE(is_plain_text(render(format, run.snapshot, {}, {.field_labels = {name, "e"}})));
    EXPECT_TRUE(is_plain_text(shown_slow_call(format, span)));
    EXPECT_TRUE(is_plain_text(function_list({{name, plan}}, format, {})));
  }
}

TEST(FunctionTables, AListHasSignaturesCopiesAndRefusals) {
  const FilePlan plan{.functions = {{.name = "shop::price",
                                     .signature = "int shop::price(Order* order)",
                                     .inlined_copies = 2,
                                     .missed_copies = 1},
                                    {.name = "shop::jump", .refusal = "it holds data"}},
                      .matches = 5};
  EXPECT_EQ(function_list({{"/bin/shop", plan}, {"/lib/none.so", {}}}, TableFormat::text, {}),
            "/bin/shop\n"
            "  shop::jump\n"
            "    cannot be probed: it holds data\n"
            "  shop::price  int shop::price(Order* order)\n"
            "    inlined in 3 places, of which 1 cannot be probed\n"
            "  ... and 3 more; narrow the pattern\n");
  EXPECT_THAT(function_list({{"", plan}}, TableFormat::json, {}),
              AllOf(HasSubstr(R"([{"function": "shop::jump", "signature": null, "file": null, "inlined_copies": 0, )"
                              R"("missed_copies": 0, "refusal": "it holds data"})"),
                    HasSubstr(R"("unlisted": 3)")));
}

}  // namespace
}  // namespace waitscope::test
