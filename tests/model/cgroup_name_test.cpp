#include "model/cgroup_name.hpp"

#include <gtest/gtest.h>

#include "model/owner_table.hpp"

#include <vector>

namespace waitscope {
namespace {

TEST(CgroupName, TellsUnitsContainersAndPods) {
  const std::string id = "3f2a1b9c0d12" + std::string(52, 'e');
  const std::string uid = "1a2b3c4d-0000-4000-8000-123456789abc";
  const std::string escaped_uid = "1a2b3c4d_0000_4000_8000_123456789abc";
  const std::string pod_slice = "kubepods-burstable-pod" + escaped_uid + ".slice";
  const std::string static_uid(32, 'a');
  const CgroupName in_pod{"", uid, id, "pod:1a2b3c4d/3f2a1b9c0d12"};
  const std::vector<std::pair<std::string, CgroupName>> cases = {
      {"", {}},
      {"/", {"", "", "", "/"}},
      {"/batch/podium", {"", "", "", "/batch/podium"}},
      {"/system.slice/nginx.service", {"nginx.service", "", "", "nginx.service"}},
      {"/system.slice/udev.service/workers", {"udev.service", "", "", "udev.service/workers"}},
      {"/user.slice/user@1000.service/app.slice/a\\x2db.scope", {"a\\x2db.scope", "", "", "a-b.scope"}},
      {"/docker/" + id, {"", "", id, "docker:3f2a1b9c0d12"}},
      {"/system.slice/docker-" + id + ".scope", {"", "", id, "docker:3f2a1b9c0d12"}},
      {"/docker/" + id + "/init.scope", {"", "", id, "docker:3f2a1b9c0d12/init.scope"}},
      {"/machine.slice/libpod-" + id + ".scope/container", {"", "", id, "podman:3f2a1b9c0d12/container"}},
      {"/system.slice/web.service/libpod-payload-" + id, {"web.service", "", id, "podman:3f2a1b9c0d12"}},
      {"/default/" + id, {"", "", id, "container:3f2a1b9c0d12"}},
      {"/kubepods/burstable/pod" + uid, {"", uid, "", "pod:1a2b3c4d"}},
      {"/kubepods/pod" + static_uid, {"", static_uid, "", "pod:aaaaaaaa"}},
      {"/kubepods/burstable/pod" + uid + "/" + id, in_pod},
      {"/kubepods/burstable/pod" + uid + "/crio-" + id, in_pod},
      {"/kubepods.slice/kubepods-burstable.slice/" + pod_slice + "/cri-containerd-" + id + ".scope", in_pod},
      {"/kubepods.slice/kubepods-burstable.slice/" + pod_slice + "/crio-" + id + ".scope", in_pod},
      {"/system.slice/" + pod_slice + ":cri-containerd:" + id, in_pod},
  };
  for (const auto& [path, expected] : cases) {
    EXPECT_EQ(name_cgroup(path), expected) << path << " is " << name_cgroup(path).short_name;
  }
}

TEST(CgroupName, AContainersMonitorIsNotTheContainer) {
  EXPECT_EQ(name_cgroup("/machine.slice/libpod-conmon-" + std::string(64, 'e') + ".scope").container_id, "");
}

TEST(CgroupName, APathThatFitsStaysWhole) {
  EXPECT_EQ(OwnerTable().label("/system.slice/nginx.service", 27), "/system.slice/nginx.service");
  EXPECT_EQ(OwnerTable().label("/system.slice/nginx.service", 26), "nginx.service");
}

}  // namespace
}  // namespace waitscope
