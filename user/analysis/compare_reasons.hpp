// The rules that compare two recordings that both have reasons.
#pragma once

#include <string>
#include <vector>

#include "model/comparison.hpp"
#include "model/explanation.hpp"

namespace waitscope {

/// Each program's stalls, but for its waits for a CPU. `facts` are those that both have.
void compare_stalls(const Explanation& before, const Explanation& after, const Facts& facts,
                    std::vector<Change>& changes);

/// Gives a change in CMD's duration the part of its critical path that moved most.
void explain_by_path(const Explanation& before, const Explanation& after, Change& change);

/// A sentence, after a space, on the reasons that are no stalls and have moved; empty if none has.
std::string other_reasons_comparison(const Explanation& before, const Explanation& after);

}  // namespace waitscope
