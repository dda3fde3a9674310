#pragma once

#include <cstdint>
#include <unordered_map>
#include <utility>

#include "model/function_events.hpp"

namespace waitscope {

/// Finds the thread of a function's call that is told only once that thread has exited.
class ExitedCallers {
 public:
  void remember(const Task& task) {
    if (newer_.size() >= capacity) older_ = std::exchange(newer_, {});
    newer_.insert_or_assign(task.tid, task);
  }

  /// For an event without a task.
  const Task& of(const Event& event) {
    static const Task nobody{.id = no_task, .tid = unknown_pid, .pid = unknown_pid, .comm = "(exited)"};
    const FunctionCall* call = decoder_.decode(event);
    for (const auto* tasks : {&newer_, &older_}) {
      const auto found = call != nullptr ? tasks->find(call->exited_tid) : tasks->end();
      if (found != tasks->end()) return found->second;
    }
    return nobody;
  }

 private:
  static constexpr std::size_t capacity = 16384;

  FunctionDecoder decoder_;
  std::unordered_map<std::int32_t, Task> newer_;  // by tid
  std::unordered_map<std::int32_t, Task> older_;
};

}  // namespace waitscope
