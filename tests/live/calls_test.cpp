// Which calls are counted, judged by workloads that make a known number of them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

std::int64_t exec_count() { return scaled(11'000, 40); }

/// Each step names its thread, so one run serves many tests.
const CommandTrace& awkward_calls() {
  static const CommandTrace trace = trace_command(
      {"syscalls", "--by", "comm,syscall"},
      workload_command("calls 1234 + errors 10 + signals 100 + seccomp 100 + forks 50 + killed + restarted 5 + stopped"
                       " + numbers 451 470 1000 100000 + nap 10 30000 + copy 5 4096"
                       " + vfork 150 + vfork 150 + vfork 150"
#ifdef __x86_64__
                       " + int80 100"
#endif
                       " + thread-execs " +
                       std::to_string(exec_count())));
  return trace;
}

ReportRow calls_in(const std::string& step, const std::string& syscall) {
  return awkward_calls().summary.sum([&](const ReportKey& key) { return key.comm == step && key.syscall == syscall; });
}

testing::AssertionResult has_count(const ReportRow& row, std::int64_t expected) {
  // A missed switch blurs a call's states, but does not lose the call.
  Report report;
  report.lost = awkward_calls().summary.lost;
  report.lost.erase("missed_switch");
  return counts_exactly(row.count, expected, report);
}

TEST(Calls, AreCountedExactly) {
  const ReportRow row = calls_in("calls", "getppid");
  EXPECT_TRUE(has_count(row, 1234));
  EXPECT_EQ(row.errors, 0);
}

TEST(Calls, OneThatIsStuckIsAFindingWhetherOrNotItsEntryWasSeen) {
  const auto says = [](const std::string& words) {
    return [=](const Report& report) {
      return !report.findings.empty() && report.findings[0].text.find(words) != std::string::npos;
    };
  };
  Workload parent("vfork 600000", {.name = "parent"});
  Tracer early({"syscalls", "-p", parent.pid_text()});
  parent.start();
  early.await_interval(says("in clone, which has not returned"));
  EXPECT_TRUE(says("parent (tid " + parent.pid_text() + ") has been blocked")(early.stop().summary));

  Tracer late({"syscalls", "-p", parent.pid_text()});
  EXPECT_EQ(late.await_interval(says("in clone, which began before the trace")).findings[0].cause, "blocked");
}

TEST(Calls, OneThatIsStillAsleepGetsALineWhetherOrNotItsEntryWasSeen) {
  Workload reader("echo", {.name = "reader"});
  const auto summary_after = [&](const auto& meanwhile) {
    Child tracer(waitscope_command({"syscalls", "-p", reader.pid_text(), "-i", "20ms"}));
    tracer.read_line();
    meanwhile();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));  // shorter calls get no line
    tracer.signal(SIGINT);
    return tracer.wait().out;
  };
  const std::string line = "unreturned: read in reader " + reader.pid_text() + ", asleep for [0-9.]+ m?s";
  EXPECT_THAT(summary_after([] {}), testing::ContainsRegex(line + ", entered before the trace\n"));
  const auto start_reading = [&] {
    reader.start();
    reader.poke();
    reader.await_sleep();
  };
  EXPECT_THAT(summary_after(start_reading),
              testing::AllOf(testing::ContainsRegex(line + "\n"), testing::HasSubstr("Not judged: at least")));
}

TEST(Calls, ErrorsAreCountedByErrno) {
  const ReportRow row = calls_in("errors", "chdir");
  EXPECT_TRUE(has_count(row, 60));
  EXPECT_EQ(row.errors, 50);
  EXPECT_EQ(row.errnos, (Amounts{{"ENOENT", 20}, {"ENOTDIR", 30}}));
}

TEST(Calls, AReturnFromASignalKeepsItsNumber) {
  const ReportRow row = calls_in("signals", "rt_sigreturn");
  EXPECT_TRUE(has_count(row, 100));
  EXPECT_EQ(row.errors, 0);
  EXPECT_EQ(awkward_calls().summary.call("syscall_-1").count, 0);
}

TEST(Calls, OneThatSeccompRefusesIsNotPairedWithAnEarlierEntry) {
  const ReportRow allowed = calls_in("seccomp", "getsid");
  EXPECT_TRUE(has_count(allowed, 100));
  EXPECT_EQ(allowed.errors, 0);
  EXPECT_EQ(calls_in("seccomp", "getpgid").count, 0);
}

TEST(Calls, AnExecFromASecondThreadIsPaired) {
  const ReportRow row = awkward_calls().summary.call("execveat");
  EXPECT_TRUE(has_count(row, exec_count()));
  EXPECT_EQ(row.errors, 0);
}

TEST(Calls, AForkCountsOnceThoughItReturnsTwice) { EXPECT_TRUE(has_count(calls_in("forks", "clone"), 50)); }

TEST(Calls, OneThatNeverReturnsGetsNoInventedLength) {
  EXPECT_EQ(awkward_calls().summary.call("exit_group").count, 0);
  EXPECT_EQ(awkward_calls().summary.call("exit").count, 0);

  // The kernel does leave the call, with a restart code, before the signal ends the process.
  const ReportRow killed = calls_in("killed", "readv");
  EXPECT_LE(killed.count, 1);
  EXPECT_EQ(killed.errors, 0);
  EXPECT_LE(killed.sum_ns, awkward_calls().figures.at("killed_ns"));
  // Here it leaves with EINTR, which the program never sees.
  EXPECT_EQ(calls_in("killed", "epoll_pwait").errors, 0);
  EXPECT_TRUE(has_count(calls_in("killed", "epoll_pwait"), 1));
}

TEST(Calls, RestartsAreNotErrors) {
  const ReportRow read = calls_in("restarted", "readv");
  EXPECT_TRUE(has_count(read, 6));
  EXPECT_EQ(read.restarts, 5);
  EXPECT_EQ(read.errors, 0);

  const ReportRow sleep = calls_in("stopped", "clock_nanosleep");
  EXPECT_EQ(sleep.restarts, 1);
  EXPECT_EQ(sleep.errors, 0);
  EXPECT_THAT(sleep.errnos, testing::IsEmpty());
}

TEST(Calls, NewNumbersHaveNamesAndUnknownOnesShowAsNumbers) {
  for (const char* name : {"cachestat", "listns", "syscall_1000", "syscall_100000"}) {
    EXPECT_EQ(calls_in("numbers", name).errors, 1) << name;
  }
  EXPECT_EQ(calls_in("numbers", "syscall_1000").errnos, (Amounts{{"ENOSYS", 1}}));
}

/// The share of a row's time in one state, leaving out what depends on the machine's other load.
double share_in(const ReportRow& row, const std::string& state) {
  const std::int64_t own_ns = row.sum_ns - row.time_ns.at("waiting") - row.time_ns.at("unknown");
  return static_cast<double>(row.time_ns.at(state)) / static_cast<double>(own_ns);
}

TEST(CallStates, ASleepIsAsleep) {
  const ReportRow row = calls_in("nap", "clock_nanosleep");
  EXPECT_GE(row.sum_ns, 300 * ms);
  EXPECT_GT(share_in(row, "asleep"), 0.9);
}

TEST(CallStates, AReadOfZerosIsRunning) { EXPECT_GT(share_in(calls_in("copy", "read"), "running"), 0.9); }

TEST(CallStates, AParentInVforkIsBlocked) {
  const ReportRow row = calls_in("vfork", "clone");
  EXPECT_GE(row.sum_ns, 450 * ms);
  EXPECT_GT(share_in(row, "blocked"), 0.8);
}

#ifdef __x86_64__
TEST(Calls, TheAbiIsDecidedForEachCall) {
  const ReportRow narrow = calls_in("int80", "getpid");
  const ReportRow wide = calls_in("int80", "writev");
  EXPECT_TRUE(has_count(narrow, 100));
  EXPECT_TRUE(has_count(wide, 100));
  EXPECT_EQ(narrow.key.abi, "i386");
  EXPECT_EQ(wide.key.abi, "x86_64");
}

TEST(Calls, AnI386ProgramGetsI386NamesAndErrors) {
  const Report report = trace_command({"syscalls"}, {build_dir() / "tests/workloads/workload32"}).summary;

  EXPECT_TRUE(counts_exactly(report.call("getpid").count, 100, report));
  EXPECT_EQ(report.call("getpid").key.abi, "i386");
  EXPECT_EQ(report.call("close").errnos, (Amounts{{"EBADF", 10}}));
  EXPECT_EQ(report.call("writev").count, 0);
}
#else
TEST(Calls, AnArmProgramGetsNumbersAndErrors) {
  const Report report = trace_command({"syscalls"}, {build_dir() / "tests/workloads/workload32"}).summary;

  EXPECT_TRUE(counts_exactly(report.call("syscall_20").count, 100, report));
  EXPECT_EQ(report.call("syscall_20").key.abi, "arm");
  EXPECT_EQ(report.call("syscall_6").errnos, (Amounts{{"EBADF", 10}}));
  EXPECT_EQ(report.call("epoll_create1").count, 0);
}
#endif

TEST(Calls, AFilterLeavesItsRowsAsTheyAre) {
  Workload workload("copy 50 1");
  Tracer unfiltered({"syscalls", "-p", workload.pid_text()});
  Tracer filtered({"syscalls", "-p", workload.pid_text(), "--syscall", "read,write"});
  workload.run();
  const Report all = unfiltered.stop().summary;
  const Report some = filtered.stop().summary;

  EXPECT_EQ(some.rows.size(), 2U);
  for (const Report* report : {&all, &some}) {
    // The reads of its input were under way at each end, so they do not count. It also writes "done".
    EXPECT_EQ(report->call("read").count, 50);
    EXPECT_EQ(report->call("write").count, 51);
    // An exit that was paired with an older entry would span one of the sleeps.
    EXPECT_EQ(report->call("read").time_ns.at("asleep"), 0);
    EXPECT_EQ(report->call("write").time_ns.at("asleep"), 0);
  }
}

TEST(Calls, AClassSelectsItsMembers) {
  const Report report =
      trace_command({"syscalls", "--syscall", "%file"}, workload_command("calls 10 + errors 10")).summary;

  EXPECT_EQ(report.call("chdir").count, 60);
  EXPECT_EQ(report.call("getppid").count, 0);
}

TEST(Calls, ShortIntervalsAddUpToTheTotal) {
  const std::int64_t calls = scaled(10'000'000, 100'000);
  const CommandTrace trace = trace_command({"syscalls", "--syscall", "getppid", "-i", "10ms"},
                                           workload_command("team-calls 2 " + std::to_string(calls / 2)));

  std::int64_t count = 0;
  std::int64_t sum_ns = 0;
  for (const Report& interval : trace.intervals) {
    count += interval.total().count;
    sum_ns += interval.total().sum_ns;
  }
  EXPECT_GE(trace.intervals.size(), 3U);
  EXPECT_EQ(count + trace.summary.lost_to("probe_skipped"), calls);
  EXPECT_LE(trace.summary.lost_to("probe_skipped"), calls / 10'000);
  EXPECT_EQ(count, trace.summary.total().count);
  EXPECT_EQ(sum_ns, trace.summary.total().sum_ns);
}

}  // namespace
}  // namespace waitscope::test
