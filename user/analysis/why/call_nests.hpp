#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "model/function_call.hpp"
#include "model/row.hpp"

namespace waitscope {

/// What calls nest within: a goroutine by its process, or else a thread.
using Strand = std::pair<std::int64_t, std::uint64_t>;

inline Strand strand_of(const Task& task, const FunctionCall& call) {
  return {call.strand != 0 ? std::int64_t{task.pid} : std::int64_t{task.id}, call.strand};
}

struct CallTimes {
  StateTimes time_ns{};
  ReasonTimes reasons_ns{};

  void add(const CallTimes& other);
  bool operator==(const CallTimes&) const = default;
};

/// Gives each nanosecond to the innermost call that it lies in. No call says whether another surrounds it, so all are
/// remembered, and past some thousands, neighbours only by their sums.
class CallNests {
 public:
  /// Calls come as they end. Returns what the earlier ones have left of its time.
  CallTimes take(const Strand& strand, const FunctionCall& call);
  /// The same for a call that comes last, though it began before all others.
  CallTimes left_of_first(const Strand& strand, const FunctionCall& call) const;
  /// For a window that comes late, and neither holds a call nor lies in one that has come.
  void insert(const Strand& strand, const FunctionCall& window);

 private:
  static constexpr std::size_t capacity = 16384;

  struct Taken {
    std::uint64_t start_ns = 0;
    std::uint64_t end_ns = 0;
    CallTimes times;
  };

  void make_room();

  std::map<Strand, std::vector<Taken>> strands_;  // each in the order of time, and never empty
  std::size_t size_ = 0;
};

}  // namespace waitscope
