#include "timeline/stream_state.hpp"

#include <algorithm>
#include <tuple>

#include "timeline/thread_limit.hpp"

namespace waitscope {

KnownThread& StreamState::find_or_add(TaskId id) {
  const auto [entry, added] = threads_.try_emplace(id);
  KnownThread& thread = entry->second;
  if (added) {
    check_live_threads(threads_.size());
    thread.task.id = id;
    clock_presume(&thread.clock, STATE_UNKNOWN, 0);
  }
  recent_[id % recent_.size()] = &thread;
  return thread;
}

void StreamState::watch_waits(std::uint64_t limit_ns, WaitWatcher watcher) {
  wait_limit_ns_ = limit_ns;
  wait_watcher_ = std::move(watcher);
}

void StreamState::forget(TaskId id) {
  recent_[id % recent_.size()] = nullptr;
  threads_.erase(id);
}

void StreamState::apply(const Event& event) {
  if (event.synthetic) return;
  if (const auto* change = std::get_if<Switch>(&event.payload)) {
    apply_switch(event, *change);
  } else if (const auto* wake = std::get_if<Wake>(&event.payload)) {
    apply_wake(event, *wake);
  } else if (const auto* migrate = std::get_if<Migrate>(&event.payload)) {
    (*this)[migrate->target].cpu = migrate->to_cpu;
  } else if (const auto* update = std::get_if<TaskUpdate>(&event.payload)) {
    KnownThread& thread = (*this)[update->task->id];
    thread.task = *update->task;
    thread.is_named = true;
  } else if (const auto* found = std::get_if<TaskFound>(&event.payload)) {
    KnownThread& thread = (*this)[event.task];
    if (thread.clock.presumed == 0) return;
    clock_presume(&thread.clock, static_cast<std::uint8_t>(found->state), event.time_ns);
    if (event.cpu != no_cpu) thread.cpu = event.cpu;
    thread.stack = keep(event.stack);
    if (!thread.call) std::tie(thread.call, thread.has_exit) = std::tie(found->call, found->has_exit);
  } else if (const auto* entry = std::get_if<CallEnter>(&event.payload)) {
    KnownThread& thread = (*this)[event.task];
    thread.call = entry->call;
    thread.has_exit = true;
  } else if (std::holds_alternative<CallExit>(event.payload)) {
    (*this)[event.task].call.reset();
  } else if (const auto* gap = std::get_if<Gap>(&event.payload)) {
    apply_gap(event, *gap);
  }
}

void StreamState::apply_switch(const Event& event, const Switch& change) {
  KnownThread& prev = (*this)[event.task];
  clock_switch_out(&prev.clock, event.time_ns, change.prev_state);
  prev.cpu = event.cpu;
  prev.stack = keep(event.stack);
  KnownThread& next = (*this)[change.next];
  const span last = clock_switch_in(&next.clock, event.time_ns).last;
  next.cpu = event.cpu;
  next.stack.reset();
  if (!next.has_exit) next.call.reset();
  if (last.ns > wait_limit_ns_ && last.state == STATE_WAITING && change.next != idle_task) {
    wait_watcher_(next, event.time_ns - last.ns, event.time_ns);
  }
  if (event.cpu < max_cpus) holders_[event.cpu] = change.next;
  if (switch_is_exit(change.prev_state) && event.task != change.next) forget(event.task);
}

void StreamState::apply_wake(const Event& event, const Wake& wake) {
  if (wake.kind == WakeKind::waking && has_wakeups_) return;
  KnownThread& thread = (*this)[wake.target];
  if (wake.kind == WakeKind::wakeup_new) {
    clock_wake_new(&thread.clock, event.time_ns);
  } else if (!clock_wake(&thread.clock, event.time_ns, wake.on_cpu || wake.target == event.task)) {
    return;
  }
  thread.cpu = wake.target_cpu;
}

void StreamState::apply_gap(const Event& event, const Gap& gap) {
  const auto lose = [&](KnownThread& thread) {
    if (gap.calls) thread.call.reset();
    if (!gap.scheduler) return;
    clock_lose_track(&thread.clock);
    thread.stack.reset();
  };
  if (event.task != no_task && gap.ends_task) return forget(event.task);
  if (event.task != no_task) return lose((*this)[event.task]);
  for (auto& [id, thread] : threads_) lose(thread);
}

std::vector<const KnownThread*> StreamState::named_threads() const {
  std::vector<const KnownThread*> named;
  named.reserve(threads_.size());
  for (const auto& [id, thread] : threads_) {
    if (thread.is_named) named.push_back(&thread);
  }
  std::ranges::sort(named, {}, [](const KnownThread* thread) { return thread->task.id; });
  return named;
}

TaskFound StreamState::as_found(const KnownThread& thread) const {
  // If another has taken its CPU, the switch that took it off was missed.
  const TaskId holder = thread.cpu < max_cpus ? holders_[thread.cpu] : no_task;
  const bool is_ousted = thread.clock.state == STATE_RUNNING && holder != no_task && holder != thread.task.id;
  return {is_ousted ? STATE_UNKNOWN : static_cast<thread_state>(thread.clock.state), thread.call,
          thread.call && thread.has_exit};
}

}  // namespace waitscope
