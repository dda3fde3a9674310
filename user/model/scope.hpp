#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "abi/syscall.hpp"
#include "model/owner.hpp"
#include "model/task.hpp"

namespace waitscope {

/// Whose waits and calls are reported. An empty list selects everything; different lists narrow each other.
struct Scope {
  std::vector<std::int32_t> pids;
  std::vector<std::int32_t> tids;
  std::vector<std::string> comms;    // as typed: a name, cut to 15 bytes when it is matched, or a prefix with `*`
  std::vector<std::string> cgroups;  // subtrees, as paths from the top of the hierarchy: "/a/b"
  std::vector<std::string> pods;     // these three are as scope_names.hpp matches them
  std::vector<std::string> containers;
  std::vector<std::string> units;
  std::vector<std::uint32_t> cpus;
  std::vector<Syscall> syscalls;
  std::vector<std::string> command;  // CMD, if there is one
  bool children = false;             // `pids` stands for their descendants too
  bool all = false;                  // CMD does not narrow the scope
  bool may_be_part = false;          // a recording need not cover all of CMD's run

  /// By the task alone. Who descends from CMD, or with `children` from `pids`, takes other tasks to tell, so any may.
  bool has_task(const Task& task) const;
  bool has_cgroup(const std::string& path, const Owner& owner) const;
  bool has_cpu(std::uint32_t cpu) const;
  bool has_syscall(Syscall call) const;
  /// Whether it picks some tasks out of the machine.
  bool names_tasks() const;
  /// Whether it picks tasks by their cgroups' paths or names.
  bool names_cgroups() const { return !cgroups.empty() || !units.empty() || needs_owners(); }
  bool needs_owners() const { return !pods.empty() || !containers.empty(); }
  /// The kernel's threads wait for disks and behind others all day, and whoever they hold up has a stall of its own.
  bool can_be_victim(const Task& task) const {
    return (task.standing.flags & STANDING_KERNEL_THREAD) == 0 || names_tasks();
  }
  /// With each list that `narrower` gives in place of its own.
  Scope narrowed_by(const Scope& narrower) const;

  bool operator==(const Scope&) const = default;
};

/// Whether a cgroup is at or below `top`.
bool in_subtree(const std::string& top, const std::string& path);

/// What to say of the children that `-p` leaves out, without a full stop.
std::string outside_children_text(std::uint64_t count);

struct CommPattern {
  std::string text;  // at most 15 bytes
  bool is_prefix = false;
};
CommPattern parse_comm_pattern(const std::string& typed);

}  // namespace waitscope
