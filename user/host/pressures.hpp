// The limits on a process's memory and I/O, and the freezer, as its cgroups' files tell them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace waitscope {

struct BindingLimit {
  std::string cgroup;
  std::string value;  // "64 MB", "1 MB/s of writes", "frozen"
  std::string file;   // where it is set; empty if no mount reaches it
};

struct MemoryPressure {
  bool refaults = false;              // most of what it reads from disk was evicted a moment ago
  std::optional<BindingLimit> limit;  // null if the machine itself is short
};

/// Answers are cached, so a call costs next to nothing. What cannot be read gives no limit, never an exception.
class Pressures {
 public:
  /// The process may have exited by now, and then its parent's cgroups stand for its own.
  struct Process {
    pid_t pid = 0;
    pid_t parent_pid = 0;
  };

  explicit Pressures(const std::string& proc = "/proc");
  ~Pressures();
  /// See CgroupHierarchy. Runtimes give a container the same path in every hierarchy.
  void set_namespace_top(const std::string& top);

  MemoryPressure memory_of(Process process, std::uint64_t now_ns);
  /// A limit on a whole disk that its traffic has reached. Ask only about a process that is stalled on that disk,
  /// and again while the stall lasts: it often takes two readings to tell.
  std::optional<BindingLimit> io_limit_of(Process process, dev_t disk, std::uint64_t now_ns);
  /// The cgroup, its own or one above, that was told to freeze.
  std::optional<BindingLimit> freezer_of(Process process, std::uint64_t now_ns);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope
