#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "model/stack.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {

/// A thread's time off the CPU, with the stack that it left on.
struct Absence {
  TaskId task = no_task;
  std::int32_t pid = 0;  // as viewers knew it at the start
  std::int32_t tid = 0;
  std::uint32_t cpu = no_cpu;
  std::uint64_t start_ns = 0;
  std::uint64_t ns = 0;  // until it runs or the stream ends; 0 if events are missing
  StackRef stack;
};

/// Reports each absence of a thread in scope as it ends. Those without a stack are left out.
class Absences {
 public:
  Absences(const Timeline& timeline, std::function<void(const Absence&)> take)
      : timeline_(timeline), take_(std::move(take)) {}

  void event(const Event& event) {
    if (event.stack != nullptr || !open_.empty()) follow(event);
  }
  void end(std::uint64_t end_ns);

 private:
  void follow(const Event& event);
  void open(const Event& event);
  void close(TaskId id, std::optional<std::uint64_t> end_ns);
  void close_all(std::optional<std::uint64_t> end_ns);

  const Timeline& timeline_;
  std::function<void(const Absence&)> take_;
  std::map<TaskId, Absence> open_;
};

/// Calls `visit` with each frame, outermost first, after one that marks a cut. There is always at least one.
template <typename Visit>
void for_each_shown_frame(const Stack& stack, const Visit& visit) {
  if (stack.cut != StackCut::none) {
    visit(Frame{.name = std::string(cut_label)});
  } else if (stack.frames.empty()) {
    visit(Frame{.name = std::string(unknown_stack_label)});
  }
  for (const Frame& frame : stack.frames) visit(frame);
}

}  // namespace waitscope
