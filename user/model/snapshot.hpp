#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "abi/call_detail.hpp"
#include "model/chain.hpp"
#include "model/cut_calls.hpp"
#include "model/facts.hpp"
#include "model/function_query.hpp"
#include "model/key_sketch.hpp"
#include "model/loss.hpp"
#include "model/owner_table.hpp"
#include "model/row.hpp"
#include "model/scope.hpp"
#include "model/stack.hpp"
#include "model/table_kind.hpp"

namespace waitscope {

/// A thread that is still waiting.
struct PendingWait {
  Task task;
  std::uint32_t cpu = 0;
  std::uint64_t ns = 0;           // so far; since tracing began, if the wait is older
  std::optional<Culprit> holder;  // see main_holder
  std::optional<bool> throttled;  // whether its queue is out of quota now
};

struct Pending {
  static constexpr std::size_t max_listed = 8;

  std::uint64_t count = 0;
  std::vector<PendingWait> oldest;  // oldest first

  void add(PendingWait wait);
};

/// Rows of aggregates over one interval, or over a whole run.
struct Snapshot {
  /// Past this many rows, `trim` folds the lightest quarter into the overflow row.
  static constexpr std::size_t max_rows = 1U << 17U;

  const TableKind* kind = &wait_table;
  Grouping by;
  Scope scope;
  Facts facts;
  std::uint32_t cpu_count = 0;  // of the machine, or 0 if unknown
  FunctionQuery asked;          // of a table of functions

  bool final = false;
  std::optional<std::int64_t> end_unix_ns;
  std::uint64_t duration_ns = 0;
  Losses lost;
  std::uint64_t outside_children = 0;  // of the scope's `pids`, from the start of the run
  Pending pending;                     // at its end; only for waits
  Pending inherited;         // waits that were under way as tracing began, and have ended; only a recording lists them
  CutCalls open_calls;       // at its end; only for calls
  CutCalls inherited_calls;  // calls that were under way as tracing began, and have returned
  std::map<RowKey, Row> rows;
  KeySketch folded;   // the keys that have a share in the overflow row
  OwnerTable owners;  // as far as they are known at its end, whether a row has their cgroups or not

  /// Finds or adds the row. References stay valid up to a `trim` or an `append`.
  Row& row(const RowKey& key);
  bool is_crowded() const { return rows.size() > max_rows; }
  /// Whoever adds rows calls this now and then. If it is crowded, the rows that matter least make room.
  void trim();
  /// These keys have a share in the overflow row, whether they have a row of their own yet or not.
  void mark_partial(const KeySketch& keys);
  /// All rows in one.
  Row total() const;
  /// Extends this snapshot by the one that follows it.
  void append(const Snapshot& later);
  /// The same settings and owners, with nothing counted.
  Snapshot blank() const;
};

/// One wait or call above `--slower`.
struct SlowSpan {
  const TableKind* kind = &wait_table;
  Task task;
  std::optional<std::uint32_t> cpu;
  std::uint64_t end_ns = 0;  // on the stream's clock
  std::optional<std::int64_t> end_unix_ns;
  std::uint64_t ns = 0;
  StackRef stack;  // where the thread was; null if unknown

  CauseTimes cause_ns{};  // a wait
  std::vector<Culprit> culprits;
  std::optional<Limit> throttled_by;

  Syscall call;  // a call
  std::optional<std::array<std::uint64_t, 6>> args;
  CallDetail detail;
  std::int64_t result = 0;
  std::uint32_t error_code = 0;  // an errno or restart code, or 0
  StateTimes time_ns{};

  std::optional<FunctionCall> function;  // a call of one
  Reason reason = Reason::running;       // that took most of it
  Obstacle on;
  Chain chain;

  OwnerTable owners;
  /// Takes from `all` those of the cgroups that it mentions.
  void find_owners(const OwnerTable& all);
};

}  // namespace waitscope
