// Pods as a kubelet lays them out: cgroups of our own, and logs that only the tracer has at /var/log.
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>

#include <set>

#include "support/fixture_tree.hpp"
#include "support/kernel.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

class PodScope : public testing::Test {
 protected:
  PodScope() {
    log_pod("web", 'a');
    log_container("app", '1');
    log_container("proxy", '2');
  }

  static std::string pod_folder(char digit) { return "pod" + std::string(32, digit); }
  static std::string container_id(char digit) { return std::string(64, digit); }
  void log_pod(const std::string& name, char digit) const {
    logs.add_folder("pods/shop_" + name + "_" + std::string(32, digit));
  }
  void log_container(const std::string& name, char digit) const {
    logs.add_file("containers/web_shop_" + name + "-" + container_id(digit) + ".log", "");
  }
  void mount_logs() const {
    enter_private_mounts();
    checked(mount(logs.at("").c_str(), "/var/log", nullptr, MS_BIND, nullptr), "mount");
  }
  static bool has_row_of(const Report& report, const ScratchCgroup& cgroup) {
    return std::ranges::any_of(report.rows, [&](const ReportRow& row) { return row.key.cgroup == cgroup.path(); });
  }
  static std::set<std::string> cgroups_in(const Report& report) {
    std::set<std::string> paths;
    for (const ReportRow& row : report.rows) paths.insert(row.key.cgroup);
    return paths;
  }
  /// Every quota that the app is told of while it spins.
  std::set<std::string> quotas_blamed() const {
    Workload victim("spin 500", {.cpu = last_cpu(), .cgroup = &app});
    Tracer tracer({"sched", "--cgroup", app.path()});
    victim.run();
    std::set<std::string> paths;
    for (const auto& quota : tracer.stop().summary.total().throttled_by) paths.insert(quota.cgroup);
    return paths;
  }

  FixtureTree logs;
  ScratchCgroup node;
  ScratchCgroup pod{node, pod_folder('a')};
  ScratchCgroup app{pod, container_id('1')};
  ScratchCgroup proxy{pod, container_id('2')};
  const std::string naps = "nap 100000 2000";
};

TEST_F(PodScope, AContainerStaysInScopeWhenItsPodIsMadeAgain) {
  Workload first(naps, {.cgroup = &app});
  Workload beside(naps, {.cgroup = &proxy});
  first.start();
  beside.start();
  Tracer tracer({"sched", "--pod", "web", "--container", "app", "--by", "cgroup"}, [&] { mount_logs(); });
  tracer.await_interval([&](const Report& report) { return has_row_of(report, app); });

  const ScratchCgroup new_pod(node, pod_folder('b'));
  const ScratchCgroup new_app(new_pod, container_id('3'));
  log_pod("web", 'b');
  Workload second(naps, {.cgroup = &new_app});
  second.start();
  // The kubelet makes the link once the container runs.
  log_container("app", '3');
  tracer.await_interval([&](const Report& report) { return has_row_of(report, new_app); });

  EXPECT_THAT(cgroups_in(tracer.stop().summary), testing::ElementsAre(app.path(), new_app.path()));
}

TEST_F(PodScope, FromAnotherPodNamesAndPathsWorkWithNoMountOfTheHierarchy) {
  const ScratchCgroup unit(node, unique_name("") + ".service");
  const ScratchCgroup agent(node, "agent");
  Workload in_pod(naps, {.cgroup = &app});
  Workload in_unit(naps, {.cgroup = &unit});
  in_pod.start();
  in_unit.start();
  const auto attempt = [&](const Args& scope) {
    const Args tracer =
        waitscope_command(Args{"sched", "--by", "cgroup", "-d", "200ms", "-i", "0", "-f", "json"} + scope);
    return run_program(Args{"unshare", "--cgroup", "--pid", "--fork", "--mount-proc"} + tracer, [&] {
      agent.add(0);
      mount_logs();
      checked(umount2(ScratchCgroup::mount_point().c_str(), MNT_DETACH), "unmount");
    });
  };
  const auto found = [&](const Args& scope) { return cgroups_in(parse_trace(attempt(scope).out).summary); };

  EXPECT_THAT(found({"--pod", "shop/web", "--cgroup", node.path()}), testing::ElementsAre(app.path()));
  EXPECT_THAT(found({"--unit", unique_name("")}), testing::ElementsAre(unit.path()));
  const Outcome miss = attempt({"--pod", "wbe"});
  EXPECT_EQ(miss.status, 1);
  EXPECT_THAT(miss.err, testing::HasSubstr("did you mean shop/web?"));
}

TEST_F(PodScope, AQuotaThatOnlyCoversItsContainersIsNotBlamed) {
  // The shorter period has the pod's run out first.
  pod.set_quota(4'000, 20'000);
  app.set_quota(20'000, 100'000);
  EXPECT_THAT(quotas_blamed(), testing::ElementsAre(app.path()));
}

TEST_F(PodScope, APodsQuotaIsBlamedWhenItsContainersMayTakeMore) {
  pod.set_quota(20'000, 100'000);
  app.set_quota(20'000, 100'000);
  Workload hog("spin", {.cpu = first_cpu(), .cgroup = &proxy});
  hog.start();
  EXPECT_THAT(quotas_blamed(), testing::Contains(pod.path()));
}

}  // namespace
}  // namespace waitscope::test
