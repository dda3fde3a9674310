#pragma once

#include <map>
#include <string>
#include <tuple>

#include "analysis/why/chain_tree.hpp"
#include "analysis/why/disk_users.hpp"
#include "model/explanation.hpp"
#include "model/stream.hpp"

namespace waitscope {

/// Stalls that are alike, added up.
struct StallSum {
  Histogram histogram;
  ChainTree chains;
  CodeTally code;
  std::uint64_t under_way = 0;
  std::uint64_t incident_ns = 0;
  std::uint64_t answered = 0;  // by whoever is behind them, and not by a timeout
  std::map<std::tuple<std::string, std::int32_t, std::int32_t>, std::uint64_t> ns_by_thread;  // name, pid and tid

  void add(const StallSum& other);
  /// Takes a piece's chain, stack and victim, but not its length.
  void describe(const Ledger& ledger, const ThreadHistory& thread, const Task& task, const Piece& piece);
};

/// The time of one program.
struct ProgramTimes {
  ReasonTimes reasons_ns{};
  std::map<std::string, std::uint64_t> unsure_ns;  // by kind
  CodeTally code;                                  // that ran
  bool is_kernel = false;

  void add(const ProgramTimes& other);
};

/// What the threads in scope did in one interval.
class StallBooks {
 public:
  /// The program, the reason, the obstacle and the row.
  using Place = std::tuple<ProgramKey, Reason, Obstacle, RowKey>;

  StallBooks(Grouping by, std::uint64_t slower_ns) : by_(std::move(by)), slower_ns_(slower_ns) {}

  /// Counts a thread's time from `counted_until_ns` on.
  void count(const Ledger& ledger, ThreadHistory& thread, std::uint64_t until_ns, const Scope& scope, bool is_last);
  std::vector<ExplainedRow> rows() const;

  // The steps of counting, for time inside the calls of a function.
  ExplainedRow& row_of(const Task& task, const std::string& function = {});
  ProgramTimes& program_times(const Task& task, const std::string& function = {});
  bool is_listed(std::uint64_t stall_ns) const { return stall_ns > slower_ns_ || slower_ns_ == 0; }
  /// Where a stall of this length belongs.
  StallSum& sum_for(const Task& task, const std::string& function, Reason of, const Obstacle& obstacle,
                    std::uint64_t ns);

  std::map<Place, StallSum> stalls;
  std::map<ProgramKey, ProgramTimes> programs;
  DiskUsers disks;
  FlightIncident incident;

 private:
  void count_stall(const Ledger& ledger, ThreadHistory& thread, const Task& task, const Piece& piece,
                   std::uint64_t cut_ns);
  RowKey key_of(const Task& task, const std::string& function) const;

  Grouping by_;
  std::uint64_t slower_ns_;
  std::map<RowKey, ExplainedRow> rows_;
};

}  // namespace waitscope
