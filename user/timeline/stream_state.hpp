#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "model/stack.hpp"
#include "model/stream.hpp"

namespace waitscope {

struct KnownThread {
  thread_clock clock{};
  std::uint32_t cpu = no_cpu;  // where it runs, waits or last ran
  bool is_named = false;       // an update has introduced it; otherwise `task` holds only its id
  std::uint64_t mark = 0;      // for the owner of the table
  Task task;
  StackRef stack;               // while it is off the CPU
  std::optional<Syscall> call;  // under way
  bool has_exit = false;        // the stream will tell when that returns; otherwise it ends as the thread gets a CPU
};

/// What it takes to start a stream anew between two events: the live tasks, and the state, CPU, stack and call of each.
class StreamState {
 public:
  void begin(const StreamHeader& header) { has_wakeups_ = header.facts.wakeups; }
  void apply(const Event& event);
  /// From now on `apply` reports each wait above `limit_ns` as it ends, with its start and its end.
  using WaitWatcher = std::function<void(const KnownThread&, std::uint64_t, std::uint64_t)>;
  void watch_waits(std::uint64_t limit_ns, WaitWatcher watcher);
  /// For a thread whose exit was missed.
  void forget(TaskId id);

  KnownThread& operator[](TaskId id) {
    KnownThread* recent = recent_[id % recent_.size()];
    return recent != nullptr && recent->task.id == id ? *recent : find_or_add(id);
  }
  std::size_t size() const { return threads_.size(); }
  const std::unordered_map<TaskId, KnownThread>& threads() const { return threads_; }
  /// In the order of their ids.
  std::vector<const KnownThread*> named_threads() const;
  TaskFound as_found(const KnownThread& thread) const;

 private:
  KnownThread& find_or_add(TaskId id);
  void apply_switch(const Event& event, const Switch& change);
  void apply_wake(const Event& event, const Wake& wake);
  void apply_gap(const Event& event, const Gap& gap);

  bool has_wakeups_ = false;
  std::uint64_t wait_limit_ns_ = UINT64_MAX;
  WaitWatcher wait_watcher_;
  std::unordered_map<TaskId, KnownThread> threads_;
  std::array<KnownThread*, 4096> recent_{};
  std::vector<TaskId> holders_ = std::vector<TaskId>(max_cpus, no_task);
};

}  // namespace waitscope
