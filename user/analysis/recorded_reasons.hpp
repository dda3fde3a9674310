#pragma once

#include <functional>
#include <unordered_map>

#include "model/reason_events.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {

/// Takes the reasons out of a stream that has them.
class RecordedReasons : public TimelineObserver {
 public:
  using Sink = std::function<void(const Task&, const ReasonSpan&)>;
  explicit RecordedReasons(Sink sink) : sink_(std::move(sink)) {}

  void on_begin(const Timeline& timeline) override { timeline_ = &timeline; }
  void on_event(const Event& event) override {
    if (const ReasonSpan* span = decoder_.decode(event)) {
      sink_(event.task == no_task ? nobody_ : timeline_->task(event.task), *span);
    }
  }

 private:
  Sink sink_;
  const Timeline* timeline_ = nullptr;
  ReasonDecoder decoder_;
  Task nobody_{.in_scope = false};
};

}  // namespace waitscope
