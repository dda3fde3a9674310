#pragma once

#include "analysis/call_picker.hpp"
#include "analysis/explainer.hpp"
#include "analysis/recorded_reasons.hpp"
#include "model/function_events.hpp"

namespace waitscope {

/// Feeds an Explainer from a timeline, live or replayed.
class TimelineExplainer : private TimelineObserver {
 public:
  enum class Streams : std::uint8_t { any, with_reasons };

  /// Adds its observers to the timeline, which has not begun. A stream that it is not for costs next to nothing.
  TimelineExplainer(Timeline& timeline, ExplainerOptions options, Streams streams = Streams::any)
      : timeline_(timeline),
        streams_(streams),
        wants_calls_(!options.inside.targets.empty()),
        explainer_(std::move(options)) {
    timeline.add_observer(*this);
  }
  TimelineExplainer(const TimelineExplainer&) = delete;
  TimelineExplainer& operator=(const TimelineExplainer&) = delete;

  /// For a recording, whose calls no probes have picked. It outlives the stream.
  void pick_calls_with(CallPicker& picker) { picker_ = &picker; }

  /// Judges the time that `waits` covers: the whole stream, or each interval in turn.
  Explanation explain(const Snapshot& waits) {
    judged_ns_ += waits.duration_ns;
    return explainer_.explain(end_ns_.value_or(judged_ns_), waits);
  }

 private:
  void on_begin(const Timeline& timeline) override {
    if (streams_ == Streams::any || timeline.header().facts.reasons) timeline_.add_observer(reasons_, true);
    judged_ns_ = timeline.header().start_ns;
    explainer_.begin(judged_ns_, timeline.header().scope.narrowed_by(timeline.narrower()), timeline.header().incident);
  }
  void on_event(const Event& event) override {
    const FunctionCall* call = wants_calls_ ? decoder_.decode(event) : nullptr;
    if (call == nullptr) return;
    const Task& task = timeline_.caller(event);
    if (picker_ != nullptr && task.in_scope) call = picker_->pick(*call);
    if (call != nullptr && task.in_scope) explainer_.add(task, *call, event.time_ns);
  }
  void on_earlier_function_call(const Event& event) override { on_event(event); }
  void on_end(std::uint64_t end_ns) override { end_ns_ = end_ns; }

  Timeline& timeline_;
  Streams streams_;
  bool wants_calls_;
  FunctionDecoder decoder_;
  CallPicker* picker_ = nullptr;
  Explainer explainer_;
  RecordedReasons reasons_{[this](const Task& task, const ReasonSpan& span) { explainer_.add(task, span); }};
  std::uint64_t judged_ns_ = 0;
  std::optional<std::uint64_t> end_ns_;
};

}  // namespace waitscope
