#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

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
};

struct ReadSummary {
  std::string format;
  /// What the user should know about the file, such as where it is damaged: a line each, for stderr.
  std::vector<std::string> notes;
  std::vector<std::string> call_notes;  // those that matter only where calls are shown
};

/// Plays a recording into a sink, whatever its format. "-" is standard input. Throws an Error that names the cause if
/// none of it can be read; what cannot be read of the rest arrives as Loss events.
ReadSummary read_recording(const std::string& path, EventSink& sink, const ReadOptions& options = {});

}  // namespace waitscope
