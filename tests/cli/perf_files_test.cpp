// perf's files, with perf as the judge.
#include <regex>

#include "cli/other_tools.hpp"
#include "support/expected_figures.hpp"

namespace waitscope::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class PerfFiles : public OtherToolsFiles {
 protected:
  static std::string perf(const Args& words) { return run_program(Args{"perf"} + words + Args{"--force"}).out; }

  /// timehist has a line for each turn on a CPU, with the wait before it if a wakeup began that. It cuts times to
  /// microseconds, and loses a thread's tid at its last turn.
  static void expect_timehists_turns(const std::string& path, const std::string& timehist) {
    std::map<std::int32_t, std::vector<std::pair<double, double>>> turns;  // their waits and lengths, in microseconds
    const std::regex turn(R"(\[(\d+)(/\d+)?\] +[\d.]+ +([\d.]+) +([\d.]+))");
    for (std::sregex_iterator found(timehist.begin(), timehist.end(), turn), end; found != end; ++found)
      turns[std::stoi((*found)[1])].emplace_back(1000 * std::stod((*found)[3]), 1000 * std::stod((*found)[4]));
    const nlohmann::json report = json_of({"report", path, "--top", "all"});
    std::size_t compared = 0;
    for (const auto& [tid, own] : turns) {
      std::multiset<double> ours;
      for (const auto& wait : report.at("worst_waits")) {
        if (wait.at("key").at("tid") == tid) ours.insert(wait.at("ns").get<double>() / 1000);
      }
      for (const auto& [wait_us, length_us] : own) {
        if (wait_us == 0) continue;
        const auto same = ours.lower_bound(wait_us - 0.01);
        ASSERT_TRUE(same != ours.end() && *same < wait_us + 1.01) << "thread " << tid << " waited " << wait_us;
        ours.erase(same);
        ++compared;
      }
    }
    EXPECT_GT(compared, 15U);
  }

  /// `perf trace -s` also counts the return of a call whose entry it did not see, with no time.
  static void expect_summarys_calls(const std::string& path, const std::string& summary) {
    std::map<std::string, std::array<double, 3>> expected;
    for (const auto& words : words_of(summary.substr(summary.find("Summary of events")))) {
      if (words.size() != 8 || !words[7].ends_with('%') || words[0] == "clone3" || words[0] == "execve") continue;
      for (std::size_t column = 0; column < 3; ++column) expected[words[0]].at(column) += std::stod(words[column + 1]);
    }
    ASSERT_GT(expected.size(), 10U);
    const auto figures = figures_of(path).values;
    for (const auto& [name, judged] : expected) {
      const auto ours = [&](const std::string& figure) {
        return static_cast<double>(figures.at("/calls/" + name + figure));
      };
      EXPECT_EQ(ours("/count"), judged[0]) << name;
      EXPECT_EQ(ours("/errors"), judged[1]) << name;
      EXPECT_NEAR(ours("/sum_ns") / 1e6, judged[2], 0.001 * judged[0]) << name;
    }
  }
};

TEST_F(PerfFiles, EachWaitOfTimehistIsOurs) {
  const std::string path = sample("perf/sched.data");
  expect_timehists_turns(path, perf({"sched", "timehist", "--no-call-graph", "-i", path}));
  expect_timehists_turns(sample("perf/release-7.data"), sample_bytes("perf/release-7.timehist"));
}

TEST_F(PerfFiles, HaveTheEventsAndTheWaitsOfPerfScript) {
  for (const std::string name : {"sched.data", "pipe.data", "lost.data", "calls.data"}) {
    SCOPED_TRACE(name);
    const std::string path = sample("perf/" + name);
    const std::string text = perf({"script", "--ns", "--show-lost-events", "-i", path});
    const RecordingFigures binary = figures_of(path);
    EXPECT_EQ(binary.values, figures_of(saved(text)).values);
    EXPECT_EQ(binary.header.start_ns, figures_of(saved(text)).header.start_ns);
    const std::string wordy = perf({"script", "--ns", "--show-lost-events", "--show-task-events", "--show-round-events",
                                    "-F", "+misc", "-i", path});
    EXPECT_EQ(binary.values, figures_of(saved(wordy)).values);
    EXPECT_EQ(binary.lost, figures_of(saved(wordy)).lost);
    std::map<std::string, std::uint64_t> events;
    for (const auto& words : words_of(perf({"script", "-F", "trace:event", "-i", path})))
      ++events["/events/" + words.at(0).substr(words[0].find(':') + 1, words[0].rfind(':') - words[0].find(':') - 1)];
    EXPECT_EQ(binary.under("/events"), events);
  }
}

TEST_F(PerfFiles, ReadTheSameFromAPipe) {
  for (const std::string name : {"sched.data", "pipe.data", "sched.script"}) {
    const std::string path = sample("perf/" + name);
    const Outcome piped =
        run_program({"sh", "-c", R"(cat "$1" | "$0" sched -r - -f json)", waitscope_command({})[0], path});
    EXPECT_EQ(nlohmann::json::parse(piped.out), json_of({"sched", "-r", path})) << name;
  }
}

TEST_F(PerfFiles, LostRecordsAreCountedAndMakeNoWait) {
  const std::string path = sample("perf/lost.data");
  std::uint64_t lost = 0;
  for (const auto& words : words_of(perf({"script", "--show-lost-events", "-i", path}))) {
    if (std::ranges::count(words, "PERF_RECORD_LOST") > 0) lost += std::stoull(words.back());
  }
  const RecordingFigures figures = figures_of(path);
  EXPECT_GT(lost, 0U);
  EXPECT_EQ(figures.lost[LossReason::ring_full], lost);
  EXPECT_EQ(figures.lost.total(), lost);

  // The waking of `late` is on one CPU while the other's events are missing, and with them its turn.
  const std::string text =
      "a 1 [001] 1.000000: sched:sched_switch: a:1 [120] S ==> b:2 [120]\n"
      "c 3 [000] 1.100000: sched:sched_waking: comm=late pid=4 prio=120 target_cpu=001\n"
      "b 2 [001] 3.000000: PERF_RECORD_LOST lost 9\n"
      "b 2 [001] 3.000000: sched:sched_switch: b:2 [120] S ==> late:4 [120]\n";
  EXPECT_TRUE(figures_of(saved(text)).under("/waits").empty());
}

TEST_F(PerfFiles, CallsAreThoseOfPerfTracesSummary) {
  // perf trace wants tracefs even for a file, so its summary was saved.
  expect_summarys_calls(sample("perf/calls.data"), sample_bytes("perf/calls.summary"));
  expect_summarys_calls(sample("perf/calls.trace"), sample_bytes("perf/calls.trace"));
  EXPECT_EQ(figures_of(sample("perf/calls.trace")).lost.total(), 0U);
}

TEST_F(PerfFiles, PerfTraceIsReadInEachOfItsForms) {
  const auto figures =
      figures_of(saved("  1.000 ( 0.050 ms): openat(dfd: CWD) = -1 (unknown) (No such file or directory)\n"
                       "  1.049 (         ): read(fd: 3, buf: 0x2000)   ...\n"
                       "  1.049 (20.000 ms):  ... [continued]: read())   = 64\n"
                       " 21.200 ( 0.010 ms): a/b c/300 poll(nfds: 1)     = 0 (Timeout)\n"
                       "      ? (         ): :301/301  ... [continued]: futex()) = 0\n"
                       " 22.000 (         ): a/b c/300 exit_group()      = ?\n"));
  EXPECT_EQ(figures.values.at("/calls/openat/errors"), 1U);
  EXPECT_EQ(figures.values.at("/calls/read/sum_ns"), 20'000'000U);
  EXPECT_EQ(figures.values.at("/calls/poll/sum_ns"), 10'000U);
  EXPECT_EQ(figures.values.at("/events/sys_exit"), 3U);
  EXPECT_EQ(figures.lost.total(), 0U);
}

TEST_F(PerfFiles, WhyFollowsALockToItsHolderByTheCallChains) {
  EXPECT_THAT(succeeded({"why", "-r", sample("perf/sched.script"), "--comm", "victim"}).out,
              ContainsRegex("for a lock .futex., held by lock holder[^:]*lock holder slept on a timer"));
}

TEST_F(PerfFiles, SamplesAreThoseOfPerfScript) {
  const std::string path = sample("perf/cpu.data");
  std::map<std::int32_t, std::pair<std::uint64_t, std::uint64_t>> expected;
  for (const auto& words : words_of(perf({"script", "-F", "tid,period", "-i", path}))) {
    ++expected[std::stoi(words.at(0))].first;
    expected[std::stoi(words[0])].second += std::stoull(words.at(1));
  }
  for (const std::string& input : {path, saved(perf({"script", "-i", path}))}) {
    decltype(expected) ours;
    for (const auto& row : rows_of({"stacks", "-r", input, "--by", "thread"})) {
      ours[row.at("key").at("tid")].first += row.at("count").get<std::uint64_t>();
      ours[row.at("key").at("tid")].second += row.at("ns").get<std::uint64_t>();
    }
    EXPECT_EQ(ours, expected) << input;
  }
  EXPECT_THAT(refusal({"report", path}), HasSubstr("waitscope stacks -r"));
}

TEST_F(PerfFiles, SamplesOfCyclesAreCountsAndNeverTimes) {
  const std::string path = saved(
      "app 7 1.000000: 5000 cycles:u: \n\t400570 f+0x4 (/bin/app)\n\t4005b1 main (/bin/app)\n\n"
      "app 7 1.000100: 7 faults: \n\t4005b1 main (/bin/app)\n\n");
  const nlohmann::json profile = json_of({"stacks", "-r", path});
  EXPECT_TRUE(profile.at("total_ns").is_null());
  EXPECT_EQ(profile.at("rows").at(0).at("count"), 5000);
  const Outcome folded = succeeded({"stacks", "-r", converted(path, ".wscope"), "-f", "folded"});
  EXPECT_EQ(folded.out, "app;main;f 5000\n");
  EXPECT_THAT(succeeded({"stacks", "-r", path}).err, HasSubstr("left out 1 sample of other events than cycles:u"));
}

TEST_F(PerfFiles, AThreadMayHaveAnyName) {
  for (const std::string name : {"", "a 5 x: y", "w 7/8 b:", "pool 1 [io]", "RenderThread\t"}) {
    const nlohmann::json rows =
        rows_of({"stacks", "-r", saved(name + " 12/34 [003] 1.5: 250000 cpu-clock:\n\t10 f (/a)\n"), "--by", "thread"});
    EXPECT_EQ(rows.at(0).at("key").at("tid"), 34) << name;
    EXPECT_EQ(rows.at(0).at("ns"), 250'000) << name;
  }
}

TEST_F(PerfFiles, WhatAPartialTraceCannotShowIsUnknown) {
  // It was woken, ran and slept again on a CPU that was not recorded.
  const std::string one_cpu = saved(
      "a 1 [000] 1.000000: sched:sched_switch: a:1 [120] D ==> b:2 [120]\n"
      "b 2 [000] 2.000000: sched:sched_waking: comm=a pid=1 prio=120 target_cpu=001\n"
      "b 2 [000] 2.000010: sched:sched_switch: b:2 [120] S ==> a:1 [120]\n");
  EXPECT_EQ(rows_of({"sched", "-r", one_cpu, "-t", "1"}).at(0).at("time_ns").at("blocked"), 0);
  // Without -a, nothing shows a thread's return to its CPU.
  const std::string some_threads = saved(
      "a 1 [000] 1.000000: sched:sched_switch: a:1 [120] R ==> x:9 [120]\n"
      "b 2 [000] 2.000000: sched:sched_switch: b:2 [120] S ==> x:9 [120]\n"
      "c 3 [001] 2.100000: sched:sched_switch: c:3 [120] R ==> y:8 [120]\n"
      "b 2 [000] 2.200000: sched:sched_waking: comm=z pid=7 prio=120 target_cpu=000\n"
      "b 2 [000] 2.500000: sched:sched_switch: b:2 [120] S ==> x:9 [120]\n"
      "b 2 [000] 3.000000: sched:sched_switch: b:2 [120] S ==> z:7 [120]\n");
  EXPECT_FALSE(figures_of(some_threads).values.contains("/waits/7/count"));
  EXPECT_THAT(succeeded({"report", some_threads}).out, Not(HasSubstr("starved")));
  EXPECT_THAT(refusal({"stacks", "-r", sample("perf/cpu.data"), "--state", "blocked"}),
              HasSubstr("tells nothing of that state"));
}

TEST_F(PerfFiles, OurCopiesKeepTheLossesAndMakeUpNoWait) {
  for (const std::string name : {"lost.data", "sched.data"}) {
    const std::string path = sample("perf/" + name);
    const RecordingFigures original = figures_of(path);
    for (const std::string ending : {".pftrace", ".json"}) {
      const RecordingFigures copy = figures_of(converted(path, ending));
      EXPECT_EQ(copy.lost, original.lost) << name << ending;
      for (const auto& [key, value] : copy.under("/waits"))
        EXPECT_LE(value, original.values.at(key) + (key.ends_with("count") ? 0 : 100)) << name << ending << key;
    }
  }
}

TEST_F(PerfFiles, InAPidNamespaceTheFieldsNameTheThreads) {
  const std::string path = saved(
      "perf 0 [000] 1.000000: sched:sched_switch: perf:900 [120] S ==> app:901 [120]\n"
      "app 2 [000] 1.001000: sched:sched_waking: comm=db pid=902 prio=120 target_cpu=000\n"
      "app 2 [000] 1.003000: sched:sched_switch: app:901 [120] S ==> db:902 [120]\n");
  EXPECT_THAT(succeeded({"replay", path}).out, ContainsRegex("app-901 +.000. +1.001000: sched_waking"));
}

TEST_F(PerfFiles, DamageIsCountedAndTheRestIsRead) {
  const std::string whole = sample_bytes("perf/sched.data");
  const std::uint64_t switches = figures_of(saved(whole)).values.at("/events/sched_switch");
  const RecordingFigures damaged = figures_of(saved(std::string(whole).replace(whole.size() / 2, 2000, 2000, '\xff')));
  EXPECT_GT(damaged.lost[LossReason::bad_record], 0U);
  EXPECT_GT(damaged.values.at("/events/sched_switch"), switches - 12);

  EXPECT_THAT(refusal({"report", saved(whole.substr(0, whole.size() / 2))}), HasSubstr("perf writes last"));
  const std::string samples = sample_bytes("perf/cpu.data");
  EXPECT_THAT(json_of({"stacks", "-r", saved(samples.substr(0, samples.size() / 2))}).at("lost").dump(),
              HasSubstr("truncated"));
  const std::string piped = sample_bytes("perf/pipe.data");
  EXPECT_EQ(figures_of(saved(piped.substr(0, piped.size() - 20))).lost[LossReason::truncated], 1U);
}

}  // namespace
}  // namespace waitscope::test
