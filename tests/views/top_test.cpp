#include <gmock/gmock.h>

#include <cerrno>
#include <random>

#include "base/text.hpp"
#include "render.hpp"
#include "support/explanation_builder.hpp"
#include "views/top/regroup.hpp"
#include "views/top/top_screen.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// The process "shop" with two workers, and "cron".
Snapshot fine_waits(std::uint64_t cron_waits = 500) {
  Snapshot run = ten_seconds();
  run.by = fine_grouping(run.kind, {});
  const auto thread = [&](std::int32_t pid, std::int32_t tid, const char* comm, const char* cgroup) {
    return RowBuilder(run.row({.pid = pid, .tid = tid, .comm = comm, .cgroup = cgroup}));
  };
  thread(800, 790, "worker", "/web").waits_for(30, 4ms, backup_job());
  thread(800, 800, "shop", "/web").waits(1, 5us, CAUSE_IDLE);
  thread(800, 802, "worker", "/web").throttled(1, 80ms, shop_quota());
  thread(50, 50, "cron", "/jobs").waits(cron_waits, 10us, CAUSE_IDLE);
  return run;
}

Snapshot fine_calls() {
  Snapshot run = ten_seconds(&call_table);
  run.by = fine_grouping(run.kind, {});
  const auto read = find_syscall(Abi::x86_64, "read");
  RowBuilder(run.row({.pid = 800, .comm = "shop", .syscall = read})).calls(70, 5us, STATE_RUNNING).fails(EAGAIN, 3);
  RowBuilder(run.row({.pid = 50, .comm = "cron", .syscall = read})).calls(7, 5us, STATE_RUNNING);
  return run;
}

/// A thread of "shop" that has no row of waits is behind a lock throughout, and cron is idle.
Explanation fine_reasons(const std::string& holder = "flusher") {
  Explanation explanation{.findings = {.list = {{.text = "logger waited for a lock.", .steps = {"flusher held it."}}}},
                          .rows = {{.key = {.pid = 800, .tid = 803, .comm = "logger", .cgroup = "/web"}},
                                   {.key = {.pid = 50, .tid = 50, .comm = "cron", .cgroup = "/jobs"}}}};
  stall(
      explanation.rows[0], Reason::lock, {"flock", "/run/a.lock"}, 1, 10s,
      {{.comm = holder, .pid = 9, .reason = Reason::disk, .on = {"fsync", "/db/log"}, .stack = stack_named({holder})}});
  stall(explanation.rows[1], Reason::disk, {"read"}, 1, 2ms);
  spend(explanation.rows[1], Reason::timer, 9s);
  return explanation;
}

class Top : public testing::Test {
 protected:
  Top() {
    state_.feed(fine_waits());
    state_.feed(fine_calls());
  }

  /// The screen after these keys, with an arrow before the cursor's line.
  std::string after(std::string_view keys, std::size_t height = 24) {
    for (const char key : keys) EXPECT_TRUE(state_.press(typed_key(key)));
    std::string screen;
    for (const TextLine& line : top_screen(state_, {.width = 80}, height)) {
      screen += (line.tone == Tone::selected ? ">" : "") + line.text + "\n";
    }
    return screen;
  }

  TopState state_{{.diagnose = [](const Snapshot& shown) {
    return Findings{.list = {{.text = "Verdict on " + std::to_string(shown.rows.size()), .remedy = "R."}}};
  }}};
};

TEST_F(Top, OpensOnWaitsByNameUnderTheVerdict) {
  EXPECT_THAT(after(""), ContainsRegex("^\\[waits\\].*532 waits.*lost: none\nVerdict on 3\n.*>worker +31 +200 ms .*"
                                       "backup 60%\ncron .*\nshop .*q quit"));
}

TEST_F(Top, RegroupsWithoutLosingAnything) {
  EXPECT_THAT(after("g"), AllOf(HasSubstr("by process"), ContainsRegex(">shop +800 +32 ")));
  EXPECT_THAT(after("g"), ContainsRegex("worker .* 790 .*\nworker .* 802 "));
  EXPECT_THAT(after("g"), ContainsRegex(">/web +32 .*\n/jobs +500 "));
  EXPECT_THAT(after("g"), HasSubstr("by comm"));
  EXPECT_EQ(regroup(fine_waits(), {}, "").total(), fine_waits().total());
}

TEST_F(Top, SortsEitherWayRound) {
  EXPECT_THAT(after("ss"), AllOf(HasSubstr("sort count"), HasSubstr(">cron")));
  EXPECT_THAT(after("SSS"), AllOf(HasSubstr("sort name"), ContainsRegex("cron.*shop.*worker")));
}

TEST_F(Top, FiltersBeforeItMergesRows) {
  EXPECT_THAT(after("\t"), ContainsRegex(">read +77 "));
  EXPECT_THAT(after("/CRO"), ContainsRegex(">read +7 "));
  EXPECT_THAT(after("q"), HasSubstr("Nothing matches"));
  EXPECT_THAT(after("\x7fé\x7f\n\t"), AllOf(HasSubstr("filter: CRO "), HasSubstr(">cron"), Not(HasSubstr("worker"))));
  EXPECT_THAT(after("\x1b/802\n"), ContainsRegex(">worker +1 "));
  EXPECT_FALSE(state_.press(typed_key('q')));
}

TEST_F(Top, PauseFreezesTheFiguresButNotTheCounting) {
  after(" ");
  state_.feed(fine_waits(9));
  EXPECT_THAT(after("ggg"), AllOf(HasSubstr("PAUSED"), ContainsRegex("/jobs +500 ")));
  EXPECT_THAT(after(" "), ContainsRegex("/jobs +9 "));
  EXPECT_THAT(after("t"), AllOf(HasSubstr("total of 20 s"), ContainsRegex("/jobs +509 ")));
  EXPECT_THAT(after("z"), AllOf(HasSubstr("total of 10 s"), ContainsRegex("/jobs +9 ")));
}

TEST_F(Top, TheCursorFollowsItsRow) {
  EXPECT_THAT(after("j"), HasSubstr(">cron"));
  state_.feed(fine_waits(30'000));
  EXPECT_THAT(after(""), ContainsRegex(">cron.*\nworker"));
  EXPECT_THAT(after("jjjj", 5), HasSubstr(">shop"));
}

TEST_F(Top, DrillsDownToHistogramAndCulprits) {
  EXPECT_THAT(after("\n"), ContainsRegex("worker, last 10 s.*Verdict on 1\n  Try: R.*share of the time waited.*"
                                         "backup +977 +120 ms +60% +/system.slice/backup.service\n"
                                         "throttled +80 ms +40% +/shop.slice\n"));
  state_.feed(fine_waits().blank());
  EXPECT_THAT(after(""), HasSubstr("Nothing in this interval"));
  EXPECT_THAT(after("\x1b\t\n"), HasSubstr("errors: EAGAIN 3"));
}

TEST_F(Top, ShowsEachRowsMainReasonAndItsChain) {
  const Explanation explanation = fine_reasons();
  state_.feed(fine_waits(), &explanation);
  EXPECT_THAT(after(""), ContainsRegex("sort lost.*\nlogger waited for a lock. flusher held it.\n.*REASON\n"
                                       ">logger [^\n]* lock 10 s: flusher, disk\nworker [^\n]*\ncron [^\n]* timer\n"));
  EXPECT_THAT(
      after("\n"),
      HasSubstr("lock 10 s on flock /run/a.lock\n  flusher 9 waited for the disk: fsync /db/log, in flusher\n"));
  EXPECT_THAT(after("\x1bs"), AllOf(HasSubstr("sort total"), HasSubstr(">worker")));
  EXPECT_THAT(after("S"), AllOf(HasSubstr("sort lost"), HasSubstr(">logger")));
  EXPECT_THAT(after("g"), ContainsRegex(">shop +800 [^\n]* lock 10 s: flusher, disk\n"));
  EXPECT_THAT(after("\t"), Not(HasSubstr("REASON")));
}

TEST_F(Top, ReasonsFollowTheTotalsAndTheFilter) {
  const Explanation explanation = fine_reasons();
  state_.feed(fine_waits(), &explanation);
  state_.feed(fine_waits(), &explanation);
  EXPECT_THAT(after("t"), AllOf(HasSubstr("lock 20 s: flusher"), HasSubstr("Verdict on 4")));
  EXPECT_THAT(after("z"), AllOf(HasSubstr("lock 10 s: flusher"), HasSubstr("flusher held it")));
  EXPECT_THAT(after("/cron\n"), AllOf(HasSubstr("timer"), Not(HasSubstr("flusher"))));
}

TEST_F(Top, HelpScrollsOnASmallScreen) {
  EXPECT_THAT(after("?"), AllOf(HasSubstr("Keys"), HasSubstr("BUSY"), Not(HasSubstr("Down more"))));
  EXPECT_THAT(after("", 8), AllOf(HasSubstr("Down more"), Not(HasSubstr("BUSY"))));
  state_.press(TopKey::end);
  EXPECT_THAT(after("", 8), HasSubstr("BUSY"));
}

TEST_F(Top, AnyKeysOnAnyScreenGiveSafeLinesThatFit) {
  constexpr std::string_view keys = "\t\n\n\x1b\x7f/sSgG ptz?jkw\xff\x01";
  const Explanation hostile_reasons = fine_reasons(hostile_name());
  std::minstd_rand random(1);
  for (int step = 0; step < 1500; ++step) {
    state_.press(random() % 4 == 0 ? static_cast<TopKey>(0x100 + random() % 8)
                                   : typed_key(keys[random() % keys.size()]));
    if (random() % 10 == 0) state_.feed(random() % 3 == 0 ? fine_waits().blank() : hostile_run());
    if (random() % 10 == 0) state_.feed(fine_waits(), &hostile_reasons);
    const std::size_t width = random() % 110;
    const std::size_t height = random() % 30;
    const TextLines lines = top_screen(state_, {.width = width}, height);
    ASSERT_EQ(lines.size(), height);
    for (const TextLine& line : lines) ASSERT_TRUE(line.text.size() <= width && is_plain_text(line.text)) << line.text;
  }
}

}  // namespace
}  // namespace waitscope::test
