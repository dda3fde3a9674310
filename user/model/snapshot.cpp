#include "model/snapshot.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <span>

namespace waitscope {
namespace {

using RowMeasure = std::uint64_t (*)(const Row&);

/// A row that is among the heaviest by any of these is kept too, however little it was busy.
constexpr auto other_measures = std::to_array<RowMeasure>({
    [](const Row& row) { return row.time_ns[STATE_WAITING]; },
    [](const Row& row) { return row.time_ns[STATE_BLOCKED]; },
    [](const Row& row) { return row.time_ns[STATE_ASLEEP]; },
    [](const Row& row) { return row.histogram.max_ns().value_or(0); },
    [](const Row& row) { return row.histogram.count(); },
    [](const Row& row) { return row.errors; },
});

}  // namespace

void Pending::add(PendingWait wait) {
  ++count;
  const auto younger = std::ranges::find_if(oldest, [&](const PendingWait& other) { return other.ns < wait.ns; });
  oldest.insert(younger, std::move(wait));
  if (oldest.size() > max_listed) oldest.pop_back();
}

Row& Snapshot::row(const RowKey& key) {
  const auto [entry, is_new] = rows.try_emplace(key);
  if (is_new && !key.overflow) entry->second.partial = folded.may_hold(key);
  return entry->second;
}

void Snapshot::trim() {
  if (!is_crowded()) return;
  Row& overflow = rows[{.overflow = true}];
  std::vector<decltype(rows)::iterator> entries;
  for (auto entry = rows.begin(); entry != rows.end(); ++entry) {
    if (!entry->first.overflow) entries.push_back(entry);
  }
  std::span rest(entries);
  const auto spare = [&](std::size_t count, RowMeasure measure) {
    std::ranges::nth_element(rest, rest.begin() + static_cast<std::ptrdiff_t>(count), std::greater{},
                             [&](const auto& entry) { return measure(entry->second); });
    rest = rest.subspan(count);
  };
  spare(max_rows / 2, [](const Row& row) { return row.busy_ns(); });
  for (const RowMeasure measure : other_measures) spare(max_rows / 4 / other_measures.size(), measure);
  for (const auto& entry : rest) {
    overflow += entry->second;
    folded.add(entry->first);
    rows.erase(entry);
  }
  overflow.partial = false;
}

void Snapshot::mark_partial(const KeySketch& keys) {
  if (keys.empty()) return;
  for (auto& [key, own_row] : rows) own_row.partial |= !key.overflow && keys.may_hold(key);
  folded += keys;
}

Row Snapshot::total() const {
  Row sum;
  for (const auto& [key, row] : rows) sum += row;
  return sum;
}

void Snapshot::append(const Snapshot& later) {
  for (const auto& [key, later_row] : later.rows) row(key) += later_row;
  mark_partial(later.folded);
  trim();
  end_unix_ns = later.end_unix_ns;
  duration_ns += later.duration_ns;
  lost += later.lost;
  outside_children = later.outside_children;
  owners = later.owners;
  pending = later.pending;
  open_calls = later.open_calls;
  inherited_calls += later.inherited_calls;
  for (const PendingWait& wait : later.inherited.oldest) inherited.add(wait);
}

Snapshot Snapshot::blank() const {
  return {
      .kind = kind, .by = by, .scope = scope, .facts = facts, .cpu_count = cpu_count, .asked = asked, .owners = owners};
}

void SlowSpan::find_owners(const OwnerTable& all) {
  owners.copy_line(all, task.cgroup);
  for (const Culprit& culprit : culprits) owners.copy_line(all, culprit.cgroup.value_or(""));
  if (throttled_by) owners.copy_line(all, throttled_by->cgroup);
}

}  // namespace waitscope
