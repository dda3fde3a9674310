// Counts only the time inside calls. All that it needs of one is a name, a thread, a window and that window's split.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "analysis/why/call_nests.hpp"
#include "analysis/why/call_profile.hpp"
#include "analysis/why/call_split.hpp"
#include "analysis/why/stall_books.hpp"
#include "model/function_query.hpp"

namespace waitscope {

/// One function's calls, with what only the verdict needs.
struct FunctionAccount {
  JudgedCalls calls;
  std::uint64_t longest_running_ns = 0;  // in one call
  std::uint64_t untracked = 0;           // goroutines' calls; see is_untracked
  std::uint64_t untracked_ns = 0;
  bool is_marker = false;
  std::uint64_t unseen_ns = 0;  // asleep inside calls that were not told
};

/// Where calls from before the run could be without showing in a stack.
struct HiddenCalls {
  std::uint64_t stalled_threads = 0;
  bool has_goroutines = false;
};

class CallBooks {
 public:
  /// Both outlive it.
  CallBooks(Ledger& ledger, StallBooks& books) : ledger_(ledger), books_(books) {}

  /// Calls come as they end, and then wait for what those behind them did.
  void add(const Task& task, const FunctionCall& call, std::uint64_t told_ns);
  bool is_full() const { return waiting_.size() >= capacity; }
  /// Counts the calls that have ended by `until_ns`, and any beyond half of what may wait. The ledger has been prepared
  /// for this, and for `close`.
  void count(std::uint64_t until_ns);
  /// Counts the rest, and those that only stacks show. Heaviest first.
  std::vector<FunctionAccount> close(const FunctionQuery& query, std::uint64_t end_ns);

  std::uint64_t from_ns = 0;  // earlier time does not count
  HiddenCalls hidden;

 private:
  static constexpr std::size_t capacity = 32768;

  struct Function {
    FunctionAccount account;
    CallProfile profile;
  };

  /// A function's calls on one thread, between two counts. It holds what single calls are too short to describe.
  struct Lane {
    Task task;
    Function* function = nullptr;
    ThreadHistory* thread = nullptr;
    CallTimes times;
    std::vector<const LedgerEntry*> samples;
    std::uint64_t calls = 0;
    std::map<Reason, Histogram> untold;  // of the calls in which no span of that reason was told
    std::map<Reason, std::vector<Piece>> exemplars;
  };

  struct Waiting {
    std::shared_ptr<Lane> lane;
    FunctionCall call;          // without its name. One whose end was not seen has the latest that it can be
    std::uint64_t earlier = 0;  // the number of the last call of its function on its strand that it does not hold
    bool is_recursive = false;
    bool is_inherited = false;
    bool is_unseen = false;  // only stacks show it, so it comes after all others
  };

  Function& function_named(const std::string& name);
  const std::shared_ptr<Lane>& lane_of(const Task& task, const std::string& function);
  void enqueue(const Task& task, const FunctionCall& call);
  Lane& open_lane(const std::shared_ptr<Lane>& lane);
  CallSplit count_window(Lane& lane, const FunctionCall& window, const CallTimes& own);
  void count_unended(const Waiting& waiting);
  void count_call(Waiting& waiting);
  void count_stalls(Lane& lane, const CallSplit& split, bool is_under_way);
  void count_untold(Lane& lane);
  void count_samples(Lane& lane, const std::map<std::pair<const Function*, Reason>, std::size_t>& samples);

  Ledger& ledger_;
  StallBooks& books_;
  std::map<std::string, Function> functions_;
  std::map<std::pair<TaskId, const Function*>, std::shared_ptr<Lane>> lanes_;
  std::vector<std::shared_ptr<Lane>> busy_lanes_;
  std::deque<Waiting> waiting_;
  std::uint64_t first_waiting_ = 1;  // calls are numbered as they come
  std::map<std::pair<Strand, const Function*>, std::uint64_t> newest_;
  std::vector<std::pair<Task, FunctionCall>> under_way_;
  CallNests nests_;
};

}  // namespace waitscope
