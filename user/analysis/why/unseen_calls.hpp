// Calls whose entry or end no probe saw show only in stacks.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/why/ledger.hpp"
#include "model/function_call.hpp"
#include "model/function_query.hpp"

namespace waitscope {

/// The sleeps of a call whose end was not seen, each as a window of its own: those from its start on that have its
/// function in their stacks, up to `to_ns`, and that no other call has claimed.
std::vector<FunctionCall> sleeps_of_unended(const ThreadHistory& thread, const std::string& function,
                                            std::uint64_t start_ns, std::uint64_t to_ns);

/// It looks only at what no call has claimed, so it comes after the last of those.
class UnseenCalls {
 public:
  UnseenCalls(const Ledger& ledger, const std::vector<FunctionTarget>& targets) : ledger_(ledger), targets_(targets) {}

  /// The call that a thread was in as the run began, from then on and for as long as its stacks show it, up to
  /// `to_ns`. It counts as under way if none shows that it returned.
  std::optional<FunctionCall> inherited_by(const ThreadHistory& thread, std::uint64_t from_ns, std::uint64_t to_ns);
  /// For a thread without such a call: whether it was found in a long stall. No stack shows an inlined copy, a pair of
  /// USDT probes, or a function that has jumped to another.
  static bool may_be_stalled_in_one(const ThreadHistory& thread, std::uint64_t from_ns);
  /// Adds a thread's sleeps inside any, by function.
  void add_sleeps(const ThreadHistory& thread, std::uint64_t from_ns, std::map<std::string, std::uint64_t>& ns);

 private:
  /// The outermost frame that a target names; empty if there is none.
  const std::string& function_in(const Stack& stack);

  const Ledger& ledger_;
  const std::vector<FunctionTarget>& targets_;
  std::unordered_map<std::uint64_t, std::string> functions_;  // by a stack's hash
};

}  // namespace waitscope
