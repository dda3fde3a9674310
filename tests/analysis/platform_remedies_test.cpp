#include "analysis/platform_remedies.hpp"

#include <gmock/gmock.h>

#include "analysis/findings.hpp"
#include "analysis/why/stall_words.hpp"
#include "support/child.hpp"
#include "support/pods.hpp"
#include "support/snapshot_builder.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

Finding finding_on_python_in(const std::string& cgroup, const std::function<void(RowBuilder&)>& suffer) {
  Snapshot run = ten_seconds();
  run.by = {{GroupKey::process}};
  run.owners = shop_owners();
  RowBuilder row(run.row({.pid = 7, .comm = "python3"}));
  suffer(row.is({"python3", cgroup}).spends(STATE_RUNNING, 2s));
  return diagnose(run).list.at(0);
}

Finding finding_on_quota(const std::string& cgroup, std::uint64_t quota_us = 20'000) {
  return finding_on_python_in(
      cgroup, [&](RowBuilder& row) { row.throttled(100, 80ms, {cgroup, quota_us, 100'000, cgroup + "/cpu.max"}); });
}

Finding finding_on_neighbour(const std::string& victim, const std::string& culprit) {
  return finding_on_python_in(
      victim, [&](RowBuilder& row) { row.waits_for(1000, 4ms, {.comm = "gzip", .cgroup = culprit, .cpu = 1}); });
}

TEST(PlatformRemedies, AThrottledPodIsToldInKubernetesWords) {
  const Finding finding = finding_on_quota(web_cgroup());
  EXPECT_THAT(finding.text, StartsWith("python3 (pid 7) in shop/web-0/app waited 8 s for a CPU"));
  EXPECT_EQ(finding.limit, "20 ms per 100 ms on shop/web-0/app.");
  EXPECT_EQ(finding.remedy,
            "raise resources.limits.cpu of shop/web-0/app (now 200m) or remove it, or use less CPU time.");
  EXPECT_THAT(finding_on_quota(web_cgroup(), 200'000).remedy, HasSubstr("(now 2)"));
  EXPECT_THAT(finding_on_quota(pod_cgroup('a'), 12'500).remedy, HasSubstr("in the pod shop/web-0 (now 125m)"));
  EXPECT_THAT(finding_on_quota(cgroup_in_pod('c', '9')).remedy, HasSubstr("limits.cpu of pod:cccccccc/999999999999"));
}

TEST(PlatformRemedies, AQuotaIsDoubledByItsKeepersCommand) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {docker_cgroup('d'), "(docker update --cpus 0.4 cache)"},
      {docker_cgroup('f'), "(docker update --cpus 0.4 ffffffffffff)"},
      {podman_cgroup('e') + "/container", "(podman update --cpus 0.4 mail)"},
      {"/system.slice/api.service", "(systemctl set-property api.service CPUQuota=40%)"},
      {"/shop.slice", "(systemctl set-property shop.slice CPUQuota=40%)"},
      {"/user.slice/user-1.slice/user@1.service/a.scope", "(systemctl --user set-property a.scope CPUQuota=40%)"}};
  for (const auto& [cgroup, command] : cases) EXPECT_THAT(finding_on_quota(cgroup).remedy, HasSubstr(command));
  EXPECT_THAT(finding_on_quota(docker_cgroup('d'), 150'000).remedy, HasSubstr("--cpus 2 ")) << "of two CPUs";
}

TEST(PlatformRemedies, ACgroupThatNoPlatformKeepsHasItsFile) {
  for (const std::string& cgroup : {std::string("/shop"), web_cgroup() + "/init.scope", std::string("/a.service/b")}) {
    EXPECT_EQ(finding_on_quota(cgroup).remedy, entry_of(Cause::throttled).remedy);
    EXPECT_THAT(finding_on_quota(cgroup).limit, HasSubstr(cgroup + "/cpu.max"));
  }
}

TEST(PlatformRemedies, ANeighbourIsMetWithRequestsOrWeights) {
  const Finding finding = finding_on_neighbour(web_cgroup(), db_cgroup());
  EXPECT_THAT(finding.text, HasSubstr("gzip (shop/db-0/pg) held the CPU"));
  EXPECT_EQ(finding.remedy,
            "raise resources.requests.cpu of shop/web-0/app, or cap shop/db-0/pg with resources.limits.cpu.");
  EXPECT_THAT(finding_on_neighbour("/system.slice/a.service", db_cgroup()).remedy, StartsWith("cap shop/db-0/pg "));
  EXPECT_THAT(finding_on_neighbour("/system.slice/a.service", docker_cgroup('d')).remedy,
              StartsWith("lower the CPU weight of cache (docker update --cpu-shares 100 cache), "));
}

TEST(PlatformRemedies, ForAPodsSakeTheNodesOwnServicesAreNotHeldBack) {
  const auto remedy = [](const std::string& culprit) { return finding_on_neighbour(web_cgroup(), culprit).remedy; };
  EXPECT_EQ(remedy("/system.slice/backup.service/tar"),
            "give backup.service a CPU quota (systemctl set-property backup.service CPUQuota=N%), or move the pod to "
            "another node.");
  EXPECT_THAT(remedy(docker_cgroup('d')), StartsWith("give cache a CPU quota (docker update --cpus N cache),"));
  EXPECT_THAT(remedy("/system.slice/kubelet.service"), StartsWith("find what keeps kubelet.service busy,"));
  const std::string node = docker_cgroup('f');
  EXPECT_THAT(finding_on_neighbour(node + web_cgroup(), node + "/system.slice/a.service").remedy,
              StartsWith("find what keeps"));
}

TEST(PlatformRemedies, AStarvedThreadsQuotaIsThatOfTheWaitsThatEnded) {
  Snapshot run = ten_seconds();
  run.owners = shop_owners();
  run.pending.add({.task = {.comm = "api", .cgroup = web_cgroup()}, .ns = 900'000'000, .throttled = true});
  const auto remedy = [&] { return diagnose(run).list.at(0).remedy; };
  EXPECT_THAT(remedy(), StartsWith("raise the quota on shop/web-0/app or on its ancestor,"));
  threads_named(run, "api")
      .throttled(2, 80ms, {db_cgroup(), 10'000, 100'000})
      .throttled(1, 80ms, {pod_cgroup('a'), 20'000, 100'000});
  EXPECT_THAT(remedy(), StartsWith("raise resources.limits.cpu in the pod shop/web-0 (now 200m)"));
}

TEST(PlatformRemedies, AChainsFindingKnowsTheMachineAndTheLimitsCgroup) {
  Snapshot run = ten_seconds();
  run.owners = shop_owners();
  const Obstacle quota{.name = docker_cgroup('d'), .limit = "150 ms per 100 ms"};
  const Finding finding = describe_stalls({.victim = {.reason = Reason::throttled, .on = quota}}, run);
  EXPECT_THAT(finding.remedy, HasSubstr("(docker update --cpus 2 cache)"));
  EXPECT_EQ(finding.on_cgroup, docker_cgroup('d'));
}

TEST(PlatformRemedies, OtherLimitsHaveTheirSettingsToo) {
  const auto remedy = [](Reason reason, const std::string& cgroup, const char* limit, const char* file) {
    const Obstacle on{.name = reason == Reason::disk ? "/data/log" : cgroup,
                      .limit = limit,
                      .limit_file = "/sys/fs/cgroup" + cgroup + file};
    return platform_remedy_for_limit({.cgroup = cgroup + "/below", .reason = reason, .on = on}, shop_owners(), 2);
  };
  const std::string unit = "/system.slice/api.service";
  EXPECT_EQ(remedy(Reason::memory, web_cgroup(), "64 MiB", "/memory.max"),
            "raise resources.limits.memory of shop/web-0/app (now 64Mi), or use less memory.");
  EXPECT_THAT(remedy(Reason::memory, docker_cgroup('d'), "64 MiB", "/memory.max"),
              HasSubstr("(docker update --memory 128M cache)"));
  EXPECT_THAT(remedy(Reason::memory, unit, "64 MiB", "/memory.high"), HasSubstr("api.service MemoryHigh=128M)"));
  EXPECT_THAT(remedy(Reason::memory, unit, "100 MB", "/memory.max"), HasSubstr("api.service MemoryMax=SIZE)"));
  EXPECT_THAT(remedy(Reason::disk, unit, "1 MB/s of writes", "/io.max"), HasSubstr("IOWriteBandwidthMax= of api."));
  EXPECT_THAT(remedy(Reason::disk, podman_cgroup('e'), "9 reads/s", "/io.max"), HasSubstr("-read-iops of mail"));
  EXPECT_THAT(remedy(Reason::stopped, docker_cgroup('d'), "frozen", "/x"), HasSubstr("(docker unpause cache)"));
  EXPECT_THAT(remedy(Reason::throttled, web_cgroup(), "5 ms per 100 ms", "/cpu.max"), HasSubstr("(now 50m)"));
  for (const char* pods : {"/kubepods.slice", "/kubepods.slice/kubepods-burstable.slice", "/kubepods"}) {
    EXPECT_THAT(remedy(Reason::memory, pods, "64 MiB", "/memory.max"),
                StartsWith("raise the pods' resources.requests."));
  }
  EXPECT_EQ(remedy(Reason::memory, "/shop", "64 MiB", "/memory.max"), "");
}

TEST(PlatformRemedies, AShellReadsANameAsOneWord) {
  for (const std::string unit : {"a\\x2db.service", "it's $HOME; echo `id` *.scope"}) {
    const std::string command = weight_command("/system.slice/" + unit, true, {});
    EXPECT_EQ(run_program({"sh", "-c", "printf '%s\\n' " + command}).out,
              "systemctl\nset-property\n" + unit + "\nCPUWeight=10\n");
  }
  EXPECT_EQ(weight_command("/-H.scope", true, {}), "systemctl set-property -- -H.scope CPUWeight=10");
}

}  // namespace
}  // namespace waitscope::test
