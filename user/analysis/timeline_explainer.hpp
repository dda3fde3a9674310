#pragma once

#include "analysis/explainer.hpp"
#include "analysis/recorded_reasons.hpp"

namespace waitscope {

/// Feeds an Explainer from a timeline, live or replayed.
class TimelineExplainer : private TimelineObserver {
 public:
  enum class Streams : std::uint8_t { any, with_reasons };

  /// Adds its observers to the timeline, which has not begun. A stream that it is not for costs next to nothing.
  TimelineExplainer(Timeline& timeline, ExplainerOptions options, Streams streams = Streams::any)
      : timeline_(timeline), streams_(streams), explainer_(std::move(options)) {
    timeline.add_observer(*this);
  }
  TimelineExplainer(const TimelineExplainer&) = delete;
  TimelineExplainer& operator=(const TimelineExplainer&) = delete;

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
  void on_end(std::uint64_t end_ns) override { end_ns_ = end_ns; }

  Timeline& timeline_;
  Streams streams_;
  Explainer explainer_;
  RecordedReasons reasons_{[this](const Task& task, const ReasonSpan& span) { explainer_.add(task, span); }};
  std::uint64_t judged_ns_ = 0;
  std::optional<std::uint64_t> end_ns_;
};

}  // namespace waitscope
