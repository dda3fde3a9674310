#include "analysis/findings.hpp"

#include <gmock/gmock.h>

#include "support/snapshot_builder.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

std::vector<std::string_view> finding_causes(const Snapshot& snapshot) {
  std::vector<std::string_view> causes;
  for (const Finding& finding : diagnose(snapshot).list) {
    causes.push_back(entry_of(finding.cause).key);
  }
  return causes;
}

Finding first_finding(const Snapshot& snapshot) { return diagnose(snapshot).list.at(0); }

void expect_no_finding(const Snapshot& snapshot) {
  EXPECT_THAT(finding_causes(snapshot), IsEmpty());
  EXPECT_THAT(diagnose(snapshot).summary, testing::Contains(HasSubstr("uled out")));
}

TEST(Findings, NameANeighbourItsRemedyAndWhatIsRuledOut) {
  Snapshot run = ten_seconds();
  threads_named(run, "redis")
      .is({.cgroup = "/system.slice/redis.service"})
      .spends(STATE_RUNNING, 4s)
      .waits(1000, 200us, CAUSE_IDLE)
      .waits_for(950, 4ms, backup_job());
  ASSERT_THAT(finding_causes(run), ElementsAre("other"));
  EXPECT_EQ(first_finding(run).text,
            "redis waited 4 s for a CPU in 10 s, 50% of its threads' runnable time. backup "
            "(/system.slice/backup.service) held the CPU for 95% of that.");
  EXPECT_EQ(first_finding(run).remedy,
            "lower the CPU weight of /system.slice/backup.service (systemctl set-property backup.service "
            "CPUWeight=10), or move it off CPU 1.");
  EXPECT_EQ(first_finding(run).ruled_out, "CPU quota (0 s throttled), disk (0 s blocked).");
}

TEST(Findings, NameTwoCulpritsButNotACrowd) {
  Snapshot run = ten_seconds();
  threads_named(run, "api").waits_for(600, 4ms, backup_job()).waits_for(400, 4ms, {.comm = "cron", .pid = 5});
  EXPECT_THAT(first_finding(run).text, EndsWith("for 60% of that, and cron (pid 5) for 40%."));
  for (int job = 0; job < 10; ++job) threads_named(run, "api").waits_for(300, 4ms, {.comm = std::to_string(job)});
  EXPECT_THAT(first_finding(run).text, HasSubstr("Many processes held the CPU for 100% of that, led by backup"));
}

TEST(Findings, NameNobodyInACrowd) {
  Snapshot run = ten_seconds();
  for (int process = 0; process < 60; ++process) {
    threads_named(run, "api").waits_for(10, 4ms, {.comm = "job-" + std::to_string(process), .cgroup = "/batch"});
  }
  EXPECT_THAT(first_finding(run).text, EndsWith("Other processes held the CPU for 100% of that."));
  EXPECT_EQ(first_finding(run).remedy, "give it CPUs of its own.");
  threads_named(run, "api").is({.cgroup = "/shop/api"});
  EXPECT_EQ(first_finding(run).remedy, "raise the CPU weight of /shop, or give it CPUs of its own.");
}

TEST(Findings, NameTheQuotaAndBlameNobody) {
  Snapshot run = ten_seconds();
  run.scope.cgroups = {"/shop.slice/api.service"};
  threads_named(run, "api")
      .spends(STATE_RUNNING, 2s)
      .throttled(99, 80ms, shop_quota())
      .waits_for(20, 4ms, backup_job());
  ASSERT_THAT(finding_causes(run), ElementsAre("throttled"));
  EXPECT_THAT(first_finding(run).text, EndsWith("The CPU quota on /shop.slice throttled it for 99% of that."));
  EXPECT_EQ(first_finding(run).limit,
            "20 ms per 100 ms on /shop.slice, its parent (/sys/fs/cgroup/shop.slice/cpu.max).");
  EXPECT_THAT(first_finding(run).ruled_out, StartsWith("other processes (80 ms)"));
}

TEST(Findings, AQuotaAndANeighbourBothShow) {
  Snapshot run = ten_seconds();
  threads_named(run, "api")
      .spends(STATE_RUNNING, 2s)
      .throttled(100, 60ms, shop_quota())
      .waits_for(500, 4ms, backup_job());
  ASSERT_THAT(finding_causes(run), ElementsAre("throttled", "other"));
  EXPECT_THAT(diagnose(run).list[1].text, EndsWith("held the CPU for another 25% of the wait."));
  EXPECT_EQ(diagnose(run).list[1].ruled_out, "disk (0 s blocked).");
}

TEST(Findings, ACrowdIsFoundThoughEachWaitIsShort) {
  for (const auto each : {50us, 500us}) {
    Snapshot run = ten_seconds();
    run.duration_ns = 100'000'000;
    threads_named(run, "worker")
        .spends(STATE_RUNNING, 100ms)
        .waits(static_cast<std::uint64_t>(700ms / each), each, CAUSE_OWN);
    ASSERT_THAT(finding_causes(run), ElementsAre("own"));
    EXPECT_THAT(first_finding(run).text, EndsWith("on average 8.0 wanted a CPU and 1.0 had one."));
  }
}

TEST(Findings, ABusyProcessWithQuickWakeupsIsHealthy) {
  Snapshot run = ten_seconds();
  run.scope.pids = {800};
  threads_named(run, "api").spends(STATE_RUNNING, 6s).waits(50'000, 30us, CAUSE_IDLE).waits_for(20, 3ms, backup_job());
  EXPECT_THAT(diagnose(run).summary, ElementsAre(StartsWith("Healthy: ")));
  expect_no_finding(run);
}

TEST(Findings, TwoThreadsThatTakeTurnsAreNoFinding) {
  Snapshot run = ten_seconds();
  run.duration_ns = 100'000'000;
  threads_named(run, "ping").spends(STATE_RUNNING, 100ms).waits(20'000, 5us, CAUSE_OWN);
  expect_no_finding(run);
}

TEST(Findings, AnIdleMachineHasNoFinding) {
  Snapshot run = ten_seconds();
  for (int worker = 0; worker < 50; ++worker) {
    threads_named(run, "kworker/" + std::to_string(worker))
        .spends(STATE_RUNNING, 1ms)
        .spends(STATE_BLOCKED, 30ms)
        .waits(40, 20us, CAUSE_IDLE)
        .waits_for(2, 3ms, backup_job());
  }
  expect_no_finding(run);
}

TEST(Findings, ASleeperThatKeepsWaitingMillisecondsIsAFindingIfNamed) {
  Snapshot run = ten_seconds();
  threads_named(run, "timer").spends(STATE_RUNNING, 1ms).waits_for(10, 4ms, backup_job());
  expect_no_finding(run);
  run.scope.comms = {"timer"};
  ASSERT_THAT(finding_causes(run), ElementsAre("other"));
  EXPECT_THAT(
      first_finding(run).text,
      StartsWith("timer waited 40 ms for a CPU in 10 s, 98% of its threads' runnable time, up to 4 ms at a time."));
}

TEST(Findings, QuickWakeupsDoNotHideWhoCausedTheLongWaits) {
  Snapshot run = ten_seconds();
  threads_named(run, "api").spends(STATE_RUNNING, 2s).waits(20'000, 50us, CAUSE_IDLE).waits_for(100, 4ms, backup_job());
  EXPECT_THAT(finding_causes(run), ElementsAre("other"));
}

TEST(Findings, OneStallIsEnough) {
  Snapshot run = ten_seconds();
  threads_named(run, "api").spends(STATE_RUNNING, 9s).waits(1, 150ms, CAUSE_UNKNOWN);
  ASSERT_THAT(finding_causes(run), ElementsAre("unknown"));
  EXPECT_THAT(first_finding(run).ruled_out, Not(HasSubstr("quota")));
}

TEST(Findings, WithoutTheFactAnIdleCpuMayBeAQuota) {
  Snapshot run = ten_seconds();
  run.facts.throttling = false;
  run.scope.pids = {800};
  threads_named(run, "api").spends(STATE_RUNNING, 2s).waits(100, 10us, CAUSE_IDLE);
  EXPECT_THAT(diagnose(run).summary, ElementsAre(Not(HasSubstr("Healthy"))));
  threads_named(run, "api").waits(100, 80ms, CAUSE_IDLE);
  ASSERT_THAT(finding_causes(run), ElementsAre("idle"));
  EXPECT_THAT(first_finding(run).text, HasSubstr("may be a CPU quota"));
  EXPECT_THAT(first_finding(run).ruled_out, Not(HasSubstr("quota")));
  run.facts.throttling = true;
  EXPECT_THAT(first_finding(run).ruled_out, HasSubstr("CPU quota"));
}

TEST(Findings, VictimsOfOneCulpritShareAFinding) {
  Snapshot run = ten_seconds();
  for (std::uint64_t victim = 1; victim <= 6; ++victim) {
    threads_named(run, "job" + std::to_string(victim)).waits_for(100 * victim, 4ms, backup_job());
  }
  ASSERT_THAT(finding_causes(run), ElementsAre("other"));
  EXPECT_THAT(first_finding(run).text, AllOf(StartsWith("job6 waited"), EndsWith("Likewise job5 and 4 more.")));
}

TEST(Findings, ManyBriefVictimsCountTogether) {
  Snapshot run = ten_seconds();
  run.scope.pids = {800};
  for (int victim = 0; victim < 200; ++victim)
    threads_named(run, std::to_string(victim)).waits_for(1, 4ms, backup_job());
  EXPECT_THAT(first_finding(run).text, StartsWith("The traced threads waited 800 ms"));
}

TEST(Findings, AStarvedThreadComesFirstWithTheHolder) {
  Snapshot run = ten_seconds();
  threads_named(run, "db").spends(STATE_BLOCKED, 6s);
  const Culprit holder{.comm = "spinner", .cgroup = "/rt", .pid = 977};
  run.pending.add({.task = {.tid = 5, .pid = 5, .comm = "brief"}, .ns = 3'000'000, .holder = holder});
  EXPECT_THAT(finding_causes(run), ElementsAre("blocked"));
  run.pending.add({.task = {.tid = 812, .pid = 800, .comm = "api"}, .cpu = 1, .ns = 900'000'000, .holder = holder});
  ASSERT_THAT(finding_causes(run), ElementsAre("starved", "blocked"));
  EXPECT_THAT(first_finding(run).text, EndsWith("holds. A CPU quota would show only once it runs."));
  run.pending.oldest[0].throttled = false;
  EXPECT_EQ(first_finding(run).text,
            "api (tid 812) is starved: it has been waiting 900 ms for CPU 1, which spinner (/rt) holds.");
  run.pending.oldest[0].throttled = true;
  EXPECT_THAT(first_finding(run).text, AllOf(HasSubstr("quota"), Not(HasSubstr("spinner"))));
}

TEST(Findings, WaitingOutsideTheHistogramIsToldOnce) {
  Snapshot run = ten_seconds();
  threads_named(run, "api").spends(STATE_RUNNING, 9s).spends(STATE_WAITING, 150ms);
  EXPECT_THAT(finding_causes(run), ElementsAre("partial"));
  run.pending.add({.task = {.comm = "api"}, .ns = 150'000'000, .throttled = true});
  EXPECT_THAT(first_finding(run).text, EndsWith("start or end. A CPU quota throttled it."));
  run.final = false;
  expect_no_finding(run);

  run.final = true;
  threads_named(run, "api").spends(STATE_WAITING, 150ms);
  run.pending.oldest[0].ns = 300'000'000;
  EXPECT_THAT(finding_causes(run), ElementsAre("starved"));
}

TEST(Findings, ACommandsProcessesAreItsOwn) {
  Snapshot run = ten_seconds();
  run.scope.command = {"/usr/bin/make", "-j8"};
  threads_named(run, "make").spends(STATE_ASLEEP, 10s);
  threads_named(run, "cc1")
      .spends(STATE_RUNNING, 20s)
      .waits_for(6000, 10ms, {.comm = "cc1", .scope_ns = 60'000'000'000}, CAUSE_SIBLING);
  EXPECT_THAT(diagnose(run).summary,
              ElementsAre("make -j8 took 10 s. Its threads ran 20 s, waited 60 s for a CPU, were "
                          "blocked 0 s and slept 10 s."));
  ASSERT_THAT(finding_causes(run), ElementsAre("own"));
  EXPECT_THAT(first_finding(run).text, EndsWith("8.0 wanted a CPU and 2.0 had one."));
  EXPECT_THAT(diagnose(run, true).summary, ElementsAre(StartsWith("make -j8 is still running after 10 s.")));
}

TEST(Findings, ACommandsNamesakeIsANeighbour) {
  Snapshot run = ten_seconds();
  run.scope.command = {"sh"};
  threads_named(run, "sh").spends(STATE_ASLEEP, 10s);
  threads_named(run, "gzip").spends(STATE_RUNNING, 5s).waits_for(1250, 4ms, {.comm = "gzip", .pid = 9}, CAUSE_SIBLING);
  EXPECT_THAT(finding_causes(run), ElementsAre("sibling"));
}

TEST(Findings, SleepInACallIsNoFindingAndBlockingIs) {
  Snapshot run = ten_seconds(&call_table);
  calls_named(run, "epoll_wait").calls(3, 3s, STATE_ASLEEP);
  calls_named(run, "write").calls(40'000, 100us, STATE_RUNNING);
  expect_no_finding(run);
  calls_named(run, "fdatasync").calls(2000, 3ms, STATE_BLOCKED);
  ASSERT_THAT(finding_causes(run), ElementsAre("blocked"));
  EXPECT_EQ(first_finding(run).text, "fdatasync took 6 s in 10 s, 100% of it blocked: 2,000 calls, the longest 3 ms.");
  calls_named(run, "fdatasync").calls(500, 4ms, STATE_WAITING);
  EXPECT_THAT(first_finding(run).text, HasSubstr("75% of it blocked and 25% waiting for a CPU"));
}

TEST(Findings, CallsAreSlowInTheKernelOrForLackOfACpu) {
  Snapshot run = ten_seconds(&call_table);
  calls_named(run, "read").calls(1000, 4ms, STATE_WAITING);
  calls_named(run, "munmap").calls(1, 300ms, STATE_RUNNING);
  ASSERT_THAT(finding_causes(run), ElementsAre("slow", "slow"));
  EXPECT_THAT(first_finding(run).remedy, HasSubstr("waitscope sched"));
  EXPECT_THAT(diagnose(run).list[1].text, AllOf(StartsWith("munmap"), HasSubstr("running in the kernel")));
}

TEST(Findings, QuickCallsDoNotHideThoseThatWaitedLong) {
  Snapshot run = ten_seconds(&call_table);
  calls_named(run, "epoll_wait").calls(100'000, 25us, STATE_WAITING);
  expect_no_finding(run);
  calls_named(run, "epoll_wait").calls(1000, 4ms, STATE_WAITING);
  EXPECT_THAT(finding_causes(run), ElementsAre("slow"));
}

TEST(Findings, MissedSwitchesMatterOnlyIfTheyHitTheScope) {
  Snapshot run = ten_seconds();
  threads_named(run, "api").spends(STATE_RUNNING, 5s).waits(1000, 5us, CAUSE_IDLE);
  run.lost[LossReason::missed_switch] = 2000;
  expect_no_finding(run);
  threads_named(run, "api").spends(STATE_UNKNOWN, 1s);
  EXPECT_THAT(finding_causes(run), ElementsAre("lost"));
}

TEST(Findings, CallsWithoutStatesGetNoVerdict) {
  Snapshot run = ten_seconds(&call_table);
  run.facts = {.calls = true};
  calls_named(run, "read").calls(2, 4s, STATE_UNKNOWN);
  EXPECT_THAT(finding_causes(run), IsEmpty());
  EXPECT_THAT(diagnose(run).summary, ElementsAre("2 calls took 8 s in 10 s, sleep included."));
  run.facts.times = false;
  EXPECT_THAT(diagnose(run).summary, ElementsAre("2 calls, 0 failed."));
}

TEST(Findings, HeavyLossForbidsTheAllClear) {
  Snapshot run = ten_seconds();
  threads_named(run, "api").waits(1000, 5us, CAUSE_IDLE);
  run.lost[LossReason::missed_switch] = 19;
  run.lost[LossReason::rate_limited] = 5000;
  expect_no_finding(run);
  run.lost[LossReason::ring_full] = 500;
  EXPECT_THAT(finding_causes(run), ElementsAre("lost"));
  EXPECT_THAT(diagnose(run).summary, IsEmpty());
}

TEST(Findings, TimeThatWasLostIsNeitherHealthyNorRuledOut) {
  Snapshot run = ten_seconds();
  threads_named(run, "api").spends(STATE_UNKNOWN, 9s).waits(10, 5us, CAUSE_IDLE);
  run.lost[LossReason::ring_full] = 1;
  EXPECT_THAT(first_finding(run).text, StartsWith("Events were lost, and 100% of the time is unknown"));
  threads_named(run, "api").waits_for(1, 150ms, backup_job());
  EXPECT_EQ(first_finding(run).ruled_out, "CPU quota (0 s throttled).");
  threads_named(run, "db").spends(STATE_BLOCKED, 5s).spends(STATE_UNKNOWN, 5s);
  EXPECT_EQ(first_finding(run).ruled_out, "");
}

TEST(Findings, NamesCannotDriveATerminal) {
  const std::string hostile = "\x1b[2J";
  Snapshot run = ten_seconds();
  run.scope.command = {hostile};
  threads_named(run, hostile)
      .waits_for(900, 4ms, {.comm = hostile, .cgroup = hostile})
      .throttled(50, 80ms, {hostile, 1, 2, hostile});
  run.pending.add(
      {.task = {.comm = hostile}, .ns = 900'000'000, .holder = Culprit{.comm = hostile, .cgroup = hostile}});
  const Findings findings = diagnose(run);
  ASSERT_EQ(findings.list.size(), 3U);
  std::string all = findings.summary.at(0);
  for (const Finding& finding : findings.list) all += finding.text + finding.limit + finding.remedy + finding.ruled_out;
  EXPECT_THAT(all, AllOf(HasSubstr("\\x1b[2J"), Not(HasSubstr("\x1b"))));
}

}  // namespace
}  // namespace waitscope::test
