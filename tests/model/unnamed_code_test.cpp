#include "model/unnamed_code.hpp"

#include <gmock/gmock.h>

#include "model/chain.hpp"
#include "model/stack_profile.hpp"
#include "support/trace_builder.hpp"

namespace waitscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

StackRef generated_under(const std::string& library, std::uint64_t address = 0x1000) {
  return StackTable().intern({{"start", library}, {.module = "[anon]", .offset = address}});
}

TEST(UnnamedCodeNotes, EachRuntimeGetsItsRemedyForItsHeaviestProcess) {
  UnnamedCode unnamed;
  unnamed.add(generated_under("/jdk/libjvm.so").get(), 7, 1);
  // Only another stack of this process shows its runtime.
  unnamed.add(generated_under("/bin/app").get(), 8, 50);
  unnamed.add(StackTable().intern({{"JavaMain", "/jdk/libjvm.so"}}).get(), 8, 1);
  unnamed.add(generated_under("/lib/libnode.so.108").get(), 9, 40);
  unnamed.add(generated_under("/dotnet/libcoreclr.so").get(), 10, 30);
  unnamed.add(generated_under("/bin/node_exporter").get(), 11, 20);
  EXPECT_THAT(unnamed.notes(), ElementsAre(HasSubstr("in process 8 and 1 more: run `jcmd 8 Compiler.perfmap`"),
                                           HasSubstr("process 9: start node with --perf-basic-prof"),
                                           HasSubstr("DOTNET_PerfMapEnabled=1"), HasSubstr("/tmp/perf-11.map")));
}

TEST(UnnamedCodeNotes, OnlyFilesThatMatterAreTold) {
  UnnamedCode unnamed(
      {.remedy_for = [](const std::string& path) { return path == "/lib/a.so" ? "install a-dbg" : ""; }});
  unnamed.add(make_stack("main;a.so+0x10;a.so+0x20").get(), 7, 50);
  unnamed.add(make_stack("main;b\n.so+0x10").get(), 7, 20);
  unnamed.add(make_stack("main;c.so+0x10").get(), 7, 5);
  unnamed.add(make_stack("gone+0x10;read", StackCut::file_gone).get(), 7, 25);
  EXPECT_THAT(unnamed.notes(), ElementsAre("frames in /lib/a.so have no names: install a-dbg",
                                           HasSubstr("/lib/b\\n.so have no names: trace it with its symbols")));
}

TEST(UnnamedCodeNotes, PythonIsToldOnlyWithoutItsOwnFrames) {
  UnnamedCode unnamed;
  unnamed.add(StackTable().intern({{"py::f:a.py", "[jit]"}, {"_PyEval_EvalFrameDefault", "/bin/python"}}).get(), 7, 1);
  EXPECT_THAT(unnamed.notes(), testing::IsEmpty());
  unnamed.add(make_stack("main;_PyEval_EvalFrameDefault").get(), 8, 1);
  EXPECT_THAT(unnamed.notes(), ElementsAre(HasSubstr("-X perf")));
}

TEST(LateFrames, RowsThatBecomeEqualAreMerged) {
  StackProfile profile;
  for (const std::uint64_t address : {0x1000U, 0x1008U, 0x2000U}) {
    profile.add(RowKey{}, STATE_ASLEEP, generated_under("/jdk/libjvm.so", address).get(), 10, 1);
  }
  profile.rows.rename([](const Frame& frame) {
    return frame.offset / 16 == 0x100 ? std::optional(Frame{"Nap.outer", "[jit]"}) : std::nullopt;
  });
  std::map<std::string, std::uint64_t> ns;
  for (const StackRow& row : profile.rows) ns[frame_label(row.stack->frames.back())] = row.ns;
  EXPECT_THAT(ns, ElementsAre(testing::Pair("Nap.outer", 20), testing::Pair("[anon]+0x2000", 10)));
}

TEST(LateFrames, TheCodeOfAStallIsTheProgramsAndNotItsRuntimes) {
  const StackRef stack = StackTable().intern({{"JavaMain", "/libjli.so"},
                                              {"void Nap.outer()", "[jit]"},
                                              {"void Nap.inner()", "[jit]"},
                                              {"Interpreter", "[jit]"},
                                              {"JVM_Sleep", "/libjvm.so"},
                                              {"park", "/libjvm.so"}});
  EXPECT_EQ(code_text(*stack), "park < void Nap.inner < void Nap.outer");
}

}  // namespace
}  // namespace waitscope::test
