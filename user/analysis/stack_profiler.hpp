#pragma once

#include "model/reason_events.hpp"
#include "model/stack_profile.hpp"
#include "timeline/observer.hpp"

namespace waitscope {

/// Adds up a timeline's time off the CPU, and its samples of running code, by thread, state and stack.
class StackProfiler final : public TimelineObserver {
 public:
  explicit StackProfiler(const StackFilter& filter = {}) { profile_.filter = filter; }

  void on_begin(const Timeline& timeline) override;
  void on_event(const Event& event) override;
  void on_span(const Task& task, const Span& span) override { add(task, span.state, span.stack, span.ns()); }
  void on_end(std::uint64_t end_ns) override;

  /// Whole once the stream has ended.
  const StackProfile& profile() const { return profile_; }
  StackProfile take_profile() { return std::move(profile_); }

 private:
  void add(const Task& task, thread_state state, const Stack* stack, std::uint64_t ns);

  const Timeline* timeline_ = nullptr;
  StackProfile profile_;
  ReasonDecoder decoder_;
};

}  // namespace waitscope
