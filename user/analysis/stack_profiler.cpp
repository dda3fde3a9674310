#include "analysis/stack_profiler.hpp"

#include "timeline/timeline.hpp"

namespace waitscope {

void StackProfiler::add(const Task& task, thread_state state, const Stack* stack, std::uint64_t ns) {
  const Facts& facts = timeline_->header().facts;
  if (profile_.filter.admits(state, ns) && !facts.has_only_profile()) profile_.add(&task, state, stack, ns);
}

void StackProfiler::on_begin(const Timeline& timeline) {
  timeline_ = &timeline;
  const Facts& facts = timeline.header().facts;
  if (facts.has_only_profile() && profile_.filter.is_default) profile_.filter.states.fill(true);
}

void StackProfiler::on_event(const Event& event) {
  const Facts& facts = timeline_->header().facts;
  const ReasonSpan* span = profile_.filter.has_samples() || facts.is_profile() ? decoder_.decode(event) : nullptr;
  if (span == nullptr || span->form != ReasonSpan::Form::sample || event.task == no_task) return;
  const Task& task = timeline_->task(event.task);
  if (!task.in_scope || (span->cpu != no_cpu && !timeline_->has_cpu(span->cpu))) return;
  if (!facts.is_profile()) return profile_.add(&task, STATE_RUNNING, span->stack.get(), span->ns);
  if (profile_.filter.states.at(span->state))
    profile_.add(&task, span->state, span->stack.get(), facts.counted_samples ? span->count : span->ns, span->count);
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
  profile_.facts.counted_samples &= profile_.filter.has_samples();
  if (profile_.filter.states[STATE_UNKNOWN]) {
    profile_.filter.states = {};
    for (const StackRow& row : profile_.rows) profile_.filter.states.at(row.state) = true;
  }
  profile_.end_unix_ns = header.unix_ns(end_ns);
  profile_.duration_ns = elapsed_ns(header.start_ns, end_ns);
  profile_.lost += timeline_->lost();
  profile_.owners = timeline_->owners();
}

}  // namespace waitscope
