// Why threads waited, in scenarios whose answer is known.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"
#include "support/tyrant.hpp"

namespace waitscope::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

double ratio(std::int64_t part, std::int64_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

double share_of(const ReportRow& row, const std::string& cause) { return ratio(row.causes_ns.at(cause), row.sum_ns); }

/// A culprit's share of the wait. A real-time kernel's own threads rightly get some blame, the more the slower the
/// machine: 3 to 7% under emulation. That is left out of the whole.
double blame_share(const ReportRow& row, const std::string& comm) {
  std::int64_t kernel_ns = 0;
  for (const ReportCulprit& culprit : row.culprits) {
    const bool is_kernels = is_housekeeping(culprit.comm) || culprit.comm.starts_with("ksoftirqd/");
    if (is_kernels && is_realtime_kernel()) kernel_ns += culprit.ns;
  }
  EXPECT_LT(ratio(kernel_ns, row.sum_ns), 0.10);
  return ratio(row.blame_ns(comm), row.sum_ns - kernel_ns);
}

std::vector<std::string> causes_found(const Report& report) {
  std::vector<std::string> causes;
  for (const ReportFinding& finding : report.findings) {
    // Some kernels skip probes, whatever the scenario.
    if (finding.cause != "lost") causes.push_back(finding.cause);
  }
  return causes;
}

TEST(CommandCauses, ItsOwnJobsAreToldFromANamesakeWhateverTheGrouping) {
  const ScratchDir folder;
  const std::string job = "taskset -c " + std::to_string(last_cpu()) + " " + workload_command("spin 600")[0] +
                          " spin 600 </dev/null >/dev/null";
  const auto expect_cause = [&](const std::string& script, const std::string& cause) {
    const Args command{"sh", "-c", script};
    EXPECT_THAT(causes_found(trace_command({"sched", "--by", "none"}, command).summary), testing::Contains(cause));
    ASSERT_EQ(run_program(waitscope_command(Args{"record", "-o", folder / "a.wscope", "--"} + command)).status, 0);
    const Outcome read = run_program(waitscope_command({"sched", "-r", folder / "a.wscope", "-f", "json"}));
    EXPECT_THAT(causes_found(parse_trace(read.out).summary), testing::Contains(cause));
  };
  expect_cause(job + " & " + job + " & wait", "own");
  Workload namesake("spin", {.cpu = last_cpu()});
  namesake.start();
  expect_cause(job + "; true", "sibling");
}

/// A victim's cgroup and a neighbour's, under one that outweighs the rest of the machine.
class Causes : public testing::Test {
 protected:
  static constexpr std::int64_t quota_us = 50'000;
  static constexpr std::int64_t period_us = 250'000;

  static Placement in(const ScratchCgroup& cgroup, const std::string& name) {
    return {.name = name, .cpu = last_cpu(), .cgroup = &cgroup};
  }

  static Report trace_run_of(Workload& victim) {
    Tracer tracer({"sched", "-p", victim.pid_text()});
    victim.run();
    return tracer.stop().summary;
  }

  void expect_only_the_quota_of(const ScratchCgroup& limited) {
    limited.set_quota(quota_us, period_us);
    Workload hog("spin 1000", in(api, "victim"));
    const Report report = trace_run_of(hog);
    const ReportRow row = report.total();

    EXPECT_GE(share_of(row, "throttled"), 0.95);
    EXPECT_LE(ratio(row.causes_ns.at("throttled"), limited.throttled_ns()), 1.02);
    EXPECT_GE(ratio(row.causes_ns.at("throttled") + row.time_ns.at("unknown"), limited.throttled_ns()), 0.98);
    ASSERT_EQ(row.throttled_by.size(), 1U);
    EXPECT_EQ(row.throttled_by[0].cgroup, limited.path());
    EXPECT_EQ(row.throttled_by[0].quota_us, quota_us);
    EXPECT_EQ(row.throttled_by[0].period_us, period_us);
    EXPECT_EQ(row.throttled_by[0].file, limited.quota_file());
    ASSERT_THAT(causes_found(report), ElementsAre("throttled"));
    EXPECT_THAT(report.findings[0].limit, HasSubstr(limited.quota_file().string()));
  }

  ScratchCgroup top;
  ScratchCgroup shop{top, "shop.slice"};
  ScratchCgroup api{shop, "api.service"};
  ScratchCgroup backup{top, "backup.service"};
};

TEST_F(Causes, AHogInAnotherCgroupIsBlamedAndNamed) {
  Workload hog("spin", in(backup, "hog"));
  Workload victim("spin 600", in(api, "victim"));
  hog.start();
  const Report report = trace_run_of(victim);
  const ReportRow row = report.total();

  EXPECT_GE(share_of(row, "other"), 0.95);
  EXPECT_GE(blame_share(row, "hog"), 0.95);
  EXPECT_EQ(row.causes_ns.at("throttled"), 0);
  EXPECT_EQ(row.culprits.at(0).pid, hog.pid());
  EXPECT_EQ(row.culprits.at(0).cgroup, backup.path());
  ASSERT_THAT(causes_found(report), ElementsAre("other"));
  EXPECT_THAT(report.findings[0].text, testing::AllOf(HasSubstr("victim"), HasSubstr("hog")));
  EXPECT_NE(report.findings[0].remedy, "");
}

TEST_F(Causes, HogsInTheSameCgroupAreSiblingsAndShareAName) {
  Workload first("spin", in(api, "hog"));
  Workload second("spin", in(api, "hog"));
  Workload victim("spin 400", in(api, "victim"));
  first.start();
  second.start();
  const ReportRow row = trace_run_of(victim).total();

  EXPECT_GE(share_of(row, "sibling"), 0.8);
  EXPECT_EQ(row.culprits.at(0).ns, row.causes_ns.at("sibling"));
  EXPECT_EQ(row.culprits.at(0).pid, std::nullopt);
}

TEST_F(Causes, ThreadsOfOneProcessWaitForTheirOwn) {
  Workload crowd("crowd 3 400", in(api, "crowd"));
  const Report report = trace_run_of(crowd);

  EXPECT_GE(share_of(report.total(), "own"), 0.8);
  EXPECT_THAT(causes_found(report), Contains("own"));
}

TEST_F(Causes, TwoHogsAreBlamedByTheirCpuTime) {
  const ScratchCgroup batch(top, "batch.service");
  batch.set_weight(300);
  Workload light("spin", in(backup, "light"));
  Workload heavy("spin", in(batch, "heavy"));
  Workload victim("spin 1000", in(api, "victim"));
  Tracer tracer({"sched", "-p", victim.pid_text()});
  light.start();
  heavy.start();
  const SchedStat light_before = SchedStat::of(light.pid());
  const SchedStat heavy_before = SchedStat::of(heavy.pid());
  victim.run();
  const std::int64_t light_ns = (SchedStat::of(light.pid()) - light_before).running_ns;
  const std::int64_t heavy_ns = (SchedStat::of(heavy.pid()) - heavy_before).running_ns;
  const ReportRow row = tracer.stop().summary.total();

  EXPECT_GT(heavy_ns, 2 * light_ns);
  EXPECT_NEAR(blame_share(row, "light"), ratio(light_ns, light_ns + heavy_ns), 0.05);
  EXPECT_NEAR(blame_share(row, "heavy"), ratio(heavy_ns, light_ns + heavy_ns), 0.05);
}

TEST_F(Causes, AQuotaOnItsOwnCgroupIsNotContention) { expect_only_the_quota_of(api); }

TEST_F(Causes, AQuotaOnItsParentIsNotContention) { expect_only_the_quota_of(shop); }

TEST_F(Causes, ThreadsUnderAQuotaWaitForItAndEachOtherButNotForAnIdleCpu) {
  api.set_quota(quota_us, period_us);
  Workload crowd("crowd 4 1000", in(api, "crowd"));
  const ReportRow row = trace_run_of(crowd).total();

  EXPECT_GT(share_of(row, "throttled"), 0.6);
  EXPECT_GT(share_of(row, "own"), 0.08);
  EXPECT_LT(share_of(row, "idle"), 0.03);
}

TEST_F(Causes, AQuotaAndANeighbourBothShow) {
  api.set_quota(quota_us, period_us);
  Workload hog("spin", in(backup, "hog"));
  Workload victim("spin 1000", in(api, "victim"));
  hog.start();
  const Report report = trace_run_of(victim);
  const ReportRow row = report.total();

  // In each period it shares the CPU for 100 ms, and is throttled for the other 150.
  EXPECT_GT(share_of(row, "throttled"), 0.5);
  EXPECT_GT(ratio(row.blame_ns("hog"), row.sum_ns), 0.15);
  EXPECT_THAT(causes_found(report), testing::IsSupersetOf({"throttled", "other"}));
}

TEST_F(Causes, AThrottledThreadIsPendingAndStaysThrottledWhenItIsMoved) {
  api.set_quota(10'000, 1'000'000);
  Workload victim("spin", in(api, "victim"));
  Tracer tracer({"sched", "-p", victim.pid_text()});
  victim.start();
  const Report stuck = tracer.await_interval([](const Report& report) { return report.pending_oldest_ns > 250 * ms; });
  pin(victim.pid(), first_cpu());
  tracer.await_interval([](const Report& report) { return report.total().max_ns > 250 * ms; });
  const ReportRow row = tracer.stop().summary.total();

  EXPECT_EQ(stuck.pending_count, 1);
  EXPECT_GE(share_of(row, "throttled"), 0.9);
}

TEST_F(Causes, AHealthyRunHasNoFindings) {
  Workload sleeper("nap 4 20000", in(api, "sleeper"));
  const Report report = trace_run_of(sleeper);

  EXPECT_GT(report.total().count, 0);
  EXPECT_THAT(causes_found(report), testing::IsEmpty());
}

TEST_F(Causes, AThreadsStatesAddUpToItsLifetime) {
  Workload hog("spin", in(backup, "hog"));
  Workload workload("lifetime 1000", in(api, "mortal"));
  hog.start();
  Tracer tracer({"sched", "-p", workload.pid_text(), "--by", "thread"});
  const Figures life = workload.run();
  const ReportRow row = tracer.stop().summary.thread(life.at("tid"));

  EXPECT_GE(ratio(sum_of(row.time_ns), life.at("inside_ns")), 0.99);
  EXPECT_LE(ratio(sum_of(row.time_ns), life.at("outside_ns")), 1.01);
  for (const char* state : {"running", "waiting", "asleep"}) EXPECT_GT(row.time_ns.at(state), 50 * ms) << state;
}

std::string starvation_in(const Report& report) {
  const auto finding = std::ranges::find(report.findings, "starved", &ReportFinding::cause);
  return finding == report.findings.end() ? "" : finding->text;
}

class GuestStarvation : public testing::Test {
 protected:
  GuestStarvation() {
    start_tyrant(tyrant);
    victim.start();
    starved = tracer.await_interval([](const Report& report) { return report.pending_oldest_ns > 250 * ms; });
  }

  Workload tyrant{"spin 20000", {.name = "tyrant", .cpu = last_cpu()}};
  Workload victim{"spin", {.name = "victim", .cpu = last_cpu()}};
  Tracer tracer{{"sched", "-p", victim.pid_text()}, [] { pin(0, first_cpu()); }};
  Report starved;
};

TEST_F(GuestStarvation, ShowsBeforeTheThreadRuns) {
  EXPECT_EQ(starved.pending_count, 1);
  EXPECT_THAT(starvation_in(starved), testing::AllOf(HasSubstr("victim"), HasSubstr("tyrant")));
}

TEST_F(GuestStarvation, IsBlamedOnTheCpuWhereTheThreadWaitedAndNotWhereItRan) {
  Workload bystander("spin", {.name = "bystander", .cpu = first_cpu()});
  bystander.start();
  pin(victim.pid(), first_cpu());
  const Report moved = tracer.await_interval([](const Report& report) { return report.total().max_ns > 250 * ms; });
  const ReportRow row = moved.total();

  EXPECT_GE(ratio(row.blame_ns("tyrant"), starved.pending_oldest_ns), 0.95);
  EXPECT_GE(ratio(row.blame_ns("tyrant"), row.max_ns), 0.8);
}

TEST(GuestHolder, IsTheHogThoughTheTracerHasItsCpuWheneverItLooks) {
  Workload tyrant("spin 20000", {.name = "tyrant", .cpu = last_cpu()});
  Workload victim("spin", {.name = "victim", .cpu = last_cpu()});
  const ScratchDir folder;
  const std::string file = folder / "starved.wscope";
  Child recorder(waitscope_command({"record", "-p", victim.pid_text(), "-o", file}));
  Tracer tracer({"sched", "-p", victim.pid_text()});
  await("the recording to begin", [&] { return std::filesystem::exists(file); });
  for (const pid_t looker : {recorder.pid(), tracer.process().pid()}) {
    pin(looker, last_cpu());
    make_realtime(looker, 3);
  }
  start_tyrant(tyrant);
  // At the hog's own priority, it gets none of the time that the kernel keeps for ordinary threads.
  make_realtime(victim.pid(), 1);
  victim.start();
  const Report interval =
      tracer.await_interval([](const Report& report) { return report.pending_oldest_ns > 500 * ms; });
  recorder.signal(SIGINT);
  const Report summary = tracer.stop().summary;
  ASSERT_EQ(recorder.wait().status, 0);
  tyrant.process().signal(SIGKILL);  // or the victim could not even exit
  victim.process().signal(SIGKILL);
  const Report read = parse_trace(run_program(waitscope_command({"sched", "-r", file, "-f", "json"})).out).summary;

  for (const Report* report : {&interval, &summary, &read})
    EXPECT_THAT(starvation_in(*report), HasSubstr("which tyrant"));
}

}  // namespace
}  // namespace waitscope::test
