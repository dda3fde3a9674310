#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "model/stream.hpp"
#include "timeline/thread_state.hpp"

namespace waitscope::chrome {

/// Counts the threads that wait on each CPU, whatever the scope.
class RunQueues {
 public:
  using OnLength = std::function<void(std::uint32_t cpu, std::uint32_t waiting)>;

  explicit RunQueues(OnLength on_length) : on_length_(std::move(on_length)) {}

  void follow(const ThreadState& thread);
  void forget(TaskId id);
  /// A CPU that drops events may have taken a thread from any queue.
  void doubt_all(std::uint64_t now_ns);

 private:
  void move(std::uint32_t& queue, std::uint32_t to);

  OnLength on_length_;
  std::unordered_map<TaskId, std::uint32_t> queue_of_;  // no_cpu for one that is not counted
  std::vector<std::uint32_t> lengths_ = std::vector<std::uint32_t>(max_cpus);
  std::uint64_t doubted_until_ns_ = 0;
};

}  // namespace waitscope::chrome
