#include "model/scope.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "bpf/rules/types.h"
#include "model/scope_names.hpp"

namespace waitscope {
namespace {

template <typename T>
bool selects(const std::vector<T>& list, const T& value) {
  return list.empty() || std::ranges::find(list, value) != list.end();
}

bool comm_matches(const std::string& typed, const std::string& comm) {
  const CommPattern pattern = parse_comm_pattern(typed);
  return pattern.is_prefix ? comm.starts_with(pattern.text) : comm == pattern.text;
}

}  // namespace

bool in_subtree(const std::string& top, const std::string& path) {
  if (top == "/") return !path.starts_with("/../") && path != "/..";
  return path.starts_with(top) && (path.size() == top.size() || path[top.size()] == '/');
}

CommPattern parse_comm_pattern(const std::string& typed) {
  const bool is_prefix = typed.ends_with('*');
  return {typed.substr(0, std::min<std::size_t>(typed.size() - (is_prefix ? 1 : 0), COMM_BYTES - 1)), is_prefix};
}

std::string outside_children_text(std::uint64_t count) {
  return "-p leaves out " + format_count(count) +
         (count == 1 ? " child process; trace with --children to include it"
                     : " child processes; trace with --children to include them");
}

bool Scope::has_task(const Task& task) const {
  const auto by_comm = [&](const std::string& typed) { return comm_matches(typed, task.comm); };
  return (children || selects(pids, task.pid)) && selects(tids, task.tid) &&
         (comms.empty() || std::ranges::any_of(comms, by_comm)) &&
         has_cgroup(task.cgroup, task.owner ? *task.owner : Owner{});
}

bool Scope::has_cgroup(const std::string& path, const Owner& owner) const {
  for (const NameKind& kind : name_kinds) {
    const auto by_name = [&](const std::string& typed) { return !kind.match(typed, path, owner).empty(); };
    if (!(this->*kind.list).empty() && std::ranges::none_of(this->*kind.list, by_name)) return false;
  }
  return cgroups.empty() || std::ranges::any_of(cgroups, [&](const std::string& top) { return in_subtree(top, path); });
}

bool Scope::has_cpu(std::uint32_t cpu) const { return selects(cpus, cpu); }

bool Scope::has_syscall(Syscall call) const { return selects(syscalls, call); }

Scope Scope::narrowed_by(const Scope& narrower) const {
  Scope scope = *this;
  const auto take = [&](auto... lists) {
    ((scope.*lists = ((narrower.*lists).empty() ? scope : narrower).*lists), ...);
  };
  take(&Scope::pids, &Scope::tids, &Scope::comms, &Scope::cgroups, &Scope::pods, &Scope::containers, &Scope::units,
       &Scope::cpus, &Scope::syscalls);
  if (!narrower.pids.empty()) scope.children = narrower.children;
  return scope;
}

bool Scope::names_tasks() const {
  return !pids.empty() || !tids.empty() || !comms.empty() || names_cgroups() || (!command.empty() && !all);
}

}  // namespace waitscope
