// Go, exceptions and fibers, which a return probe would break; and the kernel's own functions.
#include <gmock/gmock.h>

#include "support/kernel.hpp"
#include "support/probed.hpp"

namespace waitscope::test {
namespace {

std::string million_calls() { return std::to_string(scaled(1'000'000, 10'000)); }

TEST(HeavyFunctionRuntimes, AMillionCallsOfGoOnStacksThatMove) {
  expect_calls_as_told(functions_of({"main.descend"}), {"gopher"}, {"deep", million_calls()});
}

TEST(HeavyFunctionRuntimes, AMillionCallsThatMayThrow) {
  expect_calls_as_told(functions_of({"throwing::inner", "throwing::outer"}), {"fragile"},
                       {"throwing", million_calls()});
}

TEST(HeavyFunctionRuntimes, AMillionCallsOfFibersThatChangeThreads) {
  expect_calls_as_told(functions_of({"fibers::step"}), {"fragile"}, {"fibers", million_calls()});
}

TEST(HeavyFunctionRuntimes, StrippedGo) {
  expect_calls_as_told(functions_of({"main.descend"}), {"gopher-stripped"}, {"deep", "10000"});
}

TEST(HeavyFunctionRuntimes, TheFieldsOfGo) {
  const Args fields = {"order->ID@both", "order->User->Name", "order->User->Age", "count", "note", "retval"};
  expect_calls_as_told(functions_of({"main.place"}, fields), {"gopher"}, {"orders"});
}

TEST(GuestFunctions, TheKernelsHaveTheirFieldsByName) {
  expect_calls_as_told(functions_of({"kernel:tcp_sendmsg"}, {"size", "sk->sk_wmem_queued", "retval"}), {"sender"},
                       {"send"});
}

}  // namespace
}  // namespace waitscope::test
