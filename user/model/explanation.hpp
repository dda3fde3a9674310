// All that `why` says. Names are raw bytes; findings are safe for a terminal.
#pragma once

#include <cstdint>
#include <numeric>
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
  bool is_of_calls = false;    // and then all but running is a stall

  std::uint64_t stalled_ns() const {
    std::uint64_t ns = 0;
    for (const ReasonEntry& entry : reason_table) {
      const bool is_lost = is_of_calls ? entry.reason != Reason::running : is_stall(entry.reason);
      ns += is_lost ? reasons_ns[index_of(entry.reason)] : 0;
    }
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

/// The time that a call spent for one reason, named by the obstacle that had most of it.
struct CallPart {
  Reason reason = Reason::running;
  Obstacle on;
  std::uint64_t ns = 0;
  StackRef stack;  // null if unknown
  Chain chain;
};

struct ExplainedCall {
  Task task;
  FunctionCall call;            // its times are from the start of the run
  std::vector<CallPart> parts;  // the heaviest few, heaviest first
};

/// Calls of about one length. The times are means.
struct CallGroup {
  std::uint64_t count = 0;
  std::uint64_t ns = 0;
  ReasonTimes reasons_ns{};
};

/// A test on a field that most of the slowest calls pass, and few others. The counts are of samples of both.
struct TellingField {
  CallField field;
  std::string_view relation;  // "==", ">=" or "<="
  std::uint64_t slow = 0;
  std::uint64_t slow_sampled = 0;
  std::uint64_t others = 0;
  std::uint64_t others_sampled = 0;
};

/// One function's calls.
struct JudgedCalls {
  std::string function;
  Histogram histogram;  // of those that were seen from entry to return, but for recursive ones
  std::uint64_t recursive = 0;
  std::uint64_t under_way = 0;
  std::uint64_t inherited = 0;  // began before the run; they may be under way too
  std::uint64_t never_returned = 0;
  std::uint64_t untimed = 0;
  std::uint64_t instants = 0;
  ReasonTimes reasons_ns{};  // of all of them, without the judged calls inside them
  CallGroup typical;
  CallGroup slowest;                   // empty if none stands out
  std::vector<CallPart> differences;   // what one of the slowest spent more than a typical one, heaviest first
  std::vector<TellingField> fields;    // the most telling first
  std::vector<ExplainedCall> longest;  // longest first
  std::vector<std::string> sentences;  // on the slowest

  std::uint64_t judged_ns() const { return std::reduce(reasons_ns.begin(), reasons_ns.end()); }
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
  std::optional<std::vector<JudgedCalls>> calls;  // with --in, and then all else is about their time; heaviest first
};

}  // namespace waitscope
