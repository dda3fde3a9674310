#pragma once

#include <cstdint>
#include <unordered_map>
#include <unordered_set>

#include "model/stream.hpp"

namespace waitscope {

inline bool is_exit_event(const Event& event) {
  if (const auto* change = std::get_if<Switch>(&event.payload)) return switch_is_exit(change->prev_state);
  const auto* gap = std::get_if<Gap>(&event.payload);
  return gap != nullptr && gap->ends_task;
}

/// The tasks that a slice can still name at its end, for what is told of its time only later.
class SlicedTasks {
 public:
  /// `last_ns` is the latest time that an event of the slice can have.
  SlicedTasks(EventSink& sink, std::uint64_t last_ns) : sink_(sink), last_ns_(last_ns) {}

  /// Takes each event of the slice, those that restate its tasks too.
  void take(const Event& event) {
    if (std::holds_alternative<TaskUpdate>(event.payload)) present_.insert(event.task);
    if (is_exit_event(event)) present_.erase(event.task);
  }

  /// Takes each event after it.
  void take_later(const Event& event) {
    const auto* update = std::get_if<TaskUpdate>(&event.payload);
    if (update != nullptr && !present_.contains(event.task)) introduced_[event.task] = *update->task;
    if (is_exit_event(event)) introduced_.erase(event.task);
  }

  /// Introduces a task that the stream named only after the end. Returns false if no event may name it.
  bool admit(TaskId id) {
    if (const auto late = introduced_.extract(id)) {
      sink_.event({last_ns_, no_cpu, id, TaskUpdate{&late.mapped()}});
      present_.insert(id);
    }
    return id == no_task || id == idle_task || present_.contains(id);
  }

 private:
  EventSink& sink_;
  std::uint64_t last_ns_;
  std::unordered_set<TaskId> present_;           // in the slice, and live at its end
  std::unordered_map<TaskId, Task> introduced_;  // only after the end
};

}  // namespace waitscope
