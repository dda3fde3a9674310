#include "symbols/symbols.hpp"

#include <gmock/gmock.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <filesystem>

#include "support/child.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"

namespace waitscope::test {
namespace {

class LiveSymbols : public testing::Test {
 protected:
  /// A moment at which a process had an address in its stack.
  struct Sighting {
    pid_t pid;
    CodeAddress address;
    std::uint64_t time_ns = static_cast<std::uint64_t>(now_ns());
  };

  LiveSymbols() {
    std::filesystem::copy_file(build_dir() / "tests/symbols/specimens/specimen", program_);
    symbols_.watch(getpid());
  }
  static Sighting sight(Child& child) { return {child.pid(), {std::stoull(child.read_line(), nullptr, 16), true}}; }
  Frame frame(const Sighting& seen) { return symbols_.user_frame(seen.pid, seen.time_ns, seen.address); }
  static void finish(Child& child) {
    child.close_input();
    EXPECT_EQ(child.wait().status, 0);
  }

  static constexpr const char* method = "ns::Type::method";
  ScratchDir folder_;
  std::string program_ = std::filesystem::canonical(folder_.path()) / "specimen";
  Symbols symbols_{Symbols::Follow::watched_and_descendants};
};

TEST_F(LiveSymbols, AProgramKeepsItsNamesAfterItHasExitedAndBeenDeleted) {
  Child child({program_});
  const Sighting seen = sight(child);
  pollfd notices{.fd = symbols_.fd(), .events = POLLIN};
  ASSERT_EQ(poll(&notices, 1, 60'000), 1);
  symbols_.poll();
  finish(child);
  std::filesystem::remove(program_);
  EXPECT_EQ(frame(seen), (Frame{method, program_}));
  EXPECT_THAT(symbols_.warnings(), testing::IsEmpty());

  // One sweep finds it gone and a later one lets go, of the file too.
  const auto holds_file = [&] {
    for (const auto& fd : std::filesystem::directory_iterator("/proc/self/fd")) {
      std::error_code closed;
      if (std::filesystem::read_symlink(fd, closed).string().starts_with(program_)) return true;
    }
    return false;
  };
  symbols_.poll();
  EXPECT_TRUE(holds_file());
  for (const std::int64_t later : {60'000 * ms, 120'000 * ms}) {
    symbols_.forget_before(static_cast<std::uint64_t>(now_ns() + later));
  }
  EXPECT_FALSE(holds_file());
}

TEST_F(LiveSymbols, AProgramThatEndedUnseenIsFoundByItsPath) {
  Child child({program_});
  const Sighting seen = sight(child);
  finish(child);
  EXPECT_EQ(frame(seen).name, method);
}

TEST_F(LiveSymbols, AnotherFileAtThePathGivesNoNames) {
  Child child({program_});
  const Sighting seen = sight(child);
  finish(child);
  std::filesystem::rename(program_, folder_ / "old");
  std::filesystem::copy_file(folder_ / "old", program_);
  EXPECT_THAT(frame(seen), testing::FieldsAre("", program_, testing::Lt(1U << 20), false));
}

TEST_F(LiveSymbols, AForkHasItsParentsNamesUntilItRunsAnotherProgram) {
  Child child({program_}, [] { dprintf(STDOUT_FILENO, "%ld\n", now_ns()); });
  const Sighting forked{child.pid(), {reinterpret_cast<std::uint64_t>(&now_ns)}, std::stoull(child.read_line())};
  const Sighting executed = sight(child);
  finish(child);
  EXPECT_EQ(frame(executed).name, method);
  EXPECT_EQ(frame(forked).name, "waitscope::test::now_ns");
}

TEST_F(LiveSymbols, NamesAProgramAndItsJitInAContainer) {
  const std::string root = folder_ / "root";
  std::filesystem::create_directory(root);
  Child child({"/specimen", "compiled at run time"}, [&] {
    enter_private_mounts();
    checked(mount("none", root.c_str(), "tmpfs", 0, nullptr), "mount");
    std::filesystem::copy_file(program_, root + "/specimen");
    std::filesystem::create_directory(root + "/tmp");
    checked(chroot(root.c_str()), "chroot");
    checked(unshare(CLONE_NEWPID), "unshare");
    const auto inner = static_cast<pid_t>(checked(fork(), "fork"));
    if (inner == 0) return;
    dprintf(STDERR_FILENO, "%d\n", inner);
    close_range(3, ~0U, 0);  // as an exec would, or the input would never end
    _exit(waitpid(inner, nullptr, 0) == inner ? 0 : 1);
  });
  Sighting native = sight(child);
  Sighting compiled = sight(child);
  await("its pid", [&] { return child.errors_so_far().ends_with('\n'); });
  native.pid = compiled.pid = std::stoi(child.errors_so_far());
  compiled.address.pc += 8;
  EXPECT_EQ(frame(compiled), (Frame{"compiled at run time", "[jit]"}));
  finish(child);
  EXPECT_EQ(frame(native), (Frame{method, "/specimen"}));
}

}  // namespace
}  // namespace waitscope::test
