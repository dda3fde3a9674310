#include "timeline/tally.hpp"

#include <algorithm>
#include <utility>

namespace waitscope {
namespace {

void add_open_times(Snapshot& snapshot, const std::map<RowKey, StateTimes>& open) {
  for (const auto& [key, times] : open) {
    StateTimes& sum = snapshot.row(key).time_ns;
    for (std::size_t state = 0; state < sum.size(); ++state) sum[state] += times[state];
  }
}

/// Most threads of a machine sleep throughout. They get a row only if they were asked for.
void drop_quiet_rows(Snapshot& snapshot) {
  const bool keeps_sleepers = snapshot.scope.names_tasks();
  std::erase_if(snapshot.rows, [&](const auto& entry) {
    const Row& row = entry.second;
    return row.histogram.count() + row.never_returned + row.untimed == 0 && row.busy_ns() == 0 &&
           (!keeps_sleepers || row.time_ns == StateTimes{});
  });
}

}  // namespace

std::optional<std::uint64_t> Tally::add_open(const Task& task, std::uint32_t cpu, const thread_clock& clock,
                                             std::uint64_t end_ns) {
  const std::uint64_t ns = elapsed_ns(clock.since_ns, end_ns);
  StateTimes& times = open_[make_key(current_.by, task, cpu)];
  times.at(clock.state) += ns;
  times.at(clock.slept_state) += clock.slept_ns;
  return clock.state == STATE_WAITING ? std::optional(ns) : std::nullopt;
}

bool Tally::wants(const CutCall& cut) const {
  const Scope& scope = current_.scope;
  // Without a name it may be a kernel thread, or in a call that the scope leaves out.
  if (!cut.call) return scope.names_tasks() && scope.syscalls.empty();
  // Most threads of a machine have been asleep in a call for long. As with rows, they count only if asked for.
  return scope.has_syscall(*cut.call) && (!cut.is_inherited || cut.blocked_ns > 0 || scope.names_tasks());
}

CutCall Tally::add_open_call(CutCall so_far, const thread_clock& clock, std::uint64_t end_ns) {
  const auto add_time = [&](std::uint8_t state, std::uint64_t ns) {
    if (state == STATE_BLOCKED) so_far.blocked_ns += ns;
    if (state == STATE_ASLEEP) so_far.asleep_ns += ns;
  };
  add_time(clock.state, elapsed_ns(clock.since_ns, end_ns));
  add_time(clock.slept_state, clock.slept_ns);
  so_far.ns = std::max(so_far.ns, so_far.blocked_ns + so_far.asleep_ns);
  so_far.is_asleep = clock.state == STATE_ASLEEP || clock.state == STATE_UNKNOWN;
  if (so_far.ns > 0 && wants(so_far)) current_.open_calls.add(so_far);
  return so_far;
}

void Tally::add_inherited_call(const CutCall& ended) {
  if (wants(ended)) current_.inherited_calls.add(ended);
}

Snapshot Tally::end_interval(std::uint64_t duration_ns, std::optional<std::int64_t> end_unix_ns) {
  current_.trim();
  Snapshot interval = std::exchange(current_, current_.blank());
  interval.duration_ns = duration_ns;
  interval.end_unix_ns = end_unix_ns;
  if (!endless_) closed_.append(interval);

  add_open_times(interval, open_);
  for (const auto& [key, times] : borrowed_) {
    auto row = interval.rows.find(key);
    if (row == interval.rows.end()) row = interval.rows.find({.overflow = true});
    if (row == interval.rows.end()) continue;
    StateTimes& sum = row->second.time_ns;
    for (std::size_t state = 0; state < sum.size(); ++state) sum[state] -= std::min(sum[state], times[state]);
  }
  borrowed_ = std::exchange(open_, {});
  if (!endless_) drop_quiet_rows(interval);
  return interval;
}

Snapshot Tally::total() const {
  Snapshot total = closed_;
  total.final = true;
  add_open_times(total, borrowed_);
  drop_quiet_rows(total);
  return total;
}

}  // namespace waitscope
