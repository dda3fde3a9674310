// Each remedy is read as a user would read it, carried out, and judged by the kernel's count of the victim's waiting.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <regex>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/served.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

void run_shell(const std::string& script) {
  const Outcome outcome = run_program({"sh", "-c", script});
  EXPECT_EQ(outcome.status, 0) << script << ": " << outcome.err;
}

/// Spins on the last CPU. The words before it may change its session or policy.
class Spinner {
 public:
  Spinner(const std::string& name, const ScratchCgroup* cgroup, const Args& launcher = {})
      : child_(launcher +
               Args{"sh", "-c", R"(echo $$; exec "$0" --name "$1" spin 60000)", workload_command("")[0], name}),
        pid_(std::stoi(child_.read_line())) {
    child_.read_line();
    pin(pid_, last_cpu());
    if (cgroup != nullptr) cgroup->add(pid_);
  }
  Spinner(const Spinner&) = delete;
  Spinner& operator=(const Spinner&) = delete;
  ~Spinner() { kill(pid_, SIGKILL); }

  void start() const { child_.write_line(); }
  pid_t pid() const { return pid_; }
  std::string pid_text() const { return std::to_string(pid_); }

  /// Of the next moments, the share for which it has no CPU.
  double waiting_share() const {
    const std::int64_t start_ns = now_ns();
    const SchedStat before = SchedStat::of(pid_);
    usleep(500'000);
    const SchedStat spent = SchedStat::of(pid_) - before;
    return 1 - static_cast<double>(spent.running_ns) / static_cast<double>(now_ns() - start_ns);
  }

 private:
  Child child_;
  pid_t pid_;
};

/// The victim waits whenever the hog runs. As a share of the two's time, whatever else the machine does.
double waiting_behind(const Spinner& hog, const Spinner& victim) {
  const SchedStat hog_before = SchedStat::of(hog.pid());
  const SchedStat victim_before = SchedStat::of(victim.pid());
  usleep(500'000);
  const auto hog_ns = static_cast<double>((SchedStat::of(hog.pid()) - hog_before).running_ns);
  return hog_ns / (hog_ns + static_cast<double>((SchedStat::of(victim.pid()) - victim_before).running_ns));
}

ReportFinding first_finding_of(const Args& args) {
  const Outcome outcome = run_program(waitscope_command(Args{"sched", "-i", "0", "-f", "json"} + args));
  const std::vector<ReportFinding> findings = parse_trace(outcome.out).summary.findings;
  return findings.empty() ? ReportFinding{.text = "no finding: " + outcome.out + outcome.err} : findings.front();
}

/// The live one, which a recording must agree with.
ReportFinding finding_on(const Spinner& victim, const std::string& duration = "600ms") {
  const ScratchDir folder;
  const Args scope{"-p", victim.pid_text(), "-d", duration};
  Child record(waitscope_command(Args{"record", "-o", folder / "a.wscope"} + scope));
  ReportFinding live = first_finding_of(scope);
  EXPECT_EQ(record.wait().status, 0);
  const ReportFinding recorded = first_finding_of({"-r", folder / "a.wscope"});
  EXPECT_EQ(recorded.remedy, live.remedy) << recorded.text << "\n" << live.text;
  EXPECT_EQ(recorded.limit, live.limit);
  return live;
}

void carry_out(const std::string& remedy) {
  std::smatch words;
  if (std::regex_search(remedy, words, std::regex("^lower the CPU weight of ([^,]+),"))) {
    const std::string folder = ScratchCgroup::mount_point().string() + words.str(1);
    ASSERT_THAT(words.str(1), StartsWith("/waitscope-test-"));
    const bool is_v2 = std::filesystem::exists(folder + "/cpu.weight");
    write_text(folder + (is_v2 ? "/cpu.weight" : "/cpu.shares"), is_v2 ? "1" : "10");
  } else {
    ASSERT_TRUE(std::regex_search(remedy, words, std::regex(R"( \((.*)\), or )"))) << remedy;
    run_shell(words.str(1));
  }
}

class Remedy : public testing::Test {
 protected:
  /// The two begin with half of the CPU each.
  static void expect_relief(const Spinner& victim, const Spinner& hog, const std::string& opening) {
    victim.start();
    hog.start();
    const std::string remedy = finding_on(victim).remedy;
    ASSERT_THAT(remedy, StartsWith(opening));
    // Only what is ours may be changed.
    if (remedy.find("/proc/") != std::string::npos) ASSERT_THAT(remedy, HasSubstr("/proc/" + hog.pid_text() + "/"));
    EXPECT_GT(waiting_behind(hog, victim), 0.35);
    carry_out(remedy);
    EXPECT_LT(waiting_behind(hog, victim), 0.15) << remedy;
  }

  ScratchCgroup top;
  ScratchCgroup shop{top, "shop"};
  ScratchCgroup batch{top, "batch"};
};

using HostRemedy = Remedy;
using GuestRemedy = Remedy;

TEST_F(Remedy, LowersTheWeightWhereThePathsPart) {
  const ScratchCgroup api(shop, "api");
  const ScratchCgroup gzip(batch, "gzip");
  expect_relief({"api", &api}, {"gzip", &gzip}, "lower the CPU weight of " + batch.path() + ",");
}

TEST_F(HostRemedy, RenicesWithinACgroupWhateverTheSessions) {
  expect_relief({"api", &shop}, {"gzip", &shop, {"setsid", "-w"}}, "renice gzip");
}

TEST_F(HostRemedy, RenicesAnUnrelatedProgramOfTheSameName) {
  expect_relief({"python3", &shop}, {"python3", &shop}, "renice python3");
}

TEST_F(HostRemedy, MakesAVictimThatYieldsToAllOrdinary) {
  const Spinner victim("api", &shop, {"chrt", "-i", "0"});
  const Spinner hog("gzip", &shop);
  hog.start();
  victim.start();
  const std::string remedy = finding_on(victim, "3s").remedy;
  ASSERT_THAT(remedy, StartsWith("make api an ordinary task (chrt -a -o -p 0 " + victim.pid_text() + ")"));
  carry_out(remedy);
  EXPECT_LT(waiting_behind(hog, victim), 0.7);
}

// Only cgroup v1 lets a task stand beside cgroups.
TEST_F(HostRemedy, RenicesATaskInAnAncestor) {
  const ScratchCgroup api(shop, "api");
  expect_relief({"api", &api}, {"gzip", &shop}, "renice gzip");
}

TEST_F(HostRemedy, LowersTheWeightOfAnotherSession) {
  expect_relief({"api", nullptr, {"setsid", "-w"}}, {"gzip", nullptr, {"setsid", "-w"}},
                "lower the weight of gzip's session");
}

TEST_F(GuestRemedy, RenicesWhereCgroupsLackTheCpuController) {
  const ScratchCgroup api(shop, "api");
  const ScratchCgroup gzip(shop, "gzip");
  write_text(shop.folder() / "cgroup.subtree_control", "-cpu");
  expect_relief({"api", &api}, {"gzip", &gzip}, "renice gzip");
}

TEST_F(HostRemedy, MakesARealTimeHogOrdinary) {
  const Spinner victim("api", &shop);
  const Spinner hog("gzip", nullptr, {"setsid", "-w", "chrt", "-f", "1"});
  victim.start();
  hog.start();
  const std::string remedy = finding_on(victim, "2200ms").remedy;
  ASSERT_THAT(remedy, StartsWith("make gzip an ordinary task (chrt -a -o -p 0 " + hog.pid_text() + ")"));
  EXPECT_GT(waiting_behind(hog, victim), 0.75);
  carry_out(remedy);
  EXPECT_LT(waiting_behind(hog, victim), 0.6);
}

TEST_F(HostRemedy, TakesAForkedWorkerForItsOwn) {
  Child server({"taskset", "-c", std::to_string(last_cpu()), "sh", "-c",
                "spin() { while :; do :; done; }; spin & echo $!; spin"},
               [&] { shop.add(0); });
  EXPECT_EQ(first_finding_of({"-p", server.read_line(), "-d", "600ms"}).cause, "own");
}

TEST_F(HostRemedy, RaisesASpentDeadlineBudget) {
  const Spinner victim("loop", nullptr);
  const auto give_runtime = [&](int runtime_ms) {
    run_shell("chrt -d --sched-runtime " + std::to_string(runtime_ms * ms) + " --sched-period 50000000 -p 0 " +
              victim.pid_text());
  };
  // The kernel admits only a task that may run on every CPU.
  run_shell("taskset -p ffffffff " + victim.pid_text());
  give_runtime(5);
  victim.start();
  const ReportFinding finding = finding_on(victim);
  EXPECT_THAT(finding.text, HasSubstr("SCHED_DEADLINE budget was spent"));
  EXPECT_EQ(finding.limit, "a runtime of 5 ms per 50 ms.");
  ASSERT_THAT(finding.remedy, StartsWith("raise its deadline runtime (chrt -d --sched-runtime)"));

  Tracer tracer({"sched", "-p", victim.pid_text()});
  EXPECT_GT(victim.waiting_share(), 0.8);
  const ReportRow row = tracer.stop().summary.total();
  EXPECT_GT(row.causes_ns.at("throttled"), row.sum_ns * 9 / 10);
  give_runtime(35);
  EXPECT_LT(victim.waiting_share(), 0.5);
}

TEST_F(HostRemedy, NamesRealTimeThrottlingAndNoBystander) {
  const Spinner victim("loop", nullptr, {"chrt", "-f", "1"});
  const Spinner bystander("gzip", &batch);
  bystander.start();
  victim.start();
  EXPECT_THAT(finding_on(victim, "2500ms").text, HasSubstr("real-time throttling"));
}

TEST_F(Remedy, AThrottledThreadsPendingRecordingBlamesItsQuota) {
  const ScratchDir flights;
  const Spinner bystander("gzip", &batch);
  bystander.start();
  std::optional<Spinner> victim;
  std::optional<Served> served;
  // A first turn lasts until a tick, and each millisecond past the quota takes a period to repay. The wait outlasts the
  // recording only if the tick came late enough.
  const auto runs_up_debt = [&] {
    served.reset();
    victim.emplace("api", &shop);
    served.emplace(Args{"-p", victim->pid_text(), "--flight-dir", flights.path(), "--trigger", "200ms",
                        "--flight-window", "400ms"});
    const SchedStat before = SchedStat::of(victim->pid());
    shop.set_quota(1000, 1'000'000);
    victim->start();
    usleep(100'000);
    if ((SchedStat::of(victim->pid()) - before).running_ns > 3'500'000) return true;
    shop.set_quota(1'000'000, 1'000'000);
    return false;
  };
  await("a debt of two periods", runs_up_debt);
  await("a recording", [&] { return metric_sum(served->metrics(), "waitscope_flight_recordings_total") >= 1; });
  const std::string log = served->stop().err;
  shop.set_quota(1'000'000, 1'000'000);

  EXPECT_THAT(log, testing::AllOf(testing::ContainsRegex("throttled by a CPU quota"), testing::Not(HasSubstr("gzip"))));
}

}  // namespace
}  // namespace waitscope::test
