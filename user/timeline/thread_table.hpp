#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "bpf/rules/call_clock.h"
#include "model/row.hpp"
#include "timeline/descent.hpp"
#include "timeline/state_machine.hpp"

namespace waitscope {

/// What the timeline knows of a live thread.
struct FollowedThread : ThreadState {
  FollowedThread() { cpu = 0; }

  holder process{.tgid = HOLDER_UNKNOWN};
  call_clock call{};
  bool inherits_call = false;  // `call` runs from the stream's start, where the thread was found in it
  bool knows_call = true;      // or else it was found off the CPU, as it would be in a call
  bool awaits_exit = true;     // or else the call is taken to end when the thread next runs
  bool was_in_scope = false;   // before narrowing
  CallEnter entry;
  CallDetail detail;    // of that entry
  StackRef call_stack;  // of the longest time off the CPU in the call under way
  std::uint64_t call_stack_ns = 0;

  // Of the wait under way.
  bool migrated = false;
  std::uint64_t leg_start_ns = 0;
  std::unique_ptr<wait_breakdown> earlier_legs;
  std::unique_ptr<Limit> throttled_by;
  std::uint64_t refilled_ns = 0;

  void begin_wait() {
    migrated = false;
    throttled_by.reset();
  }
  /// Its process, for splitting its own waits.
  holder as_victim() const;
};

/// The live threads of a stream, with their scope and their processes as holders of CPUs.
class FollowedThreads : public StateMachine<FollowedThread> {
 public:
  FollowedThreads(const StreamHeader& header, const Scope& narrower);

  void update(const Task& task);
  void remove(TaskId id);
  bool narrower_has(const Task& task) const;
  std::uint64_t outside_children() const;

  Culprit culprit(const culprit_share& share, std::optional<std::uint32_t> cpu) const;

 private:
  /// The one whose `pids` count.
  const Scope& naming_scope() const { return narrower_.pids.empty() ? header_.scope : narrower_; }
  void apply_scope(FollowedThread& thread);
  void adopt_descendants();
  std::uint64_t cgroup_number(const std::string& path);

  const StreamHeader& header_;
  const Scope& narrower_;
  std::optional<Descent> descent_;                // once the header is known
  std::unordered_set<std::int32_t> exited_tids_;  // of the narrower scope's
  std::unordered_map<std::string, std::uint64_t> cgroup_numbers_;
  std::vector<const std::string*> cgroup_paths_;
};

}  // namespace waitscope
