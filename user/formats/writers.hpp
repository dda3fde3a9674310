#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "timeline/observer.hpp"

namespace waitscope {

/// Writes one file from what a Timeline shows it. Nothing appears at the path until `commit`, but see `tick`.
class TraceWriter : public TimelineObserver {
 public:
  /// For live recordings: call it once the probes are attached, then a few times a second. A format that can be read
  /// in part puts its file in place at the first call, and keeps it up to date. Every event before `now_ns`, on the
  /// stream's clock, must have been shown; pass 0 if that time is not known.
  virtual void tick(std::uint64_t /*now_ns*/) {}
  /// The bytes written or spooled until now.
  virtual std::uint64_t size_so_far() const { return 0; }
  /// Call once, after the stream has ended. Puts the whole file in place and returns its size in bytes. This is where
  /// slow work such as compression happens, so detach the probes first. Throws if the format cannot hold the stream.
  virtual std::uint64_t commit() = 0;
  /// After `commit`: what the format could not hold, a line each, for stderr.
  virtual std::vector<std::string> notes() const { return {}; }
};

struct WriterOptions {
  std::optional<std::uint64_t> slower_ns;  // leaves out the calls that took no longer
};

struct WritableFormat {
  std::string_view name;                  // for --format
  std::vector<std::string_view> endings;  // the usual one first
  std::string_view open_with;             // completes "open with ..."
  bool holds_untimed_calls = false;       // the others would have to invent durations
  bool needs_scheduler_events = false;    // so that a recording without them can be refused before it starts
  bool needs_stacks = false;              // likewise
  bool wants_causes = false;              // for Timeline::add_observer
  bool takes_slower = false;              // it heeds WriterOptions::slower_ns
  bool holds_reasons = false;             // no other is shown their events
  bool readable_in_part = false;          // from the first TraceWriter::tick on, whatever happens then
  /// Throws at once if the path cannot be written.
  std::unique_ptr<TraceWriter> (*open)(const std::string& path, const WriterOptions& options) = nullptr;
};

/// For `open`. A writer gets the options if it takes them.
template <typename Writer, auto... more>
std::unique_ptr<TraceWriter> open_writer(const std::string& path, const WriterOptions& options) {
  if constexpr (std::constructible_from<Writer, std::string, WriterOptions, decltype(more)...>) {
    return std::make_unique<Writer>(path, options, more...);
  } else {
    return std::make_unique<Writer>(path);
  }
}

/// Each is defined with its writer.
extern const WritableFormat wscope_writer, schedviz_writer, dat_writer, text_writer, perfetto_writer, chrome_writer,
    gzipped_chrome_writer;
std::span<const WritableFormat> writable_formats();

/// The format called `name` or, if that is empty, the one that the path's ending picks.
/// Throws a UsageError that lists the choices.
const WritableFormat& pick_format(std::string_view path, std::string_view name = {},
                                  std::span<const WritableFormat> choices = writable_formats());

}  // namespace waitscope
