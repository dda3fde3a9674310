#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "bpf/rules/call_clock.h"
#include "model/snapshot.hpp"
#include "model/stream.hpp"
#include "timeline/observer.hpp"
#include "timeline/thread_state.hpp"

namespace waitscope {

/// A thread as it stands between two events.
struct LiveThread {
  const Task& task;
  const thread_clock& clock;
  std::uint32_t cpu;             // where it runs, waits or last ran
  const Stack* stack = nullptr;  // while it is off the CPU; null if unknown
  bool is_throttled;             // in the wait under way, as far as the stream has told
};

struct OpenCall {
  const CallEnter* entry = nullptr;  // null if the thread is in none, or the stream has not shown its entry
  std::uint64_t start_ns = 0;
};

/// Follows a stream of events: runs the state machine, pairs calls, splits waits among their causes and applies the
/// scope.
class Timeline : public EventSink {
 public:
  /// `narrower` applies on top of the scope that the stream was recorded with.
  explicit Timeline(Scope narrower = {});
  ~Timeline() override;

  /// Before `begin`, or from an observer's `on_begin`. Causes are worked out only if an observer wants them.
  void add_observer(TimelineObserver& observer, bool wants_causes = false);

  void begin(const StreamHeader& header) override;
  void event(const Event& event) override;
  void end(std::uint64_t end_ns) override;

  const StreamHeader& header() const;
  const Scope& narrower() const;
  /// A live task, with `in_scope` narrowed. The idle task, "swapper", has tid and pid 0.
  const Task& task(TaskId id) const;
  bool is_live(TaskId id) const;
  /// The thread of a function's call, even if it has exited. Its id is no_task if it is not known.
  const Task& caller(const Event& event) const;
  /// During `on_event`, as it was before that event.
  const ThreadState& state_of(TaskId id) const;
  /// The span that a live thread is in. A run on a CPU that has missed switches is unknown.
  Span open_span(TaskId id, std::uint64_t now_ns) const;
  OpenCall open_call(TaskId id) const;
  /// Whether the narrower scope alone has a live task, whatever the stream was recorded with.
  bool narrower_has(TaskId id) const;
  /// How many children of the processes that `-p` names, now or for the recording, the scope has left out so far.
  std::uint64_t outside_children() const;
  /// Who holds a CPU, bridges included; no_task before anything has shown it.
  TaskId current(std::uint32_t cpu) const;
  /// Visits every live thread that is in scope.
  void for_each_thread(const std::function<void(const LiveThread&)>& visit) const;
  /// Visits the wait that a thread is in, if it is, with its causes so far. It needs an observer that wants causes.
  void with_open_wait(TaskId id, std::uint64_t now_ns, const std::function<void(const Wait&)>& visit) const;
  /// Those in scope that are in a call, or off the CPU with none to explain it. Each call lacks the span on the clock.
  void for_each_open_call(std::uint64_t now_ns,
                          const std::function<void(const CutCall&, const thread_clock&)>& visit) const;
  Culprit culprit(const culprit_share& share, std::optional<std::uint32_t> cpu) const;
  /// For a wait that is under way or has just ended. It needs an observer that wants causes.
  std::optional<Culprit> main_holder_of(std::uint32_t cpu, window wait) const;
  /// Whether the recording's scope and the narrower one both have this CPU.
  bool has_cpu(std::uint32_t cpu) const { return header().scope.has_cpu(cpu) && narrower().has_cpu(cpu); }
  /// Asks for every observer's `on_change` from now on.
  void follow_changes() const;
  /// Likewise for `on_any_wait`.
  void follow_all_waits() const;
  /// Asks for one call of every observer's `on_alarm` at this time. The earliest request wins.
  void set_alarm(std::uint64_t time_ns) const;

  /// All that the stream has named so far.
  const OwnerTable& owners() const;
  const Losses& lost() const;
  /// Scheduler, syscall and other traced events; not updates, gaps or bridges.
  std::uint64_t event_count() const;
  /// Those of them that are calls of functions.
  std::uint64_t function_call_count() const;
  std::uint64_t bridge_count() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope
