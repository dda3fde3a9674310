#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "bpf/stack_records.h"
#include "capture/call_texts.hpp"
#include "capture/namer.hpp"
#include "model/snapshot.hpp"
#include "model/stream.hpp"

namespace waitscope {

class StackResolver;

/// Turns the probes' records into events.
class RecordDecoder {
 public:
  /// `stacks` is null unless the probes take stacks.
  RecordDecoder(EventSink& sink, Namer& namer, StackResolver* stacks, std::uint64_t start_ns)
      : sink_(sink), namer_(namer), stacks_(stacks), time_ns_(start_ns) {}

  /// The kinds of carried tracepoints, which must outlive the stream.
  void expect(std::span<const EventType> tracepoints);
  void decode(std::span<const std::byte> record);
  /// A thread that was found at the start.
  void introduce(const visit& found);
  void report(std::uint32_t cpu, Loss loss);

  /// Of the last event.
  std::uint64_t time_ns() const { return time_ns_; }
  /// Since the last call.
  std::uint64_t take_bad_records() { return std::exchange(bad_records_, 0); }

 private:
  struct TracepointShape {
    std::uint32_t fixed_bytes = 0;
    // Only for the entry of a call.
    std::uint32_t number_offset = 0;
    std::uint32_t args_offset = 0;
    std::uint32_t args_bytes = 0;
  };

  template <typename Record>
  void decode_as(std::span<const std::byte> record);
  void decode_tracepoint(std::span<const std::byte> record);
  void emit(const task_record& record);
  void emit(const switch_record& record, const Stack* stack = nullptr);
  void emit(const stack_switch_record& record) { emit(record.change, find_stack(record.stack)); }
  void emit(const wake_record& record);
  void emit(const migrate_record& record);
  void emit(const throttle_record& record);
  void emit(const call_enter_record& record, const CallDetail* detail = nullptr);
  void emit(const call_exit_record& record, const CallDetail* detail = nullptr);
  void emit(const linked_enter_record& record) { emit(record.call, texts_.of_entry(record)); }
  void emit(const linked_exit_record& record) { emit(record.call, texts_.of_exit(record)); }
  void emit_gaps(const record_header& header, TaskId target);
  const Stack* find_stack(std::uint64_t id) const;
  void reject() { ++bad_records_; }

  template <typename Payload>
  void send(std::uint32_t cpu, TaskId task, const Payload& payload, const Stack* stack = nullptr) {
    sink_.event({time_ns_, cpu, task, payload, false, stack});
  }

  EventSink& sink_;
  Namer& namer_;
  StackResolver* stacks_;
  CallTexts texts_;
  std::uint64_t time_ns_;
  std::span<const EventType> tracepoints_;
  std::vector<TracepointShape> shapes_;  // of each of those
  std::vector<std::byte> mended_;
  std::uint64_t bad_records_ = 0;
};

SlowSpan decode_slow_span(const slow_record& record, const CallTexts& texts, Namer& namer, const StreamHeader& header);

}  // namespace waitscope
