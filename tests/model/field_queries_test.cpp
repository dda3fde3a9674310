#include <gmock/gmock.h>

#include <bit>

#include "model/field_path.hpp"
#include "model/function_plan.hpp"
#include "model/function_query.hpp"
#include "support/error_of.hpp"

namespace waitscope::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

TEST(FieldQueries, GiveEachMomentALabelAndPutConditionsLast) {
  EXPECT_THAT(
      parse_field_queries({"a->b@both", "retval->x", " c@exit ", "a->b"}, {"p->q->r>=-2", "s@exit != \"x == y\""}),
      ElementsAre(FieldsAre("a->b", "a->b", false, 0, ""), FieldsAre("a->b@exit", "a->b", true, 0, ""),
                  FieldsAre("retval->x", "retval->x", true, 0, ""), FieldsAre("c@exit", "c", true, 0, ""),
                  FieldsAre("p->q->r", "p->q->r", false, FIELD_GREATER | FIELD_EQUAL, "-2"),
                  FieldsAre("s@exit", "s", true, FIELD_LESS | FIELD_GREATER, "\"x == y\"")));
}

TEST(FieldQueries, AreRefusedWithTheRemedy) {
  const auto field = [](const std::string& typed) {
    return error_of<UsageError>([&] { parse_field_queries({typed}, {}); });
  };
  EXPECT_THAT(field(""), HasSubstr("expected a name at its end"));
  EXPECT_THAT(field("order-"), HasSubstr("at '-' | write it as in"));
  EXPECT_THAT(field("a[i]"), HasSubstr("expected a constant index"));
  EXPECT_THAT(field("str(a"), HasSubstr("expected `)`"));
  EXPECT_THAT(field("7"), HasSubstr("expected a name"));
  EXPECT_THAT(field(std::string(100'000, '(')), HasSubstr("a shorter expression"));
  EXPECT_THAT(field("a@later"), HasSubstr("use @entry, @exit or @both"));
  EXPECT_THAT(field("retval@both"), HasSubstr("leave out @both"));

  const auto condition = [](const std::string& typed) {
    return error_of<UsageError>([&] { parse_field_queries({}, {typed}); });
  };
  EXPECT_THAT(condition("a->b"), HasSubstr("compares nothing"));
  EXPECT_THAT(condition("a = 1"), HasSubstr("compares nothing"));
  EXPECT_THAT(condition("a =="), HasSubstr("has no value"));
  EXPECT_THAT(condition("a == 1 && b == 2"), HasSubstr("give each its own --where"));
  EXPECT_THAT(condition("a == \"x\" || a == \"y\""), HasSubstr("give each its own --where"));
  EXPECT_THAT(condition("a == \"open"), HasSubstr("does not end with its quote"));
  EXPECT_THAT(condition("a@both == 1"), HasSubstr("is for two moments"));
  EXPECT_THAT(error_of<UsageError>([] { parse_field_queries({"a@both", "b@both", "c@both", "d@both"}, {"e == 1"}); }),
              HasSubstr("give at most 8"));
}

TEST(FieldPaths, BindAsInC) {
  const FieldMove first{.kind = FieldMove::Kind::element};
  EXPECT_THAT(
      parse_field_path("*shop::all[0x10].next").moves,
      ElementsAre(FieldMove{.kind = FieldMove::Kind::element, .index = 16}, FieldMove{.member = "next"}, first));
  EXPECT_THAT(parse_field_path("(*list)->next").moves, ElementsAre(first, FieldMove{.member = "next"}));
  EXPECT_EQ(parse_field_path("str( ::shop::name )").root, "::shop::name");
  EXPECT_EQ(parse_field_path("example.com/go-shop/orders.Count").moves.front().member, "com/go-shop/orders");
  EXPECT_EQ(parse_field_path("arg12").argument(), 12);
  EXPECT_EQ(parse_field_path("argv").argument(), std::nullopt);
  EXPECT_EQ(parse_field_path("retval2").result(), 2);
}

TEST(FieldReadings, AreSafeToPrintAndSayWhyTheyAreMissing) {
  using Kind = FieldReading::Kind;
  const auto shown = [](const FieldType& type, std::uint64_t bits, field_status status = FIELD_READ) {
    return reading_text(read_field(type, status, bits, "a\x1b"));
  };
  const FieldType mood{Kind::enumerator, 4, {{UINT64_MAX, "GRIM"}}};
  EXPECT_EQ(shown(mood, UINT64_MAX), "GRIM");
  EXPECT_EQ(shown(mood, UINT64_MAX - 1), "-2");
  EXPECT_EQ(shown({Kind::unsigned_number}, UINT64_MAX), "18446744073709551615");
  EXPECT_EQ(shown({Kind::pointer}, 0x7f10), "0x7f10");
  EXPECT_EQ(shown({Kind::real, 4}, std::bit_cast<std::uint32_t>(0.1F)), "0.1");
  EXPECT_EQ(shown({Kind::text}, 0, FIELD_CUT), "\"a\\x1b...\"");
  EXPECT_EQ(shown({Kind::text}, 0, FIELD_OPTIMIZED_OUT), "null (optimized out)");
}

}  // namespace
}  // namespace waitscope::test
