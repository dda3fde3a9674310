#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "analysis/aggregator.hpp"
#include "analysis/field_summaries.hpp"
#include "analysis/idle_overlap.hpp"
#include "analysis/timeline_explainer.hpp"
#include "analysis/waker_chains.hpp"
#include "model/function_events.hpp"
#include "model/report.hpp"

namespace waitscope {

/// Gathers a report in one pass over a timeline.
class Reporter : private TimelineObserver {
 public:
  /// Adds its observers to the timeline, which has not begun. It keeps this many of the worst waits, and of calls.
  Reporter(Timeline& timeline, std::size_t worst_count);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  /// Once, after the stream has ended. The name, the format and the offset are left to the caller.
  RecordingReport report();

 private:
  /// Heaviest first; of equals, the earliest.
  template <typename Span>
  using Ranking = std::multimap<std::uint64_t, Span, std::greater<>>;

  void on_begin(const Timeline& timeline) override;
  void on_event(const Event& event) override;
  void on_change(const ThreadState& thread, const Span& ended) override;
  void on_task_gone(const Task& task) override;
  void on_wait(const Wait& wait) override;
  void on_call(const Call& call) override;
  /// Calls `make_span` only if the span is among the worst.
  void rank(auto& ranking, std::uint64_t ns, const auto& make_span);

  const Timeline& timeline_;
  std::size_t worst_count_;
  // Each is grouped from the start, so that a crowd of processes fills no table of names.
  Aggregator programs_{{.by = grouping_for_explainer()}};
  Aggregator processes_{{}};
  Aggregator threads_{{.by = {{GroupKey::comm}}}};
  Aggregator calls_{{.kind = &call_table, .by = {{GroupKey::syscall}}}};
  Aggregator functions_{{.kind = &function_table, .by = {{GroupKey::function}}}};
  TimelineExplainer explainer_;
  IdleOverlap idle_;
  Ranking<SlowSpan> worst_waits_;
  Ranking<WorstCall> worst_calls_;
  Ranking<SlowSpan> slowest_functions_;
  FunctionDecoder function_decoder_;
  FieldSummaries function_fields_;
  std::optional<WakerChains> chains_;  // only for a recording with stacks
};

}  // namespace waitscope
