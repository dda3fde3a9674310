#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace waitscope {

inline constexpr std::size_t shown_id_length = 12;  // as docker, podman and crictl show it
/// "/pod" and a uid.
inline constexpr std::size_t shortest_owned_path = 36;
/// crun keeps a container's processes in this cgroup below the container's own.
inline constexpr std::string_view runtimes_subgroup = "/container";

/// What a cgroup's path tells about its owner. A part that it does not tell is empty.
struct CgroupName {
  std::string unit;          // the innermost systemd service or scope, unless that is a container's
  std::string pod_uid;       // with dashes, as kubectl shows it
  std::string container_id;  // in full
  /// "nginx.service", "docker:3f2a1b9c0d12" or "pod:1a2b3c4d/3f2a1b9c0d12"; otherwise the path.
  std::string short_name;

  /// A scope is a login session or the like, and a user's manager holds all that they run.
  bool is_service() const { return unit.ends_with(".service") && !unit.starts_with("user@"); }
  bool operator==(const CgroupName&) const = default;
};

CgroupName name_cgroup(std::string_view path);
/// Whether it ends as the name of a systemd unit that has a cgroup.
bool has_unit_suffix(std::string_view name);
/// systemd writes a dash that belongs to a name as an escape.
std::string readable_unit(std::string unit);
/// The start of a path that is the unit's, the pod's or the container's own cgroup. Empty if it has no such part.
std::string_view top_cgroup_with(std::string_view path, std::string CgroupName::* part);

}  // namespace waitscope
