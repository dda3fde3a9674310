// convert, replay and --read, run as a user runs them, on recordings of known scenarios.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "base/text.hpp"
#include "cli/outputs/trace_outputs.hpp"
#include "formats/readers.hpp"
#include "model/owner_table.hpp"
#include "support/archive_rules.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/trace_builder.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// api waits 40 ms behind backup, and later is blocked for 30 ms in an fsync.
TraceBuilder noisy_neighbour() {
  TraceBuilder trace(2);
  trace.thread(7, "api", 7, "/shop.slice/api.service").thread(9, "backup", 9, "/backup.service");
  trace.wake(9, 1ms)
      .run(9, 1ms + 5us)
      .wake(7, 10ms)
      .run(7, 50ms, SWITCH_SLEEPING)
      .enter(7, 60ms, "fsync", {3})
      .block(7, 61ms);
  trace.wake(7, 91ms).run(7, 92ms).leave(7, 93ms, -5).sleep(7, 100ms);
  return trace;
}

std::ptrdiff_t line_count(const std::string& text) { return std::ranges::count(text, '\n'); }

class Recordings : public testing::Test {
 protected:
  Recordings() { save(noisy_neighbour(), "in.wscope"); }

  void save(const TraceBuilder& trace, const std::string& name) const {
    TraceOutputs outputs({{folder / name, &pick_format(name)}}, {});
    trace.play(outputs);
    outputs.commit();
    outputs.throw_if_failed();
  }

  static Args command(std::string_view line) {
    const auto words = split(line, " ");
    return waitscope_command({words.begin(), words.end()});
  }

  Outcome attempt(std::string_view line, const std::function<void()>& before_exec = {}) const {
    return run_program(command(line), [&] {
      current_path(folder.path());
      if (before_exec) before_exec();
    });
  }

  std::string output_of(std::string_view line) const {
    const Outcome outcome = attempt(line);
    EXPECT_EQ(outcome.status, 0) << line << "\n" << outcome.err;
    return outcome.out;
  }

  void expect_refusal(std::string_view line, int status, const std::string& words) const {
    const Outcome outcome = attempt(line);
    EXPECT_EQ(outcome.status, status) << line;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr(words), HasSubstr("\nhint: "))) << line;
  }

  std::ptrdiff_t file_count() const { return std::distance(std::filesystem::directory_iterator(folder.path()), {}); }

  ScratchDir folder;
};

TEST_F(Recordings, SchedGivesTheCauseInOneSummary) {
  EXPECT_THAT(output_of("sched -r in.wscope -p 7"),
              testing::ContainsRegex(R"(backup \(/backup.service\)\s+held the CPU)"));
  const std::string json = output_of("sched -r in.wscope -f json --cgroup /sys/fs/cgroup/cpu,cpuacct/shop.slice/");
  EXPECT_EQ(line_count(json), 1);
  EXPECT_THAT(json, AllOf(HasSubstr(R"("sum_ns": 41000000)"), HasSubstr(R"("other": 40000000)")));
}

TEST_F(Recordings, TablesTakeSlicesIntervalsAndSlowSpans) {
  EXPECT_THAT(output_of("sched -r in.wscope -f json -t 7 --from 70ms --to 95ms"),
              AllOf(HasSubstr(R"("sum_ns": 1000000,)"), HasSubstr(R"("duration_ns": 25000000)")));
  EXPECT_THAT(attempt("syscalls -r in.wscope --from 70ms").err, HasSubstr("fsync, returned 23 ms later"));
  EXPECT_EQ(attempt("sched -r in.wscope --from 70ms").err, "");
  EXPECT_EQ(line_count(output_of("sched -r in.wscope -f json -i 30ms")), 5);
  EXPECT_EQ(line_count(output_of("sched -r in.wscope -f json --slower 2ms")), 2);
  EXPECT_THAT(output_of("syscalls -r in.wscope --slower 10ms"), HasSubstr("EIO  33 ms: blocked 30 ms"));
  EXPECT_THAT(output_of("syscalls -r in.wscope -f json"), HasSubstr(R"("blocked": 30000000)"));
}

TEST_F(Recordings, AWaitThatReachesPastEitherEndOfASliceIsNoAllClear) {
  for (const std::string slice : {"--from 20ms", "--to 45ms", "--from 20ms --to 45ms"}) {
    for (const std::string line : {"report in.wscope ", "sched -r in.wscope "}) {
      EXPECT_THAT(output_of(line + slice), AllOf(testing::ContainsRegex("(^|\n)api [^\n]*waited [23][05] ms for a CPU"),
                                                 HasSubstr("(/backup.service) held the CPU longest")))
          << line << slice;
    }
  }
  EXPECT_THAT(output_of("report in.wscope --to 45ms"), HasSubstr("pending: api 7 for 35 ms on CPU 0"));
  EXPECT_THAT(output_of("sched -r in.wscope -t 7 --from 49ms --to 60ms"),
              HasSubstr("1 ms of waiting for a CPU in 11 ms"));
}

TEST_F(Recordings, APartOfACommandIsNotTakenForTheWhole) {
  TraceBuilder trace = noisy_neighbour();
  trace.header().scope.command = {"make"};
  save(trace, "make.wscope");
  EXPECT_THAT(output_of("report make.wscope"), HasSubstr("make took 100 ms. Its threads ran"));
  EXPECT_THAT(output_of("report make.wscope --comm api"),
              AllOf(HasSubstr("make took 100 ms.\napi "), Not(HasSubstr("make waited"))));
  output_of("convert make.wscope --to 60ms -o part.wscope");
  EXPECT_THAT(output_of("report part.wscope"), HasSubstr("The trace of make lasts 60 ms."));
  EXPECT_THAT(output_of("report part.wscope --baseline make.wscope -f json"),
              Not(HasSubstr(R"("subject": "command")")));
}

TEST_F(Recordings, ReportGivesTheAnswerThenTheEvidenceInEachForm) {
  const std::string text = output_of("report in.wscope -o - -o out.json -o out.csv");
  EXPECT_TRUE(text.starts_with("api in /shop.slice/api.service waited 41 ms")) << text;
  EXPECT_THAT(text, AllOf(testing::ContainsRegex("0.010000 s +api +7 +40 ms +0 +backup 40 ms"),
                          testing::ContainsRegex("fsync +1 +1 +33 ms +33 ms +33 ms +33 ms"), HasSubstr("lost: none")));
  for (const std::string_view line : split(text, "\n")) EXPECT_LE(line.size(), 100) << line;
  EXPECT_THAT(read_text(folder / "out.json"),
              AllOf(HasSubstr(R"({"schema": 1, "kind": "report")"), HasSubstr(R"([{"start_ns": 10000000,)")));
  EXPECT_THAT(read_text(folder / "out.csv"),
              HasSubstr("\nsyscall,,,,,,fsync,,1,33000000,33000000,33000000,33000000,1,"));
  EXPECT_THAT(output_of("report in.wscope -f json -t 7 --from 70ms"), HasSubstr(R"([{"start_ns": 91000000,)"));
  const auto from_stdin = [] { dup2(open("in.wscope", O_RDONLY | O_CLOEXEC), STDIN_FILENO); };
  EXPECT_THAT(attempt("report -", from_stdin).out, HasSubstr("backup 40 ms"));
}

TEST_F(Recordings, ReportShowsNoFigureThatTheFileLacksAndNoFormula) {
  TraceBuilder log;
  log.header().facts = {.calls = true, .times = false};
  save(log.enter(7, 1ms, "read").leave(7, 2ms), "log.wscope");
  EXPECT_THAT(output_of("report log.wscope"), AllOf(HasSubstr("no durations"), Not(HasSubstr(" ms"))));
  EXPECT_THAT(output_of("report log.wscope -f json"),
              AllOf(HasSubstr(R"("duration_ns": null)"), HasSubstr(R"("worst_waits": null)"),
                    HasSubstr(R"("count": 1, "sum_ns": null)")));

  TraceBuilder hostile;
  hostile.thread(7, "api").thread(9, "=1+1").run(9, 0ms).wake(7, 0ms).run(7, 99ms, SWITCH_SLEEPING);
  save(hostile, "=.wscope");
  for (const char* line : {"report =.wscope -f csv", "report =.wscope --baseline in.wscope -f csv"}) {
    EXPECT_THAT(output_of(line), AllOf(HasSubstr(",'=1+1,"), Not(HasSubstr(",=")), Not(HasSubstr(",\"="))));
  }
}

TEST_F(Recordings, ReportComparesWithABaselineAndReplacesNeither) {
  TraceBuilder calm(2);
  save(calm.thread(70, "api").wake(70, 10ms).run(70, 11ms).sleep(70, 100ms), "calm.wscope");
  EXPECT_THAT(output_of("report in.wscope --baseline calm.wscope"), HasSubstr("Why: time behind backup went from 0 s"));
  EXPECT_THAT(output_of("report in.wscope --baseline calm.wscope -f json"),
              HasSubstr(R"("name": "api", "measure": "waiting_ns_per_s", "before": 10000000, "after": 410000000)"));
  EXPECT_THAT(output_of("report in.wscope --baseline in.wscope"), HasSubstr("nothing changed"));
  expect_refusal("report in.wscope -f json -o in.wscope", 2, "is being read");
  expect_refusal("report in.wscope --baseline calm.wscope -f json -o ./calm.wscope", 2, "is being read");
  EXPECT_THAT(output_of("report in.wscope --baseline calm.wscope -f html"),
              AllOf(testing::StartsWith("<!DOCTYPE html>"), HasSubstr("time behind backup went from 0 s")));
  expect_refusal("report in.wscope calm.wscope", 2, "--baseline");
  expect_refusal("report in.wscope -o out.pdf", 2, "cannot tell");
  expect_refusal("report", 2, "no recording");
}

TEST_F(Recordings, WhatTheFileCannotTellIsAnErrorNotAnEmptyTable) {
  TraceBuilder bare;
  bare.header().facts = {.switches = true, .wakeups = true};
  save(bare.run(7, 1ms), "bare.wscope");
  TraceBuilder scoped;
  scoped.header().facts.switches = false;
  const Task outsider{.id = 50, .tid = 50, .pid = 50, .comm = "outsider", .in_scope = false};
  save(scoped.add(0ms, outsider.id, TaskUpdate{&outsider}), "scoped.wscope");
  write_text(folder / "notes.wscope", "not a recording at all\n");

  expect_refusal("syscalls -r bare.wscope", 1, "has no syscalls");
  expect_refusal("sched -r bare.wscope -p 7", 1, "which process");
  expect_refusal("sched -r bare.wscope --cgroup /a", 1, "which cgroup");
  expect_refusal("sched -r scoped.wscope", 1, "has no scheduler events");
  expect_refusal("syscalls -r scoped.wscope -p 50", 1, "leaves these threads out");
  expect_refusal("sched -r in.wscope -p 1", 1, "has no process 1");
  expect_refusal("sched -r in.wscope -p 7 --comm backup", 1, "matches all the scope flags");
  expect_refusal("sched -r in.wscope --comm bakup", 1, "did you mean backup?");
  expect_refusal("sched -r in.wscope --cgroup api.service", 1, "did you mean /shop.slice/api.service?");
  expect_refusal("sched -r in.wscope -C 2", 1, "its CPUs are 0-1");
  expect_refusal("sched -r missing.wscope", 1, "missing.wscope");
  expect_refusal("convert notes.wscope -o out.txt", 1, "notes.wscope");
  expect_refusal("convert in.wscope --from 1h -o out.txt", 1, "waitscope: ");
  expect_refusal("convert in.wscope -p 1 -o out.txt", 1, "has no process 1");
  EXPECT_FALSE(exists(folder / "out.txt"));
}

TEST_F(Recordings, WhatItsOwnScopeLeftOutIsNoted) {
  TraceBuilder trace = noisy_neighbour();
  trace.header().scope = {.cpus = {0}, .syscalls = {*find_syscall(Abi::x86_64, "fsync")}};
  const Task outsider{.id = 50, .tid = 50, .pid = 50, .comm = "outsider", .in_scope = false};
  save(trace.add(100ms, outsider.id, TaskUpdate{&outsider}), "narrow.wscope");
  EXPECT_THAT(output_of("report narrow.wscope"),
              AllOf(HasSubstr("only the calls that --syscall named: fsync"), HasSubstr("with -C 0,")));
  EXPECT_THAT(attempt("syscalls -r narrow.wscope -C 0 --syscall read,fsync").err, HasSubstr("only the calls"));
  EXPECT_THAT(attempt("sched -r narrow.wscope -C 0,1").err, HasSubstr("with -C 0,"));
  EXPECT_THAT(attempt("sched -r narrow.wscope -C 0 --comm api,outsider").err,
              HasSubstr("leaves out the thread named 'outsider'"));
  EXPECT_EQ(attempt("sched -r narrow.wscope -C 0 --comm api").err, "");
}

TEST_F(Recordings, ANarrowerRecordingKeepsNoStackFromOutsideItsScope) {
  TraceBuilder trace;
  save(trace.run(7, 1ms).sleep(7, 2ms).in("main;ours").run(8, 3ms).sleep(8, 4ms).in("main;theirs"), "both.wscope");
  output_of("convert both.wscope -p 7 -o one.wscope");
  EXPECT_THAT(output_of("replay both.wscope"), HasSubstr("theirs"));
  EXPECT_THAT(output_of("replay one.wscope"), AllOf(HasSubstr("ours"), Not(HasSubstr("theirs"))));
}

TEST_F(Recordings, ThreadsThatAPidCannotSelectAreNoted) {
  write_text(folder / "files.strace", "7 execve(\"/a\", [], NULL) = 0 <0.1>\n8 access(\"/b\", F_OK) = 0 <0.1>\n");
  EXPECT_THAT(attempt("syscalls -r files.strace -p 7").err, HasSubstr("process of 1 of its threads"));
  EXPECT_THAT(attempt("syscalls -r files.strace -t 7").err, Not(HasSubstr("of its threads")));
}

TEST_F(Recordings, TwoDashesEndTheFlagsWhereNoCommandIsRun) {
  copy_file(folder / "in.wscope", folder / "-x");
  EXPECT_THAT(output_of("report --top 1 -- -x"), HasSubstr("backup 40 ms"));
  expect_refusal("replay -- missing", 1, "missing");
  expect_refusal("report in.wscope -- -x", 2, "unexpected argument");
  for (const std::string name : {"doctor", "serve", "top"}) expect_refusal(name + " -- true", 2, "command");
}

TEST_F(Recordings, AStraceLogShowsOnlyWhatItTells) {
  write_text(folder / "timed",
             "1700000000.5 open(\"/a\", O_RDONLY) = 3 <0.25>\n"
             "1700000001.0 read(3, 0x1, 1) = ? ERESTARTSYS (To be restarted) <0.5>\n");
  write_text(folder / "bare", "close(3) = 0\n");
  output_of("convert timed -o timed.json");
  EXPECT_THAT(read_text(folder / "timed.json"),
              AllOf(HasSubstr(R"("ts":500000.000,"dur":500000.000)"), HasSubstr(R"("args":"3</a>, 0x1, 1")"),
                    HasSubstr(R"("errno":"ERESTARTSYS","interrupted":true,"file":"/a")")));
  output_of("convert bare -o bare.json -o bare.wscope");
  EXPECT_THAT(read_text(folder / "bare.json"), AllOf(HasSubstr(R"("name":"close")"), testing::Not(HasSubstr("dur"))));
  EXPECT_THAT(output_of("syscalls -r bare.wscope -f json"),
              AllOf(HasSubstr(R"("duration_ns": null)"), HasSubstr(R"("count": 1, "sum_ns": null)")));
  expect_refusal("syscalls -r bare --slower 1ms", 1, "has no durations");
  expect_refusal("convert bare --slower 1ms -o out.json", 1, "has no durations");
  expect_refusal("convert bare -o out.dat", 1, "has no durations");
  EXPECT_THAT(output_of("replay bare -f json"), HasSubstr(R"("cpu": null, "timestamp": null)"));
  EXPECT_THAT(output_of("replay timed -f json"), HasSubstr(R"("cpu": null, "timestamp": 1700000000500000000)"));
  expect_refusal("syscalls -r timed -C 0", 1, "which CPU");
  expect_refusal("sched -r timed", 1, "has no scheduler events");
}

TEST_F(Recordings, WhatAFileLacksIsSaidOnce) {
  write_text(folder / "bare", "close(3) = 0\n");
  write_text(folder / "unwoken",
             "a-7 [000] ..... 1.000000: sys_enter: NR 3 (3, 0, 0, 0, 0, 0)\n"
             "a-7 [000] ..... 1.000100: sys_exit: NR 3 = 0\n"
             "a-7 [000] ..... 1.001000: sched_switch: prev_comm=a prev_pid=7 prev_prio=120 prev_state=R ==> "
             "next_comm=b next_pid=8 next_prio=120\n");
  for (const auto& [file, lack] : {std::pair{"bare", "-T"}, std::pair{"unwoken", "no wakeups"}}) {
    for (const std::string line : {"report ", "syscalls -r ", "syscalls -f json -r ", "convert -o out.json "}) {
      const Outcome outcome = attempt(line + file);
      const std::string text = outcome.out + outcome.err;
      EXPECT_THAT(text, HasSubstr(lack)) << line;
      EXPECT_EQ(text.find(lack), text.rfind(lack)) << line << text;
    }
  }
}

TEST_F(Recordings, ConvertWritesEveryFormatAtOnce) {
  std::string line = "convert in.wscope";
  for (const WritableFormat& format : writable_formats()) line += " -o out" + std::string(format.endings.front());
  const Outcome outcome = attempt(line);

  EXPECT_THAT(outcome.err, HasSubstr("converted 10 events, lost none"));
  EXPECT_EQ(file_count(), 1 + std::ssize(writable_formats()));
  EXPECT_EQ(check_archive(folder / "out.tar.gz").count("sched_switch"), 5U);
  EXPECT_EQ(output_of("sched -f json -r out.wscope"), output_of("sched -f json -r in.wscope"));
  EXPECT_EQ(output_of("convert in.wscope -f text -o -"), read_text(folder / "out.txt"));
}

TEST_F(Recordings, PodsContainersAndUnitsAreFoundByTheNamesInTheFile) {
  const OwnedCgroup pod{"/kubepods/pod" + std::string(32, 'a'), {"shop", "web"}};
  const OwnedCgroup app{pod.path + "/" + std::string(64, 'b'), {"shop", "web", "frontend"}};
  const OwnedCgroup twin{"/kubepods/pod" + std::string(32, 'c'), {"test", "web"}};
  TraceBuilder trace;
  trace.add(0ms, no_task, OwnerUpdate{&pod}).add(0ms, no_task, OwnerUpdate{&twin});
  trace.thread(7, "api", 7, app.path).thread(8, "pause", 8, pod.path + "/" + std::string(64, 'd'));
  trace.thread(9, "twin", 9, twin.path).thread(10, "backup", 10, "/system.slice/backup.service");
  trace.add(1ms, no_task, OwnerUpdate{&app});
  for (const int tid : {7, 8, 9, 10})
    trace.wake(tid, tid * 10ms).run(tid, tid * 10ms + 1ms).sleep(tid, tid * 10ms + 2ms);
  save(trace, "pods.wscope");
  const auto comms = [&](const std::string& arguments) {
    std::set<std::string> names;
    for (const ReportRow& row : parse_trace(output_of("sched -f json -r " + arguments)).summary.rows)
      names.insert(row.key.comm);
    return names;
  };
  using testing::ElementsAre;

  EXPECT_THAT(comms("pods.wscope --pod shop/web"), ElementsAre("api", "pause"));
  EXPECT_THAT(comms("pods.wscope --container frontend"), ElementsAre("api"));
  EXPECT_THAT(comms("pods.wscope --container containerd://bbbbbb --from 50ms"), ElementsAre("api"));
  EXPECT_THAT(comms("pods.wscope --unit backup"), ElementsAre("backup"));
  expect_refusal("sched -r pods.wscope --pod web", 1, "could mean shop/web or test/web");
  expect_refusal("sched -r pods.wscope --container frontned", 1, "did you mean shop/web/frontend?");
  expect_refusal("sched -r pods.wscope --pod a/b/c", 2, "[NAMESPACE/]NAME");
  expect_refusal("sched -r pods.wscope --unit *.service", 2, "has a * within");

  output_of("convert pods.wscope --container frontend -o narrow.wscope");
  EXPECT_THAT(comms("narrow.wscope"), ElementsAre("api"));
  output_of("convert pods.wscope --pod shop/web -o shop.wscope");
  EXPECT_THAT(comms("shop.wscope --pod web"), ElementsAre("api", "pause")) << "its namesake is out of scope";
  output_of("convert pods.wscope --pod shop/web --container frontend --redact -o hidden.wscope");
  EXPECT_EQ(comms("hidden.wscope").size(), 1U);
  struct : EventSink {
    void begin(const StreamHeader& header) override { scope = header.scope; }
    void event(const Event& /*event*/) override {}
    void end(std::uint64_t /*end_ns*/) override {}
    Scope scope;
  } hidden;
  read_recording(folder / "hidden.wscope", hidden, {});
  EXPECT_THAT(hidden.scope.pods, ElementsAre(Not(testing::ContainsRegex("shop|web"))));
  EXPECT_THAT(hidden.scope.containers, ElementsAre(Not(HasSubstr("frontend"))));
}

TEST_F(Recordings, ConvertKeepsTheScopeAndRedacts) {
  output_of("convert in.wscope --comm api --redact -o out.wscope -o out.txt");
  const std::string json = output_of("sched -r out.wscope -f json --by none");
  EXPECT_THAT(json, HasSubstr(R"("sum_ns": 41000000)"));
  EXPECT_THAT(json + read_text(folder / "out.txt"), AllOf(Not(HasSubstr("api")), Not(HasSubstr("backup"))));
}

TEST_F(Recordings, AnOutputIsNeverItsInputOrAnotherOutput) {
  const std::string before = read_text(folder / "in.wscope");
  create_symlink("in.wscope", folder / "soft.txt");
  create_hard_link(folder / "in.wscope", folder / "hard.txt");
  create_symlink("new.txt", folder / "dangling.txt");
  for (const char* line : {"convert in.wscope -o ./in.wscope", "convert in.wscope -o soft.txt",
                           "convert soft.txt -o hard.txt", "sched -r in.wscope -o hard.txt"}) {
    expect_refusal(line, 2, "is the recording that is being read");
  }
  const auto redirect = [](int flags, int fd) { return [=] { dup2(open("in.wscope", flags), fd); }; };
  EXPECT_EQ(attempt("replay in.wscope", redirect(O_WRONLY | O_APPEND, STDOUT_FILENO)).status, 2);
  EXPECT_EQ(attempt("convert - -o in.wscope", redirect(O_RDONLY, STDIN_FILENO)).status, 2);
  expect_refusal("convert in.wscope -o new.txt -o dangling.txt", 2, "given twice");
  expect_refusal("convert in.wscope -f text -o - -o /dev/stdout", 2, "given twice");
  EXPECT_EQ(read_text(folder / "in.wscope"), before);
}

TEST_F(Recordings, AnOutputThatFailsMidwayDoesNotCostTheOthers) {
  save(random_schedule({.steps = 10'000}), "long.wscope");
  const Outcome outcome = attempt("convert long.wscope -o big.txt -o small.wscope", [] {
    const rlimit limit{400'000, 400'000};
    setrlimit(RLIMIT_FSIZE, &limit);
  });
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write big.txt"));
  EXPECT_FALSE(exists(folder / "big.txt"));
  EXPECT_EQ(output_of("replay small.wscope"), output_of("replay long.wscope"));
}

TEST_F(Recordings, AnInterruptedConversionLeavesNoFile) {
  save(random_schedule({.steps = 10'000}), "long.wscope");
  write_text(folder / "old.txt", "precious");
  // The pipe fills, which holds the conversion until the signal has come.
  Child child(command("convert long.wscope -f text -o - -o old.txt -o new.txt"), [&] { current_path(folder.path()); });
  child.read_line();
  child.signal(SIGINT);

  EXPECT_EQ(child.wait().status, -SIGINT);
  EXPECT_EQ(read_text(folder / "old.txt"), "precious");
  EXPECT_EQ(file_count(), 3);
}

TEST_F(Recordings, ReplayFiltersSlicesAndScopes) {
  EXPECT_EQ(output_of("replay in.wscope --filter EIO --filter fsync(3)"),
            "cpus=2\n"
            "             api-7     [000]     1.060000: sys_enter:            NR 74 (3, 0, 0, 0, 0, 0) fsync(3)\n"
            "             api-7     [000]     1.093000: sys_exit:             NR 74 = -5 fsync: -1 EIO\n");
  EXPECT_EQ(output_of("replay in.wscope --from 40ms --to 55ms -f json"),
            R"({"task": "backup-9", "cpu": 0, "timestamp": 1050000000, "event": "sched_switch", )"
            R"("info": "backup:9 [120] S ==> api:7 [120]"})"
            "\n");
  EXPECT_EQ(line_count(output_of("replay in.wscope --comm backup -f json")), 4);
  EXPECT_EQ(output_of("replay in.wscope -C 1"), "cpus=2\n");
}

TEST_F(Recordings, ReplayTakesTheNewestDefaultRecording) {
  expect_refusal("replay", 1, "waitscope record");
  save(noisy_neighbour(), "waitscope-20260101-010000.wscope");
  save(TraceBuilder().run(3, 1ms), "waitscope-20260101-013000.wscope");
  // The clocks have gone back.
  const auto older = folder / "waitscope-20260101-013000.wscope";
  last_write_time(older, last_write_time(older) - 30min);
  EXPECT_EQ(output_of("replay"), output_of("replay in.wscope"));
}

TEST_F(Recordings, AClosedPipeEndsAReplayQuietly) {
  save(random_schedule({.steps = 10'000}), "long.wscope");
  Child child(command("replay long.wscope"), [&] { current_path(folder.path()); });
  child.read_line();
  child.close_output();
  const Outcome outcome = child.wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
}

TEST_F(Recordings, ACutFileOpensAndSaysSo) {
  resize_file(folder / "in.wscope", file_size(folder / "in.wscope") - 1);
  EXPECT_THAT(output_of("sched -r in.wscope"), HasSubstr("truncated"));
  EXPECT_THAT(attempt("replay in.wscope").err, HasSubstr("truncated"));
}

}  // namespace
}  // namespace waitscope::test
