#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/stack.hpp"
#include "model/stream.hpp"

namespace waitscope::test {

/// A builder's times count from here.
inline constexpr std::uint64_t trace_start_ns = 1'000'000'000;
/// What a switch tells of a task that has the default priority.
inline constexpr standing switched_standing{.prio = default_prio, .flags = STANDING_HAS_PRIO};

/// From frames like `main;g;libc.so.6+0x1a2b;schedule_[k]`, outermost first. One with a `+0x` has no name.
StackRef make_stack(std::string_view folded, StackCut cut = StackCut::none);

/// Makes a stream of events from a scenario: `trace.wake(7, 10us).run(7, 35us).sleep(7, 50us)`. Steps come in time
/// order. Threads go by tid, 0 being the idle task; one that `thread` has not introduced is a process called "tTID".
class TraceBuilder {
 public:
  using Time = std::chrono::nanoseconds;

  /// All CPUs are idle at first, and the header claims every fact but stacks.
  explicit TraceBuilder(std::uint32_t cpu_count = 1);

  StreamHeader& header() { return header_; }
  const std::vector<Event>& events() const { return events_; }
  /// Of the live thread with this tid.
  TaskId id_of(std::int32_t tid);
  /// As the scenario has it, whatever was dropped.
  std::int32_t running_on(std::uint32_t cpu) const { return running_.at(cpu); }

  /// Later steps happen on this CPU, but for those of a thread that is running on another.
  TraceBuilder& on(std::uint32_t cpu);
  /// Introduces a thread or changes it, at the time of the last step. `pid` is the tid unless given.
  TraceBuilder& thread(std::int32_t tid, std::string comm, std::int32_t pid = 0, std::string cgroup = "/");
  /// As an exec from a second thread does. The tid's holder, if there is one, gets the old tid in exchange.
  TraceBuilder& change_tid(std::int32_t tid, std::int32_t new_tid, Time at);

  /// The thread is to run on `target_cpu`, or else on the current CPU.
  TraceBuilder& wake(std::int32_t tid, Time at, WakeKind kind = WakeKind::wakeup, std::uint32_t target_cpu = no_cpu);
  /// Whoever holds the CPU leaves it in `prev_state`.
  TraceBuilder& run(std::int32_t tid, Time at, switch_state prev_state = SWITCH_PREEMPTED,
                    std::uint64_t throttled_ns = 0);
  // These three leave the thread's CPU idle.
  TraceBuilder& sleep(std::int32_t tid, Time at) { return leave_cpu(tid, at, SWITCH_SLEEPING); }
  TraceBuilder& block(std::int32_t tid, Time at) { return leave_cpu(tid, at, SWITCH_UNINTERRUPTIBLE); }
  TraceBuilder& exit(std::int32_t tid, Time at) { return leave_cpu(tid, at, SWITCH_DEAD); }
  TraceBuilder& migrate(std::int32_t tid, Time at, std::uint32_t from_cpu, std::uint32_t to_cpu);

  /// Names are those of x86-64.
  TraceBuilder& enter(std::int32_t tid, Time at, std::string_view syscall, std::array<std::uint64_t, 6> args = {});
  TraceBuilder& leave(std::int32_t tid, Time at, std::int64_t result = 0);

  /// Any other event, on the current CPU.
  TraceBuilder& add(Time at, TaskId task, const Payload& payload);
  /// The last step, a switch or a TaskFound, has this stack: `sleep(7, 5us).in("main;f")`. The header then claims
  /// stacks.
  TraceBuilder& in(std::string_view folded, StackCut cut = StackCut::none) { return in(make_stack(folded, cut)); }
  TraceBuilder& in(StackRef stack);
  /// The last step, a wake, was the work of the thread that runs on its CPU, or of an interrupt.
  TraceBuilder& by(Waker waker);
  /// The last step happened, but its event is missing from the stream.
  TraceBuilder& drop_last();

  /// The stream ends at `end`, or with its last step if that is later.
  void play(EventSink& sink, Time end = {}) const;

 private:
  TraceBuilder& add_on(std::uint32_t cpu, Time at, TaskId task, const Payload& payload);
  TraceBuilder& leave_cpu(std::int32_t tid, Time at, switch_state state);
  std::uint32_t cpu_of(std::int32_t tid) const;
  void publish(const Task& task);

  StreamHeader header_;
  std::vector<Event> events_;
  std::vector<std::shared_ptr<const Task>> updates_;  // what the events point to
  std::vector<StackRef> stacks_;
  std::map<std::int32_t, Task> live_;
  std::map<TaskId, Syscall> open_calls_;
  std::vector<std::int32_t> running_;
  std::uint32_t cpu_ = 0;
  TaskId next_id_ = 1;
  Time now_{};
};

struct ScheduleOptions {
  std::uint64_t seed = 1;
  std::uint32_t cpus = 4;
  std::uint32_t threads = 12;  // alive at once; the tids of those that exit are used again
  std::uint32_t steps = 1000;
  bool calls = true;
  bool equal_times = false;  // some steps share a nanosecond
  bool execs = false;        // some running threads change their tid
  bool stacks = false;       // most switches have one, some cut, and wakes have a waker; the schedule stays the same
  std::uint32_t drop_percent = 0;  // of the traced events; nothing in the stream says that they are missing
};

/// A schedule that a kernel could have produced, the same for the same options.
TraceBuilder random_schedule(const ScheduleOptions& options);

}  // namespace waitscope::test
