#include "model/chain.hpp"

#include <gtest/gtest.h>

namespace waitscope::test {
namespace {

TEST(ShortSymbol, KeepsOnlyTheName) {
  EXPECT_EQ(short_symbol("shop::(anonymous namespace)::place(Order const&, std::function<void (int)>) const"),
            "shop::place");
  EXPECT_EQ(short_symbol("std::vector<int, std::allocator<int> >::push_back(int)"), "std::vector::push_back");
  EXPECT_EQ(short_symbol("Log::operator<<(int)"), "Log::operator<<");
  EXPECT_EQ(short_symbol("net.(*conn).Read"), "net.(*conn).Read");
  EXPECT_EQ(short_symbol("<Conn as Read>::read"), "<Conn as Read>::read");
}

}  // namespace
}  // namespace waitscope::test
