// The thread that drains the probes, on a crowded machine.
#include "host/precedence.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <nlohmann/json.hpp>
#include <optional>
#include <regex>
#include <thread>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

/// Busy processes on one CPU, each in a cgroup of its own, so that no nice value of ours counts against them.
class BusyCgroups {
 public:
  BusyCgroups(int count, int cpu) {
    for (int index = 0; index < count; ++index) {
      cgroups_.emplace_back().set_weight(100);
      hogs_.emplace_back("spin 60000", Placement{.cpu = cpu, .cgroup = &cgroups_.back()});
    }
    for (Workload& hog : hogs_) hog.start();
  }
  ~BusyCgroups() {
    for (Workload& hog : hogs_) hog.process().signal(SIGKILL);
  }

 private:
  std::list<ScratchCgroup> cgroups_;
  std::list<Workload> hogs_;
};

/// The number before `word` in a summary, or 0.
std::int64_t count_of(const std::string& word, const std::string& summary) {
  std::smatch found;
  std::string digits = std::regex_search(summary, found, std::regex("([0-9][0-9,]*) " + word)) ? found.str(1) : "0";
  std::erase(digits, ',');
  return std::stoll(digits);
}

bool is_real_time() { return (sched_getscheduler(0) & ~SCHED_RESET_ON_FORK) == SCHED_FIFO; }

/// Runs `then` on a thread that has been starved until it became real-time.
void once_real_time(const std::function<void(Precedence&)>& then) {
  const BusyCgroups crowd(4, last_cpu());
  std::jthread([&] {
    pin(0, last_cpu());
    Precedence precedence;
    const std::int64_t give_up_ns = now_ns() + 20'000 * ms;
    while (!is_real_time() && now_ns() < give_up_ns) precedence.review();
    ASSERT_TRUE(is_real_time());
    then(precedence);
  }).join();
}

TEST(HostPrecedence, RecordKeepsUpAmongBusyCgroups) {
  const ScratchDir folder;
  // Draining these takes several times the share of a CPU that the crowd leaves.
  std::string bursts = "nap 1 600000";
  for (int burst = 0; burst < 40; ++burst) bursts += " + calls 30000 + nap 1 20000";
  Workload caller(bursts, {.name = "caller", .cpu = first_cpu()});
  // The shell tells when the probes count, and ends the recording when it is told to.
  Child record(waitscope_command({"record", "-e", "sched,syscalls", "-a", "-p", caller.pid_text(), "-b", "16M", "-o",
                                  folder / "a.wscope", "--", "sh", "-c", "echo ready; read -r line"}),
               [] { pin(0, last_cpu()); });
  record.read_line();
  std::optional<BusyCgroups> crowd(std::in_place, 48, last_cpu());
  caller.run();
  crowd.reset();
  record.write_line();
  const std::string summary = record.wait().err;

  ASSERT_THAT(summary, testing::StartsWith("recorded "));
  EXPECT_LT(count_of("ring_full", summary), 40 * 30000 * 2 / 100) << summary;
}

TEST(HostPrecedence, RecordKeepsUpWithACrowdThatArrivesWhileItSleeps) {
  const ScratchDir folder;
  const std::string crowd = "for i in $(seq 64); do timeout 2 dd if=/dev/zero of=/dev/null bs=1 & done; wait";
  const Outcome recorded = run_program(
      waitscope_command({"record", "-e", "sched,syscalls", "-o", folder / "a.wscope", "--", "sh", "-c", crowd}));

  ASSERT_EQ(recorded.status, 0) << recorded.err;
  EXPECT_LT(count_of("ring_full", recorded.err), count_of("events", recorded.err) / 100) << recorded.err;
}

TEST(HostPrecedence, ThreadThatNamesStacksIsNeverRealTime) {
  const BusyCgroups crowd(4, last_cpu());
  const Args show = {"sh", "-c", "for i in 1 2 3 4 5; do cut -d' ' -f41 /proc/$PPID/stat; done"};
  const Outcome traced = run_program(waitscope_command({"stacks", "-o", "/dev/null", "-f", "folded", "--"}) + show,
                                     [] { pin(0, last_cpu()); });
  EXPECT_EQ(traced.out, "0\n0\n0\n0\n0\n");
}

TEST(HostPrecedence, StacksKeepUpWithACrowdThatTheCommandStarts) {
  const ScratchDir folder;
  const std::string script = R"("$0" crowd 64 2000 </dev/null & "$1" 3000; wait)";
  const Outcome traced =
      run_program(waitscope_command({"stacks", "-f", "json", "-o", folder / "a.json", "--", "sh", "-c", script,
                                     workload_command("").front(), build_dir() / "tests/workloads/branching"}));
  ASSERT_EQ(traced.status, 0) << traced.err;

  EXPECT_LT(nlohmann::json::parse(read_text(folder / "a.json")).at("lost").value("failed_walk", 0), 30);
}

TEST(HostPrecedence, TakesNoShareFromTheRestOfItsCgroupOnAnotherCpu) {
  const ScratchCgroup top;
  const ScratchCgroup ours(top, "ours");
  const ScratchCgroup theirs(top, "theirs");
  const ScratchDir folder;
  Workload victim("calls 100000000", {.cpu = last_cpu(), .cgroup = &ours});
  Workload hog("spin 60000", {.cpu = last_cpu(), .cgroup = &theirs});
  Child record(waitscope_command({"record", "-e", "sched,syscalls", "-a", "-p", victim.pid_text(), "-b", "128M", "-o",
                                  folder / "a.wscope", "--", "sh", "-c", "echo ready; read -r line"}),
               [&] {
                 ours.add(0);
                 pin(0, first_cpu());
               });
  record.read_line();
  hog.start();
  victim.start();
  await("a second of the hog", [&] { return SchedStat::of(hog.pid()).running_ns > 1000 * ms; });

  // Untraced it gets as much as the hog, and beside an ordinary thread that is always busy, half as much.
  EXPECT_GT(SchedStat::of(victim.pid()).running_ns, 350 * ms);
}

TEST(GuestPrecedence, ThreadIsHeavyOnlyOnceWaitingHasPutItBehindAndUntilTheCrowdGoes) {
  std::optional<BusyCgroups> crowd(std::in_place, 4, last_cpu());
  std::jthread([&] {
    const auto nice = [] { return getpriority(PRIO_PROCESS, 0); };
    const int first_nice = nice();
    pin(0, last_cpu());
    Precedence precedence(false);
    while (SchedStat::of(gettid()).waiting_ns < 200 * ms) precedence.review(0);
    EXPECT_EQ(nice(), first_nice);
    for (const std::int64_t end_ns = now_ns() + 20'000 * ms; nice() != -20 && now_ns() < end_ns;) {
      precedence.review(0.5);
    }
    EXPECT_EQ(nice(), -20);
    crowd.reset();
    await("the first nice value", [&] {
      precedence.review(0.5);
      return nice() == first_nice;
    });
  }).join();
}

TEST(Precedence, CommandInheritsNothing) {
  const Args show = {"sh", "-c", "cut -d' ' -f19,40,41 /proc/self/stat; grep realtime /proc/self/limits"};
  const Outcome traced = run_program(waitscope_command({"sched", "--"}) + show);
  EXPECT_THAT(traced.out, testing::StartsWith(run_program(show).out));
}

TEST(Precedence, ThreadThatNeverReturnsToItsLoopLosesRealTime) {
  once_real_time([](Precedence&) {
    const std::int64_t start_ns = SchedStat::of(gettid()).running_ns;
    while (is_real_time() && SchedStat::of(gettid()).running_ns - start_ns < 500 * ms) continue;
    EXPECT_FALSE(is_real_time());
  });
}

TEST(HostPrecedence, ThreadThatNeverSleepsLeavesOthersTheirPart) {
  once_real_time([](Precedence& precedence) {
    const SchedStat before = SchedStat::of(gettid());
    for (const std::int64_t end_ns = now_ns() + 1500 * ms; now_ns() < end_ns;) precedence.review();
    const SchedStat spent = SchedStat::of(gettid()) - before;
    EXPECT_GT(spent.running_ns, spent.waiting_ns);
    EXPECT_GT(spent.waiting_ns, 150 * ms);
  });
}

TEST(HostPrecedence, ThreadThatRealTimeTasksLeaveNothingBecomesOrdinary) {
  Workload tyrant("spin 10000", {.cpu = last_cpu()});
  const sched_param above{2};
  checked(sched_setscheduler(tyrant.pid(), SCHED_FIFO, &above), "sched_setscheduler");
  once_real_time([&](Precedence& precedence) {
    const SchedStat before = SchedStat::of(gettid());
    tyrant.start();
    while ((SchedStat::of(gettid()) - before).waiting_ns < 400 * ms) precedence.review();
    precedence.review();
    const bool is_ordinary = !is_real_time();
    const std::int64_t tyranny_ns = SchedStat::of(tyrant.pid()).running_ns;
    tyrant.process().signal(SIGKILL);
    EXPECT_TRUE(is_ordinary);
    EXPECT_LT(tyranny_ns, 8000 * ms);
  });
}

TEST(Precedence, NewThreadsAreNotRealTime) {
  once_real_time([](Precedence&) { std::jthread([] { EXPECT_FALSE(is_real_time()); }).join(); });
}

TEST(Precedence, PriorityThatTheUserGaveIsKept) {
  const BusyCgroups crowd(4, last_cpu());
  std::jthread([] {
    checked(setpriority(PRIO_PROCESS, 0, 5), "setpriority");
    pin(0, last_cpu());
    Precedence precedence;
    while (SchedStat::of(gettid()).waiting_ns < 200 * ms) precedence.review(0.5);
    EXPECT_EQ(getpriority(PRIO_PROCESS, 0), 5);
    EXPECT_FALSE(is_real_time());
  }).join();
}

}  // namespace
}  // namespace waitscope::test
