#include <gmock/gmock.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"
#include "render.hpp"
#include "views/histogram_text.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

Snapshot redis_calls() {
  Snapshot run = ten_seconds(&call_table);
  calls_named(run, "epoll_wait").calls(9, 1s, STATE_ASLEEP).calls(1, 1ms, STATE_RUNNING);
  calls_named(run, "fdatasync").calls(100, 4ms, STATE_BLOCKED);
  calls_named(run, "read").calls(1000, 5us, STATE_RUNNING).fails(EAGAIN, 7);
  calls_named(run, "write").calls(2000, 6us, STATE_RUNNING);
  return run;
}

TEST(TextView, PutsTheAnswerBeforeTheEvidence) {
  const Findings findings{.list = {{.text = "Verdict.", .limit = "L.", .remedy = "R.", .ruled_out = "O."}}};
  EXPECT_EQ(render(TableFormat::text, noisy_run(), findings), R"(Verdict.
  Limit: L.
  Try: R.
  Ruled out: O.

wait              count   time  share of the time waited
  <= 122 us           1     1%  .
  <= 244 us           0
  <= 488 us           0
  <= 977 us           0
  <= 2 ms             1    11%  ####
  <= 3.9 ms           0
  <= 7.8 ms           0
  <= 16 ms            1    88%  ###################################

COMM             PID  TID   WAITS  WAITED     P50     P99   MAX  RUN  WAIT  BLOCK  SLEEP  MOSTLY
api              800  812       3  9.1 ms    1 ms    8 ms  8 ms   0%    0%     0%   100%  backup 99%
lost: missed_switch 2
)");
}

TEST(TextView, RanksCallsByBusyTimeAndDetailsTheTopFew) {
  Snapshot run = redis_calls();
  EXPECT_THAT(render(TableFormat::text, run),
              AllOf(ContainsRegex("\nfdatasync  .*\nwrite  .*\nread  .*\nepoll_wait  "),
                    HasSubstr("\nread: running 5 ms; EAGAIN 7\ncall "), Not(HasSubstr("epoll_wait:"))));
  run.scope.syscalls = {{}};
  EXPECT_THAT(render(TableFormat::text, run), HasSubstr("epoll_wait: asleep 9 s, running 1 ms\n"));
}

TEST(TextView, SortsAndCutsRowsAsAsked) {
  const ViewOptions options{.sort = parse_sort_key("errors", &call_table), .top = 1};
  EXPECT_THAT(render(TableFormat::text, redis_calls(), {}, options),
              AllOf(ContainsRegex("\nread  [^\n]*\n... and 3 more"), Not(HasSubstr("write"))));
  EXPECT_THROW(parse_sort_key("errors", &wait_table), UsageError);
  EXPECT_THROW(parse_sort_key("", &wait_table), UsageError);
}

TEST(TextView, LeavesOutThreadsThatOnlySleptUnlessAsked) {
  Snapshot run = noisy_run();
  RowBuilder(run.row({.comm = "sleeper"})).spends(STATE_ASLEEP, 10s);
  EXPECT_THAT(render(TableFormat::text, run), AllOf(Not(HasSubstr("sleeper")), HasSubstr("1 more; --top 2 shows all")));
  EXPECT_THAT(render(TableFormat::text, run, {}, {.top = 2}), HasSubstr("sleeper"));
}

TEST(TextView, AnIntervalIsBriefAndAdmitsLoss) {
  Snapshot interval = noisy_run();
  interval.final = false;
  const std::string text = render(TableFormat::text, interval, {.list = {{.text = "Verdict.", .remedy = "R."}}});
  EXPECT_THAT(text, ContainsRegex("^[0-9:.]{12}  3 waits, 9.1 ms in all .*\nVerdict.\nCOMM.*\napi.*\nlost: missed"));
  EXPECT_EQ(split(text, "\n").size(), 5U);
}

TEST(TextView, HostileAndLongNamesStayHarmlessAndWithinTheLine) {
  std::string verdict;
  for (int word = 0; word < 40; ++word) verdict += "waited 10 ms ";
  SlowSpan span = slow_wait();
  span.task.comm = span.culprits[0].comm = hostile_name();
  Snapshot calls = hostile_run();
  calls.kind = &call_table;
  const std::string text = render(TableFormat::text, hostile_run(), {.list = {{.text = verdict}}}) +
                           render(TableFormat::text, calls) + render(TableFormat::text, span);
  EXPECT_TRUE(is_plain_text(text)) << text;
  EXPECT_THAT(text, Not(HasSubstr("10\n")));
  for (const std::string_view line : split(text, "\n")) EXPECT_LE(line.size(), 100U) << line;
}

TEST(TextView, SaysWhatTheSourceCannotTell) {
  Snapshot run = noisy_run();
  EXPECT_THAT(render(TableFormat::text, run), Not(HasSubstr("note:")));
  run.facts.throttling = false;
  EXPECT_THAT(render(TableFormat::text, run), HasSubstr("note: this source knows nothing of quotas"));
  run = redis_calls();
  run.facts = {.calls = true, .times = false};
  EXPECT_THAT(render(TableFormat::text, run), ContainsRegex("\nwrite +2,000 +0 +- +- +- +- +-\n.*only counts"));
}

TEST(TextView, ASlowSpanIsOneLine) {
  EXPECT_EQ(render(TableFormat::text, slow_wait()),
            "12.000345  api 812  waited 48 ms on CPU 1: throttled 40 ms, backup 8 ms\n");
  EXPECT_EQ(render(TableFormat::text, slow_call()),
            "12.000345  api 812  fdatasync = -1 EIO  48 ms: blocked 47 ms, running 1 ms\n");
  SlowSpan wordy = slow_call();
  wordy.time_ns = {100'000, 300'000, 47'000'000, 200'000, 50'000};
  EXPECT_EQ(
      render(TableFormat::text, wordy),
      "12.000345  api 812  fdatasync = -1 EIO  48 ms: blocked 47 ms, waiting 300 us, asleep 200 us, running 100 us\n");
}

TEST(TextView, ASlowCallShowsItsWholeFileSafely) {
  SlowSpan call = slow_call();
  const std::string folder(100, 'd');
  call.args = {{7}};
  call.detail = {{{0, ArgText::Kind::descriptor, false, folder + "/a, b: \x1b\n"}}};
  EXPECT_EQ(render(TableFormat::text, call), "12.000345  api 812  fdatasync(7<" + folder +
                                                 "/a, b: \\x1b\\n>) = -1 EIO  48 ms: blocked 47 ms, running 1 ms\n");
}

TEST(TextView, ColourAndBlocksNeedATerminalThatHasThem) {
  const auto text_on = [](const TerminalEnvironment& environment) {
    return render(TableFormat::text, noisy_run(), {}, {.style = terminal_style(environment)});
  };
  const auto coloured = HasSubstr("\x1b[");
  const auto with_blocks = HasSubstr("█");
  EXPECT_THAT(text_on({.is_terminal = true, .term = "xterm", .is_utf8 = true}), AllOf(coloured, with_blocks));
  EXPECT_THAT(text_on({.is_terminal = true, .term = "xterm", .no_color = "1", .is_utf8 = true}),
              AllOf(Not(coloured), with_blocks));
  EXPECT_THAT(text_on({.is_terminal = true, .term = "xterm", .no_color = ""}), AllOf(coloured, Not(with_blocks)));
  EXPECT_TRUE(is_plain_text(text_on({.is_terminal = true, .term = "dumb", .is_utf8 = true})));
  EXPECT_TRUE(is_plain_text(text_on({.term = "xterm", .is_utf8 = true})));
}

TEST(HistogramText, KeepsBothExtremesInFewBars) {
  Histogram histogram;
  for (const std::uint64_t ns : {0UL, 900'000UL, 900'000UL, 900'000UL, 900'000UL, 1UL << 60U}) histogram.add(ns);
  const TextLines lines = histogram_lines(histogram, &wait_table, {});
  EXPECT_LE(lines.size(), 13U);
  EXPECT_THAT(lines.at(1).text, ContainsRegex("ns +1 +0%"));
  EXPECT_THAT(lines.back().text, ContainsRegex("longer +1 +100%  #{40}"));
  EXPECT_EQ(sparkline(histogram, true), "▂         █          ▂");
}

}  // namespace
}  // namespace waitscope::test
