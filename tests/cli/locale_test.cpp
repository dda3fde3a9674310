#include <gmock/gmock.h>

#include "support/child.hpp"
#include "support/paths.hpp"

namespace waitscope::test {
namespace {

/// Runs the program itself, since the static C library treats locales unlike the shared one of the tests.
bool draws_blocks_under(const std::string& variables) {
  const Outcome shown =
      run_program({"env", "SHELL=/bin/sh", "PROGRAM=" + (build_dir() / "waitscope").string(),
                   "TRACE=" + (source_dir() / "tests/formats/samples/ftrace.txt.zst").string(), "script", "-qec",
                   "env -i TERM=xterm " + variables + R"( "$PROGRAM" sched -r "$TRACE")", "/dev/null"});
  EXPECT_EQ(shown.status, 0) << shown.out;
  return shown.out.find("█") != std::string::npos;
}

TEST(Locale, GivesBlockCharactersUnlessItStatesAnotherEncoding) {
  EXPECT_TRUE(draws_blocks_under("LANG=C.UTF-8"));
  EXPECT_TRUE(draws_blocks_under("LANG=C LC_CTYPE=C.utf8"));
  EXPECT_TRUE(draws_blocks_under("LANG=xx_XX.UTF-8"));
  EXPECT_FALSE(draws_blocks_under("LANG=C.UTF-8 LC_ALL=C"));
  EXPECT_FALSE(draws_blocks_under("LANG=POSIX"));
  EXPECT_FALSE(draws_blocks_under(""));
}

}  // namespace
}  // namespace waitscope::test
