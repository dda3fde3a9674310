#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "model/sleep_judge.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {

/// Gives every thread's time its reasons from switches, wakeups, calls and stacks, in the forms that the probes use.
class InferredReasons {
 public:
  using Sink = std::function<void(const Task&, const ReasonSpan&)>;
  /// The timeline has begun.
  InferredReasons(const Timeline& timeline, const Sink& sink);

  // These take what a TimelineObserver does.
  void event(const Event& event);
  void change(const ThreadState& state, const Span& ended);
  void wait(const Wait& wait);
  void forget(const Task& task);
  void end(std::uint64_t end_ns);

 private:
  /// Short spans of one kind.
  struct Sum {
    Reason reason;
    thread_state state;
    bool is_unsure;
    std::uint64_t ns = 0;
    std::uint64_t count = 0;
    std::uint32_t cpu = no_cpu;
  };
  struct Thread {
    std::vector<Sum> sums;  // of the time from `from_ns` to `to_ns`
    std::uint64_t from_ns = 0;
    std::uint64_t to_ns = 0;
    std::uint16_t left_as = SWITCH_RUNNABLE;  // the switch_state of its last switch
    bool is_newborn = false;
    std::optional<Syscall> found_in;  // until it first leaves a CPU
    std::optional<Syscall> call;      // its last, with that call's first argument
    std::uint64_t first_argument = 0;
    std::optional<Syscall> previous_call;  // as in SleepSigns
  };

  Thread& thread_of(TaskId id);
  /// A call knows no more than its states then, so no span inside one may be lost in a sum.
  bool may_be_in_call(const Task& task) const { return header_.facts.functions && task.in_scope; }
  bool is_live_thread(TaskId id) const { return id != idle_task && id != no_task && timeline_.is_live(id); }
  void tell_span(Thread& thread, const Task& task, const Span& span, ReasonSpan::Form form);
  void tell_wait(Thread& thread, const Wait& wait, ReasonSpan::Form form);
  SleepSigns signs_of(const Thread& thread, TaskId id, const Span& span) const;
  JudgedSleep judge(const Thread& thread, const Task& task, const Span& span, const SleepSigns& signs);
  void add_waker(ReasonSpan& told, const WokenBy& waker);
  void sum_up(Thread& thread, const Task& task, const Span& span, Sum part);
  void tell_sums(Thread& thread, const Task& task);
  ReasonSpan bare(const Span& span, Reason reason, ReasonSpan::Form form) const;

  const Timeline& timeline_;
  const StreamHeader& header_;
  const Sink& sink_;
  bool keeps_cpus_apart_ = !header_.scope.cpus.empty() || !timeline_.narrower().cpus.empty();
  SleepJudge judge_;
  std::unordered_map<TaskId, Thread> threads_;
  std::array<std::pair<TaskId, Thread*>, 256> recent_{};
  ReasonSpan brief_{.form = ReasonSpan::Form::brief};
};

}  // namespace waitscope
