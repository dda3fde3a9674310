#include "views/figures.hpp"

#include <type_traits>

#include "model/function_rows.hpp"

namespace waitscope {
namespace {

Figure figure_if(bool known, Figure value) { return known ? value : std::nullopt; }

template <typename Value>
KeyField key_field(std::string_view name, const std::optional<Value>& value) {
  if (!value) return {name, {}};
  if constexpr (std::is_integral_v<Value>) {
    return {name, std::int64_t{*value}};
  } else {
    return {name, *value};
  }
}

}  // namespace

Figure duration_figure(const Snapshot& snapshot) {
  return figure_if(snapshot.facts.times || snapshot.duration_ns > 0, snapshot.duration_ns);
}

Facts facts_of_calls(const Row& row, Facts facts) {
  facts.switches = facts.wakeups = true;
  facts.times = row.instants == 0 || timed_calls_of(row) > 0;
  return facts;
}

Facts facts_of_row(const Row& row, const TableKind* kind, const Facts& facts) {
  return kind->has_functions ? facts_of_calls(row, facts) : facts;
}

std::array<NamedFigure, STATE_COUNT> state_figures(const StateTimes& time_ns, const Facts& facts) {
  std::array<NamedFigure, STATE_COUNT> figures;
  for (std::size_t state = 0; state < figures.size(); ++state) {
    figures[state] = {state_names[state], figure_if(facts.switches && facts.times, time_ns[state])};
  }
  if (!facts.sees_sleeps()) figures[STATE_BLOCKED].value = figures[STATE_ASLEEP].value = std::nullopt;
  return figures;
}

std::array<NamedFigure, CAUSE_COUNT> cause_figures(const CauseTimes& cause_ns, const Facts& facts) {
  std::array<NamedFigure, CAUSE_COUNT> figures;
  for (std::size_t cause = 0; cause < figures.size(); ++cause) {
    const CauseEntry& entry = cause_table[cause];
    figures[cause] = {entry.key, figure_if(entry.needs == nullptr || facts.*entry.needs, cause_ns[cause])};
  }
  return figures;
}

std::array<NamedFigure, REASON_COUNT> reason_figures(const ReasonTimes& reasons_ns, const Facts& facts) {
  std::array<NamedFigure, REASON_COUNT> figures;
  for (std::size_t reason = 0; reason < figures.size(); ++reason) {
    // Time that a source did tell is never hidden, so that the figures add up.
    const bool is_known = reason_table[reason].is_told_by(facts) || reasons_ns[reason] > 0;
    figures[reason] = {reason_table[reason].key, figure_if(is_known, reasons_ns[reason])};
  }
  return figures;
}

std::vector<NamedFigure> scalar_figures(const Row& row, const TableKind* kind, const Facts& facts) {
  const Histogram& histogram = row.histogram;
  std::vector<NamedFigure> figures = {{"count", histogram.count()}};
  const auto add_time = [&](std::string_view name, Figure ns) {
    // Beside calls with a length, those without one would distort all but these two.
    const bool holds = row.instants == 0 || name == "sum_ns" || name == "max_ns";
    figures.push_back({name, figure_if(facts_of_row(row, kind, facts).times && holds, ns)});
  };
  add_time("sum_ns", histogram.sum_ns());
  add_time("mean_ns", histogram.mean_ns());
  if (!kind->has_causes) add_time("min_ns", histogram.min_ns());
  add_time("max_ns", histogram.max_ns());
  add_time("p50_ns", histogram.percentile_ns(500));
  add_time("p90_ns", histogram.percentile_ns(900));
  add_time("p99_ns", histogram.percentile_ns(990));
  add_time("p999_ns", histogram.percentile_ns(999));
  if (kind->has_calls) {
    figures.push_back({"errors", row.errors});
    figures.push_back({"restarts", row.restarts});
  }
  if (kind->has_functions) {
    figures.push_back({"never_returned", row.never_returned});
    figures.push_back({"untimed", row.untimed});
    figures.push_back({"instants", row.instants});
  }
  return figures;
}

std::uint64_t busy_or_total_ns(const Row& row, const Facts& facts) {
  return facts.sees_sleeps() ? row.busy_ns() : row.histogram.sum_ns();
}

std::vector<KeyField> key_fields(const RowKey& key, const Grouping& by) {
  std::vector<KeyField> fields;
  if (by.has_pid()) fields.push_back(key_field("pid", key.pid));
  if (by.has_tid()) fields.push_back(key_field("tid", key.tid));
  if (by.has_comm()) fields.push_back(key_field("comm", key.comm));
  if (by.has(GroupKey::cgroup)) fields.push_back(key_field("cgroup", key.cgroup));
  if (by.has(GroupKey::cpu)) fields.push_back(key_field("cpu", key.cpu));
  if (by.has(GroupKey::syscall)) {
    KeyField name{"syscall", {}};
    KeyField abi{"abi", {}};
    if (key.syscall) {
      name.value = syscall_name(*key.syscall);
      abi.value = std::string(abi_name(key.syscall->abi));
    }
    fields.push_back(name);
    fields.push_back(abi);
  }
  if (by.has(GroupKey::function)) fields.push_back(key_field("function", key.function));
  return fields;
}

Row row_of(const SlowSpan& span) {
  Row row;
  row.histogram.add(span.ns);
  if (span.function) {
    row.time_ns = span.function->time_ns;
    row.reasons_ns.assign(span.function->reasons_ns.begin(), span.function->reasons_ns.end());
    return row;
  }
  if (span.kind->has_calls) {
    row.time_ns = span.time_ns;
    row.add_error_code(span.error_code, 1);
    return row;
  }
  row.time_ns[STATE_WAITING] = span.ns;
  row.cause_ns = span.cause_ns;
  for (const Culprit& culprit : span.culprits) row.add_culprit(culprit);
  if (span.throttled_by) row.add_limit({*span.throttled_by, span.cause_ns[CAUSE_THROTTLED]});
  return row;
}

RowKey key_of(const SlowSpan& span, const Grouping& by) {
  if (span.function) return function_row_key(by, span.task, span.cpu, *span.function);
  return make_key(by, span.task, span.cpu, span.kind->has_calls ? std::optional(span.call) : std::nullopt);
}

}  // namespace waitscope
