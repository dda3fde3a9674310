#include "capture/cgroup_scope.hpp"

#include <atomic>

#include "model/cgroup_name.hpp"
#include "model/scope_names.hpp"

namespace waitscope {

Scope CgroupScope::begin(Scope typed, std::uint64_t now_ns) {
  if (!typed.names_cgroups()) return typed;
  take_new_cgroups(now_ns);
  SeenCgroups seen;
  std::vector<std::string> paths;
  for (const auto& [id, candidate] : candidates_) {
    if (const auto path = namer_.machine_path(id)) {
      paths.push_back(path->empty() ? "/" : *path);
      seen[paths.back()] = namer_.find_owner(*path, now_ns);
    }
  }
  std::set<std::string> resolved;
  for (const std::string& path : typed.cgroups) resolved.insert(cgroups_.resolve(path, paths));
  typed.cgroups.assign(resolved.begin(), resolved.end());
  scope_ = with_settled_names(std::move(typed), seen);
  if (follow(now_ns)) probes_.visit_tasks(VISIT_PREPARE, {});
  return scope_;
}

void CgroupScope::take_new_cgroups(std::uint64_t now_ns) {
  const int queue = bpf_map__fd(probes_.object().maps.new_cgroups);
  std::uint64_t id = 0;
  for (std::size_t taken = 0; taken < max_noted_cgroups; ++taken) {
    if (bpf_map_lookup_and_delete_elem(queue, nullptr, &id) != 0) break;
    if (candidates_.size() >= max_noted_cgroups) candidates_.erase(candidates_.begin());
    candidates_[id] = {now_ns, now_ns};
  }
}

bool CgroupScope::follow(std::uint64_t now_ns) {
  // A pause container never gets a name.
  constexpr std::uint64_t patience_ns = 300'000'000'000;
  if (!scope_.names_cgroups()) return false;
  // With a mount, a cgroup is in scope before its first thread.
  for (const std::string& path : scope_.cgroups) {
    const auto id = cgroups_.find_id(path);
    if (id && !members_.contains(*id)) judge(*id, path, now_ns);
  }
  take_new_cgroups(now_ns);
  for (auto next = candidates_.begin(); next != candidates_.end();) {
    auto& [id, candidate] = *next++;
    if (now_ns < candidate.next_ns) continue;
    const std::uint64_t age_ns = now_ns - candidate.since_ns;
    candidate.next_ns = now_ns + age_ns / 4;
    const auto path = namer_.machine_path(id);
    if ((path && judge(id, *path, now_ns)) || age_ns > patience_ns) candidates_.erase(std::prev(next));
  }
  if (has_grown_) ++std::atomic_ref(probes_.object().bss->control.scope_generation);
  return std::exchange(has_grown_, false);
}

bool CgroupScope::judge(std::uint64_t id, const std::string& path, std::uint64_t now_ns) {
  const Owner owner = scope_.needs_owners() ? namer_.find_owner(path, now_ns) : Owner{};
  if (!scope_.has_cgroup(path, owner)) {
    if (!scope_.needs_owners() || !owner.container.empty()) return true;
    const CgroupName name = name_cgroup(path);
    return name.container_id.empty() && (name.pod_uid.empty() || !owner.pod.empty());
  }
  // Each new member has the probes read every thread's identity again.
  for (auto note = probes_.find_cgroup_note(id); note; note = probes_.find_cgroup_note(note->parent)) {
    if (members_.contains(note->parent)) return true;
  }
  add(id);
  return true;
}

void CgroupScope::add(std::uint64_t id) {
  if (members_.contains(id)) return;
  if (members_.size() >= max_noted_cgroups) {
    // One whose note has made way for others is long gone, or else is noted again with its next thread.
    std::erase_if(members_, [&](std::uint64_t member) {
      if (probes_.find_cgroup_note(member)) return false;
      probes_.remove_from_scope({SCOPE_CGROUP, member});
      return true;
    });
    if (members_.size() >= max_noted_cgroups) return;
  }
  members_.insert(id);
  probes_.add_to_scope({SCOPE_CGROUP, id});
  has_grown_ = true;
}

}  // namespace waitscope
