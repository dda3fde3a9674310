// The threads and CPUs that an Importer follows.
#pragma once

#include <fmt/core.h>

#include <array>
#include <deque>
#include <unordered_map>
#include <utility>

#include "base/error.hpp"
#include "formats/import/importer.hpp"
#include "formats/import/marker_calls.hpp"
#include "formats/import/stream_gate.hpp"
#include "model/reason_events.hpp"

namespace waitscope::import {

inline constexpr std::string_view nameless_comm = "<...>";
/// The kernel's are 15 bytes at most, but for some of its own threads.
inline constexpr std::size_t longest_imported_comm = 64;

struct ImportedThread {
  Task task;
  std::optional<Syscall> open_call;
  std::uint32_t cpu = no_cpu;  // where it was last seen running
  bool has_lived = false;      // it has run or been woken, so a birth under its tid is another thread's
  bool has_switched = false;
  bool has_left_cpu = false;
  std::optional<std::uint64_t> waking_ns;  // of its last since its last switch, unless it was running then
  bool has_own_event = false;
  std::uint32_t sent_to = no_cpu;  // by a wakeup or a migration, since it last ran
};

struct ImportedCpu {
  TaskId switched_to = no_task;
  TaskId running = no_task;  // which any event shows
  std::int32_t running_tid = 0;
  bool is_blind = false;
  bool has_events = false;
};

/// What a list has said of a thread that has had no event yet.
struct ListedThread {
  std::string comm;
  std::int32_t pid = unknown_pid;
};

inline Preamble with_marked_functions(Preamble preamble) {
  preamble.header.facts.functions |= preamble.has_markers;
  return preamble;
}

class Importer::State {
 public:
  State(EventSink& sink, Preamble preamble)
      : markers(preamble.has_markers ? std::make_unique<MarkerCalls>(sink, declarer()) : nullptr),
        gate(markers ? *markers : sink, with_marked_functions(std::move(preamble))) {
    idle_.task.id = idle_task;
    for (const CpuPlace& place : gate.preamble().header.cpus) cpu_at(place.cpu);
  }

  /// Starts on an event, and returns the thread that was running; null if the event is left out.
  ImportedThread* admit(const Origin& at, Named running, bool makes_sense = true) {
    ImportedCpu& cpu = at.cpu != no_cpu ? cpu_at(at.cpu) : nowhere_;
    if (!makes_sense || running.tid < 0) {
      gate.lose_track(LossReason::bad_record, 1, at.cpu);
      return nullptr;
    }
    if (!gate.advance(at.time_ns)) return nullptr;
    ImportedThread& actor = thread(running, at.tid == running.tid ? &at : nullptr);
    if (!actor.has_own_event) [[unlikely]] {
      actor.has_own_event = true;
      gate.settle_process(actor.task);
    }
    actor.cpu = at.cpu;
    actor.has_lived = true;
    if (at.knows_tid) cpu.running = actor.task.id;
    cpu.running_tid = running.tid;
    cpu.is_blind &= at.is_aside;
    cpu.has_events |= !at.is_aside;
    return &actor;
  }
  ImportedThread* admit(const Origin& at, bool makes_sense = true) { return admit(at, {at.tid, {}}, makes_sense); }

  /// Tells the sink of a thread that is new, or has changed. `at` is given if it is about this thread.
  ImportedThread& thread(Named named, const Origin* at = nullptr) {
    if (named.tid == 0) return idle_;
    ImportedThread* known = find(named.tid);
    const bool is_current = known != nullptr && (named.comm.empty() || named.comm == known->task.comm) &&
                            (at == nullptr || at->tgid <= 0 || at->tgid == known->task.pid);
    if (is_current) [[likely]] {
      return *known;
    }
    ImportedThread& changed = known != nullptr ? *known : add(named.tid, at != nullptr ? at->saved_comm : "");
    if (!named.comm.empty()) changed.task.comm = named.comm.substr(0, longest_imported_comm);
    if (known == nullptr && at == nullptr && !gate.preamble().is_told_ahead) gate.await_process(changed.task.id);
    if (at != nullptr && at->tgid > 0) {
      changed.task.pid = at->tgid;
      gate.learn(&Facts::pids);
    }
    announce(changed);
    return changed;
  }

  ImportedThread* find(std::int32_t tid) {
    ImportedThread*& recent = recent_slot(tid);
    if (recent != nullptr && recent->task.tid == tid) return recent;
    const auto found = threads_.find(tid);
    return found == threads_.end() ? nullptr : recent = &found->second;
  }

  void announce(ImportedThread& thread) {
    Task& task = thread.task;
    if (const ImportedThread* leader = task.pid > 0 ? find(task.pid) : nullptr) {
      task.process_comm = leader->task.comm;
    } else if (const auto idle_leader = listed.find(task.pid); idle_leader != listed.end()) {
      task.process_comm = idle_leader->second.comm;
    }
    gate.send(no_cpu, task.id, TaskUpdate{&task});
  }

  void remove(std::int32_t tid) {
    recent_slot(tid) = nullptr;
    threads_.erase(tid);
    listed.erase(tid);
  }

  /// For a thread that has gone without a last switch.
  void retire(std::int32_t tid) {
    if (const ImportedThread* gone = find(tid)) {
      gate.send(no_cpu, gone->task.id, Gap{});
      remove(tid);
    }
  }

  ImportedThread& newborn(Named child) {
    if (const ImportedThread* holder = find(child.tid); holder != nullptr && holder->has_lived) retire(child.tid);
    return thread(child);
  }

  /// A thread that calls exec takes the tid of its process's leader.
  void change_tid(std::int32_t old_tid, Named now) {
    retire(now.tid);
    recent_slot(old_tid) = nullptr;
    auto node = threads_.extract(old_tid);
    node.key() = node.mapped().task.tid = node.mapped().task.pid = now.tid;
    if (!now.comm.empty()) node.mapped().task.comm = now.comm.substr(0, longest_imported_comm);
    announce(threads_.insert(std::move(node)).position->second);
  }

  ImportedCpu& cpu_at(std::uint32_t number) {
    if (number >= cpus_.size()) [[unlikely]] {
      add_cpus(number);
    }
    return cpus_[number];
  }

  /// What becomes of a thread on a CPU whose events are missing cannot be told.
  void follow_to(std::uint32_t cpu, ImportedThread& thread) {
    thread.sent_to = cpu;
    if (cpu_at(cpu).is_blind && thread.task.id != idle_task) gate.send(no_cpu, thread.task.id, Gap{});
  }

  /// Nor can it for one that comes from such a CPU, or from one that the trace may leave out altogether.
  void follow_from(std::uint32_t cpu, const ImportedThread& thread) {
    if (cpu == no_cpu || thread.task.id == idle_task) return;
    if (cpu_at(cpu).is_blind || !cpu_at(cpu).has_events) gate.send(no_cpu, thread.task.id, Gap{});
  }

  /// Returns a CPU that has no events, though threads were sent to it. It may have taken any other thread too,
  /// so nobody is known to be waiting still.
  std::optional<std::uint32_t> give_up_on_silent_cpus() {
    std::optional<std::uint32_t> lowest;
    for (const auto& [tid, thread] : threads_) {
      if (thread.sent_to == no_cpu || cpu_at(thread.sent_to).has_events) continue;
      lowest = std::min(lowest.value_or(no_cpu), thread.sent_to);
    }
    if (lowest) gate.send(no_cpu, no_task, Gap{});
    return lowest;
  }

  void lose_track(LossReason reason, std::uint64_t count, std::uint32_t cpu) {
    if (cpu != no_cpu) cpu_at(cpu).switched_to = cpu_at(cpu).running = no_task;
    gate.lose_track(reason, count, cpu);
  }

  /// As a filter or perf without -a leaves a trace: it has the switches in which those threads leave a CPU.
  bool has_only_some_threads() const { return unjoined_switches > 1 + joined_switches / 10; }

  /// Our own types take their places among the file's.
  FunctionEncoder::Declare declarer() {
    return [this](std::string name, const std::vector<DeclaredType::Field>& fields) {
      return DeclaredType(add_format({}).index, std::move(name), fields);
    };
  }

  const EventType& add_format(EventType format) {
    if (formats.size() == max_tracepoint_kinds) {
      throw Error(fmt::format("{} has more than {} kinds of event", gate.preamble().name, max_tracepoint_kinds),
                  "no kernel has that many: check that the file is not damaged");
    }
    format.index = static_cast<std::uint32_t>(formats.size());
    return formats.emplace_back(std::move(format));
  }

  std::unique_ptr<MarkerCalls> markers;
  StreamGate gate;
  std::deque<EventType> formats;
  std::unordered_map<std::int32_t, ListedThread> listed;
  std::optional<ReasonEncoder> samples;
  std::uint64_t idle_samples = 0;
  std::uint64_t joined_switches = 0;
  std::uint64_t unjoined_switches = 0;

 private:
  ImportedThread*& recent_slot(std::int32_t tid) { return recent_[static_cast<std::uint32_t>(tid) % recent_.size()]; }

  ImportedThread& add(std::int32_t tid, std::string_view saved_comm) {
    if (threads_.size() >= gate.preamble().max_tasks || next_id_ == no_task) {
      throw Error(fmt::format("{} has more than {} live threads", gate.preamble().name, gate.preamble().max_tasks),
                  "no Linux machine has that many: check that the file is not damaged");
    }
    const auto told = listed.find(tid);
    if (told != listed.end() && !told->second.comm.empty()) saved_comm = told->second.comm;
    ImportedThread& added = threads_[tid];
    added.task = {
        .id = next_id_++,
        .tid = tid,
        .pid = told != listed.end() ? told->second.pid : unknown_pid,
        .comm = std::string(saved_comm.empty() ? nameless_comm : saved_comm.substr(0, longest_imported_comm))};
    return added;
  }

  void add_cpus(std::uint32_t last) {
    check_cpu_limit(gate.preamble().name, last);
    cpus_.resize(std::size_t{last} + 1);
  }

  ImportedThread idle_;
  std::unordered_map<std::int32_t, ImportedThread> threads_;
  std::array<ImportedThread*, 4096> recent_{};
  std::vector<ImportedCpu> cpus_;
  ImportedCpu nowhere_;
  TaskId next_id_ = idle_task + 1;
};

}  // namespace waitscope::import
