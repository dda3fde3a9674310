// Makes pods as a kubelet with the systemd driver does: cgroups, the files that name them, and processes.
#pragma once

#include <cstdint>
#include <string>

#include "soak/watch.hpp"

namespace waitscope::soak {

inline constexpr std::int64_t kLivePods = 250;
inline constexpr double kFillSeconds = 20;
/// Each pod begins with this many waits for a lock, which are its only ones of over 125 ms while it is young.
inline constexpr int kLockWaits = 3;
inline constexpr int kLockMs = 200;

struct Pod {
  Pod(const Setting& setting, std::int64_t number);

  std::string pod_namespace = "soak";
  std::string name;
  std::string container = "app";
  std::string uid;
  std::string container_id;
  std::filesystem::path cgroup;  // the container's folder
  std::filesystem::path folder;  // its own files
  /// It appears once the waits for the lock are over.
  std::filesystem::path ready_file() const { return folder / "ready"; }
};

/// Gives this process and its children an empty /var/log of their own. It must have one thread.
void hide_the_machines_logs();

/// Fills the node, then replaces its oldest pod each second until it is killed. Pods die with it.
[[noreturn]] void run_kubelet(const Setting& setting);

}  // namespace waitscope::soak
