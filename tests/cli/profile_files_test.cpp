// Profiles and the files of strace -ff, with `go tool pprof` and strace itself as the judges.
#include "cli/other_tools.hpp"
#include "support/expected_figures.hpp"
#include "support/trace_processor.hpp"

namespace waitscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ProfileFiles : public OtherToolsFiles {
 protected:
  using Totals =
      std::map<std::string, std::array<std::uint64_t, 2>>;  // by function: its own weight, and with its callees'

  static Totals pprofs_totals(const std::string& path, const std::string& unit) {
    const Outcome top =
        run_program({"go", "tool", "pprof", "-top", "-symbolize=none", "-nodefraction=0", "-unit=" + unit, path});
    Totals totals;
    for (const auto& words : words_of(top.out.substr(std::min(top.out.find("cum%\n"), top.out.size())))) {
      if (words.size() >= 6) totals[words[5]] = {std::stoull(words[0]), std::stoull(words[3])};
    }
    return totals;
  }

  static Totals our_totals(const std::string& path, const std::string& weight) {
    Totals totals;
    for (const auto& row : rows_of({"stacks", "-r", path})) {
      std::set<std::string> names;
      for (const auto& frame : row.at("frames")) names.insert(frame.at("name").get<std::string>());
      totals[row.at("frames").back().at("name")][0] += row.at(weight).get<std::uint64_t>();
      for (const std::string& name : names) totals[name][1] += row.at(weight).get<std::uint64_t>();
    }
    return totals;
  }
};

TEST_F(ProfileFiles, GosOwnHaveTheTotalsOfPprof) {
  for (const auto& [name, unit, weight] :
       std::vector<std::array<std::string, 3>>{{"cpu", "ns", "ns"}, {"block", "ns", "ns"}, {"heap", "B", "count"}}) {
    const std::string path = source_dir() / "tests/formats/samples/pprof" / (name + ".pb.gz");
    const Totals judged = pprofs_totals(path, unit);
    ASSERT_GT(judged.size(), 2U) << name;
    EXPECT_EQ(our_totals(path, weight), judged) << name;
    EXPECT_EQ(our_totals(converted(path, ".wscope"), weight), judged) << name;
    EXPECT_EQ(pprofs_totals(converted(path, ".pb.gz"), unit), judged) << name;
  }
}

TEST_F(ProfileFiles, FoldedStacksComeBackAsTheyWere) {
  const std::string folded = "main;a b 3\nmain;run;read_[k] 40\nmain;run;step 2\n";
  const std::string path = saved("# by a profiler\n" + folded);
  EXPECT_EQ(succeeded({"stacks", "-r", path, "--by", "none", "-f", "folded"}).out, folded);
  EXPECT_THAT(succeeded({"stacks", "-r", path}).out, testing::StartsWith("A count of 45\n\n40 (89%)"));
  EXPECT_THAT(succeeded({"stacks", "-r", path, "-f", "html"}).out, HasSubstr("\"isCounted\": true"));
  EXPECT_THAT(refusal({"stacks", "-r", path, "--from", "1s"}), HasSubstr("has no times"));
  EXPECT_THAT(refusal({"stacks", "-r", saved("main;a 3 4\nmain;b 0 2\n")}), HasSubstr("two weights"));
  const nlohmann::json damaged = json_of({"stacks", "-r", saved(folded + "main;cut\n" + folded)});
  EXPECT_EQ(damaged.at("lost").at("bad_record"), 1);
  EXPECT_EQ(damaged.at("rows").at(0).at("count"), 80);
}

TEST_F(ProfileFiles, OurOwnReadBackWithTheirStatesAndTimes) {
  const std::string recording = sample("perf/sched.script");
  const std::string folded = succeeded({"stacks", "-r", recording, "-f", "folded"}).out;
  ASSERT_THAT(folded, HasSubstr("_[k];[asleep] "));
  for (const std::string ending : {".folded", ".pb.gz"})
    EXPECT_EQ(succeeded({"stacks", "-r", converted(recording, ending), "-f", "folded"}).out, folded) << ending;
}

TEST_F(ProfileFiles, InAViewerEachFunctionsSlicesAddUpToItsWeight) {
  if (!has_trace_processor()) GTEST_SKIP() << trace_processor_missing;
  const std::string path = saved("main;run;read 40\nmain;idle 3\nmain;run 2\nother;run 1\n");
  for (const std::string ending : {".pftrace", ".json"}) {
    const PerfettoView view = open_in_perfetto(
        converted(path, ending), {{"totals", "select name, depth, sum(dur) / 1000 from slice group by 1, 2"}});
    EXPECT_THAT(view.answers.at("totals"), ElementsAre("idle|1|3", "main|0|45", "other|0|1", "read|2|40", "run|1|43"))
        << ending;
    EXPECT_THAT(view.problems, testing::IsEmpty());
  }
  EXPECT_THAT(succeeded({"convert", path, "-o", folder / "copy.txt"}).err, HasSubstr("left out the stacks"));
}

using ThreadFiles = OtherToolsFiles;

TEST_F(ThreadFiles, OfOneStraceReadAsItsOwnMergeDoes) {
  const std::string start = folder / "log";
  for (const std::string times : {"-ttt", "-tt", "-q"}) {
    const Args work{"sh", "-c", "cat /dev/null | cat; sleep 0.01"};
    run_program({"sh", "-c", "rm -f \"$0\".*", start});
    ASSERT_EQ(run_program(Args{"strace", "-ff", times, "-T", "-o", start} + work).status, 0);
    Args parts;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
      if (entry.path().stem() == "log") parts.push_back(entry.path());
    }
    ASSERT_EQ(parts.size(), 4U);
    std::map<std::string, std::uint64_t> sums;
    for (const std::string& part : parts) {
      for (const auto& [key, value] : figures_of(part).under("/calls"))
        sums[key] += key.ends_with("max_ns") ? 0 : value;
    }
    auto merged = figures_of(start).under("/calls");
    for (auto& [key, value] : merged) value = key.ends_with("max_ns") ? 0 : value;
    EXPECT_EQ(merged, sums) << times;
    EXPECT_EQ(json_of(Args{"syscalls", "-r"} + parts), json_of({"syscalls", "-r", start}));
    EXPECT_THAT(succeeded(Args{"report"} + parts).out, HasSubstr("(strace)"));
    if (times != "-tt") continue;
    const std::string joined = saved(run_program({"strace-log-merge", start}).out);
    EXPECT_EQ(json_of({"syscalls", "-r", start, "--by", "thread"}),
              json_of({"syscalls", "-r", joined, "--by", "thread"}));
  }
}

TEST_F(ThreadFiles, GoOnPastMidnight) {
  saved("23:59:59.000000 getpid() = 9 <0.000001>\n00:00:02.000000 getppid() = 1 <0.000001>\n", "log.9");
  saved("00:00:01.000000 getuid() = 0 <0.000001>\n", "log.3");
  EXPECT_THAT(succeeded({"replay", folder / "log"}).out, testing::ContainsRegex("getpid.*getuid.*getppid"));
  EXPECT_EQ(json_of({"syscalls", "-r", folder / "log"}).at("duration_ns"), 3'000'001'000);
  EXPECT_EQ(run_program(waitscope_command({"convert", folder / "log", "-o", folder / "log.3", "-f", "text"})).status,
            2);
}

}  // namespace
}  // namespace waitscope::test
