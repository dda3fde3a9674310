#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include <utility>

#include "capture/namer.hpp"
#include "model/stream.hpp"

namespace waitscope {

class StackResolver;

/// Hands each record to the source that knows its kind, and that source's events to the sink.
class EventStream {
 public:
  /// Returns whether the record was sound.
  using Decoder = std::function<bool(std::span<const std::byte> record)>;

  explicit EventStream(Namer& namer);

  void on_bytes(std::uint8_t kind, Decoder decoder) { decoders_[kind] = std::move(decoder); }
  /// For a kind whose records have one of these types, which differ in size.
  template <typename... Records>
  void on(std::uint8_t kind, auto emit) {
    on_bytes(kind, [emit](std::span<const std::byte> record) { return (emit_as<Records>(record, emit) || ...); });
  }
  void use_stacks(const StackResolver& stacks) { stacks_ = &stacks; }

  /// Until then, events go nowhere.
  void begin(EventSink& sink, const StreamHeader& header);
  /// Null if there is none.
  EventSink* sink() const { return sink_; }
  void decode(std::span<const std::byte> record) {
    const auto& header = *reinterpret_cast<const record_header*>(record.data());
    // The kernel's fast clock can step back by a few nanoseconds while it is being adjusted.
    time_ns_ = std::max<std::uint64_t>(time_ns_, header.time_ns);
    const Decoder& decoder = decoders_[header.type];
    if (!decoder || !decoder(record)) ++bad_records_;
  }

  /// At the time of the last record.
  void send(std::uint32_t cpu, TaskId task, const auto& payload, const Stack* stack = nullptr) {
    if (namer_.owners().has_news()) send_owners();
    if (sink_ != nullptr) sink_->event({time_ns_, cpu, task, payload, false, stack});
  }
  void send(const record_header& header, const auto& payload) { send(header.cpu, header.task, payload); }
  /// Those that the namer has found since the last event.
  void send_owners();
  /// Those that a record is flagged with. `target` is the other task that it names.
  void send_gaps(const record_header& header, TaskId target);
  void introduce(const identity& who);
  /// A thread that was found at the start.
  void introduce(const visit& found);
  /// Null for an id that is unknown.
  const Stack* find_stack(std::uint64_t id) const;

  /// For events that come from no record. None that is earlier may be left in a ring.
  void advance_to(std::uint64_t time_ns) { time_ns_ = std::max(time_ns_, time_ns); }
  /// Of the last record.
  std::uint64_t time_ns() const { return time_ns_; }
  /// Since the last call.
  std::uint64_t take_bad_records() { return std::exchange(bad_records_, 0); }

 private:
  template <typename Record>
  static bool emit_as(std::span<const std::byte> record, const auto& emit) {
    if (record.size() != sizeof(Record)) return false;
    emit(*reinterpret_cast<const Record*>(record.data()));
    return true;
  }

  Namer& namer_;
  EventSink* sink_ = nullptr;
  const StackResolver* stacks_ = nullptr;
  std::uint64_t time_ns_ = 0;
  std::uint64_t bad_records_ = 0;
  std::array<Decoder, 256> decoders_;  // by kind
};

}  // namespace waitscope
