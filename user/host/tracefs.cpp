#include "host/tracefs.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <mntent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <set>

#include "abi/tracepoint_layout.hpp"
#include "base/error.hpp"
#include "base/file_io.hpp"
#include "base/nearest.hpp"

namespace waitscope {
namespace {

struct EventName {
  std::string system;
  std::string name;

  std::string full() const { return system + ":" + name; }
  auto operator<=>(const EventName&) const = default;
};

std::set<EventName> list_events(const std::string& folder) {
  std::set<EventName> events;
  std::error_code error;
  for (const auto& system : std::filesystem::directory_iterator(folder, error)) {
    for (const auto& event : std::filesystem::directory_iterator(system.path(), error)) {
      if (event.is_directory(error)) events.insert({system.path().filename(), event.path().filename()});
    }
  }
  return events;
}

/// Empty if it can be recorded.
std::string_view why_refused(const EventName& event) {
  if (event.system == "ftrace") return "it belongs to ftrace's own tracers, and is no tracepoint";
  if (event.system == "lock" || event.system == "preemptirq") {
    return "it fires inside the ring buffer's own lock, where a probe could hang the machine";
  }
  return {};
}

bool matches_glob(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

UsageError unknown_event_error(const std::string& item, const std::set<EventName>& events, const std::string& folder) {
  const bool is_bare = item.find(':') == std::string::npos;
  std::set<std::string> names{"sched", "syscalls"};
  for (const EventName& event : events) names.insert(is_bare ? event.name : event.full());
  return {fmt::format("--events: this kernel has no tracepoint '{}'", item),
          suggest(item, {names.begin(), names.end()},
                  fmt::format("choose sched, syscalls, or a SYSTEM:NAME from the folders in {}", folder))};
}

std::vector<EventName> match_item(std::string item, const std::set<EventName>& events, const std::string& folder) {
  std::ranges::replace(item, '/', ':');
  const bool is_bare = item.find(':') == std::string::npos;
  std::vector<EventName> found;
  for (const EventName& event : events) {
    if (matches_glob(item, is_bare ? event.name : event.full())) found.push_back(event);
  }
  if (found.size() > 1 && item.find_first_of("*?[") == std::string::npos) {
    std::vector<std::string> choices(found.size());
    std::ranges::transform(found, choices.begin(), &EventName::full);
    throw UsageError(fmt::format("--events: several tracepoints are called '{}'", item),
                     "choose " + join_alternatives(choices));
  }
  if (found.empty()) {
    std::ranges::copy_if(events, std::back_inserter(found), [&](const EventName& e) { return e.system == item; });
  }
  if (found.empty()) throw unknown_event_error(item, events, folder);

  const EventName first = found.front();
  std::erase_if(found, [](const EventName& event) { return !why_refused(event).empty(); });
  if (found.empty()) {
    throw UsageError(fmt::format("--events: {} cannot be recorded: {}", first.full(), why_refused(first)),
                     "use trace-cmd or perf for it");
  }
  return found;
}

EventType read_event_format(const std::string& folder, const EventName& event, std::size_t index) {
  const std::string path = fmt::format("{}/{}/{}/format", folder, event.system, event.name);
  auto text = read_small_file(path);
  if (!text) throw Error("cannot read " + path, "run with sudo");
  return {.index = static_cast<std::uint32_t>(index),
          .system = event.system,
          .name = event.name,
          .text = std::move(*text),
          .big_endian = std::endian::native == std::endian::big,
          .long_bytes = sizeof(long)};
}

}  // namespace

std::string find_tracefs_events(const std::string& mounts_file) {
  const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent(mounts_file.c_str(), "re"), endmntent);
  std::string denied;
  mntent mount{};
  std::array<char, 8192> line{};
  while (mounts && getmntent_r(mounts.get(), &mount, line.data(), line.size()) != nullptr) {
    const std::string_view type = mount.mnt_type;
    if (type != "tracefs" && type != "debugfs") continue;
    std::string folder = fmt::format("{}{}/events", mount.mnt_dir, type == "debugfs" ? "/tracing" : "");
    if (access(folder.c_str(), R_OK | X_OK) == 0) return folder;
    if (errno == EACCES && denied.empty()) denied = folder;
  }
  if (!denied.empty()) throw errno_error("cannot list the tracepoints in " + denied, EACCES, "run with sudo");
  throw Error("tracepoints need tracefs, which is not mounted",
              "run: sudo mount -t tracefs tracefs /sys/kernel/tracing (-e sched,syscalls works without it)");
}

EventSelection select_events(const std::vector<std::string>& items, std::string events_folder) {
  EventSelection selection;
  std::set<EventName> events;
  std::set<EventName> chosen;
  for (const std::string& item : items) {
    if (item == "sched" || item == "syscalls") {
      (item == "sched" ? selection.sched : selection.syscalls) = true;
      continue;
    }
    try {
      if (events_folder.empty()) events_folder = find_tracefs_events();
    } catch (const Error&) {
      // A slip of the finger must not send anyone off to mount things.
      const std::vector<std::string> near = nearest_names(item, {"sched", "syscalls"});
      if (near.empty() || item.find_first_of(":/_*") != std::string::npos) throw;
      throw UsageError("--events: '" + item + "' cannot be recorded", "did you mean " + join_alternatives(near) + "?");
    }
    if (events.empty()) events = list_events(events_folder);
    for (const EventName& event : match_item(item, events, events_folder)) {
      if (!is_modelled_event(event.name)) {
        chosen.insert(event);
      } else {
        (event.system == "sched" ? selection.sched : selection.syscalls) = true;
      }
    }
  }
  // There are too many calls to give each a probe, and our own two see them all.
  const auto is_call = [](const EventName& event) { return event.system == "syscalls"; };
  if (static_cast<std::size_t>(std::ranges::count_if(chosen, is_call)) > max_tracepoints) selection.syscalls = true;
  if (selection.syscalls) std::erase_if(chosen, is_call);
  if (chosen.size() > max_tracepoints) {
    throw UsageError(
        fmt::format("--events selects {} tracepoints, and the limit is {}", chosen.size(), max_tracepoints),
        "use narrower patterns, such as 'xfs:xfs_file_*'");
  }
  for (const EventName& event : chosen) {
    selection.tracepoints.push_back(read_event_format(events_folder, event, selection.tracepoints.size()));
  }
  return selection;
}

}  // namespace waitscope
