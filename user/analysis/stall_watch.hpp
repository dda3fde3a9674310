#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "model/long_wait.hpp"
#include "model/stall_totals.hpp"
#include "model/stream.hpp"

namespace waitscope {

struct StallWatchOptions {
  /// Stalls of this length are told one by one, and at each visit while they go on.
  std::uint64_t long_ns = 0;
  std::uint64_t trigger_ns = UINT64_MAX;
  /// Gets each stall above the trigger, at every judgement while it goes on and once as it ends. It gets no wait for a
  /// CPU, none that may be idleness, and none of `own_pid`.
  std::function<void(const LongWait&)> on_long_wait;
  std::int32_t own_pid = 0;
};

/// Judges the reasons of an endless stream as they come. It keeps only the live tasks and their stalls under way.
class StallWatch : public EventSink {
 public:
  explicit StallWatch(StallWatchOptions options);
  ~StallWatch() override;

  void begin(const StreamHeader& header) override;
  void event(const Event& event) override;
  void end(std::uint64_t /*end_ns*/) override {}

  /// Comes after each visit, when the stalls under way and those behind them have been told.
  void judge(std::uint64_t now_ns);
  /// What has been judged since the last call.
  StallTotals take_totals();
  /// Forgets the tasks whose exits were lost. `live` is in order.
  void keep_only(const std::vector<TaskId>& live);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope
