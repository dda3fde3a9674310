#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "bpf/rules/standing.h"
#include "model/owner.hpp"

namespace waitscope {

/// Names a thread within one stream of events. Unlike a tid it is never reused, and it survives exec.
using TaskId = std::uint32_t;
/// Every CPU's idle task. It needs no update before it is used.
inline constexpr TaskId idle_task = 0;
inline constexpr TaskId no_task = UINT32_MAX;

/// Viewers need a number for every thread, so those outside our pid namespace get theirs from above the largest pid.
inline constexpr std::int32_t first_outside_tid = 1 << 22;
inline constexpr std::int32_t unknown_pid = -1;

/// A tid or pid as tables show it: null outside our pid namespace, or where the source does not tell.
inline std::optional<std::int32_t> shown_pid(std::int32_t pid) {
  return pid >= 0 && pid < first_outside_tid ? std::optional(pid) : std::nullopt;
}

/// Names are raw bytes here, as the kernel holds them. Each output makes them safe for its own format.
struct Task {
  TaskId id = no_task;
  std::int32_t tid = 0;
  std::int32_t pid = unknown_pid;
  std::int32_t parent_pid = unknown_pid;
  std::string comm;
  std::string process_comm;  // the name of its process's main thread
  std::string cgroup;        // a path in the CPU controller's hierarchy; empty if unknown
  bool in_scope = true;
  struct standing standing{};
  std::shared_ptr<const Owner> owner;  // only behind an OwnerJoin; to show a name, ask an OwnerTable

  bool operator==(const Task&) const = default;
};

}  // namespace waitscope
