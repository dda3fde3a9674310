// Perfetto's and systrace's files and applications' markers, with Perfetto's trace processor as the judge.
#include <zlib.h>

#include "cli/other_tools.hpp"
#include "support/expected_figures.hpp"
#include "support/trace_processor.hpp"

namespace waitscope::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

const std::map<std::string, std::string> marker_queries{
    {"slices",
     "select name, count(*), (sum(dur) + 500) / 1000 from slice where name in ('load', 'drawFrame', 'take lock') group "
     "by 1"},
    {"counters",
     "select value from counter join counter_track t on t.id = track_id where t.name glob 'queued*' order by ts"}};

std::string joined_lines(const std::string& text, const std::string& ending) {
  std::string joined;
  for (const char byte : text) joined += byte == '\n' ? ending : std::string(1, byte);
  return joined;
}

class PerfettoFiles : public OtherToolsFiles {
 protected:
  void SetUp() override {
    if (!has_trace_processor()) GTEST_SKIP() << trace_processor_missing;
  }
};

TEST_F(PerfettoFiles, HaveTheTraceProcessorsWaitsAndProcesses) {
  for (const std::string name : {"compact.pftrace", "deflated.pftrace"}) {
    SCOPED_TRACE(name);
    const std::string path = sample("perfetto/" + name);
    // It starts a new thread's wait at task_newtask, and misses one whose waking came just before the switch.
    const std::string waits = R"(
        select tid, count(*), sum(min(dur, ts + dur - born)), pid from thread_state join thread using (utid)
        join process using (upid)
        join (select extract_arg(arg_set_id, 'pid') tid, ts born from ftrace_event where name = 'sched_wakeup_new') using (tid)
        where state in ('R', 'R+') and dur >= 0 and thread.name in ('hog', 'victim', 'lock holder') and utid not in (
          select utid from (select utid, state, lag(state) over (partition by utid order by ts) was from thread_state)
          where state = 'Running' and was = 'S')
        group by tid)";
    const PerfettoView view = open_in_perfetto(
        path, {{"waits", waits}, {"calls", "select count(*) from slice where name = 'sys_futex' and dur >= 0"}});
    const RecordingFigures ours = figures_of(path);
    std::map<std::int32_t, std::int32_t> pids;
    for (const auto& row : rows_of({"sched", "-r", path, "--by", "thread"})) {
      if (!row.at("key").at("pid").is_null()) pids[row.at("key").at("tid")] = row.at("key").at("pid");
    }
    ASSERT_GE(view.answers.at("waits").size(), 3U);
    for (const std::string& row : view.answers.at("waits")) {
      const std::string tid = row.substr(0, row.find('|'));
      const auto figure = [&](const std::string& key) { return std::to_string(ours.values.at("/waits/" + tid + key)); };
      EXPECT_EQ(tid + "|" + figure("/count") + "|" + figure("/sum_ns") + "|" + std::to_string(pids[std::stoi(tid)]),
                row);
    }
    const auto calls = ours.values.find("/calls/futex/count");
    EXPECT_THAT(view.answers.at("calls"), ElementsAre(std::to_string(calls != ours.values.end() ? calls->second : 0)));
    EXPECT_EQ(ours.lost.total(), 0U);
  }
  EXPECT_THAT(succeeded({"sched", "-r", sample("perfetto/deflated.pftrace")}).err,
              ContainsRegex("left out [0-9]+ events of other tracepoints"));
}

TEST_F(PerfettoFiles, OverrunsAreCountedAsTheTraceProcessorDoes) {
  const std::string path = sample("perfetto/lossy.pftrace");
  const PerfettoView view =
      open_in_perfetto(path, {{"lost", "select sum(value) from stats where name = 'ftrace_cpu_overrun_delta'"}});
  EXPECT_THAT(view.answers.at("lost"),
              ElementsAre(testing::AllOf(std::to_string(figures_of(path).lost.total()), testing::Ne("0"))));
}

TEST_F(PerfettoFiles, MarkersBecomeTheSameSlicesAndCountersInEachViewersFile) {
  for (const auto& [name, endings] : std::map<std::string, Args>{{"perfetto/compact.pftrace", {".pftrace", ".json"}},
                                                                 {"ftrace/markers.txt", {".pftrace", ".txt"}}}) {
    const std::string path = sample(name);
    const PerfettoView judged = open_in_perfetto(path, marker_queries);
    ASSERT_EQ(judged.answers.at("slices").size(), 3U);
    for (const std::string& ending : endings) {
      const PerfettoView view = open_in_perfetto(converted(converted(path, ".wscope"), ending), marker_queries);
      EXPECT_EQ(view.answers, judged.answers) << name << " as " << ending;
      EXPECT_THAT(view.problems, testing::IsEmpty());
    }
  }
  const std::string paged = sample("ftrace/markers.dat");
  const PerfettoView text = open_in_perfetto(converted(paged, ".txt"), marker_queries);
  EXPECT_THAT(text.answers.at("slices"),
              ElementsAre(HasSubstr("drawFrame|3|"), HasSubstr("load|3|"), HasSubstr("take lock|3|")));
  EXPECT_EQ(json_of({"functions", "-r", converted(paged, ".dat")}).at("rows"),
            json_of({"functions", "-r", paged}).at("rows"));
}

using Markers = OtherToolsFiles;

TEST_F(Markers, AreSpansForWhyIn) {
  for (const std::string name : {"perfetto/compact.pftrace", "ftrace/markers.dat", "ftrace/dump.dmesg"}) {
    for (const std::string span : {"drawFrame", "load"}) {
      EXPECT_THAT(succeeded({"why", "-r", sample(name), "--in", span}).out,
                  ContainsRegex("In " + span + ", victim [^.]* lock holder"))
          << name;
    }
  }
  // Nothing in this file tells a timer from idleness.
  EXPECT_THAT(succeeded({"why", "-r", sample("ftrace/markers.dat"), "--in", "drawFrame"}).out,
              HasSubstr("lock holder was asleep"));
}

TEST_F(Markers, ASpanWhoseEndMayBeLostIsNotTimed) {
  const std::string path = saved(
      "a-7 [000] 1.000000: tracing_mark_write: E|7\n"
      "a-7 [000] 1.001000: tracing_mark_write: B|7|outer\n"
      "a-7 [000] 1.002000: tracing_mark_write: B|7|cut\n"
      "CPU:0 [LOST 1 EVENTS]\n"
      "a-7 [000] 2.000000: tracing_mark_write: E|7\n"
      "a-7 [000] 2.001000: 0: B|7|a|b\n"
      "a-7 [000] 2.002000: tracing_mark_write: S|7|fetch|1\n"
      "a-7 [000] 2.003000: print: tracing_mark_write: E\n"
      "b-8 [000] 2.007000: tracing_mark_write: F|7|fetch|1\n");
  std::map<std::string, std::uint64_t> totals;
  for (const auto& row : rows_of({"functions", "-r", path})) totals[row.at("key").at("function")] = row.at("sum_ns");
  EXPECT_EQ(totals, (decltype(totals){{"outer", 0}, {"cut", 0}, {"a|b", 2'000'000}, {"fetch", 5'000'000}}));
  EXPECT_THAT(succeeded({"functions", "-r", path}).err, HasSubstr("no slice stands for 2 markers"));
  EXPECT_THAT(succeeded({"replay", path}).out, Not(HasSubstr("function_call")));
}

TEST_F(Markers, RedactionLeavesNoNameOfTheirs) {
  for (const std::string ending : {".json", ".txt", ".pftrace", ".dat"}) {
    std::ifstream file(converted(sample("ftrace/markers.dat"), ending, {"--redact"}));
    EXPECT_THAT(std::string(std::istreambuf_iterator<char>(file), {}), Not(HasSubstr("drawFrame"))) << ending;
  }
}

using WrappedText = OtherToolsFiles;

TEST_F(WrappedText, HasTheFiguresOfTheTextAlone) {
  const std::string text = sample_bytes("ftrace/markers.txt");
  std::string packed(text.size(), '\0');
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(text.data()), text.size());
  packed.resize(size);
  const std::string viewer = "<!DOCTYPE html>\n<html><script>var a = '# tracer: nop', b = 'trace-data';" +
                             std::string(9 << 20, ' ') + "</script>\n";
  const std::string block = "  <script class=\"trace-data\" type=\"application/text\">\n";
  const std::map<std::string, std::string> forms{
      {"new page", viewer + block + "PROCESS DUMP\nUSER PID TID CMD\nroot 1 1 init\n  </script>\n" + block + text +
                       "  </script>\n" + block + "{\"traceEvents\": []}  </script>\n</html>\n"},
      {"old page", viewer + "<script>\n  var linuxPerfData = \"\\\n" + joined_lines(text, "\\n\\\n") +
                       " dummy-0000  [000] 0.0: 0: trace_event_clock_sync: parent_ts=0.0\\n\";\n</script></html>"},
      {"atrace -z", "capturing trace... done\nTRACE:\n" + packed},
      {"atrace -z through adb", joined_lines("TRACE:\n" + packed, "\r\n")},
      {"JSON", R"({"traceEvents": [], "systemTraceEvents" : )" + nlohmann::json(text).dump() + "}"},
      {"dmesg",
       "[    0.000000] Linux version\n" + sample_bytes("ftrace/dump.dmesg") + "[   99.000000] eth0: link up\n"},
      {"journal", "Jan 04 14:00:00 host kernel: " +
                      joined_lines(sample_bytes("ftrace/dump.dmesg"), "\nJan 04 14:00:00 host kernel: ") + "panic\n"}};
  const RecordingFigures plain = figures_of(saved(text));
  ASSERT_GT(plain.under("/waits").size(), 15U);
  for (const auto& [form, bytes] : forms) {
    const RecordingFigures read = figures_of(saved(bytes));
    EXPECT_EQ(read.under("/events"), plain.under("/events")) << form;
    // A dump cuts times to microseconds, which the trace file rounds.
    const bool is_dump = form == "dmesg" || form == "journal";
    for (const auto& [key, value] : plain.under("/waits")) {
      const std::uint64_t count = plain.values.at(key.substr(0, key.rfind('/')) + "/count");
      const double slack_ns = is_dump && key.ends_with("_ns") ? 1000.0 * static_cast<double>(count) : 0;
      EXPECT_NEAR(static_cast<double>(read.values.at(key)), static_cast<double>(value), slack_ns) << form << key;
    }
    EXPECT_EQ(read.lost.total(), 0U) << form;
  }
  const std::string& page = forms.at("new page");
  EXPECT_EQ(figures_of(saved(page.substr(0, page.size() - text.size() / 2))).lost[LossReason::truncated], 1U);
  EXPECT_EQ(figures_of(saved(forms.at("JSON").substr(0, text.size() / 2))).lost[LossReason::truncated], 1U);
}

TEST_F(WrappedText, WithOptionsFieldsIsTheSameBuffer) {
  const RecordingFigures plain = figures_of(sample("ftrace/markers.txt"));
  const RecordingFigures fields = figures_of(sample("ftrace/fields.txt"));
  EXPECT_EQ(fields.under("/waits"), plain.under("/waits"));
  EXPECT_EQ(fields.under("/calls"), plain.under("/calls"));
  EXPECT_EQ(fields.lost.total(), 0U);
}

TEST_F(WrappedText, APagesListOfThreadsGivesTheirProcesses) {
  const std::string block = "<script class=\"trace-data\" type=\"application/text\">\n";
  const std::string page = "<!DOCTYPE html>\n" + block +
                           "PROCESS DUMP\nUSER PID PPID VSZ\nroot 9 8 1\nUSER PID TID CMD\nu0 5 8 b\n</script>" +
                           block +
                           "a-7 [000] 1.000000: sched_wakeup: b:8 [120] CPU:000\n"
                           "a-7 [000] 1.001000: sched_switch: a:7 [120] S ==> b:8 [120]\n</script>";
  EXPECT_EQ(json_of({"sched", "-r", saved(page), "-p", "5"}).at("rows").at(0).at("sum_ns"), 1'000'000);
}

TEST_F(PerfettoFiles, DamageIsCountedAndTheRestIsRead) {
  const std::string whole = sample_bytes("perfetto/compact.pftrace");
  const std::uint64_t switches = figures_of(saved(whole)).values.at("/events/sched_switch");
  const RecordingFigures damaged = figures_of(saved(std::string(whole).replace(whole.size() / 2, 300, 300, '\xff')));
  EXPECT_GT(damaged.lost[LossReason::bad_record], 0U);
  EXPECT_GT(damaged.values.at("/events/sched_switch"), switches / 4);
  EXPECT_EQ(figures_of(saved(whole.substr(0, whole.size() - 5))).lost[LossReason::truncated], 1U);
}

using UnreadFormats = OtherToolsFiles;

TEST_F(UnreadFormats, AreNamedWithTheWayToConvertThem) {
  for (const auto& [start, told] : std::map<std::string, std::string>{
           {"2ELIFREP", "big-endian.*perf script"},
           {"PK\x03\x04", "zip archive.*unzip"},
           {std::string("go 1.21 trace\0\0\0", 16), "execution trace of Go.*go tool trace"},
           {"heap profile: 1: 2 [3: 4] @ heap/1048576\n", "old formats.*go tool pprof -proto"},
           {sample_bytes("perf/release-7.timehist"), "perf sched timehist.*perf.data"},
           {R"({"traceEvents": [{"ph": "X"}]})", "without the kernel's events"},
           {"<html><script id=\"viewer-data\" type=\"text/plain\">H4sI</script>", "trace2html.*html2trace"},
           {"[    0.000000] Linux version\n", "log of the kernel without a trace"}}) {
    EXPECT_THAT(refusal({"report", saved(start)}), ContainsRegex(told));
  }
}

}  // namespace
}  // namespace waitscope::test
