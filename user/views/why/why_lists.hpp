// What the text, the page and `top` all list of an explanation. Text is safe for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/explanation.hpp"

namespace waitscope {

struct RowStalls {
  const ExplainedRow* row;
  const Stalls* stalls;
};

/// Those of all rows, heaviest first.
std::vector<RowStalls> ranked_stalls(const Explanation& explanation);

/// The steps of one command, reason and obstacle.
struct PathShare {
  const PathStep* longest;
  std::uint64_t ns = 0;
};

/// Heaviest first.
std::vector<PathShare> path_shares(const Explanation& explanation);
std::uint64_t path_ns(const Explanation& explanation);
/// "make took 9.2 s. Its critical path:"
std::string path_heading(const Explanation& explanation);
/// Without the folder of its program.
std::string command_text(const PathStep& step);
/// The obstacle and who is behind it, or the code that ran.
std::string step_text(const PathStep& step, const OwnerTable& owners);

std::string threads_text(const RowKey& key, const Explanation& explanation);
/// "app < redis-server, running", or "deadlock: b < a, lock".
std::string behind_text(const Stalls& stalls, const OwnerTable& owners);
/// "Otherwise it ran for 0.6 s and had no work for 1.3 s. Unexplained: 0 s."; empty if there are no rows.
std::string other_time_text(const Explanation& explanation, bool follows_stalls);

}  // namespace waitscope
