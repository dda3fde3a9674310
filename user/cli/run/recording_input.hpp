#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/run/supervisor.hpp"
#include "formats/readers.hpp"
#include "timeline/recording_check.hpp"
#include "usage/command.hpp"

namespace waitscope {

/// The part of a recording that a command was asked to read.
struct RecordingInput {
  std::string path;
  Scope scope;
  std::optional<std::uint64_t> from_ns;
  std::optional<std::uint64_t> to_ns;
  std::optional<Abi> abi;
  std::vector<std::string> more_paths;  // of strace -ff
};

/// --from, --to and --arch, after --read for the commands that can also trace.
FlagGroup recording_input_flags(bool with_read);

/// Reads those and the scope flags. Refuses an output that is the input, and flags that only a live run heeds.
RecordingInput read_recording_input(const Arguments& arguments, const std::string& path);
/// The same for --read; null without it.
std::optional<RecordingInput> read_optional_input(const Arguments& arguments);

enum class Progress : std::uint8_t { hidden, shown };

/// Plays it into a sink, and then prints what the user should know about the file. Throws Interrupted on a signal.
void play_recording(const RecordingInput& input, RecordingNeeds needs, EventSink& sink, Supervisor& supervisor,
                    Progress progress);
/// The same, for a caller that has a place of its own for the notes.
ReadSummary play_without_notes(const RecordingInput& input, RecordingNeeds needs, EventSink& sink,
                               Supervisor& supervisor, Progress progress);

}  // namespace waitscope
