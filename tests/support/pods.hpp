// The cgroups of made-up pods and containers, as the systemd driver spells them.
#pragma once

#include <string>

#include "model/owner_table.hpp"

namespace waitscope::test {

/// Each id is one hex digit, repeated.
inline std::string pod_cgroup(char id) {
  const auto digits = [&](std::size_t count) { return std::string(count, id); };
  return "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + digits(8) + "_" + digits(4) + "_" +
         digits(4) + "_" + digits(4) + "_" + digits(12) + ".slice";
}

inline std::string cgroup_in_pod(char pod, char id) {
  return pod_cgroup(pod) + "/cri-containerd-" + std::string(64, id) + ".scope";
}

inline std::string docker_cgroup(char id) { return "/system.slice/docker-" + std::string(64, id) + ".scope"; }
inline std::string podman_cgroup(char id) { return "/machine.slice/libpod-" + std::string(64, id) + ".scope"; }

inline std::string web_cgroup() { return cgroup_in_pod('a', '1'); }
inline std::string db_cgroup() { return cgroup_in_pod('b', '2'); }

/// shop/web-0/app, shop/db-0/pg, Docker's cache with the id d, and Podman's mail with e.
inline OwnerTable shop_owners() {
  OwnerTable owners;
  owners.add({pod_cgroup('a'), {"shop", "web-0"}});
  owners.add({web_cgroup(), {"shop", "web-0", "app"}});
  owners.add({pod_cgroup('b'), {"shop", "db-0"}});
  owners.add({db_cgroup(), {"shop", "db-0", "pg"}});
  owners.add({docker_cgroup('d'), {.container = "cache"}});
  owners.add({podman_cgroup('e'), {.container = "mail"}});
  return owners;
}

}  // namespace waitscope::test
