#pragma once

#include <array>
#include <concepts>
#include <functional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "model/stream.hpp"
#include "timeline/thread_state.hpp"

namespace waitscope {

struct CpuState {
  TaskId current = no_task;
  bool after_gap = false;  // who has held it since its last switch is not known
};

/// What a switch ends, as the probes count it. The idle task has no spans.
struct Handover {
  span ran{};
  arrival arrived{};
  bool knows_holder = true;   // the thread that leaves has had the CPU since its last switch
  bool moved_unseen = false;  // the one that arrives was queued on another CPU
  WokenBy waker;              // these two are of its time off the CPU
  StackRef stack;
};

/// The one place where switches, wakeups, migrations and gaps change the state of threads, by the rules of
/// bpf/rules/thread_clock.h. It keeps each CPU's chain of switches whole, and no thread on two CPUs at once.
/// `Thread` adds whatever else its owner keeps of each.
template <std::derived_from<ThreadState> Thread>
class StateMachine {
 public:
  /// Takes each switch that is made up for a missing one.
  std::function<void(const Event&)> on_bridge;
  /// A thread has a new state or CPU. The span that this ends may be empty.
  std::function<void(const Thread&, const Span& ended)> on_change;

  void begin(const StreamHeader& header) {
    start_ns_ = header.start_ns;
    has_wakeups_ = header.facts.wakeups;
  }

  /// A thread that no update has introduced, as after damage to a file, is added without a name and out of scope.
  Thread& operator[](TaskId id) {
    Thread* recent = recent_[id % recent_.size()];
    return recent != nullptr && recent->task.id == id ? *recent : find_or_add(id);
  }
  std::unordered_map<TaskId, Thread>& threads() { return threads_; }
  const std::unordered_map<TaskId, Thread>& threads() const { return threads_; }
  void forget(TaskId id) {
    recent_[id % recent_.size()] = nullptr;
    threads_.erase(id);
  }
  CpuState cpu_state(std::uint32_t cpu) const { return cpu < cpus_.size() ? cpus_[cpu] : CpuState{}; }

  /// Returns false if an event has shown the thread already, which counts for more.
  bool presume(const Event& event, const TaskFound& found, Thread& thread) {
    if (thread.clock.presumed == 0) return false;
    clock_presume(&thread.clock, static_cast<std::uint8_t>(found.state), start_ns_);
    if (event.cpu != no_cpu) thread.cpu = event.cpu;
    thread.stack = keep(event.stack);
    tell(thread);
    return true;
  }

  /// Makes the chains of switches agree with one from `prev` to `next`. It comes before `switch_threads`.
  [[gnu::always_inline]] void bridge_to(const Event& event, Thread& prev, Thread& next) {
    const TaskId current = cpu_at(event.cpu).current;
    for (const Thread* thread : {&prev, &next}) {
      const std::uint32_t elsewhere = thread->running_on;
      if (elsewhere != no_cpu && elsewhere != event.cpu) bridge(event.time_ns, elsewhere, (*this)[idle_task]);
    }
    if (current != no_task && current != prev.task.id) bridge(event.time_ns, event.cpu, prev);
  }

  [[gnu::always_inline]] Handover switch_threads(const Event& event, const Switch& change, Thread& prev, Thread& next) {
    Handover done{.knows_holder = !std::exchange(cpus_[event.cpu].after_gap, false)};
    const std::uint64_t ran_since_ns = prev.clock.since_ns;
    if (event.task != idle_task) {
      if (!done.knows_holder) clock_lose_track(&prev.clock);
      done.ran = leave_cpu(event, change, prev);
      done.knows_holder = done.ran.state == STATE_RUNNING;
    }
    heed_early_waking(next);
    done.moved_unseen = next.has_queue && next.cpu != event.cpu;
    hand_over(event.cpu, prev, next);
    // In this order, a queue never seems to hold more threads than it did.
    if (change.next != idle_task) arrive(event.time_ns, next, done);
    if (on_change && event.task != idle_task) {
      on_change(prev, {ran_since_ns, event.time_ns, static_cast<thread_state>(done.ran.state), event.cpu});
    }
    return done;
  }

  /// It tells only who the waker is: the sched_wakeup after it starts the wait.
  bool only_names_waker(const Wake& wake) const { return wake.kind == WakeKind::waking && has_wakeups_; }

  /// Returns whether a wait starts.
  [[gnu::always_inline]] bool wake(const Event& event, const Wake& wake, Thread& thread) {
    if (wake.target == idle_task) return false;
    const bool is_waking = wake.kind == WakeKind::waking;
    const bool starts_wait = thread.is_woken_by(event, wake);
    // Only sched_waking is sure to fire in the waker. The sched_wakeup after it may be left to the target's CPU.
    if ((is_waking || !thread.has_waking) && (starts_wait || thread.clock.state != STATE_WAITING)) {
      const bool lacks_thread = wake.waker == Waker::task && (event.task == idle_task || event.task == no_task);
      thread.waker = {lacks_thread ? Waker::unknown : wake.waker, event.task, event.time_ns};
    }
    thread.has_waking = only_names_waker(wake);
    thread.is_announced = thread.has_waking && starts_wait;
    if (thread.has_waking) return false;
    thread.early_waking_ns = is_waking && wake.target != event.task ? std::optional(event.time_ns) : std::nullopt;
    if (!starts_wait) return false;

    if (wake.kind == WakeKind::wakeup_new) clock_lose_track(&thread.clock);
    if (on_change) ended_ = thread.span_until(event.time_ns);
    if (wake.kind == WakeKind::wakeup_new) {
      clock_wake_new(&thread.clock, event.time_ns);
    } else {
      clock_wake(&thread.clock, event.time_ns, false);
    }
    thread.cpu = wake.target_cpu;
    thread.has_queue = !is_waking;
    tell(thread, ended_);
    return true;
  }

  void migrate(const Migrate& migrate, Thread& thread) {
    heed_early_waking(thread);
    thread.cpu = migrate.to_cpu;
    tell(thread);
  }

  /// `lose_call` is given each thread whose calls were missed. Returns whether the event's task has exited.
  bool cross_gap(const Event& event, const Gap& gap, const auto& lose_call) {
    const auto lose = [&](Thread& thread) {
      if (gap.calls) lose_call(thread);
      if (!gap.scheduler) return;
      thread.stack.reset();
      lose_track(thread);
    };
    if (event.task == no_task) {
      for (auto& [id, thread] : threads_) lose(thread);
    } else {
      lose((*this)[event.task]);
    }
    // The idle task has no clock: its gap is its CPU's.
    if (event.task == no_task || event.task == idle_task) {
      if (gap.scheduler && event.cpu != no_cpu) cpu_at(event.cpu).after_gap = true;
      return false;
    }
    const std::uint32_t cpu = (*this)[event.task].running_on;
    if (gap.ends_task && cpu != no_cpu) bridge(event.time_ns, cpu, (*this)[idle_task]);
    return gap.ends_task;
  }

  static void check_cpu(std::uint32_t cpu) {
    if (cpu < max_cpus) return;
    throw Error("the trace names CPU " + std::to_string(cpu) + ", past the limit of " + std::to_string(max_cpus),
                "check that the file is not damaged");
  }

 private:
  /// From a thread's marking itself as asleep to its switch, the kernel at most looks for another task to run.
  static constexpr std::uint64_t longest_way_to_sleep_ns = 1'000'000;

  [[gnu::noinline]] Thread& find_or_add(TaskId id) {
    const auto [entry, added] = threads_.try_emplace(id);
    Thread& thread = entry->second;
    if (added) {
      if (threads_.size() > max_live_tasks) {
        throw Error("the trace has more than " + std::to_string(max_live_tasks) + " live threads",
                    "no Linux machine has that many: check that the file is not damaged");
      }
      thread.task = {.id = id,
                     .tid = 2 * first_outside_tid + static_cast<std::int32_t>(id % first_outside_tid),
                     .comm = "<...>",
                     .in_scope = false};
      clock_presume(&thread.clock, STATE_UNKNOWN, start_ns_);
    }
    recent_[id % recent_.size()] = &thread;
    return thread;
  }

  CpuState& cpu_at(std::uint32_t number) {
    if (number >= cpus_.size()) [[unlikely]] {
      check_cpu(number);
      cpus_.resize(std::size_t{number} + 1);
    }
    return cpus_[number];
  }

  void tell(const Thread& thread, const Span& ended = {}) const {
    if (on_change) on_change(thread, ended);
  }

  void lose_track(Thread& thread) {
    clock_lose_track(&thread.clock);
    thread.waker = {};
    thread.has_waking = thread.is_announced = false;
    tell(thread);
  }

  void hand_over(std::uint32_t cpu, Thread& prev, Thread& next) {
    prev.running_on = no_cpu;
    if (next.task.id != idle_task) next.running_on = next.cpu = cpu;
    cpus_[cpu].current = next.task.id;
  }

  /// The thread that is bridged out is shown as going to sleep, so that no viewer makes a wait of the gap.
  [[gnu::noinline]] void bridge(std::uint64_t time_ns, std::uint32_t cpu, Thread& next) {
    Thread& prev = (*this)[cpus_[cpu].current];
    const std::uint16_t prev_state = prev.task.id == idle_task ? SWITCH_RUNNABLE : SWITCH_SLEEPING;
    if (on_bridge)
      on_bridge({time_ns, cpu, prev.task.id, Switch{.next = next.task.id, .prev_state = prev_state}, true});
    if (prev.clock.state == STATE_RUNNING) lose_track(prev);
    if (next.task.id != idle_task) lose_track(next);
    hand_over(cpu, prev, next);
    cpus_[cpu].after_gap = true;
  }

  [[gnu::always_inline]] static span leave_cpu(const Event& event, const Switch& change, Thread& thread) {
    const span ran = clock_switch_out(&thread.clock, event.time_ns, change.prev_state);
    if (event.time_ns - thread.early_waking_ns.value_or(0) > longest_way_to_sleep_ns) thread.early_waking_ns.reset();
    // A waking can come just before the switch that it undoes.
    thread.has_waking &= ran.state == STATE_RUNNING;
    if (!thread.has_waking) thread.waker = {};
    thread.is_announced = false;
    thread.cpu = event.cpu;
    thread.has_queue = true;
    thread.stack = keep(event.stack);
    return ran;
  }

  [[gnu::always_inline]] void arrive(std::uint64_t now_ns, Thread& thread, Handover& done) {
    if (thread.clock.state != STATE_WAITING) clock_lose_track(&thread.clock);
    if (on_change) ended_ = thread.span_until(now_ns);
    done.arrived = clock_switch_in(&thread.clock, now_ns);
    done.waker = thread.waker;
    done.stack = std::move(thread.stack);
    thread.early_waking_ns.reset();
    thread.has_waking = thread.is_announced = false;
    tell(thread, ended_);
  }

  /// A waking is traced before the waker waits for its target to leave the CPU, so it may come just before the switch
  /// that it undoes. But it may also have kept the thread from an earlier sleep. Only a thread that moves or runs with
  /// no further waking shows that it has been waiting since that switch.
  static void heed_early_waking(Thread& thread) {
    if (!thread.may_be_woken()) return;
    clock_wake(&thread.clock, thread.clock.since_ns, false);
    thread.has_queue = false;
  }

  std::uint64_t start_ns_ = 0;
  bool has_wakeups_ = false;
  std::unordered_map<TaskId, Thread> threads_;
  std::array<Thread*, 4096> recent_{};
  std::vector<CpuState> cpus_;
  Span ended_;  // for `on_change`
};

/// The switch takes the event's task off its CPU for good.
inline bool ends_task(const Event& event, const Switch& change) {
  return switch_is_exit(change.prev_state) && event.task != idle_task && event.task != change.next;
}

}  // namespace waitscope
