#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/ftrace/event_formats.hpp"
#include "model/event.hpp"

namespace waitscope::ftrace {

/// Turns each byte that is not part of a whole character into '?'.
void mask_broken_utf8(std::span<char> text);
/// Fits a name into a record, masked in that way.
Comm record_comm(std::string_view name);

/// A thread as the file has shown it so far.
struct Thread {
  TaskId id = no_task;
  std::int32_t tid = 0;  // 0 for the idle task, and for a thread whose tid another has taken
  std::int32_t pid = unknown_pid;
  Comm comm{};
  std::uint64_t last_ns = 0;        // of the last record that names it
  std::uint32_t cpu = no_cpu;       // where it is running
  std::uint32_t waits_on = no_cpu;  // where a viewer takes it to be waiting
  std::int16_t prio = default_prio;
  bool was_off_cpu = false;  // so it cannot have been running since the trace began
};

/// The live threads that a file has named, with their names ready to be copied into records.
class ThreadTable {
 public:
  Thread* find(TaskId id) {
    Thread*& recent = recent_[id % recent_.size()];
    if (recent != nullptr && recent->id == id) return recent;
    const auto found = threads_.find(id);
    if (found == threads_.end()) return nullptr;
    recent = &found->second;
    return recent;
  }
  Thread* find_by_tid(std::int32_t tid);
  /// On that CPU, or with no_cpu on any, in the order of their last records.
  std::vector<Thread*> waiting_on(std::uint32_t cpu);

  /// The new thread has no tid yet.
  Thread& add(TaskId id);
  /// No other thread may hold `tid`, unless it is 0.
  void set_tid(Thread& thread, std::int32_t tid);
  /// Tells of a record, written since `set_tid`, that still has the old tid.
  void note_release(std::uint64_t time_ns) { last_release_ns_ = std::max(last_release_ns_, time_ns); }
  void remove(Thread& thread);

 private:
  std::unordered_map<TaskId, Thread> threads_;
  std::unordered_map<std::int32_t, Thread*> by_tid_;
  std::array<Thread*, 1024> recent_{};
  // A viewer takes all who ever held a tid for one thread, so a new holder's records must come after the last one's.
  std::uint64_t last_release_ns_ = 0;
};

}  // namespace waitscope::ftrace
