#include "model/cgroup_name.hpp"

#include <algorithm>
#include <array>
#include <optional>

namespace waitscope {
namespace {

constexpr std::size_t container_id_length = 64;
constexpr std::size_t shown_pod_length = 8;

bool is_hex_id(std::string_view text) { return text.find_first_not_of("0123456789abcdef") == std::string_view::npos; }

struct ContainerName {
  std::string_view runtime;
  std::string_view id;
};

/// The cgroupfs driver names a container "ID" or "RUNTIME-ID", and the systemd driver "RUNTIME-ID.scope". Told to use
/// systemd's names without systemd, containerd makes "SLICE:RUNTIME:ID".
std::optional<ContainerName> parse_container(std::string_view part, std::string_view parent) {
  if (part.ends_with(".scope")) part.remove_suffix(std::string_view(".scope").size());
  if (part.size() < container_id_length) return std::nullopt;
  const std::string_view id = part.substr(part.size() - container_id_length);
  const std::string_view prefix = part.substr(0, part.size() - container_id_length);
  if (!is_hex_id(id)) return std::nullopt;
  if (prefix.empty()) return ContainerName{parent == "docker" ? "docker" : "container", id};
  constexpr auto runtimes = std::to_array<ContainerName>({{"docker", "docker"},
                                                          {"podman", "libpod"},
                                                          {"podman", "libpod-payload"},
                                                          {"crio", "crio"},
                                                          {"containerd", "containerd"},
                                                          {"containerd", "nerdctl"}});
  if (!prefix.ends_with('-') && !prefix.ends_with(':')) return std::nullopt;
  for (const auto& [runtime, spelling] : runtimes) {
    if (prefix.substr(0, prefix.size() - 1).ends_with(spelling)) return ContainerName{runtime, id};
  }
  return std::nullopt;
}

/// "podUID", or "kubepods-CLASS-podUID.slice" with underscores for dashes. A static pod's uid is 32 digits alone.
std::optional<std::string> parse_pod_uid(std::string_view part) {
  part = part.substr(0, part.find(".slice"));
  const std::size_t at = part.rfind("pod");
  if (at == std::string_view::npos || (at > 0 && part[at - 1] != '-')) return std::nullopt;
  std::string uid(part.substr(at + 3));
  std::ranges::replace(uid, '_', '-');
  std::string digits = uid;
  std::erase(digits, '-');
  if (digits.size() != 32 || !is_hex_id(digits)) return std::nullopt;
  return uid;
}

}  // namespace

bool has_unit_suffix(std::string_view name) {
  constexpr std::array suffixes{".service", ".scope", ".slice", ".socket", ".mount", ".swap"};
  return std::ranges::any_of(suffixes, [&](const char* suffix) { return name.ends_with(suffix); });
}

std::string readable_unit(std::string unit) {
  constexpr std::string_view dash = "\\x2d";
  for (std::size_t at = unit.find(dash); at != std::string::npos; at = unit.find(dash, at)) {
    unit.replace(at, dash.size(), "-");
  }
  return unit;
}

CgroupName name_cgroup(std::string_view path) {
  CgroupName name;
  std::string_view runtime;
  std::string_view parent;
  std::string below;  // what follows the last part that was recognised
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    if (part.empty()) continue;
    const auto pod_uid = parse_pod_uid(part);
    const auto container = parse_container(part, parent);
    // A unit inside a container is the container's own business.
    const bool is_unit =
        !container && name.container_id.empty() && (part.ends_with(".service") || part.ends_with(".scope"));
    // A container above a pod is its node.
    if (pod_uid) name = {.pod_uid = *pod_uid};
    if (container) {
      runtime = container->runtime;
      name.container_id = container->id;
    }
    if (is_unit) name.unit = part;
    below = pod_uid || container || is_unit ? "" : below.append("/").append(part);
    parent = part;
  }

  const std::string id = name.container_id.substr(0, shown_id_length);
  if (!name.pod_uid.empty()) {
    name.short_name = "pod:" + name.pod_uid.substr(0, shown_pod_length) + (id.empty() ? "" : "/" + id) + below;
  } else if (!id.empty()) {
    name.short_name = std::string(runtime) + ":" + id + below;
  } else if (!name.unit.empty()) {
    name.short_name = readable_unit(name.unit) + below;
  } else {
    name.short_name = path;
  }
  return name;
}

std::string_view top_cgroup_with(std::string_view path, std::string CgroupName::* part) {
  const std::string wanted = name_cgroup(path).*part;
  std::size_t end = 0;
  while (name_cgroup(path.substr(0, end)).*part != wanted) end = std::min(path.find('/', end + 1), path.size());
  return path.substr(0, end);
}

}  // namespace waitscope
