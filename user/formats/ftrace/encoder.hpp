#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "formats/ftrace/page_writer.hpp"
#include "formats/ftrace/record_stream.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::ftrace {

/// What one CPU's pages hold.
struct CpuSummary {
  std::uint64_t size = 0;  // in bytes, a whole number of pages
  std::uint64_t records = 0;
  std::uint64_t bridges = 0;
  Losses lost;
};

/// Turns a timeline's events into a stream of ftrace pages for each CPU.
class Encoder : private RecordSink {
 public:
  /// The timeline has begun. Both must outlive the last event, and the file must outlive the encoder.
  Encoder(const Timeline& timeline, SpoolFile& file);

  void event(const Event& event);
  /// Writes a record that the caller has laid out, at the event's time and place. This fills in its common fields.
  void put_record(const Event& event, EventId id, std::span<char> record);
  void task_gone(const Task& task) { records_.task_gone(task); }
  /// Whether the records so far show the task on a CPU.
  bool is_running(TaskId id) { return records_.is_running(id); }

  /// Ends the streams. The rest of the interface is for afterwards.
  void finish();
  /// One more than the highest CPU that was online or had events.
  std::uint32_t cpu_count() const { return static_cast<std::uint32_t>(cpus_.size()); }
  CpuSummary summary(std::uint32_t cpu) const;
  void read_pages(std::uint32_t cpu, const std::function<void(std::string_view)>& take) const;
  /// Those of the events that the source traced, whether or not any occurred.
  std::vector<EventFormat> formats() const;

 private:
  struct Cpu {
    PageWriter pages;
    std::uint64_t bridges = 0;
    Losses lost;
  };

  Cpu& cpu_at(std::uint32_t number);
  Cpu& add_cpu(std::uint32_t number);
  template <typename Record>
  void write(const Stamp& at, const Record& record);

  void put(const Stamp& at, const SwitchRecord& record) override;
  void put(const Stamp& at, const WakeRecord& record) override;
  void put(const Stamp& at, const MigrateRecord& record) override;
  void encode(const Event& event, const CallEnter& entry);
  void encode(const Event& event, const CallExit& exit);
  void encode(const Event& event, const Loss& loss);
  /// The scheduler's are the record stream's, a typed event is the caller's, and ftrace has nothing like the rest.
  void encode(const Event& /*event*/, const OneOf<TaskUpdate, TaskFound, Switch, Wake, Migrate, Throttle, TypedEvent,
                                                  Gap, OwnerUpdate> auto& /*other*/) {}

  RecordStream records_;
  Facts facts_;
  SpoolFile& file_;
  std::size_t chunk_pages_;
  std::vector<std::unique_ptr<Cpu>> cpus_;  // null until a CPU has an event
  std::uint32_t written_events_ = 0;        // a bit for each EventId
};

}  // namespace waitscope::ftrace
