#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "abi/typed_event.hpp"
#include "capture/function_options.hpp"
#include "model/row.hpp"
#include "model/scope.hpp"
#include "model/stack_profile.hpp"

namespace waitscope {

enum class Unwind : std::uint8_t { frame_pointers, dwarf };

struct CaptureOptions {
  /// Its pids, tids and cgroups must exist. The capture refuses lists that are longer than the probes hold.
  Scope scope;
  /// The process that will exec CMD. Unless `scope.all` is set, the scope is it and its descendants from that exec on.
  std::optional<pid_t> command_pid;

  // Set to aggregate in the kernel.
  std::optional<Grouping> sched_by;
  std::optional<Grouping> syscalls_by;
  /// Reports waits or calls, whichever are aggregated, that are longer than this.
  std::optional<std::uint64_t> slower_ns;
  /// For a run of months: no totals are kept, a row stays while any of its threads lives, and `pending` lists the
  /// oldest wait of every cgroup.
  bool endless = false;

  /// Set to add up time off the CPU by stack in the kernel.
  std::optional<StackFilter> stacks;
  Unwind unwind = Unwind::frame_pointers;
  /// Runs before each new stack is named, since one call of Capture::service may name thousands.
  std::function<void()> before_naming;

  /// Sends the reasons of threads' time as events, for those in scope and whoever is behind their stalls.
  bool reasons = false;
  /// An endless run tells them sparingly. Stalls of this length are still told one by one, and also while they go on.
  std::uint64_t long_stall_ns = 62'500'000;
  bool is_urgent = false;  // stalls under way are to be told within less than a second
  /// Runs each time that the stalls under way have been told, with what those behind them did.
  std::function<void(std::uint64_t now_ns)> after_visit;
  FunctionOptions functions;
  bool record_sched = false;
  bool record_stacks = false;  // with the switches of threads in scope
  bool record_syscalls = false;
  std::vector<EventType> tracepoints;  // as this machine's tracefs describes them, in the order of their indices

  std::uint64_t ring_bytes = 0;    // per CPU, rounded up to a power of two; 0 picks a size
  std::uint32_t max_rows = 0;      // per bank, with no room beyond it; 0 picks a number
  bool may_hook_dispatch = true;   // see CallRoute
  TaskId task_id_limit = no_task;  // the ids of dead tasks are used again, to stay below it
};

}  // namespace waitscope
