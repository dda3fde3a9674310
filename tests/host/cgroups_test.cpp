#include "host/cgroups.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "support/error_of.hpp"
#include "support/fixture_tree.hpp"

namespace waitscope {
namespace {

using testing::HasSubstr;

class Cgroups : public testing::Test, protected test::FixtureTree {
 protected:
  /// `type` is all that follows the dash in mountinfo.
  void mount(const std::string& root, const std::string& point, const std::string& type) const {
    add_folder(point);
    add_file("self/mountinfo", "36 27 0:32 " + root + " " + at(point) + " rw shared:9 - " + type + "\n");
  }
  CpuCgroups member_of(const std::string& memberships) const {
    add_file("self/cgroup", memberships);
    return CpuCgroups(at("self"));
  }
  static std::string refusal(const CpuCgroups& cgroups, const std::string& typed) {
    return test::error_of([&] { cgroups.resolve(typed); });
  }
};

TEST_F(Cgroups, UnifiedPathsResolveHoweverTheyAreTyped) {
  mount("/", "cg", "cgroup2 cgroup2 rw,nsdelegate");
  add_folder("cg/shop.slice/api:1");
  const CpuCgroups cgroups = member_of("0::/shop.slice/api:1\n");
  EXPECT_FALSE(cgroups.is_v1());
  EXPECT_EQ(cgroups.path_among("0::/shop.slice/api:1\n"), "/shop.slice/api:1");
  for (const std::string& typed : {at("cg/shop.slice"), at("cg/shop.slice/"), std::string("shop.slice"),
                                   std::string("//shop.slice/./api:1/../")}) {
    EXPECT_EQ(cgroups.resolve(typed), "/shop.slice") << typed;
  }
  EXPECT_EQ(cgroups.resolve(at("cg")), "/");
  EXPECT_EQ(cgroups.quota_file("/shop.slice"), at("cg/shop.slice/cpu.max"));
  EXPECT_EQ(cgroups.quota_file("/"), at("cg/cpu.max"));

  struct stat status{};
  ASSERT_EQ(stat(at("cg/shop.slice").c_str(), &status), 0);
  EXPECT_EQ(cgroups.find_id("/shop.slice"), status.st_ino);
  EXPECT_EQ(cgroups.find_id("/gone"), std::nullopt);
}

TEST_F(Cgroups, OnAHybridMachineTheCpuControllerDecides) {
  mount("/", "cg/unified", "cgroup2 cgroup2 rw");
  mount("/", "cg/cpuset", "cgroup cgroup rw,cpuset");
  mount("/", "cg/cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct");
  std::filesystem::create_symlink("cpu,cpuacct", at("cg/cpu"));
  add_folder("cg/cpu,cpuacct/job");
  add_file("cg/unified/other/cgroup.procs", "");
  const CpuCgroups cgroups = member_of("3:cpuset:/wrong\n2:cpu,cpuacct:/job\n0::/other\n");
  EXPECT_TRUE(cgroups.is_v1());
  EXPECT_EQ(cgroups.path_among("3:cpuset:/wrong\n2:cpu,cpuacct:/job\n0::/other\n"), "/job");
  EXPECT_EQ(cgroups.resolve(at("cg/cpu/job")), "/job");
  EXPECT_EQ(cgroups.quota_file("/job"), at("cg/cpu,cpuacct/job/cpu.cfs_quota_us"));
  EXPECT_THAT(refusal(cgroups, at("cg/unified/other")), HasSubstr("not in the CPU controller's hierarchy"));
}

TEST_F(Cgroups, OtherControllersOnV1LeaveTheUnifiedHierarchy) {
  const CpuCgroups cgroups = member_of("2:cpuacct:/a\n1:name=systemd:/b\n0::/c\n");
  EXPECT_FALSE(cgroups.is_v1());
  EXPECT_EQ(cgroups.path_among("2:cpuacct:/a\n0::/c\n"), "/c");
}

TEST_F(Cgroups, ABindMountedSubtreeKeepsItsFullPath) {
  mount("/docker/abc", "cg", "cgroup cgroup rw,cpu");
  add_folder("cg/worker");
  const CpuCgroups cgroups = member_of("1:cpu:/docker/abc\n");
  EXPECT_EQ(cgroups.resolve(at("cg/worker")), "/docker/abc/worker");
  EXPECT_EQ(cgroups.resolve("/docker/abc/worker"), "/docker/abc/worker");
  EXPECT_EQ(cgroups.quota_file("/docker/abcd"), "");
  EXPECT_THAT(refusal(cgroups, "/docker"), HasSubstr("no mount reaches it"));
  EXPECT_EQ(cgroups.resolve("/docker", {"/docker"}), "/docker");
}

TEST_F(Cgroups, ANamespaceWithItsOwnMountHasTheMachinesPathsButOnlyItsOwnFiles) {
  mount("/../..", "cg", "cgroup2 cgroup2 rw");
  mount("/", "cg", "cgroup2 cgroup2 rw");
  add_folder("cg/app");
  CpuCgroups cgroups = member_of("0::/\n");
  cgroups.set_namespace_top("/pods/b");
  EXPECT_EQ(cgroups.quota_file("/pods/b/app"), at("cg/app/cpu.max"));
  EXPECT_EQ(cgroups.quota_file("/pods"), "");
  EXPECT_EQ(cgroups.resolve("/app", {"/app"}), "/pods/b/app");
  for (const char* typed : {"/pods", "/..", "/sys/fs/cgroup/pods"}) {
    EXPECT_EQ(cgroups.resolve(typed, {"/pods"}), "/pods") << typed;
  }
  EXPECT_THAT(refusal(cgroups, "/other"), HasSubstr("no mount reaches it"));
}

TEST_F(Cgroups, ANamespaceReachesEverythingThroughTheHostsMount) {
  mount("/../..", "cg", "cgroup2 cgroup2 rw");
  add_folder("cg/pods/a");
  add_folder("cg/pods/b/app");
  CpuCgroups cgroups = member_of("0::/app\n");
  cgroups.set_namespace_top("/pods/b");
  EXPECT_EQ(cgroups.path_among("0::/../a\n"), "/pods/a");
  EXPECT_EQ(cgroups.resolve("/app"), "/pods/b/app");
  for (const std::string& typed : {at("cg/pods/a"), std::string("/pods/a"), std::string("/../a")}) {
    EXPECT_EQ(cgroups.resolve(typed), "/pods/a") << typed;
  }
  EXPECT_EQ(cgroups.resolve(at("cg")), "/");
  EXPECT_EQ(cgroups.quota_file("/pods"), at("cg/pods/cpu.max"));
  EXPECT_THAT(refusal(cgroups, "/pod"), HasSubstr("no cgroup '/pod' | did you mean /pods?"));
}

TEST_F(Cgroups, MountinfoIsUnescaped) {
  add_folder("my cg");
  add_file("self/mountinfo", "damaged\n36 27 0:32 /a\\134x2db " + at("my\\040cg") + " rw - cgroup2  rw\n");
  EXPECT_EQ(member_of("0::/\n").resolve(at("my cg")), "/a\\x2db");
}

TEST_F(Cgroups, AMissingOneGetsTheNearestPath) {
  mount("/", "cg", "cgroup2 cgroup2 rw");
  add_folder("cg/system.slice/redis.service");
  const CpuCgroups cgroups = member_of("0::/\n");
  for (const char* typed : {"redis", "redis.service", "/system.slice/reids.service"}) {
    EXPECT_THAT(refusal(cgroups, typed), HasSubstr("did you mean /system.slice/redis.service?"));
  }
  EXPECT_THAT(refusal(cgroups, "banana"), HasSubstr("no cgroup 'banana' | cgroups are the folders under"));
}

TEST_F(Cgroups, WithoutAMountThereAreNoFiles) {
  const CpuCgroups cgroups = member_of("1:cpu:/job\n");
  EXPECT_EQ(cgroups.quota_file("/job"), "");
  EXPECT_THAT(refusal(cgroups, "/job"), HasSubstr("no mount reaches it"));
  EXPECT_EQ(cgroups.resolve("job/", {"/", "/job"}), "/job");
  EXPECT_THAT(test::error_of([&] { cgroups.resolve("job", {"/a/job"}); }), HasSubstr("did you mean /a/job?"));
}

}  // namespace
}  // namespace waitscope
