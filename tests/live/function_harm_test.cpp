// Probes come off before they can harm a program.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "base/file_io.hpp"
#include "base/text.hpp"
#include "support/paths.hpp"
#include "support/probed.hpp"

namespace waitscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string proc_file_of(Tracer& tracer, const std::string& name) {
  return "/proc/" + std::to_string(tracer.process().pid()) + "/" + name;
}

void await_note(Tracer& tracer, const std::string& words) {
  tracer.await_interval(
      [&](const Report&) { return tracer.process().errors_so_far().find(words) != std::string::npos; });
}

TEST(HeavyFunctionHarm, AHotFunctionIsLeftEvenWhileNobodyReadsTheOutput) {
  Probed program({probed_path("tasks"), "hot_while_probed"});
  Tracer tracer({"functions", "tasks::work", "-p", program.pid_text()});
  {
    const Fd output(open(proc_file_of(tracer, "fd/1").c_str(), O_WRONLY | O_NONBLOCK));
    while (write(output.get(), "\n", 1) == 1) {
    }
  }
  // Its loop polls several descriptors.
  await("waitscope to poll only its output", [&] {
    const std::string call = *read_small_file(proc_file_of(tracer, "syscall"));
    const std::vector<std::string_view> words = split(call, " ");
    return words.size() > 2 && words[2] == "0x1";
  });
  program.play_until("free");
  const Outcome outcome = tracer.process().wait();
  program.finish();

  EXPECT_GT(outcome.status, 0);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("tasks::work"), HasSubstr("--force")));
}

TEST(HeavyFunctionHarm, ProbesAreOffWhileWaitscopeIsSuspended) {
  Probed program({probed_path("tasks"), "without_probes"});
  Tracer tracer({"functions", "tasks::work", "-p", program.pid_text()});
  tracer.process().signal(SIGTSTP);
  await("waitscope to stop",
        [&] { return read_small_file(proc_file_of(tracer, "stat"))->find(") T ") != std::string::npos; });
  program.play_until("free");
  tracer.process().signal(SIGCONT);
  await_note(tracer, "suspended");
  program.finish();

  EXPECT_EQ(await_end(tracer).summary.total().count, 10);
}

/// A tracer of every process that the shell starts, and a copy of the program, which each line runs with that scene.
struct ShellWithACopy {
  ShellWithACopy() { shell.read_line(); }
  void run(const std::string& scene) {
    shell.write_line(scene);
    for (std::string line; (line = shell.read_line()) != "0";) ASSERT_NE(line, "1");
  }

  const ScratchDir folder;
  const std::string path = folder / "tasks";
  const bool is_copied = std::filesystem::copy_file(probed_path("tasks"), path);
  Child shell{{"sh", "-c", R"(echo; while read scene; do "$0" "$scene" </dev/null; echo $?; done)", path}};
  Tracer tracer{functions_of({path + ":_ZN5tasks4workElPl"}) + Args{"--children", "-p", std::to_string(shell.pid())}};
};

TEST(HeavyFunctionHarm, AFileThatIsOverwrittenLosesItsProbesFirst) {
  ShellWithACopy scene;
  scene.run("threads");
  std::string image = *read_small_file(scene.path);
  for (std::size_t at = 0; (at = image.find("tasks4work")) != std::string::npos;) image.replace(at, 10, "tasks4laze");
  std::ofstream(scene.path) << image;
  scene.run("without_probes");
  await_note(scene.tracer, "written");

  EXPECT_EQ(scene.tracer.stop().summary.total().count, 806);
}

TEST(HeavyFunctionHarm, AFileThatIsTouchedHasOneSetOfProbes) {
  ShellWithACopy scene;
  checked(utimensat(AT_FDCWD, scene.path.c_str(), nullptr, 0), "utimensat");
  scene.run("waits");
  await_note(scene.tracer, "touched");
  scene.run("threads");

  EXPECT_EQ(calls_counted(scene.tracer.stop().summary), (CallCounts{{"_ZN5tasks4workElPl", 806}}));
}

}  // namespace
}  // namespace waitscope::test
