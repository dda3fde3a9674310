#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/guarded_writer.hpp"
#include "timeline/timeline.hpp"
#include "usage/arguments.hpp"

namespace waitscope {

Flag trace_format_flag();
Flag redact_flag();
/// The usual ending of each format, for help.
std::string trace_endings();

/// --output and --format, for commands that write events. Without -o, the file has the default name.
std::vector<TraceDestination> read_trace_destinations(const Arguments& arguments);

/// "3 ring_full, 1 truncated", or "none".
std::string describe_losses(const Losses& lost);
/// A line for a summary, or nothing if there were no bridges.
std::string describe_bridges(const Timeline& timeline);

struct TraceSettings {
  Scope narrower;
  bool redact = false;
  WriterOptions writer;
  std::optional<std::uint64_t> max_bytes;  // the stream is cut off once any output has this many
  bool throws_once_all_fail = false;       // to stop a source that has no loop to ask `is_done`
};

/// The files that one stream of events goes to. One that fails is dropped, so that the others still get whole.
class TraceOutputs : public EventSink {
 public:
  /// Throws if a destination cannot be written.
  TraceOutputs(const std::vector<TraceDestination>& destinations, TraceSettings settings);

  void begin(const StreamHeader& header) override;
  void event(const Event& event) override;
  void end(std::uint64_t end_ns) override;
  /// See TraceWriter::tick. Returns a line for each output that has failed since the last call, if others go on.
  std::vector<std::string> tick(std::uint64_t now_ns);

  const Timeline& timeline() const { return timeline_; }
  bool is_full() const { return cut_ns_.has_value(); }
  /// Further events would go nowhere.
  bool is_done() const;

  /// Puts each file in place, even if another fails. Returns a line for each that is there: its size, and what opens
  /// it. `before_each` may throw to stop.
  std::string commit(const std::function<void()>& before_each = {});
  /// Throws the last failure, if there was any, after printing the others.
  void throw_if_failed() const;

 private:
  void check_outputs();

  TraceSettings settings_;
  Timeline timeline_;
  std::unique_ptr<EventSink> redactor_;
  EventSink* first_ = &timeline_;
  std::list<GuardedWriter> outputs_;
  std::uint64_t events_ = 0;
  std::uint64_t last_ns_ = 0;
  std::optional<std::uint64_t> cut_ns_;
};

}  // namespace waitscope
