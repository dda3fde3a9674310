// All that `why` says. Names are raw bytes; findings are safe for a terminal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/chain.hpp"
#include "model/finding.hpp"
#include "model/loss.hpp"
#include "model/owner_table.hpp"
#include "model/row.hpp"
#include "model/scope.hpp"

namespace waitscope {

/// A row's stalls of one reason on one obstacle.
struct Stalls {
  Reason reason = Reason::unexplained;
  Obstacle on;
  Histogram histogram;
  StackRef stack;  // of the longest; null if unknown
  Chain chain;
  std::uint64_t under_way = 0;  // how many had not ended at the end
  bool is_deadlock = false;
};

struct ExplainedRow {
  RowKey key;
  StateTimes time_ns{};
  ReasonTimes reasons_ns{};    // adds up to the same
  std::vector<Stalls> stalls;  // heaviest first

  std::uint64_t stalled_ns() const {
    std::uint64_t ns = 0;
    for (const ReasonEntry& entry : reason_table) ns += is_stall(entry.reason) ? reasons_ns[index_of(entry.reason)] : 0;
    return ns;
  }
};

/// A part of the way from CMD's start to its end.
struct PathStep {
  std::string command;  // the command line, or else the program's name
  std::optional<std::int32_t> pid;
  Reason reason = Reason::running;
  Obstacle on;
  std::uint64_t start_ns = 0;  // from the start of the run
  std::uint64_t ns = 0;
  StackRef stack;
  Chain chain;  // of a stall
};

struct Explanation {
  Grouping by;
  Scope scope;
  Facts facts;  // a reason that these do not tell is null, see ReasonEntry::is_told_by
  std::optional<std::int64_t> end_unix_ns;
  std::uint64_t duration_ns = 0;
  Losses lost;
  Findings findings;
  std::vector<ExplainedRow> rows;       // most stalled first
  std::vector<PathStep> critical_path;  // in the order of time; only with CMD
  OwnerTable owners;
};

}  // namespace waitscope
