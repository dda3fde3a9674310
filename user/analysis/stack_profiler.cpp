#include "analysis/stack_profiler.hpp"

#include "timeline/timeline.hpp"

namespace waitscope {

void StackProfiler::add(const Task& task, thread_state state, const Stack* stack, std::uint64_t ns) {
  if (profile_.filter.admits(state, ns)) profile_.add(&task, state, stack, ns);
}

void StackProfiler::on_event(const Event& event) {
  const ReasonSpan* span = profile_.filter.has_samples() ? decoder_.decode(event) : nullptr;
  if (span == nullptr || span->form != ReasonSpan::Form::sample || event.task == no_task) return;
  const Task& task = timeline_->task(event.task);
  if (!task.in_scope || (span->cpu != no_cpu && !timeline_->has_cpu(span->cpu))) return;
  profile_.add(&task, STATE_RUNNING, span->stack.get(), span->ns);
}

void StackProfiler::on_end(std::uint64_t end_ns) {
  timeline_->for_each_thread([&](const LiveThread& thread) {
    const thread_clock& clock = thread.clock;
    add(thread.task, static_cast<thread_state>(clock.slept_state), thread.stack, clock.slept_ns);
    add(thread.task, static_cast<thread_state>(clock.state), thread.stack, elapsed_ns(clock.since_ns, end_ns));
  });
  const StreamHeader& header = timeline_->header();
  profile_.scope = header.scope;
  profile_.facts = header.facts;
  profile_.end_unix_ns = header.unix_ns(end_ns);
  profile_.duration_ns = elapsed_ns(header.start_ns, end_ns);
  profile_.lost += timeline_->lost();
  profile_.owners = timeline_->owners();
}

}  // namespace waitscope
