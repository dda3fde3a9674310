#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "model/task.hpp"

namespace waitscope {

/// Which processes of a stream some pids name, and which descend from those. A pid names the first to have it.
class Descent {
 public:
  explicit Descent(const std::vector<std::int32_t>& named_pids) : named_(named_pids.begin(), named_pids.end()) {}

  /// Takes each update of a task. Returns whether tasks that came earlier may have become descendants by it, as when
  /// a stream introduces a child before its parent.
  bool note(const Task& task, bool is_first_update);
  void note_exit(const Task& task);
  bool names(std::int32_t pid) const { return named_.contains(pid); }
  /// Whether it is named, or descends from one that is.
  bool has(std::int32_t pid) const { return named_.contains(pid) || descendants_.contains(pid); }
  /// How many children the named processes have had, other than each other.
  std::uint64_t child_count() const { return child_count_; }

 private:
  std::unordered_set<std::int32_t> named_;
  std::unordered_set<std::int32_t> exited_;  // of those, by their main threads
  std::unordered_set<std::int32_t> descendants_;
  std::unordered_set<std::int32_t> other_parents_;
  std::uint64_t child_count_ = 0;
};

}  // namespace waitscope
