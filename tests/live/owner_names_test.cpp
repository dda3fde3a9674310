// Names from a made-up kubelet's files, which only the tracer sees as /var/log. The real platforms are in a guest.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class NamedPods : public testing::Test {
 protected:
  NamedPods() { container_.set_quota(10'000, 50'000); }

  void write_names() const {
    std::filesystem::create_directories(folder_ / "log" / "pods" / ("shop_web-0_" + uid_));
    std::filesystem::create_directories(folder_ / "log" / "containers");
    std::filesystem::create_symlink("gone", folder_ / "log" / "containers" / ("web-0_shop_app-" + id_ + ".log"));
  }
  void delete_names() const {
    for (const char* part : {"pods", "containers"}) std::filesystem::remove_all(folder_ / "log" / part);
  }
  Args on_the_node(const Args& args) const {
    std::filesystem::create_directories(folder_ / "log");
    return Args{"unshare", "-m", "sh", "-c", R"(mount --bind "$0" /var/log && exec "$@")", folder_ / "log"} +
           waitscope_command(args);
  }

  const std::string uid_ = "0a1b2c3d-0000-4000-8000-0123456789ab";
  const std::string id_ = std::string(64, 'c');
  const ScratchDir folder_;
  ScratchCgroup top_;
  ScratchCgroup pod_{top_, "pod" + uid_};
  ScratchCgroup container_{pod_, id_};
  Workload spinner_{"spin", {.name = "python3", .cgroup = &container_}};
};

TEST_F(NamedPods, ANameThatComesLateShowsAndOutlastsItsFiles) {
  spinner_.start();
  Child tracer(on_the_node({"sched", "-p", spinner_.pid_text(), "--by", "cgroup", "-i", "200ms", "-f", "json"}));
  const auto await_line = [&](const std::string& part) {
    await(part, [&] { return tracer.read_line().find(part) != std::string::npos; });
  };
  await_line(R"("cgroup_name": "pod:0a1b2c3d/cccccccccccc")");
  write_names();
  await_line(R"("cgroup_name": "shop/web-0/app")");
  delete_names();
  for (int interval = 0; interval < 4; ++interval) tracer.read_line();
  tracer.signal(SIGINT);
  const Report summary = parse_trace(tracer.wait().out).summary;
  EXPECT_THAT(summary.findings.at(0).remedy, HasSubstr("resources.limits.cpu of shop/web-0/app (now 200m)"));
}

TEST_F(NamedPods, ARecordingKeepsThemUnlessItIsRedacted) {
  write_names();
  spinner_.start();
  const std::string whole = folder_ / "whole.wscope";
  const std::string redacted = folder_ / "redacted.wscope";
  const Outcome recorded = run_program(on_the_node({"record", "-p", spinner_.pid_text(), "-d", "500ms", "-o", whole}));
  ASSERT_EQ(recorded.status, 0) << recorded.err;
  ASSERT_EQ(run_program(waitscope_command({"convert", whole, "--redact", "-o", redacted})).status, 0);

  const auto verdict = [](const std::string& path) {
    return run_program(waitscope_command({"why", "-r", path, "-f", "json"})).out;
  };
  EXPECT_THAT(verdict(whole), HasSubstr("python3 in shop/web-0/app waited"));
  EXPECT_THAT(verdict(redacted), AllOf(HasSubstr("resources.limits.cpu of "), Not(HasSubstr("shop/")),
                                       Not(HasSubstr("web-0")), Not(HasSubstr(id_))));
}

}  // namespace
}  // namespace waitscope::test
