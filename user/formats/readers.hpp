#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/input.hpp"
#include "model/code_names.hpp"
#include "model/owner_table.hpp"
#include "model/stream.hpp"

namespace waitscope {

struct ReadOptions {
  /// From the start of the recording. The sink gets a stream of its own, which starts from a known state.
  std::optional<std::uint64_t> from_ns;
  std::optional<std::uint64_t> to_ns;
  /// Called now and then with the bytes read and, if it is known, the file's size. It may throw to stop.
  std::function<void(std::uint64_t, std::optional<std::uint64_t>)> on_progress;
  /// Whose numbers the file's syscalls have, where it has no names for them.
  std::optional<Abi> abi;
  /// Whether the reasons that are told after `to_ns` are wanted. That may take reading the whole file.
  bool late_reasons = true;
  /// Set for a format's reader: whether it should go on at this time past `to_ns`, on the stream's clock.
  std::function<bool(std::uint64_t)> reads_on;
  /// If set, it gets the owners of cgroups before the sink gets anything, by a first reading to the end of the file.
  OwnerTable* owners = nullptr;
  /// For a file whose stacks are only addresses. Without it their frames have no names.
  CodeNames* code_names = nullptr;
  /// Further files of the same run of `strace -ff`.
  std::vector<std::string> more_paths;
};

struct ReadSummary {
  std::string format;
  /// What the user should know about the file, such as where it is damaged: a line each, for stderr.
  std::vector<std::string> notes;
  std::vector<std::string> call_notes;       // those that matter only where calls are shown
  std::optional<std::string> function_note;  // likewise, for one that shows functions
};

struct ReadableFormat {
  std::string_view name;
  std::string_view description;  // completes "waitscope reads ..."; empty if another's covers it
  /// Gets the first 64 kB, or all of a shorter input.
  bool (*recognises)(std::string_view start);
  /// Returns notes for the user. The sink does the slicing; the options let a reader skip what would be dropped.
  std::vector<std::string> (*read)(Input& input, EventSink& sink, const ReadOptions& options);
};

/// Each is defined with its reader.
extern const ReadableFormat wscope_reader, dat_reader, schedviz_reader, text_reader, kernel_log_reader, strace_reader,
    perf_data_reader, perf_script_reader, perf_trace_reader, perfetto_reader, systrace_page_reader, atrace_reader,
    chrome_reader, pprof_reader, folded_reader;

/// Plays a recording into a sink, whatever its format. "-" is standard input. Throws an Error that names the cause if
/// none of it can be read; what cannot be read of the rest arrives as Loss events.
ReadSummary read_recording(const std::string& path, EventSink& sink, const ReadOptions& options = {});

}  // namespace waitscope
