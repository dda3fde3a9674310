#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "formats/import/markers.hpp"
#include "model/function_events.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::import {

/// Passes a stream on, and adds a call of a function for each span, counter and instant that its markers tell of.
class MarkerCalls final : public EventSink, private TimelineObserver {
 public:
  /// Of one thread, and of all threads.
  static constexpr std::size_t max_depth = 512;
  static constexpr std::size_t max_open = std::size_t{1} << 16U;

  MarkerCalls(EventSink& sink, FunctionEncoder::Declare declare) : sink_(sink), encoder_(std::move(declare)) {}

  void begin(const StreamHeader& header) override;
  void event(const Event& event) override;
  void end(std::uint64_t end_ns) override;

  /// After the end: those that have no call, as their span began before the file or lies past a limit.
  std::uint64_t unpaired() const { return unpaired_; }

 private:
  struct Open {
    std::string name;
    TaskId task = no_task;
    std::int32_t tid = 0;
    std::uint64_t start_ns = 0;
    StateTimes before{};
    std::uint64_t strand = 0;
  };
  struct Thread {
    StateTimes spent{};  // in the spans that have ended
    std::vector<Open> open;
    std::size_t unkept = 0;  // within those, past a limit
  };
  using AsyncKey = std::tuple<std::string, std::string, std::int64_t>;

  void on_change(const ThreadState& thread, const Span& ended) override;

  void follow(const Event& event, const Marker& marker);
  StateTimes spent_by(TaskId task);
  Open opened(const Event& event, std::string_view name);
  /// `task` is the thread that ends it.
  void tell(const Open& open, TaskId task, std::uint32_t cpu, FunctionCall::Outcome outcome);
  void tell_all(Thread& thread, FunctionCall::Outcome outcome);

  EventSink& sink_;
  FunctionEncoder encoder_;
  FieldReader reader_;
  Timeline timeline_;
  std::unordered_map<TaskId, Thread> threads_;
  std::multimap<AsyncKey, Open> async_;
  FunctionCall call_{.is_marker = true};
  std::size_t open_count_ = 0;
  std::uint64_t last_strand_ = 0;
  std::uint64_t now_ns_ = 0;
  std::uint64_t unpaired_ = 0;
};

}  // namespace waitscope::import
