#include "analysis/platform_remedies.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/cgroup_name.hpp"

namespace waitscope {
namespace {

/// One word for a shell, which no command takes for a flag.
std::string shell_word(std::string_view name) {
  const std::string safe = terminal_safe(name);
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:@+-";
  std::string word = safe.starts_with('-') ? "-- " : "";
  if (safe.find_first_not_of(plain) == std::string::npos) return word + safe;
  word += '\'';
  for (const char byte : safe) word += byte == '\'' ? std::string("'\\''") : std::string(1, byte);
  return word + '\'';
}

/// Whoever keeps the settings of one cgroup.
struct Keeper {
  enum class Kind : std::uint8_t { nobody, pod, pods_container, engine, systemd } kind = Kind::nobody;
  std::string name;  // safe to print
  std::string tool;  // "docker", "systemctl --user"
  std::string word;  // the name in a command

  bool is_kubelet() const { return kind == Kind::pod || kind == Kind::pods_container; }
  /// Takes the same setting as an engine's flag and as a unit's property.
  std::string command(std::string_view flag, std::string_view property) const {
    if (kind == Kind::engine) return fmt::format("{} update {} {}", tool, flag, word);
    return kind == Kind::systemd ? fmt::format("{} set-property {} {}", tool, word, property) : "";
  }
  /// A pod's own limit is the sum of its containers'.
  std::string resource(std::string_view field) const {
    return fmt::format("resources.{} {} {}", field, kind == Kind::pod ? "in the pod" : "of", name);
  }
};

/// The innermost pod or container at or above a cgroup, as its own cgroup's path; empty if there is none.
std::string_view contained_top(std::string_view path, const OwnerTable& owners) {
  const OwnedCgroup* named = owners.find(path);
  return path.substr(
      0, std::max({named != nullptr ? named->path.size() : 0, top_cgroup_with(path, &CgroupName::pod_uid).size(),
                   top_cgroup_with(path, &CgroupName::container_id).size()}));
}

/// "kubepods" and its classes, under either driver. The kubelet would undo a setting by hand.
bool is_above_pods(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name == "kubepods" || path.ends_with("/kubepods/burstable") || path.ends_with("/kubepods/besteffort") ||
         (name.find("kubepods") != std::string_view::npos && name.ends_with(".slice") &&
          name_cgroup(name).pod_uid.empty());
}

Keeper keeper_of(std::string_view path, const OwnerTable& owners) {
  if (is_above_pods(path)) return {};
  const std::string_view top = contained_top(path, owners);
  if (top.empty()) {
    const std::string_view unit = path.substr(path.rfind('/') + 1);
    if (!unit.ends_with(".service") && !unit.ends_with(".scope") && !unit.ends_with(".slice")) return {};
    const bool is_users = path.substr(0, path.size() - unit.size()).find("/user@") != std::string_view::npos;
    return {Keeper::Kind::systemd, terminal_safe(unit), is_users ? "systemctl --user" : "systemctl", shell_word(unit)};
  }
  // What a container makes below its own cgroup is its own business.
  if (top != path && path.substr(top.size()) != runtimes_subgroup) return {};
  const CgroupName ids = name_cgroup(top);
  const OwnedCgroup* named = owners.find(top);
  const Owner owner = named != nullptr ? named->owner : Owner();
  const std::string name = terminal_safe(owners.name_of(top));
  if (!owner.pod.empty() || !ids.pod_uid.empty()) {
    const bool is_container = !owner.container.empty() || top_cgroup_with(top, &CgroupName::container_id) == top;
    return {is_container ? Keeper::Kind::pods_container : Keeper::Kind::pod, name};
  }
  const std::string engine = ids.short_name.substr(0, ids.short_name.find(':'));
  if (engine != "docker" && engine != "podman") return {};
  const bool is_named = named != nullptr && named->path == top;
  return {Keeper::Kind::engine, name, engine,
          is_named ? shell_word(owner.container) : ids.container_id.substr(0, shown_id_length)};
}

/// The keeper of the pod, container or service that a program runs in.
Keeper keeper_around(std::string_view path, const OwnerTable& owners) {
  const std::string_view top = contained_top(path, owners);
  if (!top.empty()) return keeper_of(top, owners);
  return name_cgroup(path).is_service() ? keeper_of(top_cgroup_with(path, &CgroupName::unit), owners) : Keeper();
}

/// For a culprit that is in no pod. The weight that counts would be that of all the node's services.
std::string remedy_against_host(std::string_view culprits_cgroup, std::string_view victims_cgroup,
                                const OwnerTable& owners) {
  std::string_view top = contained_top(culprits_cgroup, owners);
  if (top.empty()) top = top_cgroup_with(culprits_cgroup, &CgroupName::unit);
  const Keeper keeper = keeper_of(top, owners);
  if (keeper.kind == Keeper::Kind::nobody) return "";
  constexpr std::array node_services{"kubelet", "containerd", "crio", "docker", "k3s", "k0s", "rke2", "init.scope"};
  const bool runs_the_node =
      victims_cgroup.starts_with(top) ||
      (keeper.kind == Keeper::Kind::systemd &&
       std::ranges::any_of(node_services, [&](const char* name) { return keeper.name.starts_with(name); }));
  return fmt::format(
      "{}, or move the pod to another node.",
      runs_the_node ? fmt::format("find what keeps {} busy", terminal_safe(owners.name_of(culprits_cgroup)))
                    : fmt::format("give {} a CPU quota ({})", keeper.name, keeper.command("--cpus N", "CPUQuota=N%")));
}

std::string memory_remedy(const Keeper& keeper, const Obstacle& on) {
  // "64 MiB", or "100 MB" if it is no whole number of those.
  const std::vector<std::string_view> words = split(on.limit, " ");
  const bool is_mib = words.size() == 2 && words[1] == "MiB";
  const std::uint64_t mib = is_mib ? to_number(words[0]).value_or(0) : 0;
  const bool is_high = on.limit_file.ends_with("/memory.high");
  if (keeper.is_kubelet()) {
    // The kubelet puts memory.high somewhat below the limit.
    const std::string now = is_high ? "" : mib > 0 ? fmt::format("{}Mi", mib) : terminal_safe(on.limit);
    return fmt::format("raise {}{}, or use less memory.", keeper.resource("limits.memory"),
                       now.empty() ? "" : " (now " + now + ")");
  }
  if (is_high && keeper.kind != Keeper::Kind::systemd) return "";
  const std::string size = mib > 0 ? fmt::format("{}M", 2 * mib) : "SIZE";
  const bool has_swap = on.limit_file.ends_with("/memory.memsw.limit_in_bytes");
  return fmt::format("raise that limit ({}), or use less memory.",
                     keeper.command((has_swap ? "--memory-swap " : "--memory ") + size,
                                    (is_high ? "MemoryHigh=" : "MemoryMax=") + size));
}

/// `limit` is as "1 MB/s of writes" or "100 reads/s".
std::string io_remedy(const Keeper& keeper, std::string_view limit) {
  if (keeper.is_kubelet()) return "";
  const bool reads = limit.find("reads") != std::string_view::npos;
  const bool counts = limit.ends_with("/s");
  const std::string setting = keeper.kind == Keeper::Kind::engine
                                  ? fmt::format("--device-{}-{}", reads ? "read" : "write", counts ? "iops" : "bps")
                                  : fmt::format("IO{}{}Max=", reads ? "Read" : "Write", counts ? "IOPS" : "Bandwidth");
  return fmt::format("raise {} of {}, or do less I/O.", setting, keeper.name);
}

/// An I/O limit's obstacle has its file, but not its cgroup, which is the thread's or one above.
std::string_view cgroup_of_limit(const ChainLink& link) {
  if (link.reason != Reason::disk) return link.on.name;
  const std::string_view folder = std::string_view(link.on.limit_file).substr(0, link.on.limit_file.rfind('/'));
  std::string_view path = link.cgroup ? std::string_view(*link.cgroup) : "";
  while (!folder.ends_with(path)) path = path.substr(0, path.starts_with('/') ? path.rfind('/') : 0);
  return path;
}

}  // namespace

std::string platform_remedy_for_quota(const Limit& limit, const OwnerTable& owners, std::uint32_t cpu_count) {
  const Keeper keeper = keeper_of(limit.cgroup, owners);
  if (keeper.kind == Keeper::Kind::nobody) return "";
  const double cpus =
      limit.period_us == 0 ? 0 : static_cast<double>(limit.quota_us) / static_cast<double>(limit.period_us);
  if (keeper.is_kubelet()) {
    const double millis = std::round(cpus * 1000);
    const std::string now =
        std::fmod(millis, 1000) == 0 ? fmt::format("{}", millis / 1000) : fmt::format("{}m", millis);
    return fmt::format("raise {}{} or remove it, or use less CPU time.", keeper.resource("limits.cpu"),
                       cpus == 0 ? "" : " (now " + now + ")");
  }
  // Docker refuses more CPUs than the machine has.
  const double doubled = cpu_count > cpus ? std::min<double>(2 * cpus, cpu_count) : 2 * cpus;
  const double percent = std::ceil(doubled * 100 - 1e-6);
  return fmt::format(
      "raise that quota ({}) or remove it, or use less CPU time.",
      cpus == 0 ? keeper.command("--cpus N", "CPUQuota=N%")
                : keeper.command(fmt::format("--cpus {}", percent / 100), fmt::format("CPUQuota={}%", percent)));
}

std::string platform_remedy_for_limit(const ChainLink& link, const OwnerTable& owners, std::uint32_t cpu_count) {
  if (link.reason == Reason::throttled) {
    Limit limit = quota_from_text(link.on.limit);
    limit.cgroup = link.on.name;
    return platform_remedy_for_quota(limit, owners, cpu_count);
  }
  if (link.reason == Reason::memory && is_above_pods(link.on.name)) {
    return "raise the pods' resources.requests.memory to what they use, so that fewer share this node; the kubelet "
           "sets that limit.";
  }
  const bool is_limit = link.reason == Reason::stopped || !link.on.limit.empty();
  const Keeper keeper = is_limit ? keeper_of(cgroup_of_limit(link), owners) : Keeper();
  if (keeper.kind == Keeper::Kind::nobody) return "";
  if (link.reason == Reason::memory) return memory_remedy(keeper, link.on);
  if (link.reason == Reason::disk) return io_remedy(keeper, link.on.limit);
  if (link.reason != Reason::stopped || keeper.is_kubelet()) return "";
  return fmt::format("thaw it ({} {} {}), and find who froze it.", keeper.tool,
                     keeper.kind == Keeper::Kind::engine ? "unpause" : "thaw", keeper.word);
}

std::string platform_remedy_against(std::string_view culprits_cgroup, std::string_view victims_cgroup,
                                    const OwnerTable& owners) {
  const Keeper theirs = keeper_around(culprits_cgroup, owners);
  const Keeper ours = keeper_around(victims_cgroup, owners);
  if (!theirs.is_kubelet())
    return ours.is_kubelet() ? remedy_against_host(culprits_cgroup, victims_cgroup, owners) : "";
  if (theirs.name == ours.name) return "";
  const std::string request = pods_request_advice(victims_cgroup, owners);
  return fmt::format("{}{}cap {} with resources.limits.cpu{}.", request, request.empty() ? "" : ", or ", theirs.name,
                     request.empty() ? ", or move it to another node" : "");
}

std::string pods_request_advice(std::string_view cgroup, const OwnerTable& owners) {
  const Keeper keeper = keeper_around(cgroup, owners);
  return keeper.is_kubelet() ? "raise " + keeper.resource("requests.cpu") : "";
}

std::string weight_command(std::string_view cgroup, bool lowers, const OwnerTable& owners) {
  // A tenth of the default, or ten times it.
  return keeper_of(cgroup, owners)
      .command(lowers ? "--cpu-shares 100" : "--cpu-shares 10000", lowers ? "CPUWeight=10" : "CPUWeight=1000");
}

std::string io_limit_settings(std::string_view cgroup, const OwnerTable& owners) {
  const Keeper keeper = keeper_around(cgroup, owners);
  if (keeper.kind == Keeper::Kind::engine) return "--device-read-bps and --device-write-bps of " + keeper.name;
  return keeper.kind == Keeper::Kind::systemd ? "IOReadBandwidthMax= and IOWriteBandwidthMax= of " + keeper.name : "";
}

}  // namespace waitscope
