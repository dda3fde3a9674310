#include "views/sort_key.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "views/figures.hpp"

namespace waitscope {
namespace {

/// In the order of SortKey.
constexpr auto sort_names =
    std::to_array<std::string_view>({"", "total", "busy", "count", "errors", "mean", "p50", "p90", "p99", "p999", "max",
                                     "running", "waiting", "blocked", "asleep", "throttled", "name"});
static_assert(sort_names.size() == static_cast<std::size_t>(SortKey::name) + 1);

bool sorts_kind(SortKey key, const TableKind* kind) {
  if (key == SortKey::errors) return kind->has_calls;
  if (key == SortKey::throttled) return kind->has_causes;
  return key != SortKey::standard;
}

SortKey resolve_sort_key(SortKey key, const TableKind* kind) {
  if (sorts_kind(key, kind)) return key;
  return parse_sort_key(kind->usual_sort, kind);
}

std::uint64_t sort_value(const Row& row, SortKey key, const Facts& facts) {
  const Histogram& histogram = row.histogram;
  if (!facts.times && key != SortKey::errors) return histogram.count();
  switch (key) {
    case SortKey::busy:
      return row.reasons_ns.empty() ? busy_or_total_ns(row, facts) : row.busy_ns();
    case SortKey::count:
      return histogram.count();
    case SortKey::errors:
      return row.errors;
    case SortKey::mean:
      return histogram.mean_ns().value_or(0);
    case SortKey::p50:
      return histogram.percentile_ns(500).value_or(0);
    case SortKey::p90:
      return histogram.percentile_ns(900).value_or(0);
    case SortKey::p99:
      return histogram.percentile_ns(990).value_or(0);
    case SortKey::p999:
      return histogram.percentile_ns(999).value_or(0);
    case SortKey::max:
      return histogram.max_ns().value_or(0);
    case SortKey::running:
      return row.time_ns[STATE_RUNNING];
    case SortKey::waiting:
      return row.time_ns[STATE_WAITING];
    case SortKey::blocked:
      return row.time_ns[STATE_BLOCKED];
    case SortKey::asleep:
      return row.time_ns[STATE_ASLEEP];
    case SortKey::throttled:
      return row.cause_ns[CAUSE_THROTTLED];
    default:
      return histogram.sum_ns();
  }
}

std::string sort_label(const RowKey& key) {
  return fmt::format("{}\n{}\n{}", key.syscall ? syscall_name(*key.syscall) : key.function.value_or(""),
                     key.comm.value_or(""), key.cgroup.value_or(""));
}

template <typename Rank, typename Order>
std::vector<const KeyedRow*> rank_rows(const Snapshot& snapshot, const Rank& rank, Order order) {
  using Ranked = std::pair<std::invoke_result_t<Rank, const KeyedRow&>, const KeyedRow*>;
  std::vector<Ranked> ranked;
  ranked.reserve(snapshot.rows.size());
  for (const KeyedRow& row : snapshot.rows) ranked.emplace_back(rank(row), &row);
  std::ranges::sort(ranked, [&](const Ranked& a, const Ranked& b) {
    return a.first != b.first ? order(a.first, b.first) : a.second->first < b.second->first;
  });
  std::vector<const KeyedRow*> rows;
  rows.reserve(ranked.size());
  for (const Ranked& entry : ranked) rows.push_back(entry.second);
  return rows;
}

}  // namespace

SortKey parse_sort_key(std::string_view text, const TableKind* kind) {
  // The column titles and JSON's spellings are what people will try first.
  if (text == "sum" || text == "waited") return SortKey::total;
  if (text == "waits" || text == "calls") return SortKey::count;
  const auto* const found = std::ranges::find(sort_names, text);
  if (found != sort_names.end()) {
    const auto key = static_cast<SortKey>(found - sort_names.begin());
    if (sorts_kind(key, kind)) return key;
  }
  throw UsageError(fmt::format("cannot sort {}s by '{}'", kind->noun, text),
                   fmt::format("use one of {}", fmt::join(sort_key_names(kind), ", ")));
}

std::vector<std::string_view> sort_key_names(const TableKind* kind) {
  std::vector<std::string_view> names;
  for (std::size_t key = 0; key < sort_names.size(); ++key) {
    if (sorts_kind(static_cast<SortKey>(key), kind)) names.push_back(sort_names[key]);
  }
  return names;
}

std::string_view sort_key_name(SortKey key, const TableKind* kind) {
  return sort_names[static_cast<std::size_t>(resolve_sort_key(key, kind))];
}

std::vector<const KeyedRow*> sorted_rows(const Snapshot& snapshot, SortKey key) {
  key = resolve_sort_key(key, snapshot.kind);
  if (key == SortKey::name) {
    return rank_rows(snapshot, [](const KeyedRow& row) { return sort_label(row.first); }, std::less{});
  }
  const auto rank = [&](const KeyedRow& row) {
    // Rows of functions without any time are still told apart by their counts.
    const Row& own = row.second;
    return std::pair(sort_value(own, key, snapshot.facts), own.instants + own.never_returned + own.untimed);
  };
  return rank_rows(snapshot, rank, std::greater{});
}

}  // namespace waitscope
