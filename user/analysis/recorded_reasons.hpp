#pragma once

#include <memory>

#include "analysis/inferred_reasons.hpp"
#include "model/reason_events.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {

/// Takes the reasons out of a stream that has them, and infers those of any other. It needs a timeline that works out
/// causes. By the end of its own `on_end` it has told everything.
class RecordedReasons : public TimelineObserver {
 public:
  using Sink = InferredReasons::Sink;
  explicit RecordedReasons(Sink sink) : sink_(std::move(sink)) {}

  void on_begin(const Timeline& timeline) override {
    timeline_ = &timeline;
    const Facts& facts = timeline.header().facts;
    if (!facts.reasons && facts.switches) inferred_ = std::make_unique<InferredReasons>(timeline, sink_);
  }
  void on_event(const Event& event) override {
    if (inferred_) return inferred_->event(event);
    if (const ReasonSpan* span = decoder_.decode(event)) {
      sink_(event.task == no_task ? nobody_ : timeline_->task(event.task), *span);
    }
  }
  void on_change(const ThreadState& thread, const Span& ended) override {
    if (inferred_) inferred_->change(thread, ended);
  }
  void on_any_wait(const Wait& wait) override {
    if (inferred_) inferred_->wait(wait);
  }
  void on_task_gone(const Task& task) override {
    if (inferred_) inferred_->forget(task);
  }
  void on_end(std::uint64_t end_ns) override {
    if (inferred_) inferred_->end(end_ns);
  }

 private:
  Sink sink_;
  const Timeline* timeline_ = nullptr;
  ReasonDecoder decoder_;
  Task nobody_{.in_scope = false};
  std::unique_ptr<InferredReasons> inferred_;
};

}  // namespace waitscope
