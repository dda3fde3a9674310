#include "timeline/timeline.hpp"

#include <algorithm>
#include <utility>

#include "model/function_events.hpp"
#include "model/reason_events.hpp"
#include "timeline/exited_callers.hpp"
#include "timeline/main_holder.hpp"
#include "timeline/thread_table.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t no_alarm = UINT64_MAX;
constexpr holder nobody_known{.tgid = HOLDER_UNKNOWN};

struct FollowedCpu {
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
  explicit State(Scope scope) : narrower(std::move(scope)), threads(header, narrower) {
    threads.on_bridge = [this](const Event& bridge) {
      ++bridge_count;
      pass_on(bridge);
    };
  }

  void advance(std::uint64_t time_ns) {
    while (time_ns >= alarm_ns && alarm_ns != no_alarm) {
      const std::uint64_t due_ns = std::exchange(alarm_ns, no_alarm);
      notify(&TimelineObserver::on_alarm, due_ns);
    }
  }

  void apply(const Event& event, const TaskUpdate& update) {
    threads.update(*update.task);
    // Its exit may come after the call, or never.
    if (header.facts.functions) exited_callers.remember(threads[update.task->id].task);
    pass_on(event);
  }

  void apply(const Event& event, const OwnerUpdate& update) {
    owners.add(*update.cgroup);
    pass_on(event);
  }

  void apply(const Event& event, const TaskFound& found) {
    FollowedThread& thread = threads[event.task];
    if (threads.presume(event, found, thread) && thread.call.open == 0) inherit_call(thread, found);
    pass_on(event);
  }

  void apply(const Event& event, const Switch& change) {
    if (event.synthetic) return;  // another timeline's bridge; this one builds its own
    ++event_count;
    FollowedThread& prev = threads[event.task];
    FollowedThread& next = threads[change.next];
    threads.bridge_to(event, prev, next);
    pass_on(event);
    FollowedCpu& cpu = cpu_at(event.cpu);
    // Other tools' files tell priorities only here.
    if ((prev.task.standing.flags & STANDING_HAS_GROUPS) == 0) note_prio(prev, change.prev_prio);
    if ((next.task.standing.flags & STANDING_HAS_GROUPS) == 0) note_prio(next, change.next_prio);
    const Handover done = threads.switch_threads(event, change, prev, next);
    if (event.task != idle_task) {
      prev.begin_wait();
      Span ran{.cpu = event.cpu};
      report_span(prev, ran, event.time_ns, done.ran);
    }
    if (wants_causes) history_push(&history_of(cpu), done.knows_holder ? &prev.process : &nobody_known, event.time_ns);
    if (change.next != idle_task) switch_in(event, change, next, done);
    if (ends_task(event, change)) remove(prev);
  }

  void apply(const Event& event, const Wake& wake) {
    ++event_count;
    FollowedThread& thread = threads[wake.target];
    pass_on(event);
    if (threads.wake(event, wake, thread)) thread.begin_wait();
  }

  void apply(const Event& event, const Migrate& migrate) {
    ++event_count;
    FollowedThread& thread = threads[migrate.target];
    pass_on(event);
    threads.migrate(migrate, thread);
    if (thread.clock.state != STATE_WAITING || !wants_causes) return;
    FollowedCpu& cpu = cpu_at(migrate.from_cpu);
    const auto [current, after_gap] = threads.cpu_state(migrate.from_cpu);
    history_push(&history_of(cpu), current != no_task && !after_gap ? &threads[current].process : &nobody_known,
                 event.time_ns);
    split_wait(thread, migrate.from_cpu, {thread.clock.since_ns, event.time_ns}, migrate.throttled_ns, false);
    if (!thread.earlier_legs) thread.earlier_legs = std::make_unique<wait_breakdown>();
    *thread.earlier_legs = breakdown;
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

  void apply(const Event& event, const TypedEvent& typed) {
    // A chain leads out of any scope.
    if (holds_reasons(*typed.type) && !header.facts.is_profile()) return pass_on(event);
    // The recording's own scope was applied in the kernel.
    if (narrower.names_tasks() && (caller(event).id == no_task || !caller(event).in_scope)) return;
    if (event.cpu != no_cpu && !narrower.has_cpu(event.cpu)) return;
    if (event.synthetic) return notify(&TimelineObserver::on_earlier_function_call, event);
    ++event_count;
    if (holds_function_calls(*typed.type)) ++function_call_count;
    pass_on(event);
  }

  void apply(const Event& event, const Gap& gap) {
    pass_on(event);
    const auto lose_call = [](FollowedThread& thread) { call_abandon(&thread.call); };
    if (threads.cross_gap(event, gap, lose_call)) remove(threads[event.task]);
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

  /// Who holds a CPU. Until its first switch, only the threads' own clocks tell.
  const FollowedThread& holder_of(std::uint32_t cpu) {
    const TaskId current = threads.cpu_state(cpu).current;
    if (current != no_task) return threads[current];
    for (const auto& [id, thread] : threads.threads()) {
      if (thread.clock.state == STATE_RUNNING && thread.cpu == cpu) return thread;
    }
    return threads[idle_task];
  }

  /// Fills `breakdown`, and returns the main cause. The wait ends with the newest turn in its CPU's history.
  [[gnu::always_inline]] Cause split_wait(const FollowedThread& thread, std::uint32_t cpu, window leg,
                                          std::uint64_t throttled_ns, bool moved_unseen) {
    if (thread.migrated) {
      leg.from_ns = thread.leg_start_ns;
      breakdown = *thread.earlier_legs;
    } else {
      breakdown_clear(&breakdown);
    }
    if (wants_causes && !moved_unseen) {
      const holder victim = thread.as_victim();
      breakdown_add_leg(&breakdown, cpus[cpu].history.get(), &victim, leg, {throttled_ns, thread.refilled_ns});
    } else {
      // Without its migration, the time cannot be shared between the two CPUs.
      breakdown.cause_ns[CAUSE_UNKNOWN] += leg.to_ns - leg.from_ns;
    }
    if (!wants_causes) return Cause::unknown;
    return static_cast<Cause>(std::ranges::max_element(breakdown.cause_ns) - breakdown.cause_ns);
  }

  const Task& caller(const Event& event) {
    return event.task != no_task ? threads[event.task].task : exited_callers.of(event);
  }

  void notify(auto method, const auto&... arguments) {
    for (TimelineObserver* observer : observers) (observer->*method)(arguments...);
  }

  StreamHeader header;
  Scope narrower;
  FollowedThreads threads;
  ExitedCallers exited_callers;
  std::vector<FollowedCpu> cpus;
  std::vector<TimelineObserver*> observers;
  bool wants_causes = false;
  bool follows_all_waits = false;
  std::uint64_t alarm_ns = no_alarm;
  OwnerTable owners;
  Losses lost;
  std::uint64_t last_drop_ns = 0;
  std::uint64_t event_count = 0;
  std::uint64_t function_call_count = 0;
  std::uint64_t bridge_count = 0;
  wait_breakdown breakdown{};  // of the wait that was split last

 private:
  void pass_on(const Event& event) { notify(&TimelineObserver::on_event, event); }

  void add_cpus(std::uint32_t last) {
    FollowedThreads::check_cpu(last);
    for (auto number = static_cast<std::uint32_t>(cpus.size()); number <= last; ++number) {
      cpus.push_back({.in_scope = header.scope.has_cpu(number) && narrower.has_cpu(number)});
    }
  }

  /// Only for causes, since a writer may be passing the task on as it came.
  void note_prio(FollowedThread& thread, std::int16_t prio) const {
    if (!wants_causes || thread.task.id == idle_task) return;
    thread.process.standing = thread.task.standing = {.prio = prio, .flags = STANDING_HAS_PRIO};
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

  void remove(const FollowedThread& thread) {
    notify(&TimelineObserver::on_task_gone, thread.task);
    if (header.facts.functions) exited_callers.remember(thread.task);
    threads.remove(thread.task.id);
  }

  /// `span` has what the length and state of `ended` do not tell.
  void report_span(FollowedThread& thread, Span& span, std::uint64_t end_ns, struct span ended) {
    call_add_span(&thread.call, ended);
    span.start_ns = end_ns - ended.ns;
    span.end_ns = end_ns;
    span.state = static_cast<thread_state>(ended.state);
    if (ended.ns == 0 || !thread.task.in_scope || !cpus[span.cpu].in_scope) return;
    for (TimelineObserver* observer : observers) {
      if (observer->wants_spans) observer->on_span(thread.task, span);
    }
  }

  [[gnu::always_inline]] void switch_in(const Event& event, const Switch& change, FollowedThread& thread,
                                        const Handover& done) {
    const auto& [sleep, last, is_whole_wait, padding] = done.arrived;
    const std::uint64_t start_ns = event.time_ns - last.ns;
    Wait wait{{.cpu = event.cpu, .waker = done.waker, .stack = done.stack.get()},
              thread.task,
              breakdown,
              thread.throttled_by.get(),
              thread.migrated};
    report_span(thread, wait, start_ns, sleep);
    const bool is_in_scope = thread.task.in_scope && cpus[event.cpu].in_scope;
    const bool has_waited = last.state == STATE_WAITING && (is_in_scope || follows_all_waits);
    if (has_waited) {
      wait.cause = split_wait(thread, event.cpu, {start_ns, event.time_ns}, change.throttled_ns, done.moved_unseen);
      wait.is_inherited = !is_whole_wait;
    }
    report_span(thread, wait, event.time_ns, last);
    if (!thread.awaits_exit) end_inherited_call(thread, event.time_ns);
    if (done.stack && sleep.ns + last.ns > thread.call_stack_ns) {
      thread.call_stack = done.stack;
      thread.call_stack_ns = sleep.ns + last.ns;
    }
    if (has_waited && follows_all_waits) notify(&TimelineObserver::on_any_wait, wait);
    if (!has_waited || !is_in_scope) return;
    is_whole_wait ? notify(&TimelineObserver::on_wait, wait) : notify(&TimelineObserver::on_inherited_wait, wait);
  }
};

Timeline::Timeline(Scope narrower) : state_(std::make_unique<State>(std::move(narrower))) {}

Timeline::~Timeline() = default;

const Task& Timeline::caller(const Event& event) const { return state_->caller(event); }

void Timeline::add_observer(TimelineObserver& observer, bool wants_causes) {
  state_->observers.push_back(&observer);
  state_->wants_causes |= wants_causes;
}

void Timeline::begin(const StreamHeader& header) {
  state_->header = header;
  state_->threads.begin(header);
  // NOLINTNEXTLINE(modernize-loop-convert): an observer may add others
  for (std::size_t next = 0; next < state_->observers.size(); ++next) state_->observers[next]->on_begin(*this);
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

bool Timeline::is_live(TaskId id) const { return state_->threads.threads().contains(id); }

const ThreadState& Timeline::state_of(TaskId id) const { return state_->threads[id]; }

Span Timeline::open_span(TaskId id, std::uint64_t now_ns) const {
  const ThreadState& thread = state_of(id);
  Span open = thread.span_until(now_ns);
  if (state_->threads.cpu_state(thread.running_on).after_gap) open.state = STATE_UNKNOWN;
  return open;
}

OpenCall Timeline::open_call(TaskId id) const {
  const FollowedThread& thread = state_->threads[id];
  return thread.call.open != 0 && !thread.inherits_call ? OpenCall{&thread.entry, thread.call.entry_ns} : OpenCall{};
}

bool Timeline::narrower_has(TaskId id) const { return state_->threads.narrower_has(task(id)); }

std::uint64_t Timeline::outside_children() const { return state_->threads.outside_children(); }

TaskId Timeline::current(std::uint32_t cpu) const { return state_->threads.cpu_state(cpu).current; }

void Timeline::for_each_thread(const std::function<void(const LiveThread&)>& visit) const {
  for (const auto& [id, thread] : state_->threads.threads()) {
    const bool was_seen = thread.clock.presumed == 0 || thread.clock.state != STATE_UNKNOWN;
    if (!was_seen || !thread.task.in_scope || !state_->cpu_at(thread.cpu).in_scope) continue;
    // A gap is told with a thread's next event, so one that has had none since records were dropped may have one.
    thread_clock clock = thread.clock;
    if (clock.since_ns < state_->last_drop_ns && !clock_is_sleeping(&clock)) clock_lose_track(&clock);
    if (thread.may_be_woken()) clock_lose_track(&clock);
    visit({thread.task, clock, thread.cpu, thread.stack.get(), thread.throttled_by != nullptr});
  }
}

void Timeline::with_open_wait(TaskId id, std::uint64_t now_ns, const std::function<void(const Wait&)>& visit) const {
  if (!is_live(id)) return;
  const FollowedThread& thread = state_->threads[id];
  Span wait = thread.span_until(now_ns);
  if (wait.state != STATE_WAITING || wait.start_ns < state_->last_drop_ns) return;
  const FollowedThread& current = state_->holder_of(wait.cpu);
  const bool is_known =
      !state_->threads.cpu_state(wait.cpu).after_gap &&
      (current.task.id == idle_task || current.clock.state == STATE_RUNNING || current.clock.presumed != 0);
  history_push(&State::history_of(state_->cpu_at(wait.cpu)), is_known ? &current.process : &nobody_known, now_ns);
  wait.cause = state_->split_wait(thread, wait.cpu, {wait.start_ns, now_ns}, 0, false);
  visit({wait, thread.task, state_->breakdown, thread.throttled_by.get(), thread.migrated});
}

void Timeline::for_each_open_call(std::uint64_t now_ns,
                                  const std::function<void(const CutCall&, const thread_clock&)>& visit) const {
  for (const auto& [id, thread] : state_->threads.threads()) {
    if (thread.call.open == 0 && !clock_is_sleeping(&thread.clock)) continue;
    if (!thread.task.in_scope || !state_->cpu_at(thread.cpu).in_scope) continue;
    visit(call_so_far(thread, now_ns), state_->header.facts.sees_sleeps() ? thread.clock : thread_clock{});
  }
}

Culprit Timeline::culprit(const culprit_share& share, std::optional<std::uint32_t> cpu) const {
  return state_->threads.culprit(share, cpu);
}

std::optional<Culprit> Timeline::main_holder_of(std::uint32_t cpu, window wait) const {
  FollowedCpu& followed = state_->cpu_at(cpu);
  const FollowedThread& current = state_->holder_of(cpu);
  const bool is_known = current.clock.state == STATE_RUNNING && !state_->threads.cpu_state(cpu).after_gap;
  const auto share = main_holder(State::history_of(followed), is_known ? current.process : nobody_known, wait);
  return share ? std::optional(culprit(*share, cpu)) : std::nullopt;
}

void Timeline::follow_changes() const {
  state_->threads.on_change = [state = state_.get()](const ThreadState& thread, const Span& ended) {
    state->notify(&TimelineObserver::on_change, thread, ended);
  };
}

void Timeline::follow_all_waits() const { state_->follows_all_waits = true; }

void Timeline::set_alarm(std::uint64_t time_ns) const { state_->alarm_ns = std::min(state_->alarm_ns, time_ns); }

const OwnerTable& Timeline::owners() const { return state_->owners; }

const Losses& Timeline::lost() const { return state_->lost; }

std::uint64_t Timeline::event_count() const { return state_->event_count; }
std::uint64_t Timeline::function_call_count() const { return state_->function_call_count; }

std::uint64_t Timeline::bridge_count() const { return state_->bridge_count; }

}  // namespace waitscope
