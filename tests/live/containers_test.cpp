// Cgroups that come and go, and tracing from inside namespaces.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mount.h>

#include <algorithm>
#include <future>
#include <thread>

#include "support/kernel.hpp"
#include "support/served.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

class Containers : public testing::Test {
 protected:
  /// Steps that make `count` cgroups, use each once and remove it.
  std::string short_cgroups(std::int64_t count) const {
    return "cgroups " + std::to_string(count) + " " + jobs.folder().string() + " " + home.folder().string();
  }

  ScratchCgroup top;
  ScratchCgroup jobs{top, "jobs"};
  ScratchCgroup home{top, "home"};
};

TEST_F(Containers, ShortLivedCgroupsKeepTheirNames) {
  const std::int64_t count = scaled(10'000, 200);
  Workload workload(short_cgroups(count), {.cgroup = &home});
  Tracer tracer({"syscalls", "--cgroup", jobs.path(), "--syscall", "getppid", "--by", "cgroup", "-i", "1s"});
  workload.run();
  const std::filesystem::path status = "/proc/" + std::to_string(tracer.process().pid()) + "/status";
  const std::int64_t heap_kib = read_fields(status, "RssAnon:").at(0);
  const Report report = tracer.stop().summary;

  // A tracer that is kept from its CPU may fold some into the overflow row, but none may be nameless.
  const ReportRow named =
      report.sum([&](const ReportKey& key) { return key.cgroup.starts_with(jobs.path() + "/job-"); });
  const ReportRow folded = report.sum([](const ReportKey& key) { return key.fields.contains("overflow"); });
  EXPECT_EQ(named.count + folded.count, count);
  EXPECT_GT(named.count, count / 3);
  EXPECT_GE(std::ssize(report.rows), named.count);
  EXPECT_LT(heap_kib, 32 * 1024);
}

using HostContainers = Containers;

TEST_F(HostContainers, ShortLivedCgroupsLeaveServeFewSeriesAndThenNone) {
  constexpr std::int64_t count = 10'000;
  Workload workload(short_cgroups(count), {.cgroup = &home});
  Served served({"--cgroup", jobs.path(), "--roll-up", "none", "--expire", "2s"});
  const std::filesystem::path status = "/proc/" + std::to_string(served.process().pid()) + "/status";
  const std::string waits = "waitscope_runqueue_wait_seconds_count";
  std::future<Figures> finished = std::async(std::launch::async, [&] { return workload.run(); });
  bool saw_names = false;
  std::string text;
  await("the cgroups to expire", [&] {
    const bool is_over = finished.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    text = served.metrics();
    EXPECT_LT(std::ranges::count(text, '\n'), 10'200);
    EXPECT_EQ(metric_sum(text, waits, "(unknown)"), std::nullopt);
    const bool has_names = metric_sum(text, waits, jobs.path() + "/job-").has_value();
    saw_names = saw_names || has_names;
    return is_over && saw_names && !has_names;
  });
  finished.get();

  // Each has a sleep, though a short one may be over before the thread has left its CPU.
  const double expired = metric_sum(text, "waitscope_expired_waits_total").value();
  EXPECT_GT(metric_sum(text, waits).value_or(0) + expired, count / 2);
  EXPECT_LT(read_fields(status, "RssAnon:").at(0), 16 * 1024);
  served.stop();
}

TEST_F(Containers, ACgroupThatHasGoneIsNamedInItsWaits) {
  Workload workload(short_cgroups(20), {.cgroup = &home});
  Tracer tracer({"sched", "--cgroup", jobs.path(), "--by", "cgroup"});
  workload.run();
  const Report report = tracer.stop().summary;

  EXPECT_GE(report.rows.size(), 10U);
  for (const ReportRow& row : report.rows) EXPECT_THAT(row.key.cgroup, testing::StartsWith(jobs.path() + "/job-"));
}

TEST_F(Containers, InAPidNamespacePidsAreItsOwnAndOutsidersHaveNone) {
  Workload outsider("spin", {.name = "outsider", .cpu = last_cpu(), .cgroup = &jobs});
  outsider.start();
  // The shell has pid 1 there, and then becomes the tracer.
  const std::string script = R"(
    taskset -c "$1" "$2" spin </dev/null >/dev/null & echo $!
    until grep -qx spin /proc/$!/comm; do sleep 0.01; done
    shift 2; exec "$@" -p $!)";
  const Args shell = {"sh", "-c", script, "sh", std::to_string(last_cpu()), workload_command("").front()};
  Child inside(Args{"unshare", "-pf", "--mount-proc", "--kill-child"} + shell +
                   waitscope_command({"sched", "--by", "thread", "-d", "500ms", "-i", "0", "-f", "json"}),
               [&] { home.add(0); });
  const std::int64_t inner_pid = std::stoll(inside.read_line());
  const ReportRow row = parse_trace(inside.read_line()).summary.total();
  EXPECT_EQ(inside.wait().status, 0);

  EXPECT_EQ(row.key.pid, inner_pid);
  EXPECT_EQ(row.key.tid, inner_pid);
  EXPECT_EQ(row.culprits.at(0).comm, "outsider");
  EXPECT_EQ(row.culprits.at(0).pid, std::nullopt);
}

TEST_F(Containers, InACgroupNamespacePathsAreTheMachinesButMayBeTypedFromItsTop) {
  // On v2 a cgroup holds either processes or children, so the namespace is made first, and its owner then moves down.
  const ScratchCgroup init(jobs, "init");
  Child container({"unshare", "--cgroup", "sh", "-c", "echo; read line"}, [&] { home.add(0); });
  container.read_line();
  init.add(container.pid());
  const ScratchCgroup agent(home, "agent");
  const ScratchCgroup app(home, "app");
  app.set_quota(20'000, 100'000);
  Workload outsider("spin", {.name = "outsider", .cpu = last_cpu(), .cgroup = &init});
  Workload victim("spin 500", {.name = "victim", .cpu = last_cpu(), .cgroup = &app});

  const std::filesystem::path& mount_point = ScratchCgroup::mount_point();
  const Fd space(open(("/proc/" + std::to_string(container.pid()) + "/ns/cgroup").c_str(), O_RDONLY | O_CLOEXEC));
  Tracer tracer({"sched", "--cgroup", "/app", "--by", "cgroup"}, [&] {
    agent.add(0);
    checked(setns(space.get(), CLONE_NEWCGROUP), "setns");
    enter_private_mounts();
    checked(mount(home.folder().c_str(), mount_point.c_str(), nullptr, MS_BIND, nullptr), "mount");
  });
  outsider.start();
  victim.run();
  const ReportRow row = tracer.stop().summary.total();

  EXPECT_EQ(row.key.cgroup, app.path());
  EXPECT_EQ(row.culprits.at(0).cgroup, init.path());
  EXPECT_EQ(row.throttled_by.at(0).cgroup, app.path());
  EXPECT_EQ(row.throttled_by.at(0).file, mount_point / "app" / app.quota_file().filename());
}

}  // namespace
}  // namespace waitscope::test
