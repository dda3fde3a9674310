#pragma once

#include <cstdint>

#include "formats/ftrace/record_stream.hpp"
#include "formats/text/text_buffer.hpp"

namespace waitscope::chrome {

/// Writes the inside of the `systemTraceEvents` string: ftrace lines for the scheduler's events, which make Perfetto's
/// CPU tracks and thread states. Perfetto knows no \u escape there, and splits a line's fields at every space and `=`,
/// so names in fields are single words.
class SystemTrace final : public ftrace::RecordSink {
 public:
  /// Times count from `origin_ns`.
  SystemTrace(TextBuffer& out, std::uint64_t origin_ns);

  void put(const ftrace::Stamp& at, const ftrace::SwitchRecord& record) override;
  void put(const ftrace::Stamp& at, const ftrace::WakeRecord& record) override;
  void put(const ftrace::Stamp& at, const ftrace::MigrateRecord& record) override;
  /// A comment, which only our own reader heeds.
  void put(const Loss& loss);

  /// Perfetto prefers a name from these lines to one from a metadata event, and keeps the last. So call this after a
  /// thread's last event: if its name had to be changed, a line gives it in full.
  void restore_name(const Task& task);

 private:
  TextBuffer& word(const ftrace::Comm& comm);
  TextBuffer& after_name(std::int32_t tid, std::uint32_t cpu, std::uint64_t time_ns, bool is_bridge = false);
  /// Up to the fields of the thread that the event is about.
  TextBuffer& about(const ftrace::Stamp& at, std::string_view event, const auto& record);

  TextBuffer& out_;
  std::uint64_t origin_ns_;
  std::uint64_t last_ns_;
  std::uint32_t last_cpu_ = 0;
};

}  // namespace waitscope::chrome
