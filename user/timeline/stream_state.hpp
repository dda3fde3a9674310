#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "timeline/state_machine.hpp"

namespace waitscope {

struct KnownThread : ThreadState {
  std::uint64_t mark = 0;       // for the owner of the table
  std::optional<Syscall> call;  // under way
  bool has_exit = false;        // the stream will tell when that returns; otherwise it ends as the thread gets a CPU
};

/// What it takes to start a stream anew between two events: the live tasks, and the state, CPU, stack and call of each.
/// Unlike a Timeline it keeps nothing of tasks and cgroups that are gone, so it can run for months.
class StreamState : public StateMachine<KnownThread> {
 public:
  void apply(const Event& event);
  /// From now on `apply` reports each wait above `limit_ns` as it ends, with its start and its end.
  using WaitWatcher = std::function<void(const KnownThread&, std::uint64_t, std::uint64_t)>;
  void watch_waits(std::uint64_t limit_ns, WaitWatcher watcher);

  /// In the order of their ids.
  std::vector<const KnownThread*> named_threads() const;
  TaskFound as_found(const KnownThread& thread) const;

 private:
  void apply(const Event& event, const Switch& change);

  std::uint64_t wait_limit_ns_ = UINT64_MAX;
  WaitWatcher wait_watcher_;
};

}  // namespace waitscope
