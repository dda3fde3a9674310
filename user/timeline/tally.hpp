#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "model/snapshot.hpp"

namespace waitscope {

/// Adds intervals up to a whole run.
///
/// Spans are counted when they end, which keeps the total exact. So that a long sleep or run also shows in the
/// intervals that it covers, each interval borrows the spans still under way and pays back what the last one borrowed.
class Tally {
 public:
  /// An endless run keeps no total, and its intervals have rows for sleepers too.
  explicit Tally(const Snapshot& blank, bool endless = false) : current_(blank), closed_(blank), endless_(endless) {}

  /// The interval under way: add what has ended to it.
  Snapshot& current() { return current_; }
  /// Tells of a thread in scope as the interval ends. Returns how long it has been waiting, if it is.
  std::optional<std::uint64_t> add_open(const Task& task, std::uint32_t cpu, const thread_clock& clock,
                                        std::uint64_t end_ns);
  /// The same for calls. `so_far` leaves out the span that is on the thread's clock; the result has it.
  CutCall add_open_call(CutCall so_far, const thread_clock& clock, std::uint64_t end_ns);
  /// Tells of a call that began before the trace, as it returns.
  void add_inherited_call(const CutCall& ended);
  Snapshot end_interval(std::uint64_t duration_ns, std::optional<std::int64_t> end_unix_ns);
  /// Up to the end of the last interval.
  Snapshot total() const;

 private:
  using OpenTimes = std::map<RowKey, StateTimes>;

  bool wants(const CutCall& cut) const;

  Snapshot current_;
  Snapshot closed_;
  bool endless_;
  OpenTimes open_;
  OpenTimes borrowed_;
};

}  // namespace waitscope
