#pragma once

#include <cstdint>
#include <memory>
#include <protozero/varint.hpp>
#include <string_view>
#include <vector>

#include "formats/protobuf_fields.hpp"
#include "formats/wscope/messages.hpp"
#include "formats/wscope/stack_tables.hpp"

namespace waitscope::wscope {

/// Takes Events messages apart. It throws protozero::exception at whatever no writer would make.
class EventsDecoder {
 public:
  explicit EventsDecoder(StacksDecoder& table) : table_(table) {}

  /// The message must outlive the calls of `next`.
  void load(std::string_view message, std::uint64_t first_ns);
  /// The Task messages of the tasks that it names, as each stood before.
  const std::vector<std::string_view>& listed_tasks() const { return listed_tasks_; }
  /// Returns false for an event of a kind that is newer than this reader. What the event points to lasts until the
  /// next call, and a tracepoint's format as long as the decoder.
  bool next(Event& event);

 private:
  struct Column {
    const char* next = nullptr;
    const char* end = nullptr;

    std::uint64_t take() { return protozero::decode_varint(&next, end); }
    std::uint32_t take32() { return narrowed<std::uint32_t>(take()); }
    /// For a column that is left out when it is all zeros.
    std::uint64_t take_or_zero() { return next != nullptr ? take() : 0; }
  };

  void add_format(std::string_view bytes);
  TaskId task_in(std::uint32_t slot) const;
  std::int16_t take_prio();
  std::string_view take_extra();
  const CallDetail* take_detail(bool is_present);
  Switch take_switch(std::uint32_t cpu, bool is_throttled);
  Wake take_wake(std::uint32_t cpu, WakeKind kind, bool on_cpu);
  Migrate take_migrate(bool is_throttled);
  CallEnter take_entry(bool has_detail);
  CallExit take_exit(bool has_detail);
  bool take_extra_event(std::uint64_t kind, Event& event);

  StacksDecoder& table_;
  Column kinds_, times_, cpus_, actors_, operands_, call_operands_, stacks_, wakers_;
  Fields extras_{{}};
  std::vector<std::string_view> listed_tasks_;
  std::vector<TaskId> slots_;
  Predictions predictions_;
  std::uint64_t time_ns_ = 0;

  std::vector<std::unique_ptr<EventType>> formats_;
  std::size_t format_bytes_ = 0;
  Task task_;
  OwnedCgroup owned_;
  Limit limit_;
  CallDetail detail_;
};

}  // namespace waitscope::wscope
