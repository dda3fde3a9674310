#include <gmock/gmock.h>
#include <sys/mount.h>

#include <string>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// What the step `stale-registers` leaves in each register that its calls do not use.
constexpr const char* stale_hex = "454d4341";

TEST(SpareRegisters, AreInNoRecordingOrSlowCall) {
  const ScratchDir folder;
  create_directory(folder / "tracefs");
  const auto output_of = [&](const Args& args) {
    const Outcome outcome =
        run_program(waitscope_command(args + Args{"--"} + workload_command("stale-registers")), [&] {
          enter_private_mounts();
          checked(mount("none", (folder / "tracefs").c_str(), "tracefs", 0, nullptr), "mount tracefs");
        });
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return read_text(folder / "out.txt");
  };
  const std::string out = folder / "out.txt";
  EXPECT_THAT(output_of({"record", "-e", "syscalls", "-o", out}),
              AllOf(HasSubstr(", 0x81, 1, NULL, NULL, 0)"), HasSubstr("syscall_1000(?, ?"), Not(HasSubstr(stale_hex))));
  EXPECT_THAT(output_of({"syscalls", "--slower", "1ns", "-o", out}),
              AllOf(HasSubstr(", 0x81, 1, NULL, NULL, 0)"), Not(HasSubstr(stale_hex))));
  EXPECT_THAT(
      output_of({"record", "-e", "syscalls:sys_enter_futex", "-o", out}),
      AllOf(HasSubstr("sys_enter_futex"), Not(HasSubstr(stale_hex)), Not(HasSubstr(std::to_string(0x454d4341)))));
}

}  // namespace
}  // namespace waitscope::test
