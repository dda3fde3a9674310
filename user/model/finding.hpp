#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace waitscope {

enum class FindingCause : std::uint8_t {
  throttled,
  idle,
  own,
  sibling,
  other,
  unknown,
  blocked,
  starved,
  slow,
  lost,
  partial,
  held_up
};

/// As JSON spells them, in the order of FindingCause.
inline constexpr auto finding_cause_names =
    std::to_array<std::string_view>({"throttled", "idle", "own", "sibling", "other", "unknown", "blocked", "starved",
                                     "slow", "lost", "partial", "held_up"});

/// Something that deserves the reader's attention. The sentences are safe to print, and all but `text` may be empty.
struct Finding {
  FindingCause cause = FindingCause::unknown;
  std::string text;
  std::string limit;  // the quota behind `throttled`
  std::string remedy;
  std::string ruled_out;
};

struct Findings {
  /// Where a command's time went, and if the list is empty, what was not judged and what was ruled out.
  std::vector<std::string> summary;
  /// Gravest first.
  std::vector<Finding> list;
  /// All of the time was judged, and nothing was found.
  bool is_all_clear = false;
  /// Follows a list that explains little of the time.
  std::string unjudged;

  /// All but the list.
  std::vector<std::string> sentences() const {
    std::vector<std::string> all = summary;
    if (!unjudged.empty()) all.push_back(unjudged);
    return all;
  }
};

}  // namespace waitscope
