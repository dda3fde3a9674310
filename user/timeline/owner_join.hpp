#pragma once

#include "model/owner_table.hpp"
#include "model/stream.hpp"

namespace waitscope {

/// A filter that gives each task its `owner`, for a scope to match. A name that comes late is told before its task.
class OwnerJoin : public EventSink {
 public:
  explicit OwnerJoin(EventSink& sink) : sink_(sink) {}

  /// To be filled before the stream begins, with all that it will tell.
  OwnerTable& owners() { return owners_; }

  void begin(const StreamHeader& header) override { sink_.begin(header); }
  void event(const Event& event) override;
  void end(std::uint64_t end_ns) override { sink_.end(end_ns); }

 private:
  EventSink& sink_;
  OwnerTable owners_;
  OwnerTable told_;
};

}  // namespace waitscope
