// What `functions` refuses or stops, and what it then says.
#include <gmock/gmock.h>

#include "support/probed.hpp"

namespace waitscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// What it says as it fails. The program must be none the worse.
std::string refusal_of(const Args& args, const std::string& program, const std::string& scene) {
  Probed probed({probed_path(program), scene});
  const Outcome outcome = run_program(waitscope_command({"functions", "-d", "100ms", "-p", probed.pid_text()}) + args);
  EXPECT_GT(outcome.status, 0);
  probed.finish();
  return outcome.err;
}

TEST(HostFunctionRefusals, AnUnknownFunctionGetsTheNearest) {
  EXPECT_THAT(refusal_of({"values::inspekt"}, "values-gcc-O2-5", "bits"),
              AllOf(HasSubstr("values::inspekt"), HasSubstr("values::inspect")));
}

TEST(HostFunctionRefusals, AnUnknownArgumentOrMemberGetsTheNearest) {
  EXPECT_THAT(refusal_of({"values::inspect", "--field", "ordre->id"}, "values-gcc-O2-5", "bits"), HasSubstr("order"));
  EXPECT_THAT(refusal_of({"values::inspect", "--field", "order->user->teir"}, "values-gcc-O2-5", "bits"),
              AllOf(HasSubstr("teir"), HasSubstr("tier")));
}

TEST(HostFunctionRefusals, AnUnknownEnumeratorGetsTheNearest) {
  EXPECT_THAT(refusal_of({"values::inspect", "--where", "order->user->tier == GLOD"}, "values-gcc-O2-5", "bits"),
              HasSubstr("GOLD"));
}

TEST(HostFunctionRefusals, AFieldNeedsDebugInformation) {
  EXPECT_THAT(refusal_of({"values::inspect", "--field", "order->id"}, "bare", "bits"),
              AllOf(HasSubstr("debug information"), HasSubstr("-g")));
}

TEST(HostFunctionRefusals, AMissingFileIsNamed) {
  EXPECT_THAT(refusal_of({probed_path("absent") + ":main"}, "bare", "bits"), HasSubstr(probed_path("absent")));
}

TEST(HostFunctionRefusals, AWidePatternNeedsForce) {
  EXPECT_THAT(refusal_of({"many_*"}, "tasks", "threads"), AllOf(HasSubstr("1000"), HasSubstr("--force")));
  expect_calls_as_told(functions_of({"many_*", "tasks::work"}, {"who"}), {"tasks"}, {"threads"});
}

TEST(HostFunctionRefusals, AHotFunctionIsLeftAndItsProgramGoesOn) {
  Probed program({probed_path("tasks"), "hot"});
  Tracer tracer({"functions", "tasks::work", "-p", program.pid_text()});
  program.write_line();
  const Outcome outcome = tracer.process().wait();

  EXPECT_GT(outcome.status, 0);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("tasks::work"), HasSubstr("--force")));
  EXPECT_GT(parse_trace(outcome.out).summary.total().count, 0);
  EXPECT_FALSE(program.has_exited());
  program.finish();
}

TEST(HostFunctionRefusals, ANullComesWithItsReason) {
  const auto text_of = [](const Args& args, const std::string& scene) {
    return run_program(waitscope_command({"functions", "--by", "field"}) + args +
                       Args{"--", probed_path("values-gcc-O2-5"), scene})
        .out;
  };
  EXPECT_THAT(text_of({"values::inspect", "--field", "order->user->tier"}, "bad_pointers"),
              AllOf(HasSubstr("null pointer"), HasSubstr("unreadable")));
  EXPECT_THAT(text_of({"values::forgetful", "--field", "needless"}, "forgotten"), HasSubstr("optimized out"));
}

}  // namespace
}  // namespace waitscope::test
