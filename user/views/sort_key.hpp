#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "model/snapshot.hpp"

namespace waitscope {

enum class SortKey : std::uint8_t {
  standard,  // `total` for waits, `busy` for calls
  total,
  busy,
  count,
  errors,
  mean,
  p50,
  p90,
  p99,
  p999,
  max,
  running,
  waiting,
  blocked,
  asleep,
  throttled,
  name,
};

/// Throws a UsageError that lists the keys which this kind of row has.
SortKey parse_sort_key(std::string_view text, const TableKind* kind);
/// For help texts.
std::vector<std::string_view> sort_key_names(const TableKind* kind);
std::string_view sort_key_name(SortKey key, const TableKind* kind);

using KeyedRow = std::map<RowKey, Row>::value_type;

/// Largest first, but names ascend. Ties keep the order of their keys.
std::vector<const KeyedRow*> sorted_rows(const Snapshot& snapshot, SortKey key);

}  // namespace waitscope
