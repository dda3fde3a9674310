// Other tools' files, read as a user reads them.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/child.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* arm64_numbers =
    "a-7 [000] 1.000000: sched_switch: swapper/0:0 [120] R ==> a:7 [120]\n"
    "a-7 [000] 1.000000: sys_enter: NR 98 (7f00001000, 89, 0, 0, 0, ffffffff)\n"
    "a-7 [000] 1.200000: sys_exit: NR 98 = 0\n"
    "a-7 [000] 1.200100: sys_enter: NR 63 (5, 7fe0001000, 40, 0, 0, 0)\n"
    "a-7 [000] 1.200200: sys_exit: NR 63 = 64\n";

/// The names in the table of `syscalls`, the slowest first.
std::vector<std::string> call_names_in(const std::string& path, const Args& flags = {}) {
  const Outcome outcome = run_program(waitscope_command(Args{"syscalls", "-r", path, "-f", "json"} + flags));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const auto table = nlohmann::json::parse(outcome.out);
  std::vector<std::string> names;
  for (const auto& row : table.at("rows")) names.push_back(row.at("key").at("syscall"));
  return names;
}

class ForeignFiles : public testing::Test {
 protected:
  std::string saved(const std::string& text) const {
    std::ofstream(folder / "trace") << text;
    return folder / "trace";
  }

  std::string converted(const std::string& path, const std::string& ending, const Args& flags = {}) const {
    const std::string copy = folder / ("copy" + ending);
    EXPECT_EQ(run_program(waitscope_command(Args{"convert", path, "-o", copy} + flags)).status, 0);
    return copy;
  }

  ScratchDir folder;
};

TEST_F(ForeignFiles, NumbersGetNoNamesButThoseOfTheArchitectureGiven) {
  const std::string path = saved(arm64_numbers);
  EXPECT_THAT(call_names_in(path), ElementsAre("syscall_98", "syscall_63"));
  EXPECT_THAT(call_names_in(path, {"--syscall", "syscall_63"}), ElementsAre("syscall_63"));
  EXPECT_THAT(call_names_in(path, {"--arch", "arm64"}), ElementsAre("futex", "read"));
  EXPECT_THAT(call_names_in(path, {"--arch", "aarch64", "--syscall", "read"}), ElementsAre("read"));
  EXPECT_THAT(run_program(waitscope_command({"syscalls", "-r", path})).err, HasSubstr("--arch"));
  for (const Args& flags : {Args{"--syscall", "read"}, Args{"--arch", "sparc"}}) {
    const Outcome refused = run_program(waitscope_command(Args{"syscalls", "-r", path} + flags));
    EXPECT_NE(refused.status, 0);
    EXPECT_THAT(refused.err, HasSubstr("--arch"));
  }
}

TEST_F(ForeignFiles, ConversionsKeepTheArchitectureOrItsLack) {
  const std::string path = saved(arm64_numbers);
  for (const std::string ending : {".wscope", ".txt", ".dat", ".tar.gz"}) {
    SCOPED_TRACE(ending);
    EXPECT_THAT(call_names_in(converted(path, ending, {"--arch", "arm64"})), ElementsAre("futex", "read"));
    const std::string bare = converted(path, ending);
    EXPECT_THAT(call_names_in(bare), ElementsAre("syscall_98", "syscall_63"));
    EXPECT_THAT(call_names_in(bare, {"--arch", "arm64"}), ElementsAre("futex", "read"));
  }
}

TEST_F(ForeignFiles, TextMayTellItsArchitecture) {
  const std::string twice =
      "a-7 [000] 2.000000: sys_enter: NR 57 (3, 0, 0, 0, 0, 0)\na-7 [000] 2.000000: sys_close(fd: 3)\n"
      "a-7 [000] 2.000001: sys_exit: NR 57 = 0\na-7 [000] 2.000001: sys_close -> 0x0\n";
  EXPECT_THAT(call_names_in(saved(arm64_numbers + twice)), ElementsAre("futex", "read", "close"));
  EXPECT_THAT(call_names_in(saved(arm64_numbers + std::string(" => __arm64_sys_read\n"))),
              ElementsAre("futex", "read"));
}

TEST_F(ForeignFiles, CallsOfAnyNameAreSelectedAndConverted) {
  const std::string path = saved(
      "a-7 [000] 1.000000: sched_switch: swapper/0:0 [120] R ==> a:7 [120]\n"
      "a-7 [000] 1.000000: sys_recv(fd: 3)\na-7 [000] 1.300000: sys_recv -> 0x4\n"
      "a-7 [000] 2.000000: sys_riscv_hwprobe(pairs: 1)\na-7 [000] 2.200000: sys_riscv_hwprobe -> 0x0\n");
  EXPECT_THAT(call_names_in(path, {"--syscall", "%net"}), ElementsAre("recv"));
  for (const std::string ending : {".wscope", ".txt", ".dat", ".tar.gz"}) {
    SCOPED_TRACE(ending);
    const std::string copy = converted(path, ending);
    EXPECT_THAT(call_names_in(copy), ElementsAre("recv", "riscv_hwprobe"));
    EXPECT_THAT(call_names_in(copy, {"--syscall", "riscv_hwprobe"}), ElementsAre("riscv_hwprobe"));
  }
  EXPECT_THAT(run_program(waitscope_command({"replay", path})).out, HasSubstr("NR -1 = 0 riscv_hwprobe: 0"));
  EXPECT_THAT(run_program(waitscope_command({"convert", path, "-o", "-", "-f", "chrome"})).out,
              HasSubstr(R"("name":"riscv_hwprobe")"));
  const Outcome typo = run_program(waitscope_command({"syscalls", "-r", path, "--syscall", "opnat"}));
  EXPECT_EQ(typo.status, 2);
  EXPECT_THAT(typo.err, HasSubstr("openat"));
}

TEST_F(ForeignFiles, IntervalsOverALongGapStopAtASignal) {
  const std::string path = saved(
      "a-7 [000] 1.000000: sched_switch: a:7 [120] R ==> b:8 [120]\n"
      "b-8 [000] 2000000.000000: sched_switch: b:8 [120] R ==> a:7 [120]\n");
  for (const int number : {SIGTERM, SIGINT}) {
    Child reader(waitscope_command({"sched", "-r", path, "-i", "1s", "-f", "json"}));
    reader.read_line();
    reader.signal(number);
    // The pipe and the reader's own buffer hold far fewer.
    EXPECT_ANY_THROW(for (int line = 0; line < 10'000; ++line) reader.read_line());
    reader.close_output();
    EXPECT_EQ(reader.wait().status, -number);
  }
}

}  // namespace
}  // namespace waitscope::test
