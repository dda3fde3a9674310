#include "timeline/stream_state.hpp"

#include <algorithm>
#include <tuple>

namespace waitscope {

void StreamState::watch_waits(std::uint64_t limit_ns, WaitWatcher watcher) {
  wait_limit_ns_ = limit_ns;
  wait_watcher_ = std::move(watcher);
}

void StreamState::apply(const Event& event) {
  if (event.synthetic) return;
  StreamState& self = *this;
  std::visit(Overloaded{[&](const Switch& change) { apply(event, change); },
                        [&](const Wake& woken) {
                          if (!only_names_waker(woken)) wake(event, woken, self[woken.target]);
                        },
                        [&](const Migrate& move) { migrate(move, self[move.target]); },
                        [&](const Gap& gap) {
                          if (cross_gap(event, gap, [](KnownThread& thread) { thread.call.reset(); }))
                            forget(event.task);
                        },
                        [&](const TaskUpdate& update) {
                          KnownThread& thread = self[update.task->id];
                          thread.task = *update.task;
                          thread.is_named = true;
                        },
                        [&](const TaskFound& found) {
                          KnownThread& thread = self[event.task];
                          if (!presume(event, found, thread) || thread.call) return;
                          std::tie(thread.call, thread.has_exit) = std::tie(found.call, found.has_exit);
                        },
                        [&](const CallEnter& entry) {
                          KnownThread& thread = self[event.task];
                          thread.call = entry.call;
                          thread.has_exit = true;
                        },
                        [&](const CallExit&) { self[event.task].call.reset(); },
                        [&](const OwnerUpdate& update) {
                          if (owners_.entries().size() >= OwnerTable::max_entries) return;
                          owners_.add(*update.cgroup);
                          owners_told_ns_[update.cgroup->path] = event.time_ns;
                        },
                        [](const OneOf<Throttle, TypedEvent, Loss> auto&) {}},
             event.payload);
}

void StreamState::apply(const Event& event, const Switch& change) {
  KnownThread& prev = (*this)[event.task];
  KnownThread& next = (*this)[change.next];
  bridge_to(event, prev, next);
  const span last = switch_threads(event, change, prev, next).arrived.last;
  if (!next.has_exit) next.call.reset();
  if (last.ns > wait_limit_ns_ && last.state == STATE_WAITING) {
    wait_watcher_(next, event.time_ns - last.ns, event.time_ns);
  }
  if (ends_task(event, change)) forget(event.task);
}

std::vector<const KnownThread*> StreamState::named_threads() const {
  std::vector<const KnownThread*> named;
  named.reserve(threads().size());
  for (const auto& [id, thread] : threads()) {
    if (thread.is_named) named.push_back(&thread);
  }
  std::ranges::sort(named, {}, [](const KnownThread* thread) { return thread->task.id; });
  return named;
}

void StreamState::forget_old_owners(std::uint64_t now_ns) {
  OwnerTable live;
  for (const auto& [id, thread] : threads()) live.copy_line(owners_, thread.task.cgroup);
  // A task that has just exited may still be behind a stall that is yet to be told.
  for (const OwnerTable::Entry& named : live.entries()) owners_told_ns_[named->path] = now_ns;
  // The stream's time lags that of whoever tells it.
  std::erase_if(owners_told_ns_,
                [&](const auto& told) { return elapsed_ns(told.second, now_ns) > 2 * owner_retold_ns; });
  owners_.erase_if([&](const OwnedCgroup& named) { return !owners_told_ns_.contains(named.path); });
}

TaskFound StreamState::as_found(const KnownThread& thread) const {
  // If another has taken its CPU, the switch that took it off was missed.
  const TaskId holder = cpu_state(thread.cpu).current;
  const bool is_ousted = thread.clock.state == STATE_RUNNING && holder != no_task && holder != thread.task.id;
  return {is_ousted ? STATE_UNKNOWN : static_cast<thread_state>(thread.clock.state), thread.call,
          thread.call && thread.has_exit};
}

}  // namespace waitscope
