#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/function_events.hpp"
#include "timeline/sliced_tasks.hpp"

namespace waitscope {

/// Gives a slice the calls of functions that began in it. One that outlasts it is under way at its end.
class SlicedFunctions {
 public:
  /// On the stream's clock. `last_ns` is the latest time that an event of the slice can have.
  SlicedFunctions(EventSink& sink, SlicedTasks& tasks, std::uint64_t first_ns, std::uint64_t last_ns)
      : sink_(sink), tasks_(tasks), first_ns_(first_ns), last_ns_(last_ns) {}

  /// Takes each event of the slice. Returns true for a call that began before it, which the caller leaves out. If that
  /// may reach into the slice, it is passed on as made up: a file must not hold it, but `why` judges it.
  bool take(Event event);
  /// Takes each event after it.
  void take_later(const Event& event);
  /// What it left out.
  std::optional<std::string> note() const;

 private:
  void leave_out(const FunctionCall& call);
  bool may_reach_into_slice(const FunctionCall& call) const;

  EventSink& sink_;
  SlicedTasks& tasks_;
  std::uint64_t first_ns_;
  std::uint64_t last_ns_;
  FunctionDecoder decoder_;
  FunctionRewriter rewriter_;
  std::uint64_t left_out_ = 0;
  FunctionCall longest_left_out_;
};

}  // namespace waitscope
