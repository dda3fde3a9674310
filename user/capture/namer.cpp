#include "capture/namer.hpp"

#include <cstring>

#include "model/comm.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_cached_paths = 4096;

}  // namespace

std::optional<std::string> Namer::machine_path(std::uint64_t id, int depth) {
  if (const auto known = machine_paths_.find(id); known != machine_paths_.end()) return known->second;
  const std::optional<cgroup_note> note = probes_.find_cgroup_note(id);
  if (!note || depth > MAX_CGROUP_DEPTH) return std::nullopt;
  std::string path;
  if (note->parent != 0) {
    const std::optional<std::string> parent = machine_path(note->parent, depth + 1);
    if (!parent) return std::nullopt;
    path = *parent + '/' + std::string(note->name, strnlen(note->name, sizeof(note->name)));
  }
  if (machine_paths_.size() >= max_cached_paths) machine_paths_.clear();
  return machine_paths_[id] = path;
}

std::string Namer::cgroup_path(std::uint64_t id) {
  const std::optional<std::string> path = id == 0 ? std::nullopt : machine_path(id);
  if (!path) return "";
  watch_.mention(*path);
  return path->empty() ? "/" : *path;
}

Task Namer::task(const identity& who) {
  return {.id = who.id,
          .tid = who.tid,
          .pid = who.pid,
          .parent_pid = who.parent_pid,
          .comm = comm_text(who.comm),
          .process_comm = comm_text(who.process.comm),
          .cgroup = cgroup_path(who.process.cgroup),
          .in_scope = who.in_scope,
          .standing = who.process.standing};
}

Culprit Namer::culprit(const holder& who, std::optional<std::uint32_t> cpu, std::uint64_t ns) {
  Culprit culprit{.comm = comm_text(who.comm), .cpu = cpu, .ns = ns, .standing = who.standing};
  if (std::string path = cgroup_path(who.cgroup); !path.empty()) culprit.cgroup = std::move(path);
  if (who.pid != 0) culprit.pid = who.pid;
  if (is_in_command(&who)) culprit.scope_ns = ns;
  return culprit;
}

Limit Namer::limit(const struct limit& quota) {
  const std::string path = cgroup_path(quota.cgroup);
  return {path, quota.quota_us, quota.period_us, path.empty() ? "" : cgroups_.quota_file(path)};
}

}  // namespace waitscope
