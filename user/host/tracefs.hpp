#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "abi/typed_event.hpp"

namespace waitscope {

/// The kernel pauses for each one that is detached.
inline constexpr std::size_t max_tracepoints = 256;

/// What the items of `record -e` stand for.
struct EventSelection {
  bool sched = false;
  bool syscalls = false;
  std::vector<EventType> tracepoints;  // without those that the first two cover
};

/// The `events` folder of a mounted tracefs, which is only ever read. Throws an Error with the remedy if there is none.
std::string find_tracefs_events(const std::string& mounts_file = "/proc/self/mounts");

/// Takes `sched`, `syscalls`, `system:name`, `system/name`, globs of those, a bare name or a bare system. It looks for
/// tracefs only if an item needs it and `events_folder` is empty. Throws a UsageError for an item that it cannot serve.
EventSelection select_events(const std::vector<std::string>& items, std::string events_folder = {});

}  // namespace waitscope
