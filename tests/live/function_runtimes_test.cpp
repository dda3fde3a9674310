// Go, exceptions and fibers, which a return probe would break.
#include <gmock/gmock.h>

#include "support/probed.hpp"

namespace waitscope::test {
namespace {

void expect_go_unharmed(const std::string& calls) {
  expect_calls_as_told(functions_of({"main.descend"}), {"gopher"}, {"deep", calls});
}

void expect_exceptions_unharmed(const std::string& calls) {
  expect_calls_as_told(functions_of({"throwing::*"}), {"fragile"}, {"throwing", calls});
}

void expect_fibers_unharmed(const std::string& calls) {
  expect_calls_as_told(functions_of({"fibers::step"}), {"fragile"}, {"fibers", calls});
}

TEST(HeavyFunctionRuntimes, GoOnStacksThatMove) { expect_go_unharmed("20000"); }
TEST(HeavyFunctionRuntimes, CallsThatThrow) { expect_exceptions_unharmed("20000"); }
TEST(HeavyFunctionRuntimes, FibersThatChangeThreads) { expect_fibers_unharmed("20000"); }

TEST(HeavyFunctionRuntimes, ParkedFibersAreStillUnderWay) {
  Probed program({probed_path("fragile"), "parked"});
  Tracer tracer(functions_of({"fibers::step", "throwing::outer"}) + Args{"-p", program.pid_text()});
  program.play_until("parked");
  const Report summary = tracer.stop().summary;
  program.finish();

  EXPECT_EQ(calls_counted(summary), (CallCounts{{"throwing::outer never_returned", 1}}));
  EXPECT_THAT(summary.unreturned, testing::ElementsAre(testing::Field(&ReportKey::function, "fibers::step")));
}

TEST(LongFunctions, AMillionCallsOfGo) { expect_go_unharmed("1000000"); }
TEST(LongFunctions, AMillionCallsThatMayThrow) { expect_exceptions_unharmed("1000000"); }
TEST(LongFunctions, AMillionCallsOfFibers) { expect_fibers_unharmed("1000000"); }

TEST(HeavyFunctionRuntimes, StrippedGo) {
  expect_calls_as_told(functions_of({"main.descend"}), {"gopher-stripped"}, {"deep", "4000"});
}

TEST(HeavyFunctionRuntimes, TheFieldsOfGo) {
  const Args fields = {"order->ID@both", "order->User->Name", "order->User->Age", "count", "note", "retval"};
  expect_calls_as_told(functions_of({"main.place"}, fields), {"gopher"}, {"orders"});
}

}  // namespace
}  // namespace waitscope::test
