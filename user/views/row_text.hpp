#pragma once

#include <span>
#include <string>
#include <string_view>

#include "abi/call_text.hpp"
#include "model/snapshot.hpp"
#include "views/sort_key.hpp"
#include "views/text_layout.hpp"

// Rows as the text view and `top` both show them. All that is returned is safe for a terminal.

namespace waitscope {

/// The columns of a key, but for its function and fields, and a cell for each.
std::vector<TextColumn> key_columns(const Grouping& by);
std::vector<std::string> key_cells(const RowKey& key, const Grouping& by, const OwnerTable& owners);

/// Column titles, then a line for each of `rows`. With a cell of `reasons` for each, those are a last column.
TextLines row_table(const Snapshot& snapshot, std::span<const KeyedRow* const> rows, const Page& page,
                    std::span<const std::string> reasons = {});

/// A row's count, with a plus if the row is partial.
std::string count_cell(const Row& row);
bool has_partial_rows(std::span<const KeyedRow* const> rows);
inline constexpr std::string_view partial_note =
    "+ marks a partial row: a table was full, and some of its figures may be in (overflow)";

/// A row's key in a few words: "fdatasync redis-server 800".
std::string key_text(const RowKey& key, const Grouping& by, const OwnerTable& owners);

/// Longest first, without the parts that are zero or not known: "blocked 47 ms, running 1 ms".
std::string states_text(const StateTimes& time_ns, const Facts& facts);

/// Most frequent first: "ENOENT 4, EAGAIN 1, restarted 2".
std::string errors_text(const Row& row);

/// One share of a row's waiting time.
struct WaitPart {
  std::string name;    // a cause, or a culprit
  std::string detail;  // the culprit's cgroup, or the limit
  std::optional<std::int32_t> pid;
  std::uint64_t ns = 0;
  std::string home;  // " in shop/batch-0/gzip", for a culprit in a container
};

/// Causes, with culprits in place of `sibling` and `other`; longest first.
std::vector<WaitPart> wait_parts(const Row& row, const OwnerTable& owners);

/// The largest of those parts: "backup 40 ms, idle CPU 1 ms".
std::string wait_causes_text(const SlowSpan& wait);

/// It points into the span.
CallView call_of(const SlowSpan& span);

/// `fdatasync(7</data/appendonly.aof>) = 0`, or without the brackets if the arguments are unknown.
std::string slow_call_text(const SlowSpan& span);

}  // namespace waitscope
