#include "analysis/inferred_reasons.hpp"

#include <algorithm>

#include "analysis/findings_problem.hpp"

namespace waitscope {
namespace {

// From these lengths on, a span is told by itself.
/// A chain takes summed spans to be spread evenly over their window, so that is kept short.
constexpr std::uint64_t longest_sum_window_ns = 32'000'000;

bool is_brief(Reason reason, const Span& span) { return span.ns() < (is_stall(reason) ? TOLD_STALL_NS : TOLD_SPAN_NS); }

Behind behind_of(const Task& task) { return {.pid = task.pid > 0 ? task.pid : task.tid, .tid = task.tid}; }

}  // namespace

InferredReasons::InferredReasons(const Timeline& timeline, const Sink& sink)
    : timeline_(timeline), header_(timeline.header()), sink_(sink) {
  timeline.follow_changes();
  timeline.follow_all_waits();
}

InferredReasons::Thread& InferredReasons::thread_of(TaskId id) {
  auto& recent = recent_[id % recent_.size()];
  if (recent.first != id || recent.second == nullptr) recent = {id, &threads_[id]};
  return *recent.second;
}

void InferredReasons::event(const Event& event) {
  if (const auto* change = std::get_if<Switch>(&event.payload)) {
    if (event.task == idle_task) return;
    Thread& thread = thread_of(event.task);
    thread.left_as = event.synthetic ? std::uint16_t{SWITCH_RUNNABLE} : change->prev_state;
    thread.found_in.reset();
  } else if (const auto* entry = std::get_if<CallEnter>(&event.payload)) {
    Thread& thread = thread_of(event.task);
    thread.previous_call = thread.first_argument == entry->args[0] ? thread.call : std::nullopt;
    thread.call = entry->call;
    thread.first_argument = entry->args[0];
  } else if (const auto* wake = std::get_if<Wake>(&event.payload)) {
    if (wake->kind != WakeKind::wakeup_new || wake->target == idle_task) return;
    thread_of(wake->target).is_newborn = true;
    ReasonSpan birth = bare({event.time_ns, event.time_ns, STATE_RUNNING}, Reason::running, ReasonSpan::Form::birth);
    if (is_live_thread(event.task)) birth.behind = behind_of(timeline_.task(event.task));
    sink_(timeline_.task(wake->target), birth);
  } else if (const auto* found = std::get_if<TaskFound>(&event.payload)) {
    if (timeline_.state_of(event.task).clock.presumed != 0) thread_of(event.task).found_in = found->call;
  }
}

void InferredReasons::change(const ThreadState& state, const Span& ended) {
  Thread& thread = thread_of(state.task.id);
  if (std::exchange(thread.is_newborn, false) || ended.ns() == 0) return;
  // Such a wait is about to come with its causes.
  if (ended.state == STATE_WAITING && state.clock.state == STATE_RUNNING) return;
  tell_span(thread, state.task, ended, ReasonSpan::Form::whole);
}

void InferredReasons::wait(const Wait& wait) {
  Thread& thread = thread_of(wait.task.id);
  if (wait.ns() >= TOLD_STALL_NS || may_be_in_call(wait.task)) return tell_wait(thread, wait, ReasonSpan::Form::whole);
  for (std::uint8_t cause = 0; cause < CAUSE_COUNT; ++cause) {
    const std::uint64_t ns = wait.breakdown.cause_ns[cause];
    if (ns > 0) sum_up(thread, wait.task, wait, {Reason{cause}, STATE_WAITING, false, ns, Cause{cause} == wait.cause});
  }
}

void InferredReasons::forget(const Task& task) {
  tell_sums(thread_of(task.id), task);
  recent_[task.id % recent_.size()] = {};
  threads_.erase(task.id);
}

void InferredReasons::end(std::uint64_t end_ns) {
  constexpr auto under_way = ReasonSpan::Form::under_way;
  for (auto& entry : threads_) {
    const TaskId id = entry.first;
    Thread& thread = entry.second;
    if (!is_live_thread(id)) continue;
    const Task& task = timeline_.task(id);
    tell_sums(thread, task);
    Span open = timeline_.open_span(id, end_ns);
    if (open.ns() == 0 || (open.is_inherited && open.state == STATE_UNKNOWN)) continue;
    bool is_told = false;
    timeline_.with_open_wait(id, end_ns, [&](const Wait& wait) {
      tell_wait(thread, wait, under_way);
      is_told = true;
    });
    // Its end may be among the events that were dropped.
    if (open.state == STATE_WAITING) open.state = STATE_UNKNOWN;
    open.waker = {};
    if (!is_told) tell_span(thread, task, open, under_way);
  }
}

ReasonSpan InferredReasons::bare(const Span& span, Reason reason, ReasonSpan::Form form) const {
  return {.form = form,
          .reason = reason,
          .state = span.state,
          .start_ns = span.start_ns,
          .end_ns = span.end_ns,
          .ns = span.ns(),
          .cpu = span.cpu,
          .is_inherited = span.start_ns == header_.start_ns,
          .stack = keep(span.stack)};
}

void InferredReasons::tell_wait(Thread& thread, const Wait& wait, ReasonSpan::Form form) {
  ReasonSpan told = bare(wait, static_cast<Reason>(wait.cause), form);
  // How long a quota has held a thread back is told only as its wait ends.
  if (form == ReasonSpan::Form::under_way && wait.throttled_by != nullptr) told.reason = Reason::throttled;
  told.on.kind = told.reason == Reason::throttled ? "CPU quota" : "CPU " + std::to_string(wait.cpu);
  const std::span shares(wait.breakdown.culprits, wait.breakdown.culprit_count);
  if (const Limit* limit = wait.throttled_by; told.reason == Reason::throttled && limit != nullptr) {
    told.on.name = limit->cgroup;
    told.on.limit_file = limit->file;
    if (limit->period_us != 0) told.on.limit = quota_text(*limit);
  } else if (cause_has_culprit(static_cast<std::uint32_t>(told.reason)) && !shares.empty()) {
    const Culprit culprit = timeline_.culprit(*std::ranges::max_element(shares, {}, &culprit_share::ns), wait.cpu);
    told.behind = {.pid = culprit.pid.value_or(0), .comm = culprit.comm, .cgroup = culprit.cgroup.value_or("")};
  }
  tell_sums(thread, wait.task);
  sink_(wait.task, told);
}

void InferredReasons::tell_span(Thread& thread, const Task& task, const Span& span, ReasonSpan::Form form) {
  const SleepSigns signs = span.is_sleep() ? signs_of(thread, task.id, span) : SleepSigns{};
  const JudgedSleep judged = judge(thread, task, span, signs);
  if (form == ReasonSpan::Form::whole && is_brief(judged.reason, span) && !(span.is_sleep() && may_be_in_call(task))) {
    return sum_up(thread, task, span, {judged.reason, span.state, judged.is_unsure, span.ns(), 1});
  }
  tell_sums(thread, task);
  ReasonSpan told = bare(span, judged.reason, form);
  told.is_unsure = judged.is_unsure;
  if (span.is_sleep()) {
    told.on = obstacle_of(signs, judged);
    add_waker(told, span.waker);
  }
  // Without a kind it would pass for a gap.
  if (told.on.kind.empty() && span.state == STATE_BLOCKED) told.on.kind = "an uninterruptible sleep";
  if (judged.reason == Reason::lock && !told.on.name.empty()) {
    told.object = std::hash<std::string>()(told.on.name);
  } else if (judged.reason == Reason::lock && signs.entry != nullptr && span.state == STATE_ASLEEP) {
    told.object = signs.entry->args[0] ^ (static_cast<std::uint64_t>(task.pid) << 42U);
  }
  sink_(task, told);
}

SleepSigns InferredReasons::signs_of(const Thread& thread, TaskId id, const Span& span) const {
  const CallEnter* entry = header_.facts.calls ? timeline_.open_call(id).entry : nullptr;
  return {span.state, span.stack, entry != nullptr ? entry->call : thread.found_in, entry, thread.previous_call};
}

JudgedSleep InferredReasons::judge(const Thread& thread, const Task& task, const Span& span, const SleepSigns& signs) {
  if (span.state == STATE_RUNNING) return {Reason::running};
  if (!span.is_sleep() || !header_.facts.sees_sleeps()) {
    // Neither a thread that is yet to be seen nor a sleep in a source without wakeups is a gap.
    const bool may_sleep = span.start_ns == header_.start_ns ||
                           (!header_.facts.sees_sleeps() && state_after_switch(thread.left_as) == STATE_ASLEEP);
    return may_sleep ? JudgedSleep{.is_unsure = true} : JudgedSleep{Reason::unexplained};
  }
  if ((thread.left_as & SWITCH_STOPPED) != 0) return {Reason::stopped, "stop signal"};
  if ((thread.left_as & SWITCH_TRACED) != 0) return {Reason::stopped, "ptrace"};
  // A kernel thread that has work is blocked, not asleep.
  const bool is_kernel_asleep = (task.standing.flags & STANDING_KERNEL_THREAD) != 0 && span.state == STATE_ASLEEP;
  if (is_kernel_asleep || (thread.left_as & (SWITCH_IDLE | SWITCH_PARKED)) != 0) return {};
  return judge_.judge(signs);
}

void InferredReasons::add_waker(ReasonSpan& told, const WokenBy& waker) {
  // Where the source does not tell a thread's wakeups from those of an interrupt that it hosts, the sleep may.
  const bool takes_thread =
      told.reason == Reason::lock || told.reason == Reason::child || told.on.name.starts_with("pipe:");
  const bool is_thread =
      waker.kind == Waker::task || (waker.kind == Waker::unknown && takes_thread && header_.facts.wakings);
  // Whoever lets a thread go on need not have stopped it.
  if (!is_thread || told.reason == Reason::stopped || !is_live_thread(waker.task)) return;
  const Task& task = timeline_.task(waker.task);
  // The chain is about to ask what it did meanwhile.
  tell_sums(thread_of(task.id), task);
  told.behind = behind_of(task);
  const Span open = timeline_.open_span(task.id, told.end_ns);
  if (open.state == STATE_RUNNING) told.behind.ran_ns = open.ns();
}

void InferredReasons::sum_up(Thread& thread, const Task& task, const Span& span, Sum part) {
  if (span.start_ns > thread.from_ns + longest_sum_window_ns) tell_sums(thread, task);
  if (thread.sums.empty()) thread.from_ns = span.start_ns;
  thread.to_ns = span.end_ns;
  if (keeps_cpus_apart_) part.cpu = span.cpu;
  for (Sum& sum : thread.sums) {
    if (sum.reason != part.reason || sum.state != part.state || sum.is_unsure != part.is_unsure || sum.cpu != part.cpu)
      continue;
    sum.ns += part.ns;
    sum.count += part.count;
    return;
  }
  thread.sums.push_back(part);
}

void InferredReasons::tell_sums(Thread& thread, const Task& task) {
  brief_.start_ns = thread.from_ns;
  brief_.end_ns = thread.to_ns;
  for (const Sum& sum : thread.sums) {
    brief_.reason = sum.reason;
    brief_.state = sum.state;
    brief_.is_unsure = sum.is_unsure;
    brief_.cpu = sum.cpu;
    brief_.ns = sum.ns;
    brief_.count = sum.count;
    sink_(task, brief_);
  }
  thread.sums.clear();
}

}  // namespace waitscope
