// Remedies in the language of whoever made a cgroup: Kubernetes, Docker, Podman or systemd. Each is safe to print, and
// empty where no platform has a setting for that cgroup.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/chain.hpp"
#include "model/limit.hpp"
#include "model/owner_table.hpp"

namespace waitscope {

// These are whole sentences.

/// A quota or period of 0 is unknown, and so is a `cpu_count` of 0.
std::string platform_remedy_for_quota(const Limit& limit, const OwnerTable& owners, std::uint32_t cpu_count);
/// For a thread that is held back by its cgroup's CPU quota, memory limit, I/O limit or freezer.
std::string platform_remedy_for_limit(const ChainLink& link, const OwnerTable& owners, std::uint32_t cpu_count);
/// Where either is in a pod. The kubelet sets the weights above and among pods, and would undo a change by hand.
std::string platform_remedy_against(std::string_view culprits_cgroup, std::string_view victims_cgroup,
                                    const OwnerTable& owners);

// These are parts of one.

/// "raise resources.requests.cpu of shop/web-0/app".
std::string pods_request_advice(std::string_view cgroup, const OwnerTable& owners);
/// "systemctl set-property backup.service CPUWeight=10".
std::string weight_command(std::string_view cgroup, bool lowers, const OwnerTable& owners);
/// "IOReadBandwidthMax= and IOWriteBandwidthMax= of backup.service".
std::string io_limit_settings(std::string_view cgroup, const OwnerTable& owners);

}  // namespace waitscope
