#include "model/function_target.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "model/function_query.hpp"
#include "support/error_of.hpp"

namespace waitscope::test {
namespace {

std::string parts_of_target(std::string_view typed) {
  const FunctionTarget target = parse_function_target(typed);
  const char* kinds[] = {"user", "kernel", "usdt"};
  return fmt::format("{}|{}|{}|{}", kinds[static_cast<int>(target.kind)], target.path, target.pattern, target.end_name);
}

bool target_means(std::string_view typed, std::string_view name) {
  return names_function(parse_function_target(typed), name);
}

TEST(FunctionTargets, OnlyALoneColonEndsAPath) {
  EXPECT_EQ(parts_of_target("shop::place"), "user||shop::place|");
  EXPECT_EQ(parts_of_target("::place"), "user||place|");
  EXPECT_EQ(parts_of_target("libc:malloc"), "user|libc|malloc|");
  EXPECT_EQ(parts_of_target("/srv/a:b/shop:shop::*"), "user|/srv/a:b/shop|shop::*|");
  EXPECT_EQ(parts_of_target("name[abi:cxx11]"), "user||name[abi:cxx11]|");
  EXPECT_EQ(parts_of_target("net/http.(*conn).serve"), "user||net/http.(*conn).serve|");
  EXPECT_EQ(parts_of_target("kernel:tcp_sendmsg"), "kernel||tcp_sendmsg|");
  EXPECT_EQ(parts_of_target("kernel::run"), "user||kernel::run|");
  EXPECT_EQ(parts_of_target("usdt::run"), "user||usdt::run|");
  EXPECT_EQ(parts_of_target("usdt:shop:tick"), "usdt||shop:tick|");
  EXPECT_EQ(parts_of_target("./shop:usdt:shop:begin..end"), "usdt|./shop|shop:begin|end");
}

TEST(FunctionTargets, AMalformedOneIsToldWhatItLacks) {
  for (const auto& [typed, fault] : {std::pair{"", "names no function"},
                                     {"libc:", "names no function"},
                                     {"kernel:", "names no function"},
                                     {":malloc", "no path"},
                                     {"usdt:tick", "needs a provider"},
                                     {"usdt:shop:", "needs a provider"},
                                     {"usdt:shop:begin..", "no probe after"},
                                     {"usdt:shop:begin..other:end", "same provider"},
                                     {"usdt:shop:tick..tick", "same probe"}}) {
    EXPECT_THAT(error_of<UsageError>([&] { parse_function_target(typed); }), testing::HasSubstr(fault)) << typed;
  }
}

TEST(FunctionTargets, ANameMeansItsInstancesAndOverloads) {
  EXPECT_TRUE(target_means("shop::place", "shop::place<std::pair<int, char[4]> >"));
  EXPECT_TRUE(target_means("shop::place", "shop::place[abi:cxx11]"));
  EXPECT_TRUE(target_means("shop::place<int>", "shop::place[abi:cxx11]<int>"));
  EXPECT_TRUE(target_means("shop::place(int) const", "shop::place"));
  EXPECT_TRUE(target_means("Shelf::operator<<", "Shelf<int>::operator<< <char>"));
  EXPECT_TRUE(target_means("Shelf::operator[]", "Shelf<int>::operator[]"));
  EXPECT_TRUE(target_means("Shelf::operator()", "Shelf::operator()"));
  EXPECT_TRUE(target_means("main.First", "main.First[go.shape.int]"));
  EXPECT_TRUE(target_means("shop::place", "shop::place::<u32>"));
  EXPECT_TRUE(target_means("<Order as Debug>::fmt", "<Order as Debug>::fmt"));
  EXPECT_FALSE(target_means("shop::place<int>", "shop::place<long>"));
  EXPECT_FALSE(target_means("place", "shop::place"));
  EXPECT_FALSE(target_means("Shelf::operator<", "Shelf::operator<<"));
}

TEST(FunctionTargets, StarsAreWildButForGosReceiversAndAfterABackslash) {
  EXPECT_TRUE(target_means("shop::*", "shop::inner::place"));
  EXPECT_TRUE(target_means("*a?e*", "shop::place"));
  EXPECT_FALSE(target_means("*ab", "abc"));
  EXPECT_TRUE(target_means("main.(*Shop).*", "main.(*Shop).Place"));
  EXPECT_FALSE(target_means("main.(*Shop).*", "main.(*BigShop).Place"));
  EXPECT_TRUE(target_means("Shelf::operator\\*", "Shelf::operator*"));
  EXPECT_FALSE(target_means("Shelf::operator\\*", "Shelf::operator*="));
}

TEST(FunctionTargets, EachKindMeansOnlyItsOwn) {
  EXPECT_TRUE(target_means("kernel:tcp_*", "kernel:tcp_sendmsg"));
  EXPECT_FALSE(target_means("kernel:read", "read"));
  EXPECT_FALSE(target_means("*", "kernel:read"));
  EXPECT_FALSE(target_means("*", "usdt:shop:tick"));
  EXPECT_TRUE(target_means("usdt:shop:*", "usdt:shop:tick"));
  EXPECT_FALSE(target_means("usdt:shop:begin", "usdt:shop:begin..end"));
  EXPECT_TRUE(target_means("usdt:shop:begin..end", "usdt:shop:begin..end"));
}

}  // namespace
}  // namespace waitscope::test
