#include "model/owner_table.hpp"

#include <gtest/gtest.h>

#include "model/limit.hpp"
#include "support/pods.hpp"

namespace waitscope::test {
namespace {

TEST(OwnerTable, NamesACgroupAfterTheInnermostOwnerThatItKnows) {
  const OwnerTable owners = shop_owners();
  const std::vector<std::pair<std::string, std::string>> cases = {
      {web_cgroup(), "shop/web-0/app"},
      {web_cgroup() + "/workers", "shop/web-0/app/workers"},
      {pod_cgroup('a'), "shop/web-0"},
      {cgroup_in_pod('a', '9'), "shop/web-0/999999999999"},
      {cgroup_in_pod('c', '9'), "pod:cccccccc/999999999999"},
      {docker_cgroup('d'), "cache"},
      {docker_cgroup('f'), "docker:ffffffffffff"},
      {podman_cgroup('e') + "/container", "mail"},
      {"/system.slice/nginx.service", "nginx.service"},
      {docker_cgroup('d') + "x", ""},
      {"/kubepods.slice", ""},
      {"/", ""},
      {"", ""}};
  for (const auto& [path, name] : cases) EXPECT_EQ(owners.name_of(path), name) << path;
}

TEST(OwnerTable, ALabelIsAPathOnlyWhereThatHasNoIds) {
  EXPECT_EQ(shop_owners().label(web_cgroup(), 1000), "shop/web-0/app");
  EXPECT_EQ(shop_owners().label(docker_cgroup('f'), 1000), "docker:ffffffffffff");
  EXPECT_EQ(shop_owners().label("/a/long/plain/path", 3), "/a/long/plain/path");
}

TEST(OwnerTable, ASessionIsNobodysHome) {
  EXPECT_EQ(OwnerTable().in_home("/system.slice/a\n.service"), " in a\\n.service");
  EXPECT_EQ(OwnerTable().in_home("/user.slice/user-1000.slice/session-3.scope"), "");
  EXPECT_EQ(OwnerTable().in_home("/shop"), "");
}

TEST(OwnerTable, ACopyKeepsTheNamesThatItHad) {
  OwnerTable owners = shop_owners();
  const OwnerTable before = owners;
  EXPECT_FALSE(owners.add({docker_cgroup('d'), {.container = "cache"}}));
  EXPECT_TRUE(owners.add({docker_cgroup('d'), {.container = "renamed"}}));
  EXPECT_EQ(owners.name_of(docker_cgroup('d')), "renamed");
  EXPECT_EQ(before.name_of(docker_cgroup('d')), "cache");
}

TEST(OwnerTable, IsBounded) {
  OwnerTable owners;
  for (std::size_t count = 0; count < OwnerTable::max_entries + 10; ++count) {
    owners.add({"/" + std::to_string(100'000 + count), {.container = "c"}});
  }
  EXPECT_EQ(owners.entries().size(), OwnerTable::max_entries);
}

TEST(QuotaText, IsExactBothWays) {
  const Limit eighth{.quota_us = 12'500, .period_us = 100'000};
  EXPECT_EQ(quota_text(eighth), "12500 us per 100 ms");
  EXPECT_EQ(quota_from_text(quota_text(eighth)), eighth);
  EXPECT_EQ(quota_from_text("64 MiB"), Limit());
}

}  // namespace
}  // namespace waitscope::test
