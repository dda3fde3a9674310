#include "host/owners.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "support/fixture_tree.hpp"

namespace waitscope {
namespace {

class OwnerFiles : public testing::Test, protected test::FixtureTree {
 protected:
  OwnerFiles() { add_mount("/", "ext4"); }

  void add_mount(const std::string& point, const std::string& type) const {
    add_file("mountinfo", fmt::format("30 1 8:1 / {} rw shared:1 - {} source rw\n", point, type));
  }
  /// "NAMESPACE/POD/CONTAINER", a second after the last call.
  std::string owner_of(const std::string& path, std::uint64_t later_ns = 1'000'000'000) {
    const auto owner = owners.find(path, now_ns += later_ns);
    return owner ? owner->pod_namespace + "/" + owner->pod + "/" + owner->container : "none";
  }
  void add_link(const std::string& name) const {
    add_folder("var/log/containers");
    std::filesystem::create_symlink("/var/log/pods/gone/0.log", at("var/log/containers/" + name));
  }
  static std::string podman_list(const std::string& id, const std::string& name) {
    return R"([{"id":"other","names":["other"]},{"id":")" + id + R"(","names":[")" + name +
           R"("],"metadata":"{\"name\":\"no\"}","flags":{"id":"no","names":["no"]}}])";
  }

  const std::string uid = "39b1661e-0c5d-4f6a-9d53-7a1b2c3d4e5f";
  const std::string id = std::string(63, 'c') + "1";
  const std::string pause_id = std::string(63, 'c') + "2";
  const std::string pod = "/kubepods/burstable/pod" + uid;
  const std::string user = "/user.slice/user-1000.slice/user@1000.service/user.slice";
  Owners owners{{at("missing"), at("")}, at("mountinfo")};
  std::uint64_t now_ns = 0;
};

TEST_F(OwnerFiles, APodIsNamedUnderEitherDriverAndWhenNested) {
  add_folder("var/log/pods/my-shop_web-7d4b9-x2.a_" + uid);
  add_link("web-7d4b9-x2.a_my-shop_side-car-" + id + ".log");
  const std::string slice = "/kubepods.slice/kubepods-pod39b1661e_0c5d_4f6a_9d53_7a1b2c3d4e5f.slice";
  const std::string node = "/system.slice/docker-" + std::string(64, 'a') + ".scope";
  for (const std::string& path : {pod, slice, node + slice, pod + "/" + pause_id}) {
    EXPECT_EQ(owner_of(path), "my-shop/web-7d4b9-x2.a/") << path;
  }
  for (const std::string& path : {pod + "/" + id, slice + "/cri-containerd-" + id + ".scope",
                                  node + slice + "/crio-" + id + ".scope/container"}) {
    EXPECT_EQ(owner_of(path), "my-shop/web-7d4b9-x2.a/side-car") << path;
  }
  EXPECT_EQ(owner_of("/kubepods/burstable"), "none");
  EXPECT_EQ(owner_of(node), "none");
}

TEST_F(OwnerFiles, AStaticPodsUidHasNoDashes) {
  add_folder("var/log/pods/kube-system_etcd-node1_" + std::string(32, 'e'));
  EXPECT_EQ(owner_of("/kubepods.slice/kubepods-pod" + std::string(32, 'e') + ".slice"), "kube-system/etcd-node1/");
}

TEST_F(OwnerFiles, NamesComeLateAndOutlastTheLogs) {
  EXPECT_EQ(owner_of(pod + "/" + id), "none");
  add_folder("var/log/pods/shop_web_" + uid);
  EXPECT_EQ(owner_of(pod + "/" + id, 1000), "none");
  EXPECT_EQ(owner_of(pod + "/" + id, 400'000'000), "shop/web/");
  add_link("web_shop_app-" + id + ".log");
  EXPECT_EQ(owner_of(pod + "/" + id, 400'000'000), "shop/web/app");
  std::filesystem::remove_all(at("var"));
  EXPECT_EQ(owner_of(pod + "/" + pause_id), "shop/web/");
  EXPECT_EQ(owner_of(pod + "/" + id), "shop/web/app");
}

TEST_F(OwnerFiles, WhatNobodyAsksForIsForgotten) {
  add_link("web_shop_app-" + id + ".log");
  add_link("web_shop_old-" + pause_id + ".log");
  EXPECT_EQ(owner_of(pod + "/" + pause_id), "shop/web/old");
  EXPECT_EQ(owner_of(pod + "/" + id), "shop/web/app");
  std::filesystem::remove_all(at("var"));
  for (int i = 0; i < 3000; ++i) {
    ASSERT_EQ(owner_of(fmt::format("{}/{:064x}", pod, i), 1'000'000), "shop/web/");
    ASSERT_EQ(owner_of(pod + "/" + id, 0), "shop/web/app");
  }
  EXPECT_EQ(owner_of(pod + "/" + pause_id), "shop/web/");
}

TEST_F(OwnerFiles, ALinkWhoseNameWasCutStillCounts) {
  const std::string name(200, 'p');
  add_link((name + "_shop_app-" + id).substr(0, 251) + ".log");
  add_link("stray.log");
  EXPECT_EQ(owner_of(pod + "/" + id), "shop/" + name + "/app");
}

TEST_F(OwnerFiles, DockersNameIsTheOneAtTheTop) {
  add_file("var/lib/docker/containers/" + id + "/config.v2.json",
           R"({"State":{"Pid":7},"Name":"/db-1","MountPoints":{"/data":{"Name":"volume"}}})");
  EXPECT_EQ(owner_of("/system.slice/docker-" + id + ".scope"), "//db-1");
  EXPECT_EQ(owner_of("/docker/" + id + "/init.scope"), "//db-1");
}

TEST_F(OwnerFiles, DockersDataMayBeElsewhereAndLinksStayWithinTheRoot) {
  add_file("etc/docker/daemon.json", R"({"data-root": "/docker"})");
  add_file("disk/containers/" + id + "/config.v2.json", R"({"Name":"/db"})");
  std::filesystem::create_symlink("/disk", at("docker"));
  EXPECT_EQ(owner_of("/docker/" + id), "//db");
}

TEST_F(OwnerFiles, PodmanHasTwoListsAndItsMonitorIsNotTheContainer) {
  const std::string folder = "var/lib/containers/storage/overlay-containers/";
  add_file(folder + "containers.json", podman_list(id, "kept"));
  EXPECT_EQ(owner_of("/machine.slice/libpod-" + id + ".scope/container"), "//kept");
  EXPECT_EQ(owner_of("/machine.slice/libpod-conmon-" + id + ".scope"), "none");
  add_file(folder + "volatile-containers.json", podman_list(pause_id, "brief"));
  EXPECT_EQ(owner_of("/libpod_parent/libpod-" + pause_id), "//brief");
}

TEST_F(OwnerFiles, ContainersWithoutRootAreInTheirUsersHome) {
  add_file("etc/passwd", "ann:x:1000:1000::/home/ann:/bin/sh\n");
  add_file("home/ann/.local/share/containers/storage/vfs-containers/containers.json", podman_list(id, "mine"));
  add_file("home/ann/.local/share/docker/containers/" + pause_id + "/config.v2.json", R"({"Name":"/too"})");
  EXPECT_EQ(owner_of("/machine.slice/libpod-" + id + ".scope"), "none");
  EXPECT_EQ(owner_of(user + "/libpod-" + id + ".scope"), "//mine");
  EXPECT_EQ(owner_of(user + "/docker-" + pause_id + ".scope"), "//too");
}

TEST_F(OwnerFiles, OnlyAHomeOnALocalFileSystemIsEntered) {
  add_mount(at("home"), "autofs");
  int number = 1000;
  for (const std::string type : {"xfs", "nfs4", "fuse.sshfs", ""}) {
    const std::string home = fmt::format("home/{}", ++number);
    const std::string own_id = fmt::format("{:064}", number);
    if (!type.empty()) add_mount(at(home), type);
    add_file("etc/passwd", fmt::format("u{0}:x:{0}:{0}::/{1}:/bin/sh\n", number, home));
    add_file(home + "/.local/share/containers/storage/vfs-containers/containers.json", podman_list(own_id, "mine"));
    EXPECT_EQ(owner_of(fmt::format("/user.slice/user-{}.slice/libpod-{}.scope", number, own_id)),
              type == "xfs" ? "//mine" : "none")
        << type;
  }
}

TEST_F(OwnerFiles, AUsersLinkDoesNotLeadOffTheMountOfTheirHome) {
  add_mount(at("home"), "ext4");
  add_file("etc/passwd", "ann:x:1000:1000::/home/ann:/bin/sh\n");
  add_file("net/share/docker/containers/" + id + "/config.v2.json", R"({"Name":"/far"})");
  add_folder("home/ann");
  std::filesystem::create_symlink("../../net", at("home/ann/.local"));
  EXPECT_EQ(owner_of(user + "/docker-" + id + ".scope"), "none");
}

TEST_F(OwnerFiles, WhatWasReadIsToldWhenNoMoreMayBeRead) {
  add_file("var/lib/containers/storage/vfs-containers/containers.json", podman_list(id, "kept"));
  add_file("var/lib/docker/containers/" + pause_id + "/config.v2.json", "{}" + std::string(4'000'000, ' '));
  for (int time = 0; time < 4; ++time) EXPECT_EQ(owner_of("/docker/" + pause_id), "none");
  EXPECT_EQ(owner_of("/machine.slice/libpod-" + id + ".scope"), "//kept");
}

TEST_F(OwnerFiles, FilesThatBlockOrAreHugeOrBrokenGiveNoName) {
  const std::string config = "var/lib/docker/containers/" + id + "/config.v2.json";
  add_folder("var/lib/docker/containers/" + id);
  ASSERT_EQ(mkfifo(at(config).c_str(), 0600), 0);
  EXPECT_EQ(owner_of("/docker/" + id), "none");
  for (const std::string& text :
       {std::string(R"({"Name":"/cut")"), std::string(100'000, '['), R"({"Name":")" + std::string(300, 'n') + R"("})",
        R"({"Name":"/huge"})" + std::string(5 << 20, ' ')}) {
    std::filesystem::remove(at(config));
    add_file(config, text);
    EXPECT_EQ(owner_of("/docker/" + id), "none") << text.substr(0, 20);
  }
}

}  // namespace
}  // namespace waitscope
