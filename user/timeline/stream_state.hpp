#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/owner_table.hpp"
#include "timeline/state_machine.hpp"

namespace waitscope {

struct KnownThread : ThreadState {
  std::uint64_t mark = 0;       // for the owner of the table
  std::optional<Syscall> call;  // under way
  bool has_exit = false;        // the stream will tell when that returns; otherwise it ends as the thread gets a CPU
};

/// What it takes to start a stream anew between two events: the live tasks, and the state, CPU, stack and call of each,
/// and the owners of cgroups. Unlike a Timeline it need keep nothing of tasks and cgroups that are gone, so it can run
/// for months.
class StreamState : public StateMachine<KnownThread> {
 public:
  void apply(const Event& event);
  /// From now on `apply` reports each wait above `limit_ns` as it ends, with its start and its end.
  using WaitWatcher = std::function<void(const KnownThread&, std::uint64_t, std::uint64_t)>;
  void watch_waits(std::uint64_t limit_ns, WaitWatcher watcher);

  /// In the order of their ids.
  std::vector<const KnownThread*> named_threads() const;
  TaskFound as_found(const KnownThread& thread) const;
  const OwnerTable& owners() const { return owners_; }
  /// Keeps those of live tasks, and those that later events may mention without naming them again.
  void forget_old_owners(std::uint64_t now_ns);

 private:
  void apply(const Event& event, const Switch& change);

  std::uint64_t wait_limit_ns_ = UINT64_MAX;
  WaitWatcher wait_watcher_;
  OwnerTable owners_;
  std::unordered_map<std::string, std::uint64_t> owners_told_ns_;  // by path
};

}  // namespace waitscope
