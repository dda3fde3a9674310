#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "model/stream.hpp"

namespace waitscope::test {

/// What a recording adds up to.
struct RecordingFigures {
  /// By JSON pointer: "/events/sched_switch", "/waits/812/sum_ns", "/calls/read/errors".
  std::map<std::string, std::uint64_t> values;
  StreamHeader header;
  std::uint64_t end_ns = 0;
  Losses lost;
  std::vector<std::string> notes;

  /// Those of one section, such as "/waits".
  std::map<std::string, std::uint64_t> under(const std::string& prefix) const;
};

/// Bare numbers of calls are taken as those of x86-64, where the samples were made.
RecordingFigures figures_of(const std::filesystem::path& recording);

/// Fails the test for each figure that differs from those of a JSON file, in the sections that it has.
void expect_figures(const std::filesystem::path& recording, const std::filesystem::path& expected_json);

}  // namespace waitscope::test
