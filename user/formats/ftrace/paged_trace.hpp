#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/ftrace/record_decoder.hpp"
#include "formats/readers.hpp"

namespace waitscope::ftrace {

/// Of a file's formats, names and other descriptions, which are held in memory.
inline constexpr std::uint64_t max_description_bytes = std::uint64_t{64} << 20U;

/// Turns a page's times into nanoseconds.
struct TimeScale {
  std::uint32_t multiplier = 1;
  std::uint32_t shift = 0;  // below 64
  std::uint64_t offset_ns = 0;

  std::uint64_t ns(std::uint64_t time) const {
    return static_cast<std::uint64_t>((static_cast<__uint128_t>(time) * multiplier) >> shift) + offset_ns;
  }
};

/// The pages of one of ftrace's buffers.
struct Instance {
  std::uint64_t page_bytes = 0;
  Compression compression = Compression::none;
  std::vector<CpuExtent> cpus;
  /// From the kernel's statistics: the CPUs whose first events were overwritten, and those whose last were dropped.
  std::vector<std::uint32_t> starting_late;
  std::vector<std::uint32_t> ending_early;
};

/// A file of ftrace pages, as its container describes it.
struct PagedTrace {
  import::Preamble preamble;
  PageLayout layout;
  std::vector<ListedFormat> formats;
  std::vector<Instance> instances;  // all on one clock
  /// The container is cut short, so any CPU that it does not list may have had events.
  bool may_lack_cpus = false;
  bool has_copied_wakeups = false;  // from its wakings, for a viewer; they start no wait
  std::string saved_comms;          // "PID COMM" lines
  TimeScale scale;

  /// Takes a CPU's `stats` file.
  void add_kernel_stats(Instance& instance, std::uint32_t cpu, std::string_view text);
  /// Takes the lines, each after `prefix`, in which our own writers state the start, the end and the losses.
  void add_own_stats(std::string_view text, std::string_view prefix);
};

/// Merges the records of all instances and CPUs into a stream, and returns notes for the user.
std::vector<std::string> import_pages(PagedTrace trace, const ByteStore& store, EventSink& sink,
                                      const ReadOptions& options);

/// The number after `key` at the start of a line.
std::optional<std::uint64_t> stated_number(std::string_view text, std::string_view key);

}  // namespace waitscope::ftrace
