#include "timeline/timeline.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "timeline/main_holder.hpp"
#include "timeline/thread_table.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t no_alarm = UINT64_MAX;
constexpr holder nobody_known{.tgid = HOLDER_UNKNOWN};

/// From a thread's marking itself as asleep to its switch, the kernel at most looks for another task to run.
constexpr std::uint64_t longest_way_to_sleep_ns = 1'000'000;

struct FollowedCpu {
  TaskId current = no_task;
  bool after_gap = false;  // who has held it since its last switch is not known
  bool in_scope = true;
  std::unique_ptr<cpu_history> history;
};

/// Up to the thread's last span that has ended.
CutCall call_so_far(const FollowedThread& thread, std::uint64_t now_ns) {
  const call_clock& call = thread.call;
  if (call.open == 0) return {.task = thread.task, .is_inherited = true};
  return {.task = thread.task,
          .call = thread.knows_call ? std::optional(thread.entry.call) : std::nullopt,
          .blocked_ns = call_blocked_ns(&call),
          .asleep_ns = call.switched != 0 ? call.time_ns[STATE_ASLEEP] : 0,
          .ns = elapsed_ns(call.entry_ns, now_ns),
          .is_inherited = thread.inherits_call};
}

}  // namespace

class Timeline::State {
 public:
  explicit State(Scope scope) : narrower(std::move(scope)), threads(header, narrower) {}

  void advance(std::uint64_t time_ns) {
    while (time_ns >= alarm_ns && alarm_ns != no_alarm) {
      const std::uint64_t due_ns = std::exchange(alarm_ns, no_alarm);
      notify(&TimelineObserver::on_alarm, due_ns);
    }
  }

  void apply(const Event& event, const TaskUpdate& update) {
    threads.update(*update.task);
    pass_on(event);
  }

  void apply(const Event& event, const TaskFound& found) {
    FollowedThread& thread = threads[event.task];
    if (thread.clock.presumed != 0) {
      clock_presume(&thread.clock, static_cast<std::uint8_t>(found.state), header.start_ns);
      if (event.cpu != no_cpu) thread.cpu = event.cpu;
      thread.stack = keep(event.stack);
      if (thread.call.open == 0) inherit_call(thread, found);
    }
    pass_on(event);
  }

  void apply(const Event& event, const Switch& change) {
    if (event.synthetic) return;  // another timeline's bridge; this one builds its own
    ++event_count;
    FollowedThread& prev = threads[event.task];
    FollowedThread& next = threads[change.next];
    bridge_to(event, prev, next);
    pass_on(event);
    FollowedCpu& cpu = cpu_at(event.cpu);
    // Other tools' files tell priorities only here.
    if ((prev.task.standing.flags & STANDING_HAS_GROUPS) == 0) note_prio(prev, change.prev_prio);
    if ((next.task.standing.flags & STANDING_HAS_GROUPS) == 0) note_prio(next, change.next_prio);
    const holder& last = switch_out(event, change, cpu, prev);
    if (wants_causes) history_push(&history_of(cpu), &last, event.time_ns);
    heed_early_waking(next);
    const bool moved_unseen = next.has_queue && next.cpu != event.cpu;
    hand_over(event.cpu, prev, next);
    if (change.next != idle_task) switch_in(event, change, cpu, next, moved_unseen);
    if (switch_is_exit(change.prev_state) && event.task != idle_task && event.task != change.next) remove(prev);
  }

  void apply(const Event& event, const Wake& wake) {
    ++event_count;
    FollowedThread& thread = threads[wake.target];
    pass_on(event);
    if (wake.target == idle_task || (wake.kind == WakeKind::waking && header.facts.wakeups)) return;
    const bool may_be_early = wake.kind == WakeKind::waking && wake.target != event.task;
    thread.early_waking_ns = may_be_early ? std::optional(event.time_ns) : std::nullopt;
    if (wake.kind == WakeKind::wakeup_new) {
      clock_wake_new(&thread.clock, event.time_ns);
    } else if (!clock_wake(&thread.clock, event.time_ns, wake.on_cpu || wake.target == event.task)) {
      return;
    }
    begin_wait(thread, wake.target_cpu);
    thread.has_queue = wake.kind != WakeKind::waking;
  }

  void apply(const Event& event, const Migrate& migrate) {
    ++event_count;
    FollowedThread& thread = threads[migrate.target];
    pass_on(event);
    heed_early_waking(thread);
    thread.cpu = migrate.to_cpu;
    if (thread.clock.state != STATE_WAITING || !wants_causes) return;
    FollowedCpu& cpu = cpu_at(migrate.from_cpu);
    const bool is_known = cpu.current != no_task && !cpu.after_gap;
    history_push(&history_of(cpu), is_known ? &threads[cpu.current].process : &nobody_known, event.time_ns);
    if (!thread.earlier_legs) thread.earlier_legs = std::make_unique<wait_breakdown>();
    if (!thread.migrated) breakdown_clear(thread.earlier_legs.get());
    const holder victim = thread.as_victim();
    breakdown_add_leg(thread.earlier_legs.get(), cpu.history.get(), &victim, {leg_start_ns(thread), event.time_ns},
                      {migrate.throttled_ns, thread.refilled_ns});
    thread.migrated = true;
    thread.leg_start_ns = event.time_ns;
  }

  void apply(const Event& event, const Throttle& throttle) {
    FollowedThread& thread = threads[event.task];
    thread.throttled_by = std::make_unique<Limit>(*throttle.limit);
    thread.refilled_ns = throttle.refilled_ns;
    pass_on(event);
  }

  void apply(const Event& event, const CallEnter& entry) {
    FollowedThread& thread = threads[event.task];
    if (thread.inherits_call) end_inherited_call(thread, event.time_ns);
    if (!thread.task.in_scope || !narrower.has_syscall(entry.call)) return call_abandon(&thread.call);
    ++event_count;
    pass_on(event);
    thread.entry = entry;
    thread.inherits_call = false;
    thread.knows_call = thread.awaits_exit = true;
    thread.call_stack.reset();
    thread.call_stack_ns = 0;
    if (entry.detail != nullptr) thread.entry.detail = &(thread.detail = *entry.detail);
    call_enter(&thread.call, event.time_ns, static_cast<std::uint8_t>(entry.call.abi), entry.call.number);
  }

  void apply(const Event& event, const CallExit& exit) {
    FollowedThread& thread = threads[event.task];
    call_clock& call = thread.call;
    if (thread.inherits_call) return end_inherited_call(thread, event.time_ns);
    if (call.open == 0 || exit.call != thread.entry.call) return call_abandon(&call);
    ++event_count;
    pass_on(event);
    if (exit.detail != nullptr) add_detail(thread, *exit.detail);
    const std::uint64_t ns = call_exit(&call, &thread.clock, event.time_ns);
    if (!thread.task.in_scope || (event.cpu != no_cpu && !cpu_at(event.cpu).in_scope)) return;
    Call ended{thread.task,
               event.cpu,
               call.entry_ns,
               call.entry_ns + ns,
               thread.entry,
               exit.result,
               call_error_code(call.abi, call.number, exit.result),
               {},
               thread.call_stack.get()};
    if (call.switched != 0) {
      std::ranges::copy(call.time_ns, ended.time_ns.begin());
    } else {
      ended.time_ns[header.facts.switches ? STATE_RUNNING : STATE_UNKNOWN] = ns;
    }
    notify(&TimelineObserver::on_call, ended);
  }

  void apply(const Event& event, const Tracepoint& /*tracepoint*/) {
    // The recording's own scope was applied in the kernel.
    if (narrower.names_tasks() && (event.task == no_task || !threads[event.task].task.in_scope)) return;
    if (event.cpu != no_cpu && !narrower.has_cpu(event.cpu)) return;
    ++event_count;
    pass_on(event);
  }

  void apply(const Event& event, const Gap& gap) {
    pass_on(event);
    const auto lose = [&](FollowedThread& thread) {
      if (gap.scheduler) {
        clock_lose_track(&thread.clock);
        thread.stack.reset();
      }
      if (gap.calls) call_abandon(&thread.call);
    };
    if (event.task == no_task) {
      for (auto& [id, thread] : threads) lose(thread);
    } else {
      lose(threads[event.task]);
    }
    // The idle task has no clock: its gap is its CPU's.
    const bool hides_holder = gap.scheduler && (event.task == no_task || event.task == idle_task);
    if (hides_holder && event.cpu != no_cpu) cpu_at(event.cpu).after_gap = true;
    if (gap.ends_task && event.task != no_task && event.task != idle_task) {
      FollowedThread& gone = threads[event.task];
      if (gone.running_on != no_cpu) bridge(event.time_ns, gone.running_on, threads[idle_task]);
      remove(gone);
    }
  }

  void apply(const Event& event, const Loss& loss) {
    lost[loss.reason] += loss.count;
    if (loss.reason == LossReason::ring_full) last_drop_ns = event.time_ns;
    pass_on(event);
  }

  FollowedCpu& cpu_at(std::uint32_t number) {
    if (number >= cpus.size()) add_cpus(number);
    return cpus[number];
  }

  static cpu_history& history_of(FollowedCpu& cpu) {
    if (!cpu.history) cpu.history = std::make_unique<cpu_history>();
    return *cpu.history;
  }

  template <typename Method, typename Argument>
  void notify(Method method, const Argument& argument) {
    for (TimelineObserver* observer : observers) (observer->*method)(argument);
  }

  StreamHeader header;
  Scope narrower;
  FollowedThreads threads;
  std::vector<FollowedCpu> cpus;
  std::vector<TimelineObserver*> observers;
  bool wants_causes = false;
  std::uint64_t alarm_ns = no_alarm;
  Losses lost;
  std::uint64_t last_drop_ns = 0;
  std::uint64_t event_count = 0;
  std::uint64_t bridge_count = 0;

 private:
  void pass_on(const Event& event) { notify(&TimelineObserver::on_event, event); }

  void add_cpus(std::uint32_t last) {
    if (last >= max_cpus) {
      throw Error("the trace names CPU " + std::to_string(last) + ", past the limit of " + std::to_string(max_cpus),
                  "check that the file is not damaged");
    }
    for (auto number = static_cast<std::uint32_t>(cpus.size()); number <= last; ++number) {
      cpus.push_back({.in_scope = header.scope.has_cpu(number) && narrower.has_cpu(number)});
    }
  }

  /// Only for causes, since a writer may be passing the task on as it came.
  void note_prio(FollowedThread& thread, std::int16_t prio) const {
    if (!wants_causes || thread.task.id == idle_task) return;
    thread.process.standing = thread.task.standing = {.prio = prio, .flags = STANDING_HAS_PRIO};
  }

  static std::uint64_t leg_start_ns(const FollowedThread& thread) {
    return thread.migrated ? thread.leg_start_ns : thread.clock.since_ns;
  }

  static void add_detail(FollowedThread& thread, const CallDetail& late) {
    if (thread.entry.detail == nullptr) thread.entry.detail = &(thread.detail = {});
    for (const ArgText& text : late.texts) {
      std::erase_if(thread.detail.texts, [&](const ArgText& early) { return early.index == text.index; });
      thread.detail.texts.push_back(text);
    }
    thread.detail.written_args += late.written_args;
  }

  void inherit_call(FollowedThread& thread, const TaskFound& found) const {
    // Without switches, nothing would end a call that has no exit.
    if (!header.facts.switches && !found.has_exit) return;
    if (!header.facts.calls || (found.call ? !narrower.has_syscall(*found.call) : !clock_is_sleeping(&thread.clock)))
      return;
    thread.entry = {.call = found.call.value_or(Syscall{})};
    thread.inherits_call = true;
    thread.knows_call = found.call.has_value();
    thread.awaits_exit = found.has_exit;
    call_enter(&thread.call, header.start_ns, static_cast<std::uint8_t>(thread.entry.call.abi),
               thread.entry.call.number);
  }

  void end_inherited_call(FollowedThread& thread, std::uint64_t now_ns) {
    if (thread.call.open != 0 && thread.task.in_scope && cpu_at(thread.cpu).in_scope) {
      notify(&TimelineObserver::on_inherited_call, call_so_far(thread, now_ns));
    }
    call_abandon(&thread.call);
  }

  static void begin_wait(FollowedThread& thread, std::uint32_t cpu) {
    thread.cpu = cpu;
    thread.migrated = false;
    thread.has_queue = true;
    thread.throttled_by.reset();
  }

  /// A waking is traced before the waker waits for its target to leave the CPU, so it may come just before the switch
  /// that it undoes. But it may also have kept the thread from an earlier sleep. Only a thread that moves or runs with
  /// no further waking shows that it has been waiting since that switch.
  static void heed_early_waking(FollowedThread& thread) {
    if (!thread.may_be_woken()) return;
    clock_wake(&thread.clock, thread.clock.since_ns, false);
    thread.has_queue = false;
  }

  void remove(const FollowedThread& thread) {
    notify(&TimelineObserver::on_task_gone, thread.task);
    threads.remove(thread.task.id);
  }

  void hand_over(std::uint32_t cpu, FollowedThread& prev, FollowedThread& next) {
    prev.running_on = no_cpu;
    if (next.task.id != idle_task) next.running_on = next.cpu = cpu;
    cpus[cpu].current = next.task.id;
  }

  /// The thread that is bridged out is shown as going to sleep, so that no viewer makes a wait of the gap.
  void bridge(std::uint64_t time_ns, std::uint32_t cpu, FollowedThread& next) {
    FollowedThread& prev = threads[cpus[cpu].current];
    const std::uint16_t prev_state = prev.task.id == idle_task ? SWITCH_RUNNABLE : SWITCH_SLEEPING;
    ++bridge_count;
    pass_on({time_ns, cpu, prev.task.id, Switch{.next = next.task.id, .prev_state = prev_state}, true});
    if (prev.clock.state == STATE_RUNNING) clock_lose_track(&prev.clock);
    hand_over(cpu, prev, next);
    cpus[cpu].after_gap = true;
  }

  /// Makes the chains of switches agree with one from `prev` to `next`.
  void bridge_to(const Event& event, FollowedThread& prev, FollowedThread& next) {
    const TaskId current = cpu_at(event.cpu).current;
    for (const FollowedThread* thread : {&prev, &next}) {
      const std::uint32_t elsewhere = thread->running_on;
      if (elsewhere != no_cpu && elsewhere != event.cpu) bridge(event.time_ns, elsewhere, threads[idle_task]);
    }
    if (current != no_task && current != prev.task.id) bridge(event.time_ns, event.cpu, prev);
  }

  void report_span(FollowedThread& thread, std::uint32_t cpu, span ended, bool is_inherited = false,
                   std::uint64_t throttled_ns = 0) {
    call_add_span(&thread.call, ended);
    if (ended.ns == 0 || !thread.task.in_scope || !cpus[cpu].in_scope) return;
    notify(&TimelineObserver::on_span, StateSpan{thread.task, cpu, static_cast<thread_state>(ended.state), ended.ns,
                                                 thread.stack.get(), is_inherited, throttled_ns > ended.ns / 2});
  }

  /// Returns who held the CPU until now.
  const holder& switch_out(const Event& event, const Switch& change, FollowedCpu& cpu, FollowedThread& thread) {
    const bool after_gap = std::exchange(cpu.after_gap, false);
    if (event.task == idle_task) return after_gap ? nobody_known : thread.process;
    if (after_gap) clock_lose_track(&thread.clock);
    const span ran = clock_switch_out(&thread.clock, event.time_ns, change.prev_state);
    if (event.time_ns - thread.early_waking_ns.value_or(0) > longest_way_to_sleep_ns) thread.early_waking_ns.reset();
    begin_wait(thread, event.cpu);
    thread.stack.reset();
    report_span(thread, event.cpu, ran);
    thread.stack = keep(event.stack);
    return ran.state == STATE_RUNNING ? thread.process : nobody_known;
  }

  void switch_in(const Event& event, const Switch& change, FollowedCpu& cpu, FollowedThread& thread,
                 bool moved_unseen) {
    thread.early_waking_ns.reset();
    const stretch leg{leg_start_ns(thread), event.time_ns};
    const arrival ended = clock_switch_in(&thread.clock, event.time_ns);
    report_span(thread, event.cpu, ended.sleep);
    report_span(thread, event.cpu, ended.last, ended.last.state == STATE_WAITING && !ended.is_whole_wait,
                change.throttled_ns);
    if (!thread.awaits_exit) end_inherited_call(thread, event.time_ns);
    const StackRef stack = std::move(thread.stack);
    if (stack && ended.sleep.ns + ended.last.ns > thread.call_stack_ns) {
      thread.call_stack = stack;
      thread.call_stack_ns = ended.sleep.ns + ended.last.ns;
    }
    if (!ended.is_whole_wait || !thread.task.in_scope || !cpu.in_scope) return;
    wait_breakdown& breakdown = thread.migrated ? *thread.earlier_legs : scratch_;
    if (!thread.migrated) breakdown_clear(&breakdown);
    if (wants_causes && !moved_unseen) {
      const holder victim = thread.as_victim();
      breakdown_add_leg(&breakdown, cpu.history.get(), &victim, leg, {change.throttled_ns, thread.refilled_ns});
    } else {
      // Without its migration, the time cannot be shared between the two CPUs.
      breakdown.cause_ns[CAUSE_UNKNOWN] += leg.to_ns - leg.from_ns;
    }
    notify(&TimelineObserver::on_wait, Wait{thread.task, event.cpu, event.time_ns - ended.last.ns, event.time_ns,
                                            breakdown, thread.throttled_by.get(), thread.migrated, stack.get()});
  }

  wait_breakdown scratch_{};
};

Timeline::Timeline(Scope narrower) : state_(std::make_unique<State>(std::move(narrower))) {}

Timeline::~Timeline() = default;

void Timeline::add_observer(TimelineObserver& observer, bool wants_causes) {
  state_->observers.push_back(&observer);
  state_->wants_causes |= wants_causes;
}

void Timeline::begin(const StreamHeader& header) {
  state_->header = header;
  state_->notify(&TimelineObserver::on_begin, *this);
}

void Timeline::event(const Event& event) {
  state_->advance(event.time_ns);
  std::visit([&](const auto& payload) { state_->apply(event, payload); }, event.payload);
}

void Timeline::end(std::uint64_t end_ns) {
  if (end_ns > 0) state_->advance(end_ns - 1);
  state_->notify(&TimelineObserver::on_end, end_ns);
}

const StreamHeader& Timeline::header() const { return state_->header; }

const Scope& Timeline::narrower() const { return state_->narrower; }

const Task& Timeline::task(TaskId id) const { return state_->threads[id].task; }

bool Timeline::narrower_has(TaskId id) const { return state_->threads.narrower_has(task(id)); }

std::uint64_t Timeline::outside_children() const { return state_->threads.outside_children(); }

TaskId Timeline::current(std::uint32_t cpu) const {
  return cpu < state_->cpus.size() ? state_->cpus[cpu].current : no_task;
}

void Timeline::for_each_thread(const std::function<void(const LiveThread&)>& visit) const {
  for (const auto& [id, thread] : state_->threads) {
    const bool was_seen = thread.clock.presumed == 0 || thread.clock.state != STATE_UNKNOWN;
    if (!was_seen || !thread.task.in_scope || !state_->cpu_at(thread.cpu).in_scope) continue;
    // A gap is told with a thread's next event, so one that has had none since records were dropped may have one.
    thread_clock clock = thread.clock;
    if (clock.since_ns < state_->last_drop_ns && !clock_is_sleeping(&clock)) clock_lose_track(&clock);
    if (thread.may_be_woken()) clock_lose_track(&clock);
    visit({thread.task, clock, thread.cpu, thread.stack.get(), thread.throttled_by != nullptr});
  }
}

void Timeline::for_each_open_call(std::uint64_t now_ns,
                                  const std::function<void(const CutCall&, const thread_clock&)>& visit) const {
  for (const auto& [id, thread] : state_->threads) {
    if (thread.call.open == 0 && !clock_is_sleeping(&thread.clock)) continue;
    if (!thread.task.in_scope || !state_->cpu_at(thread.cpu).in_scope) continue;
    visit(call_so_far(thread, now_ns), state_->header.facts.sees_sleeps() ? thread.clock : thread_clock{});
  }
}

Culprit Timeline::culprit(const culprit_share& share, std::optional<std::uint32_t> cpu) const {
  return state_->threads.culprit(share, cpu);
}

std::optional<Culprit> Timeline::main_holder_of(std::uint32_t cpu, stretch wait) const {
  FollowedCpu& followed = state_->cpu_at(cpu);
  // Until a CPU's first switch, only the threads' own clocks tell who is on it.
  TaskId id = followed.current;
  for (auto each = state_->threads.begin(); id == no_task && each != state_->threads.end(); ++each) {
    if (each->second.clock.state == STATE_RUNNING && each->second.cpu == cpu) id = each->first;
  }
  const FollowedThread& current = state_->threads[id == no_task ? idle_task : id];
  const bool is_known = current.clock.state == STATE_RUNNING && !followed.after_gap;
  const auto share = main_holder(State::history_of(followed), is_known ? current.process : nobody_known, wait);
  return share ? std::optional(culprit(*share, cpu)) : std::nullopt;
}

void Timeline::set_alarm(std::uint64_t time_ns) const { state_->alarm_ns = std::min(state_->alarm_ns, time_ns); }

const Losses& Timeline::lost() const { return state_->lost; }

std::uint64_t Timeline::event_count() const { return state_->event_count; }

std::uint64_t Timeline::bridge_count() const { return state_->bridge_count; }

}  // namespace waitscope
