#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "analysis/call_picker.hpp"
#include "model/snapshot.hpp"
#include "timeline/observer.hpp"

namespace waitscope {

struct AggregatorOptions {
  const TableKind* kind = &wait_table;
  Grouping by;
  std::uint64_t interval_ns = 0;  // 0 for none
  std::function<void(const Snapshot&)> on_interval;
  std::optional<std::uint64_t> slower_ns;
  std::function<void(const SlowSpan&)> on_slow;  // not for functions: see SlowCallExplainer
  CallPicker* picker = nullptr;                  // for functions; null takes every call
};

/// Copies that outlive the call which passed the span.
SlowSpan slow_span_of(const Wait& wait, const Timeline& timeline);
SlowSpan slow_span_of(const Call& call, const Timeline& timeline);

/// Makes of a timeline the snapshots that the probes make in the kernel. For waits, add it with `wants_causes`.
class Aggregator : public TimelineObserver {
 public:
  explicit Aggregator(AggregatorOptions options);
  ~Aggregator() override;

  /// For a grouping that depends on the stream's facts: call it before the stream begins for this observer.
  void group_by(Grouping by) { options_.by = std::move(by); }

  void on_begin(const Timeline& timeline) override;
  void on_alarm(std::uint64_t time_ns) override;
  void on_event(const Event& event) override;
  void on_span(const Task& task, const Span& span) override;
  void on_wait(const Wait& wait) override;
  void on_inherited_wait(const Wait& wait) override;
  void on_call(const Call& call) override;
  void on_inherited_call(const CutCall& call) override;
  void on_end(std::uint64_t end_ns) override;

  /// The whole stream, once it has ended.
  const Snapshot& total() const;

 private:
  class State;
  AggregatorOptions options_;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope
