#include "host/machine.hpp"

#include <gmock/gmock.h>

#include "base/file_io.hpp"
#include "host/checks.hpp"
#include "support/fixture_tree.hpp"

namespace waitscope {
namespace {

TEST(Machine, Arm64NeedsANewerKernel) {
  EXPECT_TRUE(check_kernel({.release = "5.15.0-91-generic", .arch = "x86_64"}, false).is_ok());
  EXPECT_EQ(check_kernel({.release = "5.15.0-91-generic", .arch = "aarch64"}, false).remedy, "use Linux 5.18 or later");
  EXPECT_TRUE(check_kernel({.release = "5.15.0-91-generic", .arch = "aarch64"}, true).is_ok());
  EXPECT_TRUE(check_kernel({.release = "5.18.0", .arch = "aarch64"}, false).is_ok());
}

TEST(Machine, IsAdvisedNoPreemptionModeThatItLacks) {
  const auto advises_a_mode = [](const char* release, const char* version) {
    return preemption_remedy({.release = release, .version = version}).find("preempt=") != std::string::npos;
  };
  EXPECT_TRUE(advises_a_mode("6.12.9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian"));
  EXPECT_FALSE(advises_a_mode("7.3.1+deb13-amd64", "#1 SMP PREEMPT_DYNAMIC Debian"));
  EXPECT_FALSE(advises_a_mode("6.12.9-rt-amd64", "#1 SMP PREEMPT_RT Debian"));
  EXPECT_FALSE(advises_a_mode("6.6.20+rpt-rpi-v8", "#1 SMP PREEMPT Debian"));
}

TEST(Machine, TopologyHasHolesNodesAndSiblings) {
  const test::FixtureTree sys;
  sys.add_file("cpu/online", "0,4-5\n");
  sys.add_file("node/online", "0,2-3\n");
  sys.add_file("node/node0/cpulist", "0\n");
  sys.add_file("node/node2/cpulist", "4-5\n");
  sys.add_file("node/node3/cpulist", "\n");
  sys.add_file("cpu/cpu0/topology/physical_package_id", "-1\n");
  for (const std::string folder : {"cpu/cpu4/topology/", "cpu/cpu5/topology/"}) {
    sys.add_file(folder + "physical_package_id", "1\n");
    sys.add_file(folder + "core_id", "7\n");
    sys.add_file(folder + "thread_siblings_list", "4-5\n");
  }
  EXPECT_THAT(read_topology(sys.at("")), testing::ElementsAre(CpuPlace{0, 0, 0, 0, {0}}, CpuPlace{4, 2, 1, 7, {4, 5}},
                                                              CpuPlace{5, 2, 1, 7, {4, 5}}));
}

TEST(Machine, WithoutSysEveryCpuIsStillListed) {
  EXPECT_EQ(read_topology(test::FixtureTree().at("")).size(), read_topology().size());
}

TEST(Machine, AgreesWithProc) {
  EXPECT_EQ(read_machine().release + "\n", read_small_file("/proc/sys/kernel/osrelease"));
  EXPECT_EQ("pid:[" + std::to_string(own_pid_namespace()) + "]", std::filesystem::read_symlink("/proc/self/ns/pid"));
}

}  // namespace
}  // namespace waitscope
