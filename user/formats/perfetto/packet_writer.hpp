#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/output_file.hpp"
#include "formats/perfetto/callstacks.hpp"
#include "formats/perfetto/schema.hpp"
#include "formats/slices/slice.hpp"

namespace waitscope::perfetto {

using TrackId = std::uint64_t;

/// Writes a trace's packets. Perfetto sorts them by time, so they may come in any order after `header`.
class PacketWriter {
 public:
  explicit PacketWriter(const std::string& path) : file_(path) {}

  void header(const StreamHeader& header);
  /// `events` are a bundle's `event` fields.
  void bundle(std::uint32_t cpu, std::string_view events, bool follows_loss);
  /// Perfetto shows these counts among its own statistics.
  void losses(const std::map<std::uint32_t, std::uint64_t>& by_cpu);

  /// Ties the thread to its process, and names it.
  void thread(std::uint64_t time_ns, const Task& task, bool names_process);
  TrackId thread_track(std::uint64_t time_ns, std::int32_t pid, std::int32_t tid);
  TrackId process_track(std::uint64_t time_ns, std::int32_t pid);
  /// Without a parent it belongs to the whole trace.
  TrackId named_track(std::uint64_t time_ns, std::string_view name, TrackId parent = 0, bool is_counter = false);
  void slice(TrackId track, const ShownSlice& slice);
  void counter(TrackId track, std::uint64_t time_ns, double value);
  /// As a profiler's sample at its start.
  void sample(const Absence& absence);

  std::uint64_t size_so_far() const { return file_.size() + buffer_.size(); }
  /// Returns the file's size.
  std::uint64_t commit();

 private:
  /// Each has interned data of its own.
  enum class Sequence : std::uint8_t { events = 1, samples };

  void flush();
  void start_samples();
  template <typename Fill>
  void packet(const Fill& fill, Sequence sequence = Sequence::events);
  template <typename Fields, typename Fill>
  void timed_packet(std::uint64_t time_ns, Packet field, const Fill& fill);

  OutputFile file_;
  Callstacks callstacks_;
  std::string buffer_;
  TrackId last_track_ = 0;
};

}  // namespace waitscope::perfetto
