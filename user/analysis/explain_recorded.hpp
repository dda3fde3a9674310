#pragma once

#include <functional>

#include "analysis/aggregator.hpp"
#include "analysis/timeline_explainer.hpp"

namespace waitscope {

/// What `why` says of a whole recording, which `play` gives to the timeline. That has not begun.
inline Explanation explain_recorded(Timeline& timeline, const ExplainerOptions& options,
                                    const std::function<void(EventSink&)>& play) {
  TimelineExplainer explainer(timeline, options);
  CallPicker picker(options.inside);
  explainer.pick_calls_with(picker);
  Aggregator aggregator({.by = grouping_for_explainer()});
  timeline.add_observer(aggregator, true);
  play(timeline);
  Snapshot waits = aggregator.total();
  waits.final = true;
  Explanation explanation = explainer.explain(waits);
  picker.require_sensible_conditions();
  if (explanation.calls && explanation.calls->empty()) picker.require_matches();
  return explanation;
}

}  // namespace waitscope
