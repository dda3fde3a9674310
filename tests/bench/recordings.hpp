#pragma once

#include <string>
#include <string_view>

#include "bench/process.hpp"

namespace waitscope::bench {

/// A long recording has this many times the bursts of a short one.
inline constexpr int kLongFactor = 10;

struct Recording {
  std::string path;
  double events = 0;
};

Recording record_switches(const std::string& path, int bursts);
Recording record_switches_with_perf(const std::string& path, int bursts);

struct Usage {
  double seconds = 0;
  double resident_mb = 0;
};

/// The least of the rounds. Stdout goes to a file, as the conversions' output does.
Usage usage_of(const Command& command, int rounds);

/// A row that says whether `growth` times the events took time in proportion, and the same memory.
void print_growth(std::string_view label, double growth, const Usage& small, const Usage& large);

}  // namespace waitscope::bench
