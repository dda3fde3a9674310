#include "formats/import/importer.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <utility>

#include "base/error.hpp"
#include "base/units.hpp"
#include "formats/import/importer_state.hpp"
#include "formats/import/kernel_terms.hpp"

namespace waitscope::import {

void check_cpu_limit(const std::string& name, std::uint64_t cpu) {
  if (cpu < max_cpus) return;
  throw Error(fmt::format("{} names CPU {}, past the limit of {} CPUs", name, cpu, max_cpus),
              "check that the file is not damaged");
}

Importer::Importer(EventSink& sink, Preamble preamble) : state_(std::make_unique<State>(sink, std::move(preamble))) {}

Importer::~Importer() = default;

void Importer::on_switch(const Origin& at, const KernelSwitch& change) {
  State& state = *state_;
  ImportedThread* prev = state.admit(at, change.prev, change.next.tid >= 0 && at.cpu != no_cpu);
  if (prev == nullptr) return;
  const TaskId prev_id = prev->task.id;
  const bool has_exited =
      switch_is_exit(change.prev_state) && prev_id != idle_task && change.prev.tid != change.next.tid;
  if (change.is_bridge && has_exited && change.next.tid != 0) return state.change_tid(change.prev.tid, change.next);

  ImportedThread& next = state.thread(change.next);
  state.follow_from(std::exchange(next.sent_to, no_cpu), next);
  ImportedCpu& cpu = state.cpu_at(at.cpu);
  const bool joins_up = !change.is_bridge && (cpu.switched_to == prev_id || cpu.switched_to == no_task);
  if (!change.is_bridge) ++(joins_up ? state.joined_switches : state.unjoined_switches);
  if (!joins_up && !state.gate.preamble().is_ours) state.gate.lose(LossReason::missed_switch, 1, at.cpu);
  state.gate.learn(&Facts::switches);
  // Any other may have had turns that the trace lacks.
  if (state.has_only_some_threads() && !next.has_left_cpu && next.task.id != idle_task)
    state.gate.send(no_cpu, next.task.id, Gap{});
  prev->waking_ns = next.waking_ns = std::nullopt;
  prev->has_left_cpu |= !change.is_bridge;
  if (!change.knows_prev) state.gate.send(at.cpu, idle_task, Gap{});
  state.gate.send(at.cpu, prev_id, Switch{next.task.id, change.prev_state, change.prev_prio, change.next_prio},
                  change.is_bridge, prev_id != idle_task ? at.stack : nullptr);
  if (change.is_bridge && change.prev_state == SWITCH_SLEEPING) state.gate.send(no_cpu, prev_id, Gap{.calls = false});
  cpu.switched_to = cpu.running = next.task.id;
  cpu.running_tid = change.next.tid;
  next.cpu = at.cpu;
  prev->has_switched = next.has_switched = next.has_lived = true;
  if (has_exited) change.is_bridge ? state.retire(change.prev.tid) : state.remove(change.prev.tid);
}

void Importer::on_wake(const Origin& at, WakeKind kind, Named target, std::int16_t prio, std::uint32_t target_cpu) {
  State& state = *state_;
  const ImportedThread* actor = state.admit(at, target.tid >= 0 && target_cpu < max_cpus);
  if (actor == nullptr) return;
  const bool is_birth = kind == WakeKind::wakeup_new && target.tid != at.tid;
  ImportedThread& woken = is_birth ? state.newborn(target) : state.thread(target);
  woken.has_lived |= kind != WakeKind::waking;
  if (kind != WakeKind::wakeup_new) state.gate.learn(kind == WakeKind::waking ? &Facts::wakings : &Facts::wakeups);
  // A waking names the CPU where its thread last ran.
  if (kind == WakeKind::waking && woken.cpu != no_cpu && woken.cpu != target_cpu) state.follow_from(target_cpu, woken);
  const bool on_cpu = woken.cpu != no_cpu && state.cpu_at(woken.cpu).running == woken.task.id;
  if (kind == WakeKind::waking && !on_cpu && woken.task.id != idle_task) {
    // Only a thread that has run since can be woken again. perf may record one waking twice, for each of its threads.
    constexpr std::uint64_t longest_repeat_ns = 100'000;
    if (at.time_ns > woken.waking_ns.value_or(at.time_ns) + longest_repeat_ns && !state.gate.preamble().is_ours)
      state.gate.send(no_cpu, woken.task.id, Gap{.calls = false});
    woken.waking_ns = at.time_ns;
  }
  Waker waker = at.context == Waker::unknown && at.stack != nullptr ? context_of(*at.stack) : at.context;
  // A thread on another CPU may have asked for that interrupt.
  if (kind == WakeKind::wakeup && waker == Waker::interrupt) waker = Waker::unknown;
  state.gate.send(at.cpu, actor->task.id, Wake{woken.task.id, target_cpu, prio, kind, on_cpu, waker});
  // sched_waking comes before the kernel has picked the CPU.
  const std::uint32_t sent_to = woken.sent_to;
  state.follow_to(target_cpu, woken);
  if (kind == WakeKind::waking) woken.sent_to = sent_to;
}

void Importer::on_migrate(const Origin& at, Named target, std::int16_t prio, std::uint32_t from_cpu,
                          std::uint32_t to_cpu) {
  State& state = *state_;
  const ImportedThread* actor = state.admit(at, target.tid >= 0 && from_cpu < max_cpus && to_cpu < max_cpus);
  if (actor == nullptr) return;
  ImportedThread& moved = state.thread(target);
  state.follow_from(from_cpu, moved);
  state.gate.send(at.cpu, actor->task.id, Migrate{moved.task.id, from_cpu, to_cpu, prio});
  state.follow_to(to_cpu, moved);
}

void Importer::on_enter(const Origin& at, const CallEnter& entry) {
  ImportedThread* caller = state_->admit(at);
  if (caller == nullptr) return;
  caller->open_call = entry.call;
  state_->gate.learn(&Facts::calls);
  state_->gate.send(at.cpu, caller->task.id, entry);
}

void Importer::on_exit(const Origin& at, CallExit exit) {
  ImportedThread* caller = state_->admit(at);
  if (caller == nullptr) return;
  const std::optional<Syscall> open = std::exchange(caller->open_call, std::nullopt);
  // An exec that succeeds returns under the number that execve has for the new program.
  // And a call that is there both by name and by a number of an unknown ABI cannot be matched.
  if (open && *open != exit.call &&
      (exit.call.number == -1 || (open->abi == Abi::unknown) != (exit.call.abi == Abi::unknown) ||
       (exit.result == 0 && syscall_name(*open).starts_with("execve")))) {
    exit.call = *open;
  }
  state_->gate.send(at.cpu, caller->task.id, exit);
}

const EventType& Importer::add_format(EventType format) { return state_->add_format(std::move(format)); }

void Importer::on_tracepoint(const Origin& at, const TypedEvent& tracepoint) {
  if (const ImportedThread* actor = state_->admit(at))
    state_->gate.send(at.cpu, actor->task.id, tracepoint, false, at.stack);
}

void Importer::on_sample(const Origin& at, const Sample& sample) {
  State& state = *state_;
  const ImportedThread* actor = state.admit(at);
  if (actor == nullptr) return;
  if (actor->task.id == idle_task) return void(++state.idle_samples);
  if (!state.samples) state.samples.emplace(state.declarer());
  const std::uint64_t ns = std::min(sample.ns, at.time_ns);
  const ReasonSpan span{.form = ReasonSpan::Form::sample,
                        .reason = sample.state == STATE_RUNNING ? Reason::running : Reason::unexplained,
                        .state = sample.state,
                        .start_ns = at.time_ns - ns,
                        .end_ns = at.time_ns,
                        .ns = ns,
                        .count = sample.count,
                        .cpu = at.cpu};
  state.gate.send(at.cpu, actor->task.id, state.samples->encode(span, at.time_ns), false, at.stack);
}

void Importer::note_fork(const Origin& at, Named child, std::optional<std::uint64_t> clone_flags) {
  if (child.tid <= 0 || child.tid == at.tid || at.tid < 0 || !state_->gate.accepts(at.time_ns)) return;
  const Task& parent = state_->admit(at)->task;
  ImportedThread& born = state_->newborn({child.tid, child.comm.empty() ? parent.comm : child.comm});
  if (!clone_flags) return;
  const bool is_thread = (*clone_flags & CLONE_THREAD) != 0;
  if (!is_thread || parent.pid > 0) born.task.pid = is_thread ? parent.pid : child.tid;
  born.task.parent_pid = is_thread ? parent.parent_pid : parent.pid;
  state_->announce(born);
}

void Importer::note_rename(const Origin& at, Named thread) {
  if (thread.tid <= 0 || at.tid < 0 || !state_->gate.accepts(at.time_ns)) return;
  state_->admit(at);
  state_->thread(thread);
}

void Importer::note_exec(const Origin& at, std::int32_t old_tid) {
  State& state = *state_;
  if (at.tid <= 0 || old_tid == at.tid || state.find(old_tid) == nullptr || !state.gate.accepts(at.time_ns)) return;
  const ImportedThread& successor = *state.admit(at);
  // If it has been switched under its new tid, it is already followed as another thread.
  if (successor.has_switched) return state.retire(old_tid);
  const std::string comm = successor.task.comm == nameless_comm ? "" : successor.task.comm;
  state.change_tid(old_tid, {at.tid, comm});
  state.admit(at);
}

void Importer::note_exit(std::int32_t tid) {
  if (const ImportedThread* gone = state_->find(tid)) state_->gate.send(no_cpu, gone->task.id, Gap{.ends_task = true});
  state_->remove(tid);
}

void Importer::note_process(Named thread, std::int32_t pid, bool is_renamed) {
  State& state = *state_;
  if (ImportedThread* live = state.find(thread.tid)) {
    const bool is_named =
        !thread.comm.empty() && thread.comm != live->task.comm && (is_renamed || live->task.comm == nameless_comm);
    if (!is_named && (pid <= 0 || pid == live->task.pid)) return;
    if (is_named) live->task.comm = thread.comm.substr(0, longest_imported_comm);
    if (pid > 0) live->task.pid = pid;
    state.announce(*live);
  } else if (state.listed.size() < state.gate.preamble().max_tasks) {
    ListedThread& listed = state.listed[thread.tid];
    if (!thread.comm.empty()) listed.comm = thread.comm.substr(0, longest_imported_comm);
    if (pid > 0) listed.pid = pid;
  }
}

void Importer::note_dropped(std::uint32_t cpu, std::uint64_t count) {
  state_->lose_track(LossReason::ring_full, std::max<std::uint64_t>(count, 1), cpu);
}

void Importer::note_dropped_aside(std::uint64_t count, bool has_calls) {
  if (!has_events()) return state_->gate.lose_track(LossReason::ring_full, count, no_cpu);
  state_->gate.lose(LossReason::ring_full, count, no_cpu);
  if (has_calls) state_->gate.send(no_cpu, no_task, Gap{.scheduler = false});
}

void Importer::note_damage(LossReason reason, std::uint64_t count, std::uint32_t cpu) {
  state_->lose_track(reason, count, cpu);
}

void Importer::note_loss(LossReason reason, std::uint64_t count) { state_->gate.lose(reason, count, no_cpu); }

void Importer::note_untimely() { state_->gate.leave_out(); }

void Importer::note_blind(std::uint32_t cpu) {
  if (!std::exchange(state_->cpu_at(cpu).is_blind, true) && has_events()) {
    state_->lose_track(LossReason::ring_full, 0, cpu);
  }
}

bool Importer::has_events() const { return state_->gate.has_started(); }

std::optional<std::int32_t> Importer::running_on(std::uint32_t cpu) {
  if (cpu == no_cpu || state_->cpu_at(cpu).running == no_task) return std::nullopt;
  return state_->cpu_at(cpu).running_tid;
}

bool Importer::accepts(std::uint64_t time_ns) const { return state_->gate.accepts(time_ns); }

std::vector<std::string> Importer::finish() {
  const std::optional<std::uint32_t> silent = state_->give_up_on_silent_cpus();
  // One that seems to wait still may have got its CPU from any other.
  if (state_->has_only_some_threads()) state_->gate.send(no_cpu, no_task, Gap{});
  std::vector<std::string> notes = state_->gate.finish();
  const auto note_if = [&](bool applies, const std::string& text) {
    if (applies) notes.push_back(state_->gate.preamble().name + ": " + text);
  };
  note_if(silent.has_value(),
          fmt::format("it has no event of CPU {}, so the time of threads there is unknown", silent.value_or(0)));
  note_if(state_->idle_samples > 0, fmt::format("left out {} of idle CPUs", counted(state_->idle_samples, "sample")));
  const std::uint64_t unpaired = state_->markers ? state_->markers->unpaired() : 0;
  note_if(unpaired > 0, fmt::format("no slice stands for {}, whose other end is missing", counted(unpaired, "marker")));
  return notes;
}

}  // namespace waitscope::import
