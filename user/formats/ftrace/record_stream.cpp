#include "formats/ftrace/record_stream.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace waitscope::ftrace {
namespace {

/// A CPU with threads waiting for it seldom goes longer without a switch.
constexpr std::uint64_t longest_usual_turn_ns = 20'000'000;

constexpr EventId wake_event(WakeKind kind) {
  if (kind == WakeKind::waking) return EventId::sched_waking;
  return kind == WakeKind::wakeup ? EventId::sched_wakeup : EventId::sched_wakeup_new;
}

}  // namespace

RecordStream::Cpu& RecordStream::cpu_at(std::uint32_t number) {
  return number < cpus_.size() && cpus_[number] ? *cpus_[number] : add_cpu(number);
}

RecordStream::Cpu& RecordStream::add_cpu(std::uint32_t number) {
  // A record has to be on some CPU, even if the source does not tell which.
  if (number >= max_cpus) number = 0;
  if (number >= cpus_.size()) cpus_.resize(std::size_t{number} + 1);
  if (!cpus_[number]) {
    const Thread idle{.id = idle_task, .comm = record_comm(fmt::format("swapper/{}", number))};
    cpus_[number] = std::make_unique<Cpu>(Cpu{.number = number, .idle = idle});
  }
  return *cpus_[number];
}

Thread& RecordStream::thread_on(Cpu& cpu, TaskId id) {
  if (id == idle_task || id == no_task) return cpu.idle;
  if (Thread* known = threads_.find(id)) return *known;
  Thread& added = threads_.add(id);
  update_thread(added, timeline_.task(id));
  return added;
}

Thread& RecordStream::actor_of(Cpu& cpu, const Event& event) {
  if (cpu.running != nullptr && (event.task == cpu.running->id || event.task == no_task)) return *cpu.running;
  return thread_on(cpu, event.task);
}

void RecordStream::update_thread(Thread& thread, const Task& task) {
  thread.comm = record_comm(task.comm);
  thread.pid = task.pid;
  if (thread.tid == task.tid) return;
  // Either the holder's exit was lost, or an exec has swapped their tids and the holder's update is yet to come.
  if (Thread* holder = threads_.find_by_tid(task.tid)) change_tid(*holder, 0);
  change_tid(thread, task.tid);
}

/// To a viewer, a running thread with a new tid is another thread, which needs a switch to get the CPU.
void RecordStream::change_tid(Thread& thread, std::int32_t tid) {
  if (thread.cpu == no_cpu) {
    threads_.set_tid(thread, tid);
    return;
  }
  Cpu& cpu = cpu_at(thread.cpu);
  Thread before = thread;
  threads_.set_tid(thread, tid);
  put_switch(cpu, before, thread, {.prev_state = SWITCH_DEAD, .prev_prio = thread.prio, .next_prio = thread.prio},
             true);
  threads_.note_release(before.last_ns);
}

Stamp RecordStream::stamp(Cpu& cpu, Thread& actor, Thread& subject) {
  const std::uint64_t time_ns = std::max(now_ns_, std::max({cpu.last_ns, actor.last_ns, subject.last_ns}) + 1);
  cpu.last_ns = actor.last_ns = subject.last_ns = time_ns;
  latest_ns_ = std::max(latest_ns_, time_ns);
  return {time_ns, cpu.number, actor};
}

Stamp RecordStream::stamp(const Event& event) {
  now_ns_ = event.time_ns;
  Cpu& cpu = cpu_at(event.cpu);
  Thread& actor = actor_of(cpu, event);
  return stamp(cpu, actor, actor);
}

/// A thread without a tid is shown as the idle task.
void RecordStream::put_switch(Cpu& cpu, Thread& prev, Thread& next, const Switch& change, bool is_bridge) {
  if (prev.tid == next.tid) return;
  SwitchRecord record{.common = common_for(EventId::sched_switch, prev),
                      .prev_comm = prev.tid != 0 ? prev.comm : cpu.idle.comm,
                      .prev_pid = prev.tid,
                      .prev_prio = change.prev_prio,
                      .prev_state = prev.tid != 0 || prev.id == idle_task ? change.prev_state : 0,
                      .next_comm = next.tid != 0 ? next.comm : cpu.idle.comm,
                      .next_pid = next.tid,
                      .next_prio = change.next_prio};
  if (is_bridge) record.common.preempt_count = bridge_mark;
  sink_.put(stamp(cpu, prev, next), record);
}

/// The rest of this event's records follow straight on those before them.
void RecordStream::go_back_in_time() { now_ns_ = lost_waits_ == LostWaits::backdated ? 0 : latest_ns_; }

/// A CPU that loses events may have taken a thread from any queue.
void RecordStream::end_waits(std::uint32_t queue, std::uint32_t lossy_cpu) {
  if (lost_waits_ == LostWaits::left_open) return;
  go_back_in_time();
  for (Thread* thread : threads_.waiting_on(queue)) {
    Cpu& own = cpu_at(thread->waits_on);
    Cpu& lossy = lossy_cpu == no_cpu ? own : cpu_at(lossy_cpu);
    end_wait(own.last_ns <= std::max(lossy.last_ns, thread->last_ns) ? own : lossy, *thread);
  }
}

void RecordStream::end_wait(Cpu& cpu, Thread& thread) {
  // Other CPUs may have named the holder since, which must not hold these back.
  Thread holder = cpu.running != nullptr ? *cpu.running : cpu.idle;
  holder.last_ns = 0;
  put_switch(cpu, holder, thread, {.prev_prio = holder.prio}, true);
  put_switch(cpu, thread, holder, {.prev_state = SWITCH_SLEEPING, .next_prio = holder.prio}, true);
  if (cpu.running != nullptr) cpu.running->last_ns = std::max(cpu.running->last_ns, holder.last_ns);
  thread.waits_on = no_cpu;
  thread.was_off_cpu = cpu.was_lent = true;
}

void RecordStream::encode(const Event& event, const Gap& gap) {
  if (!gap.scheduler) return;
  if (event.task == no_task) return end_waits(no_cpu, event.cpu);
  Thread* thread = threads_.find(event.task);
  if (thread == nullptr || thread->waits_on == no_cpu || lost_waits_ == LostWaits::left_open) return;
  Cpu& cpu = cpu_at(thread->waits_on);
  // More than a switch or two is missing, so the others in its queue may have run unseen too.
  if (now_ns_ > cpu.last_ns + longest_usual_turn_ns) return end_waits(cpu.number, no_cpu);
  go_back_in_time();
  end_wait(cpu, *thread);
}

/// The probes tell of a thread's gap with its next event, and one that exits meanwhile has none.
void RecordStream::encode(const Event& event, const Loss& loss) {
  if (loss.reason == LossReason::ring_full && event.cpu != no_cpu) end_waits(no_cpu, event.cpu);
}

void RecordStream::encode(const Event& /*event*/, const TaskUpdate& update) {
  if (Thread* known = threads_.find(update.task->id)) update_thread(*known, *update.task);
}

void RecordStream::encode(const Event& event, const Switch& change) {
  Cpu& cpu = cpu_at(event.cpu);
  Thread& prev = actor_of(cpu, event);
  Thread& next = thread_on(cpu, change.next);
  // Viewers take whoever leaves a CPU first to have held it from the start.
  if (!std::exchange(cpu.has_switched, true) && (prev.was_off_cpu || cpu.was_lent)) {
    put_switch(cpu, cpu.idle, prev, {}, true);
  }
  // Its wait ended at some time since the CPU's last record.
  if (event.synthetic && next.waits_on != no_cpu) go_back_in_time();
  put_switch(cpu, prev, next, change, event.synthetic);
  prev.cpu = no_cpu;
  prev.was_off_cpu = true;
  prev.waits_on = state_after_switch(change.prev_state) == STATE_WAITING ? cpu.number : no_cpu;
  next.waits_on = no_cpu;
  next.cpu = cpu.number;
  next.prio = change.next_prio;
  cpu.running = &next == &cpu.idle ? nullptr : &next;
}

void RecordStream::encode(const Event& event, const Wake& wake) {
  Cpu& cpu = cpu_at(event.cpu);
  Thread& actor = actor_of(cpu, event);
  Thread& target = thread_on(cpu, wake.target);
  if (target.tid == 0) return;
  if (target.cpu == no_cpu && !wake.on_cpu && &target != &actor) target.waits_on = wake.target_cpu;
  sink_.put(stamp(cpu, actor, target),
            WakeRecord{common_for(wake_event(wake.kind), actor), target.comm, target.tid, wake.prio, wake.target_cpu});
}

void RecordStream::encode(const Event& event, const Migrate& migrate) {
  Cpu& cpu = cpu_at(event.cpu);
  Thread& actor = actor_of(cpu, event);
  Thread& target = thread_on(cpu, migrate.target);
  if (target.tid == 0) return;
  target.was_off_cpu = true;
  if (target.waits_on != no_cpu) target.waits_on = migrate.to_cpu;
  sink_.put(stamp(cpu, actor, target), MigrateRecord{common_for(EventId::sched_migrate_task, actor), target.comm,
                                                     target.tid, migrate.prio, migrate.from_cpu, migrate.to_cpu});
}

void RecordStream::event(const Event& event) {
  now_ns_ = event.time_ns;
  std::visit([&](const auto& payload) { encode(event, payload); }, event.payload);
}

void RecordStream::task_gone(const Task& task) {
  Thread* thread = threads_.find(task.id);
  if (thread == nullptr) return;
  if (thread->cpu != no_cpu) {
    change_tid(*thread, 0);
    cpu_at(thread->cpu).running = nullptr;
  }
  threads_.remove(*thread);
}

bool RecordStream::is_running(TaskId id) {
  const Thread* thread = threads_.find(id);
  return thread != nullptr && thread->cpu != no_cpu;
}

}  // namespace waitscope::ftrace
