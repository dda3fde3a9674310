#include "cli/flags/scope_flags.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "abi/syscall_table.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/run/diagnostics.hpp"
#include "host/cgroup_spelling.hpp"
#include "host/cgroups.hpp"
#include "model/cgroup_name.hpp"
#include "model/stream.hpp"

namespace waitscope {
namespace {

template <typename T>
void sort_unique(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

template <typename T>
std::vector<T> read_numbers(const Arguments& arguments, std::string_view name, std::uint32_t max) {
  std::vector<T> numbers;
  for (const std::string& list : arguments.all(name)) {
    for (const std::uint32_t number : parse_number_list(list, fmt::format("--{}", name), max)) {
      numbers.push_back(static_cast<T>(number));
    }
  }
  sort_unique(numbers);
  return numbers;
}

std::vector<std::string> read_cgroups(const Arguments& arguments, ScopeSource source) {
  if (list_items(arguments, "cgroup").empty()) return {};
  const auto hierarchy = source == ScopeSource::this_machine ? std::optional(CpuCgroups()) : std::nullopt;
  std::vector<std::string> paths;
  for (const std::string& list : arguments.all("cgroup")) {
    for (const std::string& typed : split_cgroup_list(list)) {
      // Otherwise only the probes can tell what is missing.
      if (hierarchy && hierarchy->is_all_mounted()) hierarchy->resolve(typed);
      paths.push_back(hierarchy ? typed : recorded_cgroup(typed));
    }
  }
  sort_unique(paths);
  return paths;
}

std::vector<std::string> read_names(const Arguments& arguments, std::string_view flag, std::string_view form) {
  std::vector<std::string> names = list_items(arguments, flag);
  for (const std::string& name : names) {
    if (std::ranges::count(name, '/') > std::ranges::count(form, '/') || name.ends_with('/')) {
      throw UsageError(fmt::format("--{} takes {}, not '{}'", flag, form, name), "for a cgroup's path, use --cgroup");
    }
    for (const std::string_view part : split(name, "/")) {
      if (part.find('*') >= part.size() - 1) continue;
      throw UsageError(fmt::format("--{}: '{}' has a * within a name", flag, name), "it can end one, as in 'web-*'");
    }
  }
  return names;
}

std::vector<std::string> read_containers(const Arguments& arguments) {
  std::vector<std::string> names = read_names(arguments, "container", "[[NAMESPACE/]POD/]NAME");
  // kubectl shows an id as containerd://ID, and a table as docker:ID.
  for (std::string& name : names) {
    if (const std::size_t colon = name.find(':'); colon < name.size() - 1) name.erase(0, name.find_last_of(":/") + 1);
  }
  return names;
}

std::vector<std::string> read_units(const Arguments& arguments) {
  std::vector<std::string> names = read_names(arguments, "unit", "NAME");
  for (std::string& name : names) {
    if (!has_unit_suffix(name) && !name.ends_with('*')) name += ".service";
  }
  return names;
}

std::vector<std::string> syscall_choices() {
  std::vector<std::string> names;
  for (const SyscallClass& group : syscall_classes()) names.emplace_back(group.name);
  for (const std::string_view name : syscall_table(native_abi())) {
    if (!name.empty()) names.emplace_back(name);
  }
  return names;
}

}  // namespace

FlagGroup scope_flags(bool with_syscalls, ScopeSource source) {
  const bool is_live = source == ScopeSource::this_machine;
  FlagGroup group{
      is_live ? "Scope (the whole machine by default; lists and repeats add up, different flags narrow)"
              : "Scope (lists and repeats add up, different flags narrow)",
      {{'p', "pid", "LIST",
        std::string("these processes, such as 812,977") + (is_live ? "; the run ends when they have exited" : "")},
       {0, "children", "", "with -p, also the processes that descend from those"},
       {'t', "tid", "LIST", "these threads"},
       {0, "comm", "LIST", "threads with these names; 'java*' matches a prefix"},
       {0, "cgroup", "LIST", "these cgroups and all below them, with or without the mount point"},
       {0, "pod", "LIST", "these pods, each as [NAMESPACE/]NAME; 'web-*' matches a prefix"},
       {0, "container", "LIST", "these containers of Docker, Podman or a pod, by name or id"},
       {0, "unit", "LIST", "these systemd units; .service may be left out"},
       {'C', "cpu", "LIST", "these CPUs, such as 0-3,7"}}};
  if (with_syscalls)
    group.flags.push_back({0, "syscall", "LIST", "these syscalls or classes, such as fsync,%net", syscall_choices()});
  return group;
}

Scope read_scope(const Arguments& arguments, ScopeSource source) {
  Scope scope{.pids = read_numbers<std::int32_t>(arguments, "pid", first_outside_tid - 1),
              .tids = read_numbers<std::int32_t>(arguments, "tid", first_outside_tid - 1),
              .comms = list_items(arguments, "comm"),
              .cgroups = read_cgroups(arguments, source),
              .pods = read_names(arguments, "pod", "[NAMESPACE/]NAME"),
              .containers = read_containers(arguments),
              .units = read_units(arguments),
              .cpus = read_numbers<std::uint32_t>(arguments, "cpu", max_cpus - 1),
              .command = arguments.command,
              .children = arguments.has("children"),
              .all = !arguments.command.empty() && arguments.has("all")};
  const auto select_calls = source == ScopeSource::recording ? select_recorded_syscalls : select_syscalls;
  if (arguments.has("syscall")) scope.syscalls = select_calls(list_items(arguments, "syscall"));
  if (scope.children && scope.pids.empty()) {
    throw UsageError("--children needs -p", scope.command.empty()
                                                ? "give the parent's pid, as in -p \"$(pgrep -o nginx)\""
                                                : "leave it out: a command's children are always in scope");
  }
  if (!scope.command.empty() && !scope.all && !(scope.pids.empty() && scope.tids.empty())) {
    throw UsageError("-p and -t select nothing within a command that has yet to start",
                     "add -a to watch those tasks for as long as the command runs");
  }
  return scope;
}

void print_outside_children(std::uint64_t count) {
  if (count > 0) print_notes({outside_children_text(count)});
}

}  // namespace waitscope
