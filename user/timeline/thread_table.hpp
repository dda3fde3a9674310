#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "bpf/rules/call_clock.h"
#include "model/row.hpp"
#include "model/stack.hpp"
#include "model/stream.hpp"
#include "timeline/descent.hpp"

namespace waitscope {

/// What the timeline knows of a live thread.
struct FollowedThread {
  thread_clock clock{};
  std::uint32_t cpu = 0;              // where it runs, waits or last ran
  std::uint32_t running_on = no_cpu;  // by the chain of switches, bridges included
  holder process{};
  call_clock call{};
  bool inherits_call = false;  // `call` runs from the stream's start, where the thread was found in it
  bool knows_call = true;      // or else it was found off the CPU, as it would be in a call
  bool awaits_exit = true;     // or else the call is taken to end when the thread next runs
  bool is_introduced = false;
  bool was_in_scope = false;  // before narrowing
  Task task;
  CallEnter entry;
  CallDetail detail;    // of that entry
  StackRef stack;       // while it is off the CPU
  StackRef call_stack;  // of the longest such time in the call under way
  std::uint64_t call_stack_ns = 0;

  std::optional<std::uint64_t> early_waking_ns;  // its last since it got a CPU, where wakings start waits

  // Of the wait under way.
  bool migrated = false;
  bool has_queue = false;  // `cpu` is where it is queued, which sched_waking does not tell
  std::uint64_t leg_start_ns = 0;
  std::unique_ptr<wait_breakdown> earlier_legs;
  std::unique_ptr<Limit> throttled_by;
  std::uint64_t refilled_ns = 0;

  bool may_be_woken() const { return early_waking_ns && clock_is_sleeping(&clock); }
  /// Its process, for splitting its own waits.
  holder as_victim() const;
};

/// The live threads of a stream, by id.
class FollowedThreads {
 public:
  FollowedThreads(const StreamHeader& header, const Scope& narrower);

  /// A thread that no update has introduced, as after damage to a file, is added without a name and out of scope.
  FollowedThread& operator[](TaskId id) {
    FollowedThread* recent = recent_[id % recent_.size()];
    return recent != nullptr && recent->task.id == id ? *recent : find_or_add(id);
  }
  void update(const Task& task);
  void remove(TaskId id);
  bool narrower_has(const Task& task) const;
  std::uint64_t outside_children() const;

  auto begin() { return threads_.begin(); }
  auto end() { return threads_.end(); }

  Culprit culprit(const culprit_share& share, std::optional<std::uint32_t> cpu) const;

 private:
  FollowedThread& find_or_add(TaskId id);
  /// The one whose `pids` count.
  const Scope& naming_scope() const { return narrower_.pids.empty() ? header_.scope : narrower_; }
  void apply_scope(FollowedThread& thread);
  void adopt_descendants();
  std::uint64_t cgroup_number(const std::string& path);

  const StreamHeader& header_;
  const Scope& narrower_;
  std::optional<Descent> descent_;                // once the header is known
  std::unordered_set<std::int32_t> exited_tids_;  // of the narrower scope's
  std::unordered_map<TaskId, FollowedThread> threads_;
  std::array<FollowedThread*, 4096> recent_{};
  std::unordered_map<std::string, std::uint64_t> cgroup_numbers_;
  std::vector<const std::string*> cgroup_paths_;
};

}  // namespace waitscope
