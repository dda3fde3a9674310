#pragma once

#include "model/stream.hpp"
#include "timeline/stream_state.hpp"

namespace waitscope {

/// A filter that gives each task its `owner`, for a scope to match. A task whose name comes late is updated then.
class OwnerJoin : public EventSink {
 public:
  explicit OwnerJoin(EventSink& sink) : sink_(sink) {}

  void begin(const StreamHeader& header) override { sink_.begin(header); }
  void event(const Event& event) override;
  void end(std::uint64_t end_ns) override { sink_.end(end_ns); }

 private:
  void send_with_owner(Event event, Task task);

  EventSink& sink_;
  StreamState state_;
};

}  // namespace waitscope
