#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "abi/syscall.hpp"
#include "formats/input.hpp"
#include "model/facts.hpp"

namespace waitscope::text {

/// Where a CPU's events stop for a while. The mark that tells of it comes only when they resume.
struct Hole {
  std::uint64_t after_line = 0;
  std::uint32_t cpu = 0;
};

struct LookAhead {
  /// Of a large file, if a search shows that the kinds of event which its start lacks never come. That costs less than
  /// holding every event back until the end.
  std::optional<Facts> facts;
  std::vector<Hole> holes;     // the last first
  Abi abi = Abi::unknown;      // of its calls' numbers, if its start tells
  bool has_instances = false;  // at its start
  bool has_markers = false;
};

/// Goes through all of the input, and leaves it at its start.
LookAhead look_ahead(Input& input);

/// Of the events in a piece of text; null if it has none.
std::optional<std::uint64_t> median_time_ns(std::string_view text);

}  // namespace waitscope::text
