#include "cli/commands/recorded_tables.hpp"

#include <algorithm>

#include "analysis/aggregator.hpp"
#include "analysis/slow_call_explainer.hpp"
#include "base/nearest.hpp"
#include "cli/outputs/table_outputs.hpp"
#include "cli/run/diagnostics.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {
namespace {

/// Tells the outputs what a live run would. It must see each step of the timeline before the aggregator does.
class TableFeed : public TimelineObserver {
 public:
  TableFeed(const TableKind* kind, const TableOptions& tables) : kind_(kind), by_(tables.by), outputs_(tables) {}

  void on_begin(const Timeline& timeline) override {
    outputs_.begin({.kind = kind_, .by = by_, .scope = timeline.header().scope, .facts = timeline.header().facts});
  }
  void on_end(std::uint64_t /*end_ns*/) override { has_ended_ = true; }

  void interval(const Snapshot& snapshot) {
    if (has_ended_) {
      outputs_.last_interval(snapshot, false);
    } else {
      outputs_.interval(snapshot);
    }
    outputs_.throw_if_all_failed();
  }

  void slow_span(const SlowSpan& span) {
    outputs_.slow_span(span);
    outputs_.throw_if_all_failed();
  }

  void finish(Snapshot totals) {
    totals.final = true;
    outputs_.finish(totals, false);
  }

 private:
  const TableKind* kind_;
  Grouping by_;
  TableOutputs outputs_;
  bool has_ended_ = false;
};

}  // namespace

void run_recorded_tables(const TableKind* kind, const TableOptions& tables, const RecordingInput& input,
                         Supervisor& supervisor) {
  TableFeed feed(kind, tables);
  // A long gap between two events makes any number of intervals, with no read between them.
  const auto on_interval = [&](const Snapshot& snapshot) {
    supervisor.throw_if_interrupted();
    feed.interval(snapshot);
  };
  CallPicker picker(tables.functions.query);
  Aggregator aggregator({.kind = kind,
                         .by = tables.by,
                         .interval_ns = tables.interval ? static_cast<std::uint64_t>(tables.interval->count()) : 0,
                         .on_interval = on_interval,
                         .slower_ns = tables.slower_ns,
                         .on_slow = [&](const SlowSpan& span) { feed.slow_span(span); },
                         .picker = &picker});
  Timeline timeline(input.scope);
  timeline.add_observer(feed);
  const auto on_slow_function = [&](SlowSpan span) {
    const FunctionCall* call = picker.pick(span.function.value());
    if (call == nullptr) return;
    span.function->fields = call->fields;
    feed.slow_span(span);
  };
  std::optional<SlowCallExplainer> explainer;
  if (kind->has_functions && tables.slower_ns) {
    timeline.add_observer(explainer.emplace(*tables.slower_ns, on_slow_function), true);
  }
  timeline.add_observer(aggregator, kind->has_causes);

  const bool prints_meanwhile = (tables.interval || tables.slower_ns) &&
                                std::ranges::count(tables.destinations, "-", &TableDestination::path) > 0;
  const RecordingNeeds needs{
      .switches = kind->has_causes,
      .calls = kind->has_calls,
      .functions = kind->has_functions,
      .durations = tables.slower_ns.has_value(),
      .frames = explainer.has_value(),
      .late_reasons = explainer.has_value(),
      .blind_spot_note = std::ranges::count(tables.destinations, TableFormat::text, &TableDestination::format) == 0};
  play_recording(input, needs, timeline, supervisor, prints_meanwhile ? Progress::hidden : Progress::shown);
  picker.require_matches();
  if (tables.view.field_labels.empty() && !explainer && !picker.labels().empty()) {
    print_notes({"for a row per value, add --field with " + join_alternatives(picker.labels())});
  }
  feed.finish(aggregator.total());
}

}  // namespace waitscope
