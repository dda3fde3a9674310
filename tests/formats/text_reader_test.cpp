#include <gmock/gmock.h>
#include <sys/stat.h>

#include "abi/call_text.hpp"
#include "base/text.hpp"
#include "formats/lines/line_reader.hpp"
#include "formats/stream_log.hpp"
#include "formats/text/scanner.hpp"
#include "formats/text/text_writer.hpp"
#include "support/child.hpp"
#include "support/error_of.hpp"
#include "support/expected_figures.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Each wait and call, in words, with its times rounded to `grain_ns`.
struct SpanWords : TimelineObserver {
  std::uint64_t rounded(std::uint64_t ns) const { return (ns + grain_ns / 2) / grain_ns; }
  void on_wait(const Wait& wait) override {
    words.push_back(fmt::format("{}-{} waits on {} for {}", wait.task.comm, wait.task.tid, wait.cpu,
                                rounded(wait.end_ns) - rounded(wait.start_ns)));
  }
  void on_call(const Call& call) override {
    std::string text = fmt::format("{} takes {} in ", call.task.tid, rounded(call.end_ns) - rounded(call.start_ns));
    append_call(text, {call.entry.call, call.entry.args, call.entry.detail, call.result});
    words.push_back(text);
  }

  std::uint64_t grain_ns = 1;
  std::vector<std::string> words;
};

struct TextReading {
  std::vector<std::string> spans;  // in microseconds
  std::vector<std::string> notes;
  Losses lost;
};

TextReading read_text_file(const std::string& path, std::uint64_t grain_ns = 1000) {
  SpanWords spans;
  spans.grain_ns = grain_ns;
  Timeline timeline;
  timeline.add_observer(spans);
  const ReadSummary summary = read_recording(path, timeline, {});
  return {spans.words, summary.notes, timeline.lost()};
}

TextReading reading_of_text(std::string_view bytes) {
  const ScratchDir folder;
  std::ofstream(folder / "trace") << bytes;
  return read_text_file(folder / "trace");
}

/// Returns the spans that went in, and those that came back.
auto text_round_trip(const TraceBuilder& trace, const LineOptions& options, std::uint64_t grain_ns) {
  const ScratchDir folder;
  const auto writer = open_line_writer(folder / "trace.txt", options);
  SpanWords spans;
  spans.grain_ns = grain_ns;
  Timeline timeline;
  timeline.add_observer(*writer);
  timeline.add_observer(spans);
  trace.play(timeline);
  writer->commit();
  const TextReading back = read_text_file(folder / "trace.txt", grain_ns);
  EXPECT_EQ(back.lost[LossReason::bad_record], 0);
  return std::pair(spans.words, back.spans);
}

std::string with_replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string as_utf16(std::string_view ascii, bool is_big_endian) {
  std::string wide = is_big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char byte : ascii) wide += is_big_endian ? std::string{'\0', byte} : std::string{byte, '\0'};
  return wide;
}

std::vector<std::string> numbered_lines(std::string_view bytes) {
  std::vector<std::string> found;
  for (LineReader lines(bytes); lines.next();) found.push_back(fmt::format("{} {}", lines.number(), lines.line()));
  return found;
}

std::filesystem::path text_sample(const std::string& name) { return source_dir() / "tests/formats/samples" / name; }

constexpr std::string_view wake_line =
    "          <idle>-0       [001] dNh2.     5.000010: sched_wakeup: comm=api pid=7 prio=120 target_cpu=001\n";
constexpr std::string_view run_line =
    "          <idle>-0       [001] d..2.     5.000035: sched_switch: prev_comm=swapper/1 prev_pid=0 prev_prio=120 "
    "prev_state=R ==> next_comm=api next_pid=7 next_prio=120\n";
constexpr std::string_view the_wait = "api-7 waits on 1 for 25";

std::string around(std::string_view between) { return fmt::format("{}{}{}", wake_line, between, run_line); }

TEST(Lines, AreCleanedAndNumberedAsInAnEditor) {
  EXPECT_THAT(numbered_lines("\xef\xbb\xbf a \r\n\r\n\x1b[1;31mb\x1b[m\x1b(B\t\rc\r\r\n\x1b]0;title\ad\n"),
              ElementsAre("1  a", "3 b", "4 c", "5 d"));
  using namespace std::string_view_literals;
  EXPECT_THAT(numbered_lines("\xff\xfe\xe9\0\x3d\xd8\0\xde\n\0\0\xd8x\0"sv), ElementsAre("1 é😀", "2 \uFFFDx"));
}

TEST(Lines, MayEndAnywhereInABlock) {
  for (const std::string_view ending : {"\r\n", "\r\r\n", "\r"}) {
    for (std::size_t length = 65532; length <= 65537; ++length) {
      const std::string text = std::string(length, 'a').append(ending).append("b");
      EXPECT_EQ(numbered_lines(text).back(), "2 b");
      EXPECT_EQ(numbered_lines(as_utf16(text, true)).back(), "2 b");
    }
  }
}

TEST(Lines, PastTheLimitAreRefused) {
  EXPECT_THAT(error_of([] { reading_of_text(around(std::string(max_line_bytes + 1, 'x'))); }),
              testing::ContainsRegex("line 2 of .* is longer than the limit of 8"));
}

TEST(TextScanner, TakesNumbersOfEveryLengthFromEitherEnd) {
  for (std::int64_t number = 7; number < INT64_MAX / 10; number = number * 10 + (number + 3) % 10) {
    for (const std::int64_t wanted : {number, -number}) {
      const std::string first = fmt::format("{}:/\xb0 and more", wanted);
      const std::string last = fmt::format("and more \xb9/:{}", wanted);
      std::int64_t wide = 0;
      EXPECT_TRUE(text::Scanner(first).decimal(wide) && wide == wanted) << wanted;
      EXPECT_TRUE(text::Scanner(last).last_decimal(wide) && wide == wanted) << wanted;
      std::int16_t narrow = 0;
      EXPECT_EQ(text::Scanner(first).decimal(narrow), std::in_range<std::int16_t>(wanted));
    }
  }
}

TEST(TextReader, GivesTheSameFiguresForBothTextsOfOneRun) {
  const RecordingFigures kernels = figures_of(text_sample("ftrace.txt.zst"));
  EXPECT_EQ(kernels.values, figures_of(text_sample("trace-cmd-report.txt.zst")).values);
  EXPECT_EQ(kernels.values.at("/events/sched_switch"), 887);
  EXPECT_EQ(kernels.values.at("/waits/236/sum_ns"), 56'380'000);
  EXPECT_EQ(kernels.values.at("/calls/read/sum_ns"), 197'362'000);
  EXPECT_EQ(kernels.lost.total(), 0);
  expect_figures(text_sample("ftrace.txt.zst"), text_sample("expected/workload-text.json"));
}

TEST(TextReader, ReadsFilesAsPeopleSaveThem) {
  Input input(text_sample("ftrace.txt.zst"));
  const std::string clean = with_replaced(input.peek(1 << 20), "é", "e");
  const std::string windows = with_replaced(clean, "\n", "\r\n");
  const std::vector<std::string> expected = reading_of_text(clean).spans;
  ASSERT_GT(expected.size(), 1000);
  const std::map<std::string, std::string> ways = {
      {"CRLF and a BOM", "\xef\xbb\xbf" + windows},
      {"CR", with_replaced(clean, "\n", "\r")},
      {"PowerShell", as_utf16(windows, false)},
      {"big-endian UTF-16", as_utf16(clean, true)},
      {"blank lines and trailing spaces", with_replaced(clean, "\n", " \t\n\n")},
      {"a title and prompts", "Slow API, 12:30\nroot@db:~# cat trace\n" + clean + "root@db:~# "},
      {"colours", with_replaced(clean, "sched_", "\x1b[01;31m\x1b[Ksched_\x1b[m\x1b[K")},
      {"no-break spaces", with_replaced(clean, " ", "\u00a0")},
      {"squeezed spaces", with_replaced(with_replaced(clean, "    ", " "), "  ", " ")}};
  for (const auto& [way, bytes] : ways) {
    const TextReading reading = reading_of_text(bytes);
    EXPECT_TRUE(reading.spans == expected) << way;
    EXPECT_EQ(reading.lost.total(), 0) << way;
  }
}

TEST(TextReader, RefusesUtf16WithoutAMark) {
  for (const bool is_big_endian : {false, true}) {
    EXPECT_THAT(error_of([&] { reading_of_text(as_utf16(around(""), is_big_endian).substr(2)); }),
                HasSubstr("UTF-16 without a byte order mark, convert it with iconv"));
  }
}

TEST(TextReader, LeavesOutAndNamesALineWithAStrayMark) {
  const std::map<std::string, std::string> causes = {
      {around("") + "\x1a", "line 3 has ^Z, with which DOS ends a file; remove it"},
      {around("") + "\x1a" + around(""), "line 3 has ^Z"},
      {"\ufeff" + around("") + "\ufeff" + around(""), "line 3 has a byte order mark past the file's start"},
      {"\ufeff\ufeff" + std::string(wake_line) + around(""), "line 1 has a byte order mark past"}};
  for (const auto& [text, cause] : causes) {
    const TextReading reading = reading_of_text(text);
    EXPECT_THAT(reading.notes, Contains(HasSubstr(cause)));
    EXPECT_THAT(reading.spans, ElementsAre(the_wait)) << cause;
    EXPECT_EQ(reading.lost[LossReason::bad_record] + reading.lost[LossReason::truncated], 1) << cause;
  }
}

TEST(TextReader, ReadsGzipFromAPipe) {
  const ScratchDir folder;
  std::ofstream(folder / "plain") << around("");
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const Child writer({"sh", "-c", R"(gzip < "$0" > "$1")", folder / "plain", folder / "pipe"});
  EXPECT_THAT(read_text_file(folder / "pipe").spans, ElementsAre(the_wait));
}

TEST(TextReader, ReadsZstdWithItsLargestWindow) {
  const Outcome packed = run_program({"sh", "-c", R"(printf %s "$0" | zstd --long=31)", around("")});
  const TextReading reading = reading_of_text(packed.out);
  EXPECT_THAT(reading.spans, ElementsAre(the_wait));
  EXPECT_THAT(reading.notes, IsEmpty());
}

TEST(TextReader, PassesOverFieldsThatVendorsAdd) {
  const std::string whole =
      around("<idle>-0 [001] d..2. 5.000020: sched_migrate_task: comm=api pid=7 prio=120 orig_cpu=1 dest_cpu=1\n");
  for (const std::string field : {"target_cpu=001", " pid=7", " prio=120", "orig_cpu=1", "dest_cpu=1", "prev_state=R",
                                  "prev_prio=120", "next_pid=7", "next_prio=120"}) {
    for (const std::string extra : {" state=W", " load=12 [boost=0, 1]"}) {
      const std::string text = with_replaced(with_replaced(whole, field, field + extra), "=api", "=an api=1");
      const TextReading reading = reading_of_text(text);
      EXPECT_THAT(reading.spans, ElementsAre("an api=1-7 waits on 1 for 25")) << text;
      EXPECT_EQ(reading.lost.total(), 0) << text;
    }
  }
}

TEST(TextReader, TakesNoEventThatHasRunIntoAnotherForAVendorsFields) {
  const std::string unended = with_replaced(wake_line, "\n", "");
  EXPECT_EQ(reading_of_text(around(unended + std::string(run_line))).lost[LossReason::bad_record], 1);
}

TEST(TextReader, JoinsTheLinesOfAMarker) {
  const std::string marker = "a-9 [001] ...1 5.000020: tracing_mark_write: first\n";
  const std::string text = around(marker + "second, at 12.500000\n  third\n");
  EXPECT_THAT(reading_of_text(text).spans, ElementsAre(the_wait));
  for (const char* ending : {"\n", "\r\n", "\r"}) {
    EXPECT_EQ(reading_of_text(with_replaced(text, "\n", ending)).lost.total(), 0);
  }
  EXPECT_THAT(log_of_bytes(text).lines, Contains(HasSubstr("first\nsecond, at 12.500000\n  third")));

  EXPECT_EQ(reading_of_text(around(marker + "CPU:1 [LOST 3 EVENTS]\n")).lost[LossReason::ring_full], 3);
  EXPECT_EQ(reading_of_text(around(marker + std::string(run_line.substr(60)))).lost[LossReason::bad_record], 1);
}

TEST(TextReader, JoinsTheLinesThatANewlineInANameMakes) {
  const TextReading reading = reading_of_text(
      with_replaced(around(""), "=api", "=api\n") +
      "            api\n-7       [001] d..2.     5.000050: sched_switch: prev_comm=api\n prev_pid=7 prev_prio=120 "
      "prev_state=R ==> next_comm=a\nb next_pid=8 next_prio=120\n"
      "             a\nb-8       [001] d..2.     5.000060: sched_switch: prev_comm=a\nb prev_pid=8 prev_prio=120 "
      "prev_state=S ==> next_comm=api\n next_pid=7 next_prio=120\n");
  EXPECT_THAT(reading.spans, ElementsAre("api\n-7 waits on 1 for 25", "api\n-7 waits on 1 for 10"));
  EXPECT_EQ(reading.lost.total(), 0);
}

TEST(TextReader, LeavesOutOnlyTheLinesWhoseTimeIsTooHigh) {
  const auto wait_at = [](int second) { return with_replaced(around(""), " 5.", fmt::format(" {}.", second)); };
  const std::string stray = "a-9 [000] 66.000000: softirq_entry: vec=1\n";
  const std::string rest = wait_at(6) + wait_at(7);
  const std::map<std::string, std::uint64_t> strays = {
      {stray + wait_at(5) + rest, 1}, {wait_at(5) + stray + rest, 1}, {wait_at(5) + stray + stray + rest, 2}};
  for (const auto& [text, count] : strays) {
    const StreamLog log = log_of_bytes(text);
    EXPECT_EQ(log.lost[LossReason::bad_record], count);
    EXPECT_EQ(log.switches.size(), 3);
    EXPECT_EQ(log.end_ns, 7'000'035'000);
  }
  const auto noise_at = [](std::string_view time) { return fmt::format("a-9 [000] {}: softirq_entry: vec=1\n", time); };
  EXPECT_EQ(log_of_bytes(wait_at(5) + noise_at("5.100000") + stray + noise_at("5.100001")).end_ns, 5'100'001'000);
  EXPECT_EQ(log_of_bytes(wait_at(5) + wait_at(65) + wait_at(66)).switches.size(), 3);
}

TEST(TextReader, AWakingJustBeforeASleepStartsAWaitUnlessAnotherFollows) {
  const auto waking_at = [](std::string_view time) {
    return fmt::format("waker-3 [001] {}: sched_waking: comm=api pid=7 prio=120 target_cpu=000\n", time);
  };
  const std::string runs = "<idle>-0 [000] 1.000000: sched_switch: swapper/0:0 [120] R ==> api:7 [120]\n";
  const std::string sleeps = "api-7 [000] 1.010002: sched_switch: api:7 [120] S ==> hog:9 [120]\n";
  const std::string moves =
      "waker-3 [001] 1.010004: sched_migrate_task: comm=api pid=7 prio=120 orig_cpu=0 dest_cpu=0\n";
  const std::string returns = "hog-9 [000] 1.060002: sched_switch: hog:9 [120] S ==> api:7 [120]\n";
  const std::string raced = runs + waking_at("1.010000") + sleeps;
  EXPECT_THAT(reading_of_text(raced + returns).spans, ElementsAre("api-7 waits on 0 for 50000"));
  EXPECT_THAT(reading_of_text(raced + moves + returns).spans, ElementsAre("api-7 waits on 0 for 50000"));
  EXPECT_THAT(reading_of_text(raced + waking_at("1.060000") + returns).spans, ElementsAre("api-7 waits on 0 for 2"));
  EXPECT_THAT(reading_of_text(runs + waking_at("1.001000") + sleeps + returns).spans, IsEmpty());
}

TEST(TextReader, ReadsEachLayout) {
  const std::vector<std::array<std::string, 4>> layouts = {
      // The columns before the time, the decimals after it, and the two events.
      {"<idle>-0 (-----) [001] d..3", "", "comm=api pid=7 prio=120 success=1 target_cpu=001",
       "prev_comm=swapper prev_pid=0 prev_prio=120 prev_state=R ==> next_comm=api next_pid=7 next_prio=-1"},
      {"  <idle>-0         1d.h5.", "0001", "api:7 [120] success=1 CPU:001", "swapper/1:0 [120] R ==> api:7 [120]"},
      {"mine:           <idle>-0     [001]", "123", "api:7 [120] CPU:001",
       "swapper/1:0 [120] R ==> api:7 [120] Latency: 25.000 usecs"},
      {"<idle>-0 [001]", "", " comm=api pid=7 prio=120 target_cpu=1",
       " prev_comm=swapper/1 prev_pid=0 prev_prio=120 prev_state=0x0 next_comm=api next_pid=7 next_prio=120"}};
  for (const auto& [columns, decimals, wake, change] : layouts) {
    const TextReading reading =
        reading_of_text(fmt::format("{0} 5.000010{1}: sched_wakeup: {2}\n"
                                    "{0} 5.000035{1}: sched_switch: {3}\n",
                                    columns, decimals, wake, change));
    EXPECT_THAT(reading.spans, ElementsAre(the_wait)) << columns;
    EXPECT_THAT(reading.notes, IsEmpty());
  }
}

TEST(TextReader, ReadsNamesThatArePrintedAsBytes) {
  const std::string bytes = "comm=ARRAY[61, 70, 69, 00, 78, 00, 00, 00, 00, 00, 00, 00, 00, 00, 00, 00]";
  EXPECT_THAT(reading_of_text(with_replaced(around(""), "comm=api", bytes)).spans, ElementsAre(the_wait));
}

TEST(TextReader, TellsInstancesApartInTheLatencyLayout) {
  std::string text;
  for (const char* event :
       {"5.000010: sched_wakeup: api:7 [120] CPU:001", "5.000035: sched_switch: swapper/1:0 [120] R ==> api:7 [120]"}) {
    text += fmt::format("       <idle>-0     1d.h5. {0}\nsys:   <idle>-0     1d.h5. {0}\n", event);
  }
  const TextReading reading = reading_of_text(text);
  EXPECT_THAT(reading.spans, ElementsAre(the_wait));
  EXPECT_EQ(reading.lost.total(), 0);
}

TEST(TextReader, KnowsTheStatesOfEachSource) {
  const auto state_in = [](const std::string& details) {
    const std::string line = log_of_bytes("a-7 [000] 1.0: sched_switch: " + details + "\n").switches.at(0);
    return std::stoi(std::string(split(line, " ").at(7)));
  };
  const std::map<std::string, int> kernels = {{"R+", 256}, {"D|K", 2}, {"D|N", 128},  {"x", 16},     {"I", 128},
                                              {"Z", 32},   {"130", 2}, {"4096", 256}, {"1026", 128}, {"0x100", 256}};
  for (const auto& [text, state] : kernels) {
    EXPECT_EQ(
        state_in("prev_comm=a prev_pid=7 prev_prio=1 prev_state=" + text + " ==> next_comm=b next_pid=8 next_prio=1"),
        state)
        << text;
  }
  for (const auto& [text, state] : std::map<std::string, int>{{"W", 128}, {"X", 32}, {"x", 64}, {"D|W", 2}}) {
    EXPECT_EQ(state_in("a:7 [1] " + text + " ==> b:8 [1]"), state) << text;
  }
}

TEST(TextReader, KeepsAwkwardNames) {
  for (const std::string name : {"Web Content", "a-1 [2]", "k/u8:0-x", "a ==> b", ":1 [1] S ==> x", "-1 [000] 1.0: x",
                                 "x prev_pid=1", "x pid=1 prio=2", "#1", R"(a\x2db)"}) {
    const std::string start = fmt::format("{:>16}-7     [000] 1.0000", name);
    for (const std::string& change :
         {fmt::format("{0}:7 [120] R ==> {0}:8 [120]", name),
          fmt::format("prev_comm={0} prev_pid=7 prev_prio=1 prev_state=R ==> next_comm={0} next_pid=8 next_prio=1",
                      name)}) {
      const std::string text = fmt::format(
          "{0}10: sched_wakeup: comm={1} pid=8 prio=1 target_cpu=000\n"
          "{0}35: sched_switch: {2}\n",
          start, name, change);
      EXPECT_THAT(reading_of_text(text).spans, ElementsAre(name + "-8 waits on 0 for 25")) << text;
    }
  }
}

TEST(TextReader, MakesCallsOfEachKindOfSyscallEvent) {
  const std::vector<std::array<std::string, 2>> forms = {
      {"sys_close(fd: 1a)", "sys_close -> 0xfffffffffffffff7"},
      {"sys_enter_close: fd: 0x0000001a", "sys_exit_close: 0xfffffffffffffff7"},
      {"sys_enter_close:  __syscall_nr=3 fd=26", "sys_exit_close:  __syscall_nr=3 ret=-9"},
      {"sys_enter_close: arg0=0x1a arg1=0x0 arg2=0x0 arg3=0x0 arg4=0x0 arg5=0x0", "sys_exit_close: ret=-9 fd=\"\""},
      {"sys_enter: NR 57 (1a, 0, 0, 0, 0, 0) close(26)", "sys_exit: NR 57 = -9 close: -1 EBADF"}};
  for (const auto& [entry, exit] : forms) {
    EXPECT_THAT(reading_of_text(fmt::format("a-7 [000] 1.000001: {}\na-7 [000] 1.000003: {}\n", entry, exit)).spans,
                ElementsAre("7 takes 2 in close(26) = -1 EBADF"));
  }
}

TEST(TextReader, KnowsWhatALargeFileTellsHoweverLateItShows) {
  std::string text;
  while (text.size() < 600'000) text += wake_line;
  EXPECT_EQ(log_of_bytes(text).header.facts, Facts{.wakeups = true});
  EXPECT_EQ(log_of_bytes(text + "a-7 [000] 6.0: sys_close(fd: 3)\n").header.facts,
            (Facts{.wakeups = true, .calls = true}));
  EXPECT_TRUE(log_of_bytes(text + with_replaced(run_line, "switch", "\x1b[1mswitch")).header.facts.switches);
}

TEST(TextReader, KnowsAThreadsProcessBeforeItsFirstOwnLine) {
  struct Pids : TimelineObserver {
    void on_wait(const Wait& wait) override { of_waits.push_back(wait.task.pid); }
    std::vector<std::int32_t> of_waits;
  };
  const std::string every_kind =
      "a-5 (5) [000] 4.0: sched_waking: comm=a pid=5 prio=1 target_cpu=000\n"
      "a-5 (5) [000] 4.0: sched_wakeup: comm=a pid=5 prio=1 target_cpu=000\n"
      "a-5 (5) [000] 4.0: sys_close(fd: 3)\n"
      "a-5 (5) [000] 4.0: sched_switch: a:5 [120] S ==> swapper/0:0 [120]\n";
  for (const std::string& start : {std::string(), every_kind}) {
    const ScratchDir folder;
    std::ofstream(folder / "trace") << start << around("") << "api-7 (6) [001] 5.1: softirq_entry: vec=1\n";
    Pids pids;
    Timeline timeline;
    timeline.add_observer(pids);
    read_recording(folder / "trace", timeline);
    EXPECT_THAT(pids.of_waits, ElementsAre(6));
  }
}

TEST(TextReader, CarriesOtherEventsAsText) {
  const StreamLog log = log_of_bytes(around("a-9 [000] 5.000020: softirq_entry: vec=1 [action=TIMER]\n"));
  EXPECT_THAT(log.lines, Contains(testing::ContainsRegex(R"(tracepoint 0  softirq_entry .* vec=1 \[action=TIMER\])")));
}

TEST(TextReader, CountsLossesAndGuessesNoWaitAcrossThem) {
  for (const std::string_view mark : {"CPU:1 [LOST 12 EVENTS]\n", "CPU:1 [12 EVENTS DROPPED]\n"}) {
    const TextReading reading = reading_of_text(around(mark));
    EXPECT_EQ(reading.lost[LossReason::ring_full], 12);
    EXPECT_THAT(reading.spans, IsEmpty());
  }
  const TextReading overrun = reading_of_text("# entries-in-buffer/entries-written: 2/90   #P:2\n" +
                                              with_replaced(wake_line, "[001]", "[000]") +
                                              "##### CPU 1 buffer started ####\n" + std::string(run_line));
  EXPECT_EQ(overrun.lost[LossReason::ring_full], 88);
  EXPECT_THAT(overrun.spans, IsEmpty());

  const TextReading damaged = reading_of_text(around("\nwhat\a\nelse\n"));
  EXPECT_EQ(damaged.lost[LossReason::bad_record], 2);
  EXPECT_THAT(damaged.notes, ElementsAre(HasSubstr(R"(2 lines cannot be read; the first is line 3: what\x07)")));
}

TEST(TextReader, GuessesNoWaitThatEndsElsewhereWhileACpuIsMissing) {
  const std::string queued = with_replaced(with_replaced(wake_line, "[001]", "[000]"), "cpu=001", "cpu=000");
  const std::string pulled =
      "<idle>-0 [001] d..2. 5.000020: sched_migrate_task: comm=api pid=7 prio=120 orig_cpu=0 dest_cpu=1\n";
  const std::string resumed = "<idle>-0 [000] d..2. 5.000090: softirq_entry: vec=1\n";
  const std::string start = queued + pulled + std::string(run_line);
  EXPECT_THAT(reading_of_text(start + resumed).spans, ElementsAre(the_wait));
  const std::string holed = start + "CPU:0 [LOST 9 EVENTS]\n" + resumed;
  EXPECT_THAT(reading_of_text(holed).spans, IsEmpty());
  EXPECT_THAT(reading_of_text(as_utf16(holed, true)).spans, IsEmpty());
  for (const std::string filter : {"cat", "gzip", "zstd", "xz", "bzip2", "lz4"}) {
    const ScratchDir folder;
    ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
    const Child writer(
        {"sh", "-c", R"(printf %s "$0" | $1 >"$2.gz"; cat "$2.gz" >"$2")", holed, filter, folder / "pipe"});
    for (const char* name : {"pipe", "pipe.gz"}) {
      const TextReading reading = read_text_file(folder / name);
      EXPECT_THAT(reading.spans, IsEmpty()) << filter << " " << name;
      EXPECT_EQ(reading.lost[LossReason::ring_full], 9);
      EXPECT_EQ(reading.notes.size(), 1);
    }
  }
}

TEST(TextReader, GuessesNoWaitForAThreadThatAnOverwrittenCpuMayHaveTaken) {
  const std::string elsewhere = with_replaced(with_replaced(wake_line, "[001]", "[000]"), "cpu=001", "cpu=000");
  const TextReading reading = reading_of_text("# entries-in-buffer/entries-written: 2/90   #P:2\n" + elsewhere +
                                              "##### CPU 1 buffer started ####\n" + std::string(run_line));
  EXPECT_THAT(reading.spans, IsEmpty());
  EXPECT_EQ(reading.lost[LossReason::ring_full], 88);
}

TEST(TextReader, GuessesNoWaitOnACpuThatTheFileLeavesOut) {
  const std::string sent_away = with_replaced(wake_line, "target_cpu=001", "target_cpu=000");
  const std::string pulled_back =
      "<idle>-0 [001] d..2. 5.000020: sched_migrate_task: comm=api pid=7 prio=120 orig_cpu=0 dest_cpu=1\n";
  EXPECT_THAT(reading_of_text(sent_away + pulled_back + std::string(run_line)).spans, IsEmpty());
  EXPECT_THAT(reading_of_text(sent_away + std::string(run_line)).spans, IsEmpty());
  EXPECT_THAT(reading_of_text(sent_away).notes, testing::Contains(HasSubstr("no event of CPU 0")));
}

TEST(TextReader, KeepsSpansAcrossOurCountOfMissedSwitches) {
  const TextReading reading = reading_of_text(around("# lost missed_switch: 3\n"));
  EXPECT_EQ(reading.lost[LossReason::missed_switch], 3);
  EXPECT_THAT(reading.spans, ElementsAre(the_wait));
}

TEST(TextReader, CountsALineWithAHoleInIt) {
  const std::string holed = std::string(wake_line.substr(0, 44)) + std::string(9, '\0') + std::string(wake_line);
  EXPECT_EQ(reading_of_text(around(holed)).lost[LossReason::bad_record], 1);
}

TEST(TextReader, NeverTakesACutLineForAWholeOne) {
  const std::string whole = around("");
  EXPECT_THAT(reading_of_text(whole.substr(0, whole.size() - 1)).spans, ElementsAre(the_wait));
  for (const std::string_view last :
       {wake_line, run_line, std::string_view("a-7 [001] 6.0: sys_exit: NR 0 = 4096\n")}) {
    for (std::size_t size = last.find_first_not_of(' ') + 1; size < last.size() - 1;
         size += size + 20 < last.size() ? 7 : 1) {
      const TextReading reading = reading_of_text(std::string(wake_line).append(last.substr(0, size)));
      EXPECT_EQ(reading.lost[LossReason::truncated], 1) << last.substr(0, size);
    }
  }
}

TEST(TextReader, NamesWhatIsWrongWithAFile) {
  const std::map<std::string, std::string> causes = {
      {"", "is empty"},
      {"name,age\nann,7\n", "not a recording in any known format"},
      {"# tracer: nop\n#\n", "holds no events"},
      {"# tracer: function_graph\n 0)   0.5 us |  f();\n", "output of the function_graph tracer"},
      {"a-7 [000] d..2. 123456: sched_wakeup: comm=a pid=8 prio=1 target_cpu=000\n", "does not tell the time"},
      {"a-7 [000] 1.000000: sched_switch: nonsense\n", "1 line cannot be read, line 1: a-7"},
      {"a-7 [9000] 1.000000: x: y\n", "past the limit of 8192"}};
  for (const auto& entry : causes)
    EXPECT_THAT(error_of([&] { reading_of_text(entry.first); }), HasSubstr(entry.second));
}

TEST(TextRoundTrip, KeepsEveryWaitAndCall) {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    const TraceBuilder trace = random_schedule({.seed = seed, .steps = 400});
    const auto [written, read] = text_round_trip(trace, {}, 1000);
    ASSERT_GT(written.size(), 20);
    EXPECT_EQ(read, written) << "seed " << seed;
    const auto [shown, reread] = text_round_trip(trace, {.layout = LineLayout::report, .nanoseconds = true}, 1);
    EXPECT_EQ(reread, shown) << "seed " << seed;
  }
}

TEST(TextRoundTrip, FollowsAThreadThatTakesItsLeadersTid) {
  TraceBuilder trace;
  trace.thread(8, "api", 7).run(8, 1us).enter(8, 2us, "execve").change_tid(8, 7, 3us).leave(7, 9us);
  EXPECT_THAT(text_round_trip(trace, {}, 1000).second, ElementsAre(HasSubstr("7 takes 7 in execve(")));
}

TEST(TextRoundTrip, MakesNoWaitOfABridge) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const auto [written, read] =
        text_round_trip(random_schedule({.seed = seed, .calls = false, .drop_percent = 3}), {}, 1000);
    EXPECT_EQ(read, written) << "seed " << seed;
  }
}

TEST(TextRoundTrip, KeepsNamesPathsAndWrittenArguments) {
  const Syscall call = find_syscall(Abi::arm64, "openat").value_or(Syscall{});
  const CallDetail path{.texts = {{0, ArgText::Kind::descriptor, false, "TCP:[a->b]"},
                                  {1, ArgText::Kind::path, true, "a\n\\, \u202e\xff"}}};
  const CallDetail mimic{.texts = {{1, ArgText::Kind::path, false, R"(a", "b)"}}};
  const CallDetail words{.written_args = R"(AT_FDCWD, "x", O_RDONLY)"};
  const CallDetail opened{.texts = {{ArgText::result_index, ArgText::Kind::descriptor, false, "/a>b"}}};
  for (const CallDetail* detail : {&path, &mimic, &words}) {
    TraceBuilder trace;
    trace.thread(7, "a=\n[1]: \\").wake(7, 1us).run(7, 2us);
    trace.add(3us, trace.id_of(7), CallEnter{call, {4, 0x1000}, detail})
        .add(5us, trace.id_of(7), CallExit{call, 3, &opened});
    const auto [written, read] = text_round_trip(trace, {}, 1000);
    EXPECT_EQ(written.size(), 2);
    EXPECT_EQ(read, written);
  }
}

}  // namespace
}  // namespace waitscope::test
