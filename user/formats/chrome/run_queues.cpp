#include "formats/chrome/run_queues.hpp"

namespace waitscope::chrome {

void RunQueues::follow(const ThreadState& thread) {
  const bool waits = thread.clock.state == STATE_WAITING && thread.clock.since_ns >= doubted_until_ns_;
  move(queue_of_.try_emplace(thread.task.id, no_cpu).first->second, waits ? thread.cpu : no_cpu);
}

void RunQueues::forget(TaskId id) {
  if (auto gone = queue_of_.extract(id)) move(gone.mapped(), no_cpu);
}

void RunQueues::doubt_all(std::uint64_t now_ns) {
  doubted_until_ns_ = now_ns;
  for (auto& [id, queue] : queue_of_) move(queue, no_cpu);
}

void RunQueues::move(std::uint32_t& queue, std::uint32_t to) {
  if (queue == to) return;
  if (queue < max_cpus) on_length_(queue, --lengths_[queue]);
  if (to < max_cpus) on_length_(to, ++lengths_[to]);
  queue = to;
}

}  // namespace waitscope::chrome
