// The files that Perfetto opens, judged by its own trace processor.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "formats/write_trace.hpp"
#include "support/child.hpp"
#include "support/kernel.hpp"
#include "support/trace_processor.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;

/// Our own figures.
class WaitCounter final : public TimelineObserver {
 public:
  void on_event(const Event& event) override {
    totals.switches += std::holds_alternative<Switch>(event.payload) ? 1 : 0;
  }
  void on_wait(const Wait& wait) override {
    ++totals.waits[wait.task.tid].count;
    totals.waits[wait.task.tid].ns += static_cast<std::int64_t>(wait.end_ns - wait.start_ns);
  }
  void on_call(const Call& /*call*/) override { ++calls; }

  ScheduleTotals totals;
  std::int64_t calls = 0;
};

WaitCounter count_waits(const TraceBuilder& trace) {
  WaitCounter counter;
  Timeline timeline;
  timeline.add_observer(counter);
  trace.play(timeline);
  return counter;
}

/// The parameter is a file's ending.
class InPerfetto : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!has_trace_processor()) GTEST_SKIP() << trace_processor_missing;
  }

  PerfettoView view_of(const TraceBuilder& trace, const std::map<std::string, std::string>& queries = {},
                       const WriterOptions& options = {}) const {
    const WritableFormat& format = pick_format(file.string());
    const auto writer = format.open(file, options);
    Timeline timeline;
    timeline.add_observer(*writer, format.wants_causes);
    trace.play(timeline);
    const std::uint64_t size = writer->commit();
    EXPECT_EQ(size, file_size(file));
    if (GetParam() == ".json") {
      const Outcome parsed = run_program({"node", "-e", "JSON.parse(fs.readFileSync(process.argv[1]))", file});
      EXPECT_EQ(parsed.status, 0) << parsed.err;
    }
    return open_in_perfetto(file, queries);
  }

  static bool is_protobuf() { return GetParam() == ".pftrace"; }

  /// A query for the tid, name and length of each slice of a category, and these of its fields.
  static std::string slices(const std::string& category, const std::vector<std::string>& keys = {}) {
    std::string sql = "select tid, slice.name, dur";
    for (const std::string& key : keys) {
      sql += ", extract_arg(arg_set_id, '" + ((is_protobuf() ? "debug." : "args.") + key) + "')";
    }
    return sql + " from slice left join (select thread_track.id as track_id, tid from thread_track join thread " +
           "using (utid)) using (track_id) where category = '" + category + "' order by ts";
  }

  const std::string names =
      "select tid, thread.name, pid, process.name from thread join process using (upid) "
      "where tid between 1 and 9999 order by tid, utid";
  ScratchDir folder;
  std::filesystem::path file = folder / ("trace" + GetParam());
};

using SchedulesInPerfetto = InPerfetto;
using SlicesInPerfetto = InPerfetto;
INSTANTIATE_TEST_SUITE_P(Formats, SchedulesInPerfetto, testing::Values(".pftrace", ".json", ".json.gz", ".txt"));
INSTANTIATE_TEST_SUITE_P(Formats, SlicesInPerfetto, testing::Values(".pftrace", ".json"));

TEST_P(SchedulesInPerfetto, HaveOurSwitchesAndWaits) {
  // Long enough for several bundles and batches.
  const TraceBuilder trace =
      random_schedule({.seed = 7, .steps = GetParam() == ".json.gz" ? 12'000U : 3'000U, .stacks = true});
  const WaitCounter ours = count_waits(trace);
  const std::vector<JudgedEvent> events = judged_events(check_archive(archive_members_of(trace)));
  ASSERT_TRUE(totals_agree(totals_of(events, WaitsFrom::wakeup), ours.totals, 0));

  const PerfettoView view =
      view_of(trace, {{"calls", "select count(*), min(dur) >= 0 from slice where category = 'syscall'"}});
  EXPECT_THAT(view.problems, IsEmpty());
  if (GetParam() == ".txt") {
    // The kernel's layout has microseconds, and no sched_waking for a new thread.
    EXPECT_TRUE(totals_agree(view.totals, totals_of(events, WaitsFrom::waking), 1001));
  } else {
    EXPECT_TRUE(totals_agree(view.totals, totals_of(events, WaitsFrom::either), is_protobuf() ? 0 : 1));
    EXPECT_THAT(view.answers.at("calls"), ElementsAre(std::to_string(ours.calls) + "|1"));
  }
}

TEST_P(SlicesInPerfetto, HaveTheStackOfEachTimeOffTheCpu) {
  TraceBuilder trace;
  trace.add(0ms, trace.id_of(8), TaskFound{STATE_ASLEEP}).in("main;idle\n\"\xff");
  trace.run(7, 1ms).enter(7, 2ms, "read").sleep(7, 3ms).in("main;g;f;schedule_[k]").wake(7, 5ms).run(7, 7ms);
  trace.leave(7, 8ms).block(7, 9ms).in("libz.so+0x1a;schedule_[k]", StackCut::no_frame_pointer).wake(7, 11ms);
  trace.run(7, 11ms).sleep(7, 12ms).in("main;h").wake(7, 12'001us).run(7, 12'002us).sleep(7, 13ms).in("");
  trace.add(20ms, trace.id_of(7), Gap{});
  const PerfettoView view = view_of(
      trace, {{"slices", slices("off_cpu", {"stack", "cut"})},
              {"nested", "select depth from slice where category = 'wait'"},
              {"modules", "select distinct name from stack_profile_mapping order by 1"},
              {"samples",
               "with recursive path(id, text) as (select c.id, f.name from stack_profile_callsite c join "
               "stack_profile_frame f "
               "on f.id = frame_id where parent_id is null union all select c.id, text || ';' || f.name from path join "
               "stack_profile_callsite c on c.parent_id = path.id join stack_profile_frame f on f.id = frame_id) "
               "select tid, ts - 1000000000, text from perf_sample join thread using (utid) join path on path.id = "
               "callsite_id "
               "order by ts"}});
  EXPECT_THAT(view.problems, IsEmpty());
  EXPECT_THAT(view.answers.at("slices"),
              ElementsAre(testing::ContainsRegex(R"(off CPU in idle.*\|20000000\|main;idle)"),
                          testing::HasSubstr("|off CPU in f|4000000|main;g;f;schedule|"),
                          testing::HasSubstr("|off CPU|2000000|(cut);libz.so+0x1a;schedule|make the JIT keep")));
  EXPECT_THAT(view.answers.at("nested"), ElementsAre(is_protobuf() ? "1" : "2"));
  if (is_protobuf()) {
    EXPECT_THAT(view.answers.at("samples"),
                ElementsAre(testing::StartsWith("8|0|main;idle"), "7|3000000|main;g;f;schedule",
                            "7|9000000|(cut);libz.so+0x1a;schedule", "7|12000000|main;h", "7|13000000|(unknown)"));
    EXPECT_THAT(view.answers.at("modules"), IsSupersetOf({"/bin/app", "/lib/libz.so"}));
    return;
  }
  // Perfetto skips these two members.
  const std::string script = R"(const {stackFrames: frames, samples} = JSON.parse(fs.readFileSync(process.argv[1]));
      const path = id => (frames[id].parent ? path(frames[id].parent) + ';' : '') + frames[id].name;
      for (const s of samples) if (s.tid == 7) console.log(s.ts, s.weight, path(s.sf));)";
  EXPECT_EQ(run_program({"node", "-e", script, file}).out,
            "1003000 4000000 main;g;f;schedule\n1009000 2000000 (cut);libz.so+0x1a;schedule\n1012000 2000 main;h\n"
            "1013000 0 (unknown)\n");
}

TEST_P(SchedulesInPerfetto, StayWholeThroughExecsGapsAndEqualTimes) {
  const TraceBuilder trace =
      random_schedule({.steps = 3000, .equal_times = true, .execs = true, .stacks = true, .drop_percent = 3});
  const PerfettoView view = view_of(trace);
  EXPECT_THAT(view.problems, IsEmpty());
  EXPECT_GE(view.totals.switches, count_waits(trace).totals.switches);

  write_trace(trace, folder / ("again" + GetParam()));
  EXPECT_TRUE(read_text(file) == read_text(folder / ("again" + GetParam())));
}

TEST_P(SlicesInPerfetto, ShowStatesCausesAndQueues) {
  const Limit limit{"/shop", 20'000, 100'000};
  TraceBuilder trace(2);
  trace.header().machine.release = "3.10.0";
  trace.thread(7, "api", 7, "/shop").thread(8, "api worker", 7, "/shop").thread(9, "backup", 9, "/jobs");
  trace.run(9, 0ms).wake(7, 1ms, WakeKind::waking).wake(7, 2ms).wake(8, 3ms).migrate(8, 4ms, 0, 1).run(7, 10ms);
  trace.block(7, 11ms).run(9, 11ms + 250us).wake(7, 12ms).sleep(9, 12ms + 250us);
  trace.add(20ms, trace.id_of(7), Throttle{&limit}).run(7, 20ms, SWITCH_PREEMPTED, 7'000'000).exit(7, 21ms);
  const PerfettoView view =
      view_of(trace, {{"names", names},
                      {"states",
                       "select state, (dur + 500) / 1000 from thread_state join thread using (utid) where tid = 7 "
                       "and dur > 0 order by ts"},
                      {"waits", slices("wait", {"cause", "culprit", "culprit_cgroup", "throttled_by"})},
                      {"queues",
                       "select name, (ts - 1000000000) / 1000, value from counter join counter_track "
                       "on track_id = counter_track.id order by name, counter.id limit 5"}});

  EXPECT_THAT(view.problems, IsEmpty());
  EXPECT_THAT(view.answers.at("names"), ElementsAre("7|api|7|api", "8|api worker|7|api", "9|backup|9|backup"));
  EXPECT_THAT(view.answers.at("states"), ElementsAre("R|9000", "Running|1000", "D|1000", "R|8000", "Running|1000"));
  EXPECT_THAT(view.answers.at("waits"), ElementsAre("7|waiting for backup|8000000|other|backup|/jobs|NULL",
                                                    "9|waiting for api|1250000|other|api|/shop|NULL",
                                                    "7|throttled by /shop|8000000|throttled|NULL|NULL|/shop"));
  if (!is_protobuf()) {
    EXPECT_THAT(view.answers.at("queues"),
                ElementsAre("CPU 0 waiting|2000|1", "CPU 0 waiting|3000|2", "CPU 0 waiting|4000|1",
                            "CPU 0 waiting|10000|0", "CPU 0 waiting|10000|1"));
  }
}

TEST_P(SlicesInPerfetto, ShowCallsOfALogWithoutCpusOnTheWallClock) {
  const CallDetail path{.texts = {{.index = 0, .text = "/a \"b\"\xff"}}};
  const Syscall unlink = find_syscall(Abi::i386, "unlink").value_or(Syscall{});
  TraceBuilder trace;
  trace.header().facts = {.calls = true};
  trace.header().cpus.clear();
  trace.thread(7, "api").add(10us, trace.id_of(7), CallEnter{unlink, {0x1000}, &path});
  trace.add(12us + 500ns, trace.id_of(7), CallExit{unlink, -2});
  trace.enter(7, 20us, "pause").leave(7, 30us, -514).enter(7, 40us, "getpid").leave(7, 41us, 7);
  trace.enter(7, 50us, "syscall_900").leave(7, 52us, -38).enter(7, 60us, "exit_group");

  constexpr std::uint64_t since_1970_ns = 1'700'000'000'000'000'000;
  const WritableFormat& format = pick_format(file.string());
  const auto writer = format.open(file, {.slower_ns = 1000});
  Timeline timeline;
  timeline.add_observer(*writer);
  trace.header().start_ns += since_1970_ns;
  timeline.begin(trace.header());
  for (const Event& event : trace.events())
    timeline.event({event.time_ns + since_1970_ns, no_cpu, event.task, event.payload});
  timeline.end(trace.header().start_ns + 60'000);
  writer->commit();
  const PerfettoView view =
      open_in_perfetto(file, {{"names", names},
                              {"args", slices("syscall", {"args"})},
                              {"calls", slices("syscall", {"result", "errno", "interrupted", "file", "abi"})}});

  EXPECT_THAT(view.problems, IsEmpty());
  EXPECT_THAT(view.answers.at("names"), ElementsAre("7|api|7|api"));
  EXPECT_THAT(view.answers.at("args"), Contains(testing::StartsWith("7|unlink|2500|\"/a ")));
  EXPECT_THAT(view.answers.at("calls"), ElementsAre("7|unlink|2500|-2|ENOENT|NULL|/a \"b\"\xef\xbf\xbd|i386",
                                                    "7|pause|10000|-514|ERESTARTNOHAND|1|NULL|NULL",
                                                    "7|syscall_900|2000|-38|ENOSYS|NULL|NULL|NULL"));
}

TEST_P(SlicesInPerfetto, FollowForksExecsAndAwkwardNames) {
  const std::vector<std::string> awkward{"a \"b\"", "x prev_pid=1", "#1", "</script>", "caf\xc3\xa9 \xe2\x82\xac"};
  TraceBuilder trace;
  trace.thread(7, "shell").run(7, 0us).thread(8, "shell").wake(8, 10us, WakeKind::wakeup_new).run(8, 20us);
  trace.thread(9, "shell", 8).wake(9, 30us, WakeKind::wakeup_new).enter(8, 35us, "pause").run(9, 40us);
  trace.enter(9, 50us, "execve").run(8, 60us).leave(8, 65us, -514).exit(8, 70us).run(9, 80us);
  trace.change_tid(9, 8, 90us).thread(8, "make").leave(8, 100us).enter(8, 110us, "getpid").leave(8, 120us);
  auto now = 200us;
  std::int32_t tid = 20;
  for (const std::string& name : awkward) trace.thread(tid, name).run(tid, now += 10us), ++tid;
  for (const char* name : {"a\nb\\\x01", "\xff\xe2\x80\xae\xe2\x82", "-1 [0] 1.0: x:", ""}) {
    trace.thread(tid, name).run(tid, now += 10us), ++tid;
  }
  trace.run(7, 5ms).run(27, 6ms).run(25, 8ms).run(26, 10ms).run(7, 12ms);
  const PerfettoView view = view_of(trace, {{"names", names}, {"calls", slices("syscall")}});

  EXPECT_THAT(view.problems, IsEmpty());
  EXPECT_TRUE(totals_agree(view.totals, {count_waits(trace).totals.switches + 1, {{7, {2, 10'980'000}}}}, 1));
  SqlRows expected{"7|shell|7|shell", "8|make|8|make", "9|shell|8|make"};
  for (std::size_t i = 0; i < awkward.size(); ++i) {
    const std::string thread = std::to_string(20 + i) + "|" + awkward[i];
    expected.push_back(thread + "|" + thread);
  }
  EXPECT_THAT(view.answers.at("names"), IsSupersetOf(expected));
  EXPECT_THAT(view.answers.at("names"), testing::SizeIs(12));
  EXPECT_THAT(view.answers.at("calls"), ElementsAre("8|pause|30000", "9|execve|50000", "8|getpid|10000"));
}

TEST_P(SlicesInPerfetto, ShowTracepointsAndLosses) {
  const EventType format{.system = "irq",
                         .name = "softirq_entry",
                         .text =
                             "name: softirq_entry\nID: 9\nformat:\n"
                             "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
                             "\tfield:unsigned int vec;\toffset:8;\tsize:4;\tsigned:0;\n\n"
                             "print fmt: \"vec=%u\", REC->vec\n"};
  const std::array<std::uint32_t, 3> record{9, 0, 3};
  const TypedEvent softirq{&format, std::as_bytes(std::span(record))};
  TraceBuilder trace;
  trace.add(5us, idle_task, softirq).run(7, 10us).add(20us, trace.id_of(7), softirq);
  trace.add(30us, no_task, Loss{LossReason::ring_full, 42}).sleep(7, 40us);
  const std::string generic =
      "select tid, raw.name, 0, extract_arg(raw.arg_set_id, 'vec') from raw join thread using (utid) "
      "where raw.name like 'soft%' order by ts";
  const PerfettoView view =
      view_of(trace, {{"events", is_protobuf() ? generic : slices("irq", {"vec"})},
                      {"overruns", "select value from stats where name = 'ftrace_cpu_overrun_delta'"},
                      {"lost", slices("loss", {"count"})}});

  EXPECT_THAT(view.answers.at("events"), ElementsAre(testing::EndsWith("|softirq_entry|0|3"), "7|softirq_entry|0|3"));
  EXPECT_THAT(view.answers.at("lost"), ElementsAre("NULL|lost: ring_full|0|42"));
  if (is_protobuf()) {
    EXPECT_THAT(view.problems, ElementsAre("ftrace_cpu_has_data_loss|1"));
    EXPECT_THAT(view.answers.at("overruns"), ElementsAre("42"));
  }
}

TEST(GzippedChromeTrace, HoldsThePlainOne) {
  const TraceBuilder trace = random_schedule({.steps = 20'000});
  const ScratchDir folder;
  write_trace(trace, folder / "trace.json");
  write_trace(trace, folder / "trace.json.gz");
  const Outcome unpacked = run_program({"gzip", "-dc", folder / "trace.json.gz"});
  EXPECT_EQ(unpacked.status, 0) << unpacked.err;
  EXPECT_TRUE(unpacked.out == read_text(folder / "trace.json"));
}

}  // namespace
}  // namespace waitscope::test
