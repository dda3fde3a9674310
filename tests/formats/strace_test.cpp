#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>

#include "abi/call_text.hpp"
#include "base/text.hpp"
#include "formats/readers.hpp"
#include "formats/strace/step.hpp"
#include "support/child.hpp"
#include "support/error_of.hpp"
#include "support/expected_figures.hpp"
#include "support/paths.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test::strace_logs {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// What a timeline makes of a log, with an entry in each list for each call, in the order in which they end.
struct Log : TimelineObserver {
  explicit Log(const std::string& text, const std::string& name = "log") {
    const ScratchDir folder;
    std::ofstream(folder / name) << text;
    Timeline timeline;
    timeline.add_observer(*this);
    notes = read_recording(folder / name, timeline).notes;
    header = timeline.header();
    lost = timeline.lost();
  }

  void on_event(const Event& event) override { EXPECT_LE(std::exchange(now_ns, event.time_ns), event.time_ns); }
  void on_task_gone(const Task& task) override { gone.emplace_back(task.tid, calls.size()); }
  void on_call(const Call& call) override {
    const CallView view{call.entry.call, call.entry.args, call.entry.detail, call.result};
    append_call(calls.emplace_back(), view);
    files.emplace_back(main_file(view));
    const Task& task = call.task;
    threads.push_back(
        fmt::format("{} {}/{}", task.comm, shown_pid(task.pid).value_or(0), shown_pid(task.tid).value_or(0)));
    spans.emplace_back(call.start_ns, call.end_ns - call.start_ns);
    abis.push_back(call.entry.call.abi);
  }

  using Span = std::pair<std::uint64_t, std::uint64_t>;  // start and length
  std::vector<std::string> calls, files, threads, notes;
  std::vector<Span> spans;
  std::vector<Abi> abis;
  std::vector<std::pair<std::int32_t, std::size_t>> gone;  // each tid, and the calls that had ended by then
  StreamHeader header;
  Losses lost;
  std::uint64_t now_ns = 0;
};

constexpr std::uint64_t second = 1'000'000'000;

TEST(StraceLog, SamplesGiveTheirFigures) {
  const std::filesystem::path samples = source_dir() / "tests/formats/samples";
  for (const std::string name : {"f-ttt-T", "no-times", "one-thread", "stderr-tt-y"}) {
    expect_figures(samples / (name + ".strace.zst"), samples / "expected" / (name + ".strace.json"));
  }
}

TEST(StraceLog, NamesAStrayMark) {
  const std::string line = "12 1700000000.000001 close(3) = 0 <0.000001>\n";
  const Log joined("\ufeff" + line + "\ufeff" + line);
  EXPECT_THAT(joined.notes, Contains(HasSubstr("line 2 has a byte order mark past the file's start")));
  EXPECT_THAT(joined.threads, testing::Each("<...> 0/12"));
  const Log from_dos(line + "\x1a");
  EXPECT_THAT(from_dos.notes, Contains(HasSubstr("line 2 has ^Z")));
  EXPECT_THAT(from_dos.calls, ElementsAre("close(3) = 0"));
}

TEST(StraceLog, EveryPrefixGivesItsThreadAndTime) {
  const std::vector<std::tuple<std::string, std::string, std::uint64_t>> prefixes{
      {"", "<...> 0/0", 0},
      {"12    ", "<...> 0/12", 0},
      {"[pid    12] ", "<...> 0/12", 0},
      {"01:00:02 ", "<...> 0/0", 3602 * second},
      {"12 00:00:02.5 ", "<...> 0/12", 2'500'000'000},
      {"1700000000 ", "<...> 0/0", 1'700'000'000 * second},
      {"4194303 1700000000.000000007 ", "<...> 0/4194303", 1'700'000'000 * second + 7},
      {"     0.000020 ", "<...> 0/0", 20'000},
      {"[pid 12<a b>] 00:00:01.0 (+     0.000458) [   3] [00007f360deb2c47] ", "a b 0/12", second},
  };
  for (const auto& [prefix, thread, start_ns] : prefixes) {
    const Log log(prefix + "close(3)      = 0 <0.000009>\r\n");
    EXPECT_THAT(log.threads, ElementsAre(thread)) << prefix;
    EXPECT_THAT(log.spans, ElementsAre(Log::Span(start_ns, 9000))) << prefix;
  }
  EXPECT_THAT(Log("close(3) = 0\n", "log.77").threads, ElementsAre("<...> 0/77"));
}

TEST(StraceLog, TimeOnlyGoesForward) {
  EXPECT_THAT(Log("23:59:59.5 sync() = 0 <0.1>\n00:00:00.5 sync() = 0 <0.1>\n").spans.at(1).first, 86'400'500'000'000U);
  EXPECT_THAT(Log("0.1 sync() = 0 <0.01>\n0.2 sync() = 0 <0.01>\n").spans.at(1).first, 300'000'000U);
  const Log coarse("00:00:01 sync() = 0 <0.25>\n00:00:01 sync() = 0 <0.5>\n00:00:00 sync() = 0 <1>\n");
  EXPECT_THAT(coarse.spans, ElementsAre(Log::Span(second, second / 4), Log::Span(1'250'000'000, second / 2),
                                        Log::Span(1'750'000'000, second)));
  EXPECT_THAT(coarse.notes, ElementsAre(HasSubstr("whole seconds"), HasSubstr("go backwards")));
  EXPECT_THAT(error_of([] { Log("1700000000 sync() = 0\n1800000000 sync() = 0\n"); }), HasSubstr("more than a year"));
}

TEST(StraceLog, OneTimeThatIsTooHighMovesNoOtherCall) {
  const Log log(
      "00:00:01.0 sync() = 0 <0.1>\n00:01:02.0 sync() = 0 <0.1>\n00:00:03.0 sync() = 0 <0.1>\n00:00:04.0 sync() = 0 "
      "<0.1>\n");
  EXPECT_THAT(log.spans, ElementsAre(Log::Span(second, second / 10), Log::Span(1'100'000'000, second / 10),
                                     Log::Span(3 * second, second / 10), Log::Span(4 * second, second / 10)));
  EXPECT_THAT(log.notes, ElementsAre(HasSubstr("go backwards")));
}

TEST(StraceLog, ResultsAreFoundPastAnyText) {
  const Log log(R"log(write(3</a) = 1>, "a) = 3 <0.1>\"", 13) = 13 <0.000002>
dup(4<UNIX-STREAM:[1->2,"/a>b"]>) = 5</dev/null<char 1:3>> <0.000002>
poll([{fd=3, events=POLLIN}], 1, -1) = 1 ([{fd=3, revents=POLLIN}]) <0.000002>
capset({effective=1<<CAP_KILL}, NULL) = -1 EPERM (Operation not permitted) (INJECTED) <0.000002>
pause() = ? ERESTARTNOHAND (To be restarted if no handler) <0.000002>
umask(0) = 022 <0.000002>
syscall_0x3e7(0x1) = -1 (errno 38) <0.000002>
exit_group(0) = ?
+++ exited with 0 +++
% time     seconds  usecs/call     calls    errors syscall
100.00    0.000000           0       195        28 total
)log");
  EXPECT_THAT(log.calls, ElementsAre(HasSubstr("13) = 13"), HasSubstr(") = 5</dev/null>"), HasSubstr("-1) = 1"),
                                     HasSubstr("NULL) = -1 EPERM"), "pause() = ? ERESTARTNOHAND", "umask(0) = 18",
                                     "syscall_999(0x1) = -1 ENOSYS"));
  EXPECT_EQ(log.files.at(0), "/a) = 1");
  EXPECT_THAT(log.notes, ElementsAre(HasSubstr("has no timestamps")));
  EXPECT_THAT(error_of([] { Log("% time  seconds  usecs/call  calls  errors syscall\n"); }), HasSubstr("without -c"));
}

TEST(StraceLog, StderrMixesInMessagesAndTheProgramsOutput) {
  const Log log(R"log($ strace -f ./app
execve("./app", ["./app"], NULL) = 0
write(2, "a) = 3 <0.1>\nb\n", 15a) = 3 <0.1>
b
) = 15
write(1, "7\"(", 37"() = 3
clone(flags=CLONE_THREAD/usr/bin/strace: Process 8 attached
, tls=0x1) = 8
[pid     8] prctl(PR_SET_NAME, "caf\303\251" <unfinished ...>
[pid     7] wait4(-1,  <unfinished ...>
prompt> [pid     8] <... prctl resumed>) = 0
[pid     8] +++ exited with 0 +++
<... wait4 resumed>NULL, 0, NULL) = -1 ECHILD (No child processes)
)log");
  EXPECT_THAT(log.calls, ElementsAre(HasSubstr("execve"), R"(write(2, "a) = 3 <0.1>\nb\n", 15) = 15)",
                                     R"(write(1, "7\"(", 3) = 3)", "clone(flags=CLONE_THREAD, tls=0x1) = 8",
                                     HasSubstr("prctl"), "wait4(-1, NULL, 0, NULL) = -1 ECHILD"));
  EXPECT_THAT(log.threads, ElementsAre("app 7/7", "app 7/7", "app 7/7", "app 7/7", "café 7/8", "app 7/7"));
  EXPECT_THAT(log.notes, Contains(HasSubstr("skipped: 1; the first is line 4: b")));
  EXPECT_EQ(log.lost.total(), 0U);
  EXPECT_FALSE(log.header.facts.times);
}

TEST(StraceLog, NeitherAnotherThreadsOutputNorAStaleNameMisleads) {
  const Log log(R"log([pid 7<a>] execve("/b", [], NULL) = 0 <0.1>
x) = 1
[pid 7<a>] write(2, "hi\n", 3hi
x) = 1
) = 3 <0.1>
)log");
  EXPECT_EQ(log.calls.at(1), R"(write(2, "hi\n", 3) = 3)");
  EXPECT_THAT(log.threads, ElementsAre("b 7/7", "b 7/7"));
  EXPECT_EQ(log.lost.total(), 0U);
}

TEST(StraceLog, AnExecFromAThreadTakesTheLeadersTid) {
  const Log log(R"log(7 execve("/a", [], NULL) = 0
7 clone(flags=CLONE_THREAD) = 8
7 pause( <unfinished ...>
8 execve("/bin/b", [], NULL <pid changed to 7 ...>
7 +++ superseded by execve in pid 8 +++
7 <... execve resumed>) = 0
7 sync() = 0
)log");
  EXPECT_THAT(log.calls, ElementsAre(HasSubstr("/a"), HasSubstr("clone"), HasSubstr("/bin/b"), "sync() = 0"));
  EXPECT_EQ(log.threads.back(), "b 7/7");
}

TEST(StraceLog, RawFlagsQuietExecsAndNamesThatEndInADashAreRead) {
  const Log log(R"log(7 execve("/a", [], NULL) = 0 <0.1>
7 clone3({flags=0x3d0f00, exit_signal=0}, 88) = 8 <0.1>
8 prctl(0xf, "worker") = 0 <0.1>
8 getppid() = 6<gnome-terminal-> <0.1>
8 execve("/bin/b", [], NULL <unfinished ...>
7 <... execve resumed>) = 0 <0.1>
7 sync() = 0 <0.1>
)log");
  EXPECT_THAT(log.threads, ElementsAre("a 7/7", "a 7/7", testing::EndsWith("7/8"), "worker 7/8",
                                       testing::StartsWith("b 7/"), "b 7/7"));
  EXPECT_EQ(log.lost.total(), 0U);
}

TEST(StraceLog, AHungProcessShowsTheCallThatItIsStuckIn) {
  const Log attached(
      "strace: Process 7 attached\n1700000010.000000 read(3, strace: Process 7 detached\n <detached ...>\n");
  EXPECT_THAT(attached.notes, ElementsAre(testing::EndsWith("are not counted: 1; the oldest is read in thread 7")));
  EXPECT_TRUE(attached.header.facts.times);

  const Log busy(R"log(7 1700000010.000000 flock(3, LOCK_EX <unfinished ...>
8 1700000010.500000 read(0,  <unfinished ...>
9 1700000010.700000 sync() = 0 <0.100000>
)log");
  EXPECT_THAT(busy.notes, ElementsAre(HasSubstr("2; the oldest is flock in thread 7, open for at least 800 ms")));
}

TEST(StraceLog, DescriptorsAreFollowedThroughForksAndExecs) {
  const Log log(R"log(1 openat(AT_FDCWD, "/d", O_RDONLY|O_CLOEXEC) = 3
1 openat(3, "f", O_RDONLY) = 4
1 socket(AF_INET, SOCK_STREAM, IPPROTO_TCP) = 5
1 fcntl(5, F_DUPFD, 9) = 9
1 connect(5, {sa_family=AF_INET, sin_port=htons(80), sin_addr=inet_addr("127.0.0.1")}, 16) = 0
1 vfork( <unfinished ...>
2 pipe2([6, 7], 0) = 0
2 dup2(7, 4) = 4
2 execve("/b", [], NULL) = 0
1 <... vfork resumed>) = 2
1 clone(flags=CLONE_FILES|CLONE_THREAD) = 3
3 open("/late", O_RDONLY <unfinished ...>
1 close(5) = 0
3 <... open resumed>) = 5
2 fsync(3) = 0
2 fsync(4) = 0
2 fsync(9) = 0
1 fsync(3) = 0
1 fsync(4) = 0
1 fsync(5) = 0
1 close_range(4, 4294967295, 0) = 0
3 fsync(9) = 0
)log");
  EXPECT_THAT(std::vector(log.files.end() - 8, log.files.end()),
              ElementsAre("", "pipe", "TCP:[->127.0.0.1:80]", "/d", "/d/f", "/late", "", ""));
}

TEST(StraceLog, ACallThatOutlastsTheWindowKeepsItsDuration) {
  std::string text = "1 1700000000.000000 read(3,  <unfinished ...>\n";
  const std::size_t others = 3 * strace::StepWindow::capacity;
  for (std::size_t i = 1; i <= others; ++i) text += fmt::format("2 1700000000.{:06} sync() = 0 <0.000001>\n", 2 * i);
  const Log log(text + "1 1700000000.030000 <... read resumed>\"a\", 1) = 1 <0.024000>\n");
  ASSERT_EQ(log.calls.size(), others + 1);
  EXPECT_THAT(log.calls, Contains("read(3, \"a\", 1) = 1"));
  EXPECT_THAT(log.spans, Contains(Log::Span(1'700'000'000 * second, 24'000'000)));
  EXPECT_THAT(log.notes, IsEmpty());
}

TEST(StraceLog, NamesAndMessagesTellTheAbi) {
  EXPECT_THAT(Log("execve(\"/a\", [], NULL) = 0\nbrk(NULL) = 0x1\nmmap2(NULL) = 0x1\n").abis,
              ElementsAre(Abi::x86_64, Abi::i386, Abi::i386));
  EXPECT_THAT(Log("sync() = 0\nstrace: [ Process PID=7 runs in 32 bit mode. ]\nsync() = 0\n").abis,
              ElementsAre(Abi::x86_64, Abi::i386));
  EXPECT_THAT(Log("faccessat(AT_FDCWD, \"/etc/ld.so.preload\", R_OK) = 0\n").abis, ElementsAre(Abi::arm64));
}

TEST(StraceLog, ThreadsAreFreedAsTheyExit) {
  using testing::Pair;
  const std::string text = R"log(7 1700000000.0 fork() = 8 <0.01>
8 1700000000.1 sync() = 0 <0.01>
8 1700000000.2 +++ killed by SIGKILL +++
7 1700000000.3 fork() = 8 <0.01>
8 1700000000.4 exit_group(0) = ?
7 1700000000.5 clone(flags=CLONE_THREAD) = 9 <0.01>
9 1700000000.6 execve("/b", [], NULL <pid changed to 7 ...>
7 1700000000.7 +++ superseded by execve in pid 9 +++
7 1700000000.8 <... execve resumed>) = 0 <0.2>
)log";
  EXPECT_THAT(Log(text).gone, ElementsAre(Pair(8, 2), Pair(8, 3), Pair(7, 4)));

  const ScratchDir folder;
  std::ofstream(folder / "log") << text;
  const std::string copy =
      run_program({build_dir() / "waitscope", "convert", folder / "log", "-f", "wscope", "-o", "-"}).out;
  EXPECT_EQ(Log(copy).gone, Log(text).gone);
}

TEST(StraceLog, KeepsCallsOfAnyName) {
  const Log log(R"log(ad(3, "cut", 3) = 3 <0.1>
mmap2(NULL, 8192) = 0xb7700000 <0.000020>
send(3, "ping", 4, MSG_NOSIGNAL) = 4 <0.000080>
warning(7) is the program's
riscv_hwprobe(0x7f, 1,  <unfinished ...>
<... riscv_hwprobe resumed>0) = -1 EINVAL (Invalid argument) <2.500000>
)log");
  EXPECT_THAT(log.calls, ElementsAre(HasSubstr("mmap2"), R"(send(3, "ping", 4, MSG_NOSIGNAL) = 4)",
                                     "riscv_hwprobe(0x7f, 1, 0) = -1 EINVAL"));
  EXPECT_EQ(log.spans.back().second, 2'500'000'000U);
  EXPECT_THAT(Log("recv(3<TCP:[a->b]>, \"\", 1, 0) = 0\n").files, ElementsAre("TCP:[a->b]"));
  EXPECT_THAT(Log("7 1700000000.0 osf_wait4(-1) = 8\n").calls, ElementsAre("osf_wait4(-1) = 8"));
}

TEST(StraceLog, CallsThatArePrintedAsTheyEndGetTheirPlace) {
  const Log log(R"log(700 23:59:59.000000 getpid() = 700 <0.000010>
700 00:00:00.000000 getppid() = 699 <0.000010>
701 23:59:59.500000 clock_nanosleep(CLOCK_REALTIME, 0, {tv_sec=2, tv_nsec=0},  <unfinished ...>
NULL)                                   = 0 <2.000100>
702 23:59:59.250000 read(0, "", 1) = 0 <2.500000>
701 00:00:02.000000 getppid() = 699 <0.000010>
)log");
  constexpr std::uint64_t start = 86'399 * second;
  EXPECT_THAT(log.spans,
              ElementsAre(Log::Span(start, 10'000), Log::Span(start + second, 10'000),
                          Log::Span(start + second / 2, 2'000'100'000), Log::Span(start + second / 4, 2'500'000'000),
                          Log::Span(start + 3 * second, 10'000)));
  EXPECT_EQ(log.calls.at(2), "clock_nanosleep(CLOCK_REALTIME, 0, {tv_sec=2, tv_nsec=0}, NULL) = 0");
  EXPECT_THAT(log.notes, IsEmpty());
}

TEST(StraceLog, DamageIsCountedAndNoCutIsMisread) {
  const Log damaged("1 sync() = 0\n1 sync() = x\n1 sy\x01 = 0\n1 sync() = -1 EWHAT\n1 sync() = 0\n");
  EXPECT_EQ(damaged.calls.size(), 2U);
  EXPECT_EQ(damaged.lost[LossReason::bad_record], 3U);
  EXPECT_THAT(damaged.notes, Contains(HasSubstr("cannot be read: 3; the first is line 2: 1 sync() = x")));

  for (const std::string tail : {" <0.125>", ""}) {
    const std::string first = "1 sync() = 0" + tail + "\n";
    const std::string last = "1 read(3, \") = 1\", 128) = 128" + tail;
    for (std::size_t length = 1; length < last.size(); ++length) {
      const Log cut(first + last.substr(0, length));
      EXPECT_EQ(cut.calls.size(), 1U) << last.substr(0, length);
      EXPECT_EQ(cut.lost[LossReason::truncated], 1U) << last.substr(0, length);
    }
  }
}

// With -C, strace adds its own count of calls and errors.
TEST(StraceLog, CountsAgreeWithStracesOwn) {
  const std::string script = "echo 'a) = 3' >&2; cat /dev/null /absent | cat; exit 0";
  for (const std::vector<std::string>& flags :
       {std::vector<std::string>{"-f", "-ttt", "-T", "-yy"}, {"-fqq", "-r"}, {"-t", "-xx", "-i"}}) {
    std::vector<std::string> command{"strace", "-C", "-U", "calls,errors,name", "-o", "/dev/stdout"};
    command.insert(command.end(), flags.begin(), flags.end());
    command.insert(command.end(), {"sh", "-c", script});
    const std::string text = run_program(command).out;
    const Log log(text);
    const std::vector<std::string_view> total = split(split(text, "\n").back(), " ");
    ASSERT_THAT(total, ElementsAre(std::to_string(log.calls.size()), testing::_, "total")) << text;
    EXPECT_EQ(log.lost.total(), 0U);
    EXPECT_THAT(log.notes, testing::Not(Contains(HasSubstr("has lines"))));
  }
}

}  // namespace
}  // namespace waitscope::test::strace_logs
