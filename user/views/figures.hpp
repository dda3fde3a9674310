#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/reasons.hpp"
#include "model/snapshot.hpp"

// What every view shows of a row, with null wherever the source's facts cannot support a figure.

namespace waitscope {

using Figure = std::optional<std::uint64_t>;

struct NamedFigure {
  std::string_view name;
  Figure value;
};

/// Null for a log that has neither timestamps nor durations.
Figure duration_figure(const Snapshot& snapshot);

/// What holds for a row of functions: each call brings its own states, and a lone USDT probe has no time at all.
Facts facts_of_calls(const Row& row, Facts facts);
/// The facts by which a row's figures are shown.
Facts facts_of_row(const Row& row, const TableKind* kind, const Facts& facts);

/// In the order of thread_state.
std::array<NamedFigure, STATE_COUNT> state_figures(const StateTimes& time_ns, const Facts& facts);
/// In the order of wait_cause.
std::array<NamedFigure, CAUSE_COUNT> cause_figures(const CauseTimes& cause_ns, const Facts& facts);
/// In the order of Reason.
std::array<NamedFigure, REASON_COUNT> reason_figures(const ReasonTimes& reasons_ns, const Facts& facts);
/// From `count` to the percentiles; calls also have `min_ns`, and the counts of their other outcomes.
std::vector<NamedFigure> scalar_figures(const Row& row, const TableKind* kind, const Facts& facts);

/// The time in calls that was not sleep. Where the states are not known, all of it.
std::uint64_t busy_or_total_ns(const Row& row, const Facts& facts);

struct KeyField {
  std::string_view name;
  std::variant<std::monostate, std::int64_t, std::string> value;  // text is raw
};

/// The fields that a grouping calls for.
std::vector<KeyField> key_fields(const RowKey& key, const Grouping& by);

/// A slow span as a row of one.
Row row_of(const SlowSpan& span);
RowKey key_of(const SlowSpan& span, const Grouping& by);

}  // namespace waitscope
