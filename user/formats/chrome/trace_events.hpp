#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/slices/slice.hpp"
#include "formats/text/text_buffer.hpp"

namespace waitscope::chrome {

/// The track that an event is drawn on.
struct Lane {
  std::int32_t pid = 0;
  std::int32_t tid = 0;
};

/// A made-up process, above every pid, for what belongs to no thread. Its tids follow, one for each CPU.
inline constexpr std::int32_t machine_pid = 90'000'000;
/// Made-up tids for the other tracks of a process start here.
inline constexpr std::int32_t first_side_tid = 100'000'000;

/// Writes the members of the `traceEvents` array, one a line.
class TraceEvents {
 public:
  /// Times count from `origin_ns`.
  TraceEvents(TextBuffer& out, std::uint64_t origin_ns) : out_(out), origin_ns_(origin_ns) {}

  void thread_name(Lane lane, std::uint64_t time_ns, std::string_view name);
  void process_name(Lane lane, std::uint64_t time_ns, std::string_view name);
  /// One that is not `timed` has no known length, and is shown as a mark at its start.
  void slice(Lane lane, const ShownSlice& slice, bool is_timed = true);
  void counter(std::int32_t pid, std::string_view name, std::uint64_t time_ns, double value);
  void run_queue(std::uint32_t cpu, std::uint64_t time_ns, std::uint32_t waiting);

 private:
  TextBuffer& open(std::string_view phase, std::uint64_t time_ns);
  TextBuffer& microseconds(std::uint64_t ns);
  TextBuffer& place(Lane lane);
  TextBuffer& string(std::string_view bytes);
  TextBuffer& label(std::string_view bytes);

  TextBuffer& out_;
  std::uint64_t origin_ns_;
  bool is_first_ = true;
  std::string escaped_;
};

}  // namespace waitscope::chrome
