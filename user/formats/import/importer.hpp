#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/stream.hpp"

namespace waitscope::import {

/// An event up to this much earlier than the one before it is moved up to that one. Any earlier one is left out.
inline constexpr std::uint64_t max_step_back_ns = 1'000'000;
/// An event this much later than the one before it has a damaged time, and is left out.
inline constexpr std::uint64_t max_step_forward_ns = std::uint64_t{30} * 24 * 3600 * 1'000'000'000;
inline constexpr std::size_t max_tracepoint_kinds = 1U << 16;

/// A thread as the fields of an event name it. An empty name is one that the event does not give.
struct Named {
  std::int32_t tid = 0;
  std::string_view comm;
};

/// When and where an event happened, and who was running.
struct Origin {
  std::uint64_t time_ns = 0;
  std::uint32_t cpu = 0;  // no_cpu will do for any event but the scheduler's
  std::int32_t tid = 0;
  std::int32_t tgid = unknown_pid;
  /// From the kernel's table of saved names, which holds each tid's last: it serves until an event gives the name.
  std::string_view saved_comm;
  /// From another buffer than the scheduler's events, so those may be missing meanwhile.
  bool is_aside = false;
  bool knows_tid = true;  // if not, the idle task stands in
  /// Whether that thread was running, or an interrupt in it. Where it is unknown, the stack may tell.
  Waker context = Waker::unknown;
  const Stack* stack = nullptr;  // only with `Preamble::is_told_ahead`
};

/// The time of every sample of a profile that has no times. None can weigh more, since it ends at its time.
inline constexpr std::uint64_t timeless_ns = std::uint64_t{1} << 55U;

/// A part of a profile, which ends at the time of its event.
struct Sample {
  std::uint64_t ns = 0;     // at most that time; with Facts::counted_samples, only how long viewers draw it
  std::uint64_t count = 1;  // 0 if unknown
  thread_state state = STATE_RUNNING;
};

/// Throws an Error about the input `name` if there cannot be such a CPU.
void check_cpu_limit(const std::string& name, std::uint64_t cpu);

struct KernelSwitch {
  Named prev;
  Named next;
  std::uint16_t prev_state = SWITCH_RUNNABLE;  // a switch_state
  std::int16_t prev_prio = default_prio;
  std::int16_t next_prio = default_prio;
  bool is_bridge = false;  // it has `ftrace::bridge_mark`
  bool knows_prev = true;  // if not, the idle task stands in for it
};

/// What a reader knows before the events.
struct Preamble {
  std::string name;  // of the input, for messages
  /// The clock, CPUs and machine. A `start_ns` of 0 stands for the time of the first event, which is then the moment of
  /// `start_unix_ns` too.
  StreamHeader header{.clock = "local"};
  /// Whether `header.facts` is true of the events to come. If not, the facts are worked out from the events, which are
  /// held back, in a nameless file if they are many, until that is done.
  bool has_facts = false;
  /// Any thread's process that the file tells is noted before its events, so none need be held back for that.
  bool is_told_ahead = false;
  /// It has applications' markers, which are to become calls of functions. This must be known from the start.
  bool has_markers = false;
  /// From an event's time to the wall clock, modulo 2^64, where the header does not tell it.
  std::optional<std::uint64_t> unix_offset_ns;
  std::optional<std::uint64_t> end_ns;
  /// Totals that the file states. What the marks among the events do not account for is added at the end.
  Losses lost;
  /// The totals are waitscope's own, so they already count what its bridges stand for.
  bool is_ours = false;
  std::size_t max_tasks = max_live_tasks;
};

/// Turns the kernel's events, which name threads by tid, into a stream. Events come in the order of their times. The
/// values may be anything: an event that makes no sense is counted as a bad record, and a CPU or a number of threads
/// past the limits throws an Error.
class Importer {
 public:
  /// The sink must outlive the importer.
  Importer(EventSink& sink, Preamble preamble);
  Importer(const Importer&) = delete;
  Importer& operator=(const Importer&) = delete;
  ~Importer();

  void on_switch(const Origin& at, const KernelSwitch& change);
  void on_wake(const Origin& at, WakeKind kind, Named target, std::int16_t prio, std::uint32_t target_cpu);
  void on_migrate(const Origin& at, Named target, std::int16_t prio, std::uint32_t from_cpu, std::uint32_t to_cpu);
  void on_enter(const Origin& at, const CallEnter& entry);
  /// The number -1, which the kernel gives the exit of sigreturn, ends whichever call is open.
  void on_exit(const Origin& at, CallExit exit);

  /// Once for each kind of carried event, at its first use. This fills in the index.
  const EventType& add_format(EventType format);
  void on_tracepoint(const Origin& at, const TypedEvent& tracepoint);
  void on_sample(const Origin& at, const Sample& sample);

  // What some carried events say about threads. These pass no event on: call `on_tracepoint` afterwards.

  /// task_newtask, or sched_process_fork, which has no flags. A child without a name gets its parent's.
  void note_fork(const Origin& at, Named child, std::optional<std::uint64_t> clone_flags);
  /// task_rename, with the new name.
  void note_rename(const Origin& at, Named thread);
  /// sched_process_exec: the running thread had `old_tid`, and now leads its process.
  void note_exec(const Origin& at, std::int32_t old_tid);
  /// For a file without switches, which would tell.
  void note_exit(std::int32_t tid);
  /// From a list of threads, for one that is live or comes next under that tid. Either may be missing.
  /// The name of a live one is taken only if it has none, or `is_renamed`.
  void note_process(Named thread, std::int32_t pid, bool is_renamed = false);

  // These take effect just before the next event, or at the end.

  /// The kernel's buffer for that CPU dropped events. A count of 0 is one that the file does not give.
  void note_dropped(std::uint32_t cpu, std::uint64_t count);
  /// The same, at once, for a buffer without scheduler events. Here a count of 0 marks where the drops begin.
  void note_dropped_aside(std::uint64_t count, bool has_calls);
  /// Part of the file cannot be read, so every span under way becomes unknown.
  void note_damage(LossReason reason, std::uint64_t count = 1, std::uint32_t cpu = no_cpu);
  /// For a reader that can look ahead: it has left out an event that is far later than those after it.
  void note_untimely();
  /// For a reader that can look ahead: the CPU's events are missing from now until its next one.
  void note_blind(std::uint32_t cpu);

  /// A loss whose effect the events show for themselves. Only after the first event.
  void note_loss(LossReason reason, std::uint64_t count);

  bool has_events() const;
  /// The tid of whoever the events last showed on a CPU; null if none did, or some are missing since.
  std::optional<std::int32_t> running_on(std::uint32_t cpu);
  /// Whether an event at this time would be in order.
  bool accepts(std::uint64_t time_ns) const;
  /// Ends the stream, and returns notes for the user. Throws an Error if there was no event.
  std::vector<std::string> finish();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope::import
