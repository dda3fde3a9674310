// From inside a pid namespace, the kernel lists no task outside it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

/// A thread that has overdrawn a tiny quota, and so is kept from its CPU for seconds at a time.
class Outsiders : public testing::Test {
 protected:
  Outsiders() {
    cgroup.set_quota(1'000, 1'000'000);
    victim.start();
  }
  ~Outsiders() override { cgroup.set_quota(1'000'000, 1'000'000); }

  static Outcome run_inside(const Args& args) {
    return run_program(Args{"unshare", "-pf", "--mount-proc", "--kill-child"} + waitscope_command(args));
  }

  static void expect_the_wait(const Outcome& outcome) {
    const Report report = parse_trace(outcome.out).summary;
    const ReportRow row = report.named("victim");
    EXPECT_EQ(row.key.tid, std::nullopt);
    EXPECT_GT(row.time_ns.at("waiting"), report.duration_ns * 9 / 10);
    EXPECT_EQ(report.pending_count, 1);
    ASSERT_FALSE(report.findings.empty());
    EXPECT_THAT(report.findings[0].text, testing::HasSubstr("victim"));
  }

  ScratchCgroup cgroup;
  Workload victim{"spin", {.name = "victim", .cpu = last_cpu(), .cgroup = &cgroup}};
};

TEST_F(Outsiders, OneThatIsStarvedIsAFinding) {
  expect_the_wait(
      run_inside({"sched", "--cgroup", cgroup.path(), "--by", "thread", "-d", "500ms", "-i", "0", "-f", "json"}));
}

TEST_F(Outsiders, OneThatIsStarvedIsInARecording) {
  const ScratchDir folder;
  const std::string file = folder / "outside.wscope";
  ASSERT_EQ(run_inside({"record", "--cgroup", cgroup.path(), "-d", "500ms", "-o", file}).status, 0);

  expect_the_wait(run_program(waitscope_command({"sched", "-r", file, "--by", "thread", "-f", "json"})));
}

TEST(OutsideService, ThatRestartsIsFollowedIntoItsNewCgroup) {
  const ScratchCgroup top;
  std::optional<ScratchCgroup> service(std::in_place, top, "service");
  Workload restarted("nap 1 500000 + calls 100");
  Child tracer(Args{"unshare", "-pf", "--mount-proc", "--kill-child"} +
               waitscope_command({"record", "-e", "syscalls", "--cgroup", service->path(), "-a", "-f", "text", "-o",
                                  "-", "--", "sh", "-c", "echo started >&2; read -r _; :"}));
  await("the recording to start", [&] { return tracer.errors_so_far().starts_with("started"); });
  service.emplace(top, "service");
  service->add(restarted.pid());
  restarted.run();
  tracer.close_input();
  const std::string text = tracer.wait().out;
  restarted.process().close_input();
  restarted.process().wait();

  EXPECT_THAT(text, testing::HasSubstr("getppid"));
}

}  // namespace
}  // namespace waitscope::test
