#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "bpf/rules/thread_clock.h"
#include "model/facts.hpp"
#include "model/loss.hpp"
#include "model/owner_table.hpp"
#include "model/row.hpp"
#include "model/scope.hpp"
#include "model/stack.hpp"
#include "model/unnamed_code.hpp"

namespace waitscope {

/// Which spans off the CPU count, and whether samples of running code do.
struct StackFilter {
  std::array<bool, STATE_COUNT> states{false, true, true, true, false};  // by thread_state
  std::uint64_t slower_ns = 0;                                           // only spans that are longer
  bool is_default = true;  // no states were named, so all of another tool's profile counts

  bool admits(thread_state state, std::uint64_t ns) const {
    return state != STATE_RUNNING && states.at(state) && ns > slower_ns;
  }
  bool has_spans() const { return states[STATE_WAITING] || states[STATE_BLOCKED] || states[STATE_ASLEEP]; }
  bool has_samples() const { return states[STATE_RUNNING]; }
};

/// The time that one thread spent in one state under one stack.
struct StackRow {
  const RowKey* thread = nullptr;  // its tid, pid, name and cgroup; or the overflow key, which may keep the name
  thread_state state = STATE_ASLEEP;
  StackRef stack;  // null if unknown
  // A set finds a row by the members above.
  mutable std::uint64_t ns = 0;     // with Facts::counted_samples, the count
  mutable std::uint64_t count = 0;  // of spans, or of samples; 0 if unknown
};

/// Rows in no order, whose stacks are all of one table.
class StackRows {
 public:
  StackRows() = default;
  StackRows(StackRows&&) = default;
  StackRows& operator=(StackRows&&) = default;

  void add(const RowKey& thread, thread_state state, const Stack* stack, std::uint64_t ns, std::uint64_t count);
  auto begin() const { return rows_.begin(); }
  auto end() const { return rows_.end(); }
  std::size_t size() const { return rows_.size(); }
  bool empty() const { return rows_.empty(); }

  /// Rows whose stacks become equal are merged.
  void rename(const Renaming& renaming);

  /// The memory that the rows take, with their threads and stacks.
  std::size_t bytes() const;
  /// Merges the lightest rows, which keeps all their time. Returns how many spans lost their stack.
  std::uint64_t shrink_to(std::size_t max_bytes);

 private:
  /// The hash of a row, and whether two are the same.
  struct Place {
    std::size_t operator()(const StackRow& row) const noexcept;
    bool operator()(const StackRow& one, const StackRow& other) const noexcept;
  };

  /// Takes one detail from each of the lightest rows: its stack if that is light too, or else its ids, or its name.
  std::uint64_t blur_lightest();

  StackTable stacks_;
  std::set<RowKey> threads_;
  std::unordered_set<StackRow, Place, Place> rows_;
};

/// Time by call stack, over a whole run. Spans under way at its start or end count for the part within.
struct StackProfile {
  Scope scope;
  Facts facts;
  StackFilter filter;
  std::optional<std::int64_t> end_unix_ns;
  std::uint64_t duration_ns = 0;
  Losses lost;
  OwnerTable owners;
  StackRows rows;
  std::size_t max_bytes = std::size_t{56} << 20U;             // of the rows
  std::optional<std::vector<std::string>> live_naming_notes;  // which know more than the rows do

  /// A null task stands for threads that a full table could not tell apart.
  void add(const Task* task, thread_state state, const Stack* stack, std::uint64_t ns, std::uint64_t count = 1);
  void add(const RowKey& thread, thread_state state, const Stack* stack, std::uint64_t ns, std::uint64_t count);
  std::uint64_t total_ns() const;
  /// What would name the frames that have no names.
  std::vector<std::string> naming_notes(const Hindsight& hindsight = {}) const;
};

}  // namespace waitscope
