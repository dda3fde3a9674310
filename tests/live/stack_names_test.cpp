// Frames that have no names at first, and the remedies that are given for them.
#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <filesystem>
#include <map>
#include <regex>

#include "base/file_io.hpp"
#include "host/untrusted_file.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/prometheus.hpp"
#include "support/tracer.hpp"
#include "symbols/elf_file.hpp"
#include "symbols/elf_sections.hpp"
#include "symbols/go_table.hpp"

namespace waitscope::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class HostStackNames : public testing::Test {
 protected:
  /// Its own methods are compiled at once, and each has a frame.
  static Args java_nap(const Args& flags = {}) {
    return Args{"java",
                "-Xcomp",
                "-XX:CompileCommand=quiet",
                "-XX:CompileCommand=compileonly,Nap::*",
                "-XX:-Inline",
                "-XX:+PreserveFramePointer",
                "-cp",
                build_dir() / "tests/workloads/runtimes"} +
           flags + Args{"Nap"};
  }
  static Args java_with_map_at_exit() { return java_nap({"-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"}); }

  /// `out` is what it has written to the file. A traced command may print its pid, to have its map removed.
  Outcome trace_to(const std::string& command, const std::string& file, const Args& args) {
    Outcome outcome = run_program(waitscope_command(Args{command, "-o", file} + args),
                                  [&] { std::filesystem::current_path(folder_.path()); });
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    pids_.push_back(outcome.out.substr(0, outcome.out.find('\n')));
    outcome.out = read_text(folder_ / file);
    return outcome;
  }
  Outcome folded(const Args& args) { return trace_to("stacks", "a.folded", args); }

  void TearDown() override {
    for (const std::string& pid : pids_) std::filesystem::remove("/tmp/perf-" + pid + ".map");
  }

  ScratchDir folder_;
  std::vector<std::string> pids_;
};

TEST_F(HostStackNames, AMapThatJavaWritesAsItExitsNamesItsStacks) {
  const Outcome stacks = folded(Args{"--"} + java_with_map_at_exit());
  EXPECT_THAT(stacks.out, ContainsRegex(";JavaMain;.*;void Nap.outer\\(\\);void Nap.inner\\(\\);[^\n]*;JVM_Sleep;"));
  EXPECT_THAT(stacks.err, Not(HasSubstr("jcmd")));
  const Outcome why = trace_to("why", "a.json", Args{"-o", "a.txt", "--"} + java_with_map_at_exit());
  EXPECT_THAT(why.out, HasSubstr("void Nap.outer()"));
  EXPECT_THAT(read_text(folder_ / "a.txt"), HasSubstr("Nap.outer"));
}

TEST_F(HostStackNames, JavasRemedyNamesItsMethods) {
  Child java(java_nap());
  const std::string pid = pids_.emplace_back(java.read_line());
  // Its stack is read while it stays where it is.
  await("Java to read its input", [&] {
    return std::ranges::any_of(std::filesystem::directory_iterator("/proc/" + pid + "/task"), [](const auto& task) {
      return read_small_file(task.path() / "syscall").value_or("").starts_with(std::to_string(SYS_read) + " 0x0 ");
    });
  });
  const Args scope{"-p", pid, "-d", "50ms"};
  const std::string remedy = "`jcmd " + pid + " Compiler.perfmap`";
  const Outcome before = folded(scope);
  EXPECT_THAT(before.out, HasSubstr(";[anon]+0x"));
  EXPECT_THAT(before.err, testing::AllOf(HasSubstr(remedy), Not(HasSubstr("-fasynchronous"))));
  EXPECT_THAT(trace_to("record", "a.wscope", scope + Args{"--stacks"}).err, HasSubstr(remedy));
  EXPECT_THAT(folded({"-r", "a.wscope"}).err, HasSubstr(remedy));

  ASSERT_EQ(run_program({"jcmd", pid, "Compiler.perfmap"}).status, 0);
  EXPECT_THAT(trace_to("record", "a.wscope", scope + Args{"--stacks"}).err, Not(HasSubstr("jcmd")));
  EXPECT_THAT(folded({"-r", "a.wscope"}).out, HasSubstr(";void Nap.outer();void Nap.inner();"));
  java.close_input();
  java.wait();
}

TEST_F(HostStackNames, NodesRemedyNamesItsFunctions) {
  const Args script{
      "-e",
      "function inner() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5); }"
      "function outer() { inner(); } console.log(String(process.pid)); for (let i = 0; i < 10; i++) outer();"};
  const std::string notes = folded(Args{"--", "node"} + script).err;
  std::smatch flags;
  ASSERT_TRUE(
      std::regex_search(notes, flags, std::regex("in process " + pids_.back() + ": start node with (\\S+) (\\S+)")))
      << notes;
  EXPECT_THAT(folded(Args{"--", "node", flags[1], flags[2]} + script).out,
              ContainsRegex(":.outer [^;]*;[^;]*:.inner "));
}

TEST_F(HostStackNames, ADistributionsProgramsGetTheirOwnRemedies) {
  const auto notes_on = [&](const Args& command) {
    const Child program(command);
    const std::string pid = std::to_string(program.pid());
    await("it to sleep", [&] {
      return read_text("/proc/" + pid + "/syscall").starts_with(std::to_string(SYS_clock_nanosleep) + " ");
    });
    return folded({"-p", pid, "-d", "50ms"}).err;
  };
  EXPECT_THAT(notes_on({"/bin/sleep", "200"}),
              HasSubstr("frames in /usr/bin/sleep have no names: install coreutils-dbgsym"));
  EXPECT_THAT(notes_on({"/usr/bin/python3", "-c", "import time; time.sleep(200)"}), HasSubstr("with -X perf"));
}

// These are stripped, and have the tables of an old and of a recent Go.
TEST(HostGoTable, TellsTheFunctionsOfRealPrograms) {
  for (const PrometheusRelease release : {PrometheusRelease::two, PrometheusRelease::three}) {
    ElfFile file(open_regular(std::filesystem::path("/usr/bin") / prometheus_program(release, "prometheus")),
                 Appetite::small);
    const GoTable* table = file.go_table();
    ASSERT_NE(table, nullptr);
    std::map<std::string_view, GoTable::Function> functions;
    table->for_each_function([&](const GoTable::Function& function) { functions[function.name] = function; });
    const GoTable::Function main = functions.at("main.main");
    EXPECT_EQ(file.name_at(main.end - 1), "main.main");
    EXPECT_EQ(table->frame_bytes_at(main.start), 0);
    EXPECT_GT(table->frame_bytes_at(main.start + 256), 0);
    EXPECT_TRUE(main.has_frame && !main.is_outermost && !main.switches_stacks);
    EXPECT_TRUE(functions.at("runtime.goexit").is_outermost);
    EXPECT_TRUE(functions.at("gogo").switches_stacks);
#ifdef __x86_64__
    // It ends with a jump back to its start, after the call that grows the stack. That shows both ends to be right.
    const SectionBytes text = section_ending_in(file.elf(), ".text").value();
    std::int32_t distance = 0;
    text.bytes.copy(reinterpret_cast<char*>(&distance), sizeof distance, main.end - text.address - sizeof distance);
    EXPECT_EQ(main.end + static_cast<std::uint64_t>(distance), main.start);
#endif
  }
}

}  // namespace
}  // namespace waitscope::test
