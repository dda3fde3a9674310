// Naming frames as `serve` does: for months, and with few privileges.
#include <gmock/gmock.h>
#include <linux/capability.h>
#include <sys/syscall.h>

#include <array>
#include <filesystem>
#include <set>
#include <sstream>

#include "capture/capture.hpp"
#include "capture/kernel_names.hpp"
#include "support/child.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/scratch_cgroup.hpp"

namespace waitscope::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class EndlessStacks : public testing::Test {
 protected:
  EndlessStacks() {
    std::filesystem::copy_file(build_dir() / "tests/symbols/specimens/specimen", program_);
    capture_.start();
  }
  ~EndlessStacks() override { keep_in_effect(~0ULL); }

  static void keep_in_effect(std::uint64_t capabilities) {
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, 2> sets{};
    checked(syscall(SYS_capget, &header, sets.data()), "capget");
    sets[0].effective = sets[0].permitted & static_cast<std::uint32_t>(capabilities);
    sets[1].effective = sets[1].permitted & static_cast<std::uint32_t>(capabilities >> 32);
    checked(syscall(SYS_capset, &header, sets.data()), "capset");
  }
  static void await_read(const Child& child) {
    const std::string path = "/proc/" + std::to_string(child.pid()) + "/syscall";
    await("it to read", [&] { return read_text(path).starts_with(std::to_string(SYS_read) + " 0x0 "); });
  }
  /// Reads the rings with just these capabilities.
  void service_with(std::uint64_t capabilities) {
    keep_in_effect(capabilities);
    capture_.service();
    keep_in_effect(~0ULL);
  }
  /// The names in the stacks in which a program has slept.
  std::set<std::string> names_of(const std::string& comm, bool in_kernel) const {
    std::set<std::string> names;
    for (const StackRow& row : capture_.stack_profile().rows) {
      if (!row.stack || row.thread->comm != comm) continue;
      for (const Frame& frame : row.stack->frames) {
        if (frame.in_kernel == in_kernel && !frame.name.empty()) names.insert(frame.name);
      }
    }
    return names;
  }
  /// Whether this process, or a child that reads files for it, has the program open.
  bool holds_program() const {
    std::vector<std::string> holders{"self"};
    std::istringstream children(read_text("/proc/thread-self/children"));
    for (std::string pid; children >> pid;) {
      if (read_text("/proc/" + pid + "/comm") == "waitscope-elf\n") holders.push_back(pid);
    }
    EXPECT_EQ(holders.size(), 2U);
    for (const std::string& pid : holders) {
      for (const auto& fd : std::filesystem::directory_iterator("/proc/" + pid + "/fd")) {
        std::error_code closed;
        const std::string target = std::filesystem::read_symlink(fd, closed);
        if (target.starts_with(program_) || target == "/") return true;
      }
    }
    return false;
  }

  static constexpr std::uint64_t as_serve = 1 << CAP_SYS_PTRACE | 1 << CAP_DAC_READ_SEARCH;
  ScratchDir folder_;
  std::string program_ = std::filesystem::canonical(folder_.path()) / "specimen";
  ScratchCgroup cgroup_;
  std::function<void()> enter_ = [this] { cgroup_.add(0); };
  int named_stacks_ = 0;
  Capture capture_{{.scope = {.cgroups = {cgroup_.path()}},
                    .endless = true,
                    .stacks = StackFilter{.states = {false, false, false, true, false}},
                    .before_naming = [this] { ++named_stacks_; }}};
};

TEST_F(EndlessStacks, TwoCapabilitiesNameADeletedProgramAndNoFileIsKept) {
  Child child({program_}, enter_);
  await_read(child);
  std::filesystem::remove(program_);
  service_with(as_serve);
  await("the reader to close the file", [&] { return !holds_program(); });
  capture_.stop();
  EXPECT_THAT(names_of("specimen", false), testing::IsSupersetOf({"main", "_start"}));
  EXPECT_THAT(names_of("specimen", true), Contains("vfs_read"));
  EXPECT_THAT(capture_.stack_warnings(), IsEmpty());
}

TEST_F(EndlessStacks, AStackIsNotNamedFromTheNextProgramAtItsAddresses) {
  Child child({"setarch", "-R", "sh", "-c", "read x; echo; exec cat"}, enter_);
  await_read(child);
  child.write_line();
  child.read_line();
  child.write_line("from cat");
  ASSERT_EQ(child.read_line(), "from cat");
  await_read(child);
  capture_.stop();
  EXPECT_THAT(names_of("sh", true), Contains("vfs_read"));
  EXPECT_THAT(names_of("sh", false), IsEmpty());
  EXPECT_THAT(names_of("cat", false), Contains("read"));
}

TEST_F(EndlessStacks, WithoutCapabilitiesTheKernelIsNamedAndAStackIsNotCopiedAgainAndAgain) {
  // Each read has a deeper stack than the last.
  Child child({"sh", "-c", "f() { read x && echo && f; }; f"}, enter_);
  constexpr int reads = 30;
  for (int read = 0; read < reads; ++read) {
    await_read(child);
    service_with(0);
    child.write_line();
    child.read_line();
  }
  EXPECT_LT(named_stacks_, reads / 3);
  keep_in_effect(0);
  capture_.stop();
  EXPECT_THAT(names_of("sh", true), Contains("vfs_read"));
  EXPECT_THAT(names_of("sh", false), IsEmpty());
  EXPECT_THAT(capture_.stack_warnings(), ElementsAre(HasSubstr("grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH")));
  for (const StackRow& row : capture_.stack_profile().rows) {
    if (row.stack && row.thread->comm == "sh") {
      EXPECT_EQ(row.stack->cut, StackCut::unreadable);
    }
  }
}

TEST(KernelName, HasItsModule) {
  EXPECT_EQ(parse_kernel_name("schedule"), (Frame{"schedule", "[kernel]", 0, true}));
  EXPECT_EQ(parse_kernel_name("ext4_sync_file [ext4]"), (Frame{"ext4_sync_file", "[ext4]", 0, true}));
  EXPECT_EQ(parse_kernel_name("bpf_prog_0123456789abcdef_on_switch").module, "[bpf]");
  EXPECT_EQ(parse_kernel_name("bpf_trampoline_6442450944").module, "[bpf]");
  EXPECT_EQ(parse_kernel_name("bpf_prog_add").module, "[kernel]");
  EXPECT_EQ(parse_kernel_name("0xffffffffd0000000"), (Frame{"", "[kernel]", 0, true}));
}

}  // namespace
}  // namespace waitscope::test
