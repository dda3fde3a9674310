#pragma once

#include <cstdint>
#include <memory>
#include <protozero/varint.hpp>
#include <string>
#include <vector>

#include "formats/wscope/messages.hpp"
#include "formats/wscope/stack_tables.hpp"
#include "timeline/stream_state.hpp"

namespace waitscope::wscope {

/// Gathers events into the columns of one Events message, which lists every task and format that it names.
class EventsEncoder {
 public:
  /// `threads` must stand as it did before the event that is being added.
  EventsEncoder(StreamState& threads, StacksEncoder& table, std::uint32_t max_events);

  /// At most `max_events` times between calls of `finish`.
  void add(const Event& event, std::uint64_t delta_ns);
  std::uint32_t count() const { return count_; }
  /// Of all that is not in columns, and so has no bound.
  std::size_t loose_bytes() const { return lists_.size() + extras_.size() + table_.pending_bytes(); }
  /// Appends the message, and starts the next.
  void finish(std::string& out);

 private:
  /// Packed varints, with room for a whole frame so that adding one needs no check. Untouched pages cost no memory.
  class Column {
   public:
    explicit Column(std::size_t max_numbers)
        : bytes_(std::make_unique_for_overwrite<char[]>(max_numbers * protozero::max_varint_length)),
          next_(bytes_.get()) {}
    void add(std::uint64_t number) { next_ += protozero::add_varint_to_buffer(next_, number); }
    void move_to(std::string& out, EventsField field);
    /// Leaves out a column that is all zeros.
    void move_unless_zero_to(std::string& out, EventsField field);

   private:
    std::unique_ptr<char[]> bytes_;
    char* next_;
  };

  std::uint32_t slot_of(TaskId id);
  void list_task(KnownThread& thread);
  void add_kind(EventKind kind, bool flag = false);
  void add_scratch(std::string& to, EventsField field);
  void add_call(Syscall call);
  void add_detail(const CallDetail* detail);
  template <typename Extra>
  void add_extra(EventKind kind, const Extra& extra);

  void add_payload(const Event& event, const Switch& change);
  void add_payload(const Event& event, const Wake& wake);
  void add_payload(const Event& event, const Migrate& migrate);
  void add_payload(const Event& event, const CallEnter& entry);
  void add_payload(const Event& event, const CallExit& exit);
  void add_payload(const Event& event, const TaskUpdate& update);
  void add_payload(const Event& event, const TypedEvent& tracepoint);
  void add_payload(const Event& event, const TaskFound& found);
  void add_payload(const Event& /*event*/, const Throttle& throttle);
  void add_payload(const Event& /*event*/, const Gap& gap);
  void add_payload(const Event& /*event*/, const Loss& loss);
  void add_payload(const Event& /*event*/, const OwnerUpdate& update);

  StreamState& threads_;
  StacksEncoder& table_;
  Column kinds_, times_, cpus_, actors_, operands_, call_operands_, stacks_, wakers_;
  std::string lists_;  // tasks, formats and names of calls
  std::vector<std::int32_t> listed_calls_;
  std::string extras_;
  std::string scratch_;
  Predictions predictions_;
  std::uint32_t count_ = 0;
  // Each listed task and format is marked with a number that only grows. Those below `first_mark_` are of past frames.
  std::uint64_t first_mark_ = 1;
  std::uint64_t next_mark_ = first_mark_ + first_listed_slot;
  std::vector<std::uint64_t> format_marks_;
};

}  // namespace waitscope::wscope
