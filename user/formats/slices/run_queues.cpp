#include "formats/slices/run_queues.hpp"

#include <utility>

#include "model/stream.hpp"

namespace waitscope {

RunQueues::RunQueues(const Facts& facts, OnLength on_length)
    : has_wakeups_(facts.wakeups), on_length_(std::move(on_length)) {}

RunQueues::Waking RunQueues::event(const Event& event) {
  if (const auto* woken = std::get_if<Wake>(&event.payload)) return wake(event, *woken);
  if (const auto* change = std::get_if<Switch>(&event.payload)) {
    // In this order, a queue never shows more threads than it held.
    if (change->next != idle_task) move(places_[change->next], State::running);
    if (event.task != idle_task && event.task != change->next) {
      const bool waits = state_after_switch(change->prev_state) == STATE_WAITING;
      move(places_[event.task], waits ? State::queued : State::asleep, event.cpu);
    }
  } else if (const auto* migrate = std::get_if<Migrate>(&event.payload)) {
    Place& place = places_[migrate->target];
    if (place.state == State::queued && place.cpu != migrate->to_cpu) move(place, State::queued, migrate->to_cpu);
  } else if (const auto* found = std::get_if<TaskFound>(&event.payload)) {
    Place& place = places_[event.task];
    if (place.state == State::unseen && found->state == STATE_WAITING) move(place, State::queued, event.cpu);
  } else if (const auto* gap = std::get_if<Gap>(&event.payload); gap != nullptr && gap->scheduler) {
    lose_track(event.task);
  } else if (const auto* loss = std::get_if<Loss>(&event.payload)) {
    if (loss->reason == LossReason::ring_full && event.cpu != no_cpu) lose_track(no_task);
  }
  return Waking::as_recorded;
}

RunQueues::Waking RunQueues::wake(const Event& event, const Wake& wake) {
  if (wake.target == idle_task) return Waking::as_recorded;
  Place& place = places_[wake.target];
  const State before = place.state;
  const bool is_waking = wake.kind == WakeKind::waking;
  if (wake.kind != WakeKind::wakeup_new) {
    if (before == State::queued || before == State::running) return Waking::as_recorded;
    if ((before == State::unseen || before == State::unknown) && (wake.on_cpu || wake.target == event.task)) {
      return is_waking && before == State::unseen ? Waking::misleading : Waking::as_recorded;
    }
  }
  move(place, is_waking && has_wakeups_ ? State::announced : State::queued, wake.target_cpu);
  return is_waking || before == State::announced ? Waking::as_recorded : Waking::missing;
}

void RunQueues::lose_track(TaskId id) {
  if (id == no_task) {
    for (auto& [each, place] : places_) move(place, State::unknown);
  } else if (const auto found = places_.find(id); found != places_.end()) {
    move(found->second, State::unknown);
  }
}

void RunQueues::task_gone(TaskId id) {
  lose_track(id);
  places_.erase(id);
}

void RunQueues::move(Place& place, State state, std::uint32_t cpu) {
  if (place.state == State::queued) count(place.cpu, false);
  place = {state, cpu};
  if (state == State::queued) count(cpu, true);
}

void RunQueues::count(std::uint32_t cpu, bool is_added) {
  if (!on_length_ || cpu >= max_cpus) return;
  if (cpu >= lengths_.size()) lengths_.resize(std::size_t{cpu} + 1);
  on_length_(cpu, is_added ? ++lengths_[cpu] : --lengths_[cpu]);
}

}  // namespace waitscope
