// No run reports a file that is not there, or loses one that it could have saved.
#include <gmock/gmock.h>

#include <cstdlib>
#include <deque>
#include <filesystem>
#include <string>

#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

TEST(HostFiles, RecordingsThatStartTogetherEachGetADefaultName) {
  for (const char* format : {"wscope", "text"}) {
    const ScratchDir folder;
    std::deque<Child> runs;
    for (int run = 0; run < 4; ++run) {
      runs.emplace_back(waitscope_command({"record", "-f", format, "--", "true"}),
                        [&] { std::filesystem::current_path(folder.path()); });
    }
    for (Child& run : runs) EXPECT_EQ(run.wait().status, 0);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 4) << format;
  }
}

TEST(HostFiles, EachOutputOutlivesItsFolderAndIsNamed) {
  for (const Args& args :
       {Args{"record", "-o", "run/a.wscope", "-o", "run/a.json"}, Args{"sched", "-o", "run/a.txt", "-o", "run/a.json"},
        Args{"stacks", "-o", "run/a.txt", "-o", "run/a.html"}}) {
    const ScratchDir folder;
    create_directory(folder / "run");
    const Outcome outcome = run_program(waitscope_command(args + Args{"--", "rm", "-r", "run"}), [&] {
      std::filesystem::current_path(folder.path());
      setenv("TMPDIR", folder.path().c_str(), 1);
    });
    SCOPED_TRACE(outcome.err);
    EXPECT_EQ(outcome.status, 125);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 2);
    for (const auto& saved : std::filesystem::directory_iterator(folder.path())) {
      EXPECT_THAT(outcome.err, testing::HasSubstr("the whole output is in " + saved.path().string()));
      if (saved.path().extension() == ".wscope") {
        EXPECT_THAT(run_program(waitscope_command({"replay", saved.path()})).out, testing::HasSubstr("sched_switch:"));
      }
    }
  }
}

}  // namespace
}  // namespace waitscope::test
