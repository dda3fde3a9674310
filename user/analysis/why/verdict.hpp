#pragma once

#include <set>

#include "analysis/why/stall_words.hpp"
#include "model/snapshot.hpp"

namespace waitscope {

/// Which stalls deserve a finding, in what order, and whether all of the time was judged. `waits` covers the same time.
Findings judge_stalls(const StallBooks& books, const Snapshot& waits, std::uint64_t slower_ns);

// The steps that the verdict on calls shares.

/// Programs of one name are judged together, unless they run in different containers or services.
using ProgramsByHome = std::map<ProgramKey, ProgramTimes>;
ProgramsByHome programs_by_home(const StallBooks& books, const OwnerTable& owners);
std::vector<StallCase> gather_cases(const StallBooks& books, const Scope& scope, const OwnerTable& owners);
std::string ruled_out_for(const StallCase& stalls, const ProgramTimes& program, const Facts& facts);
/// What was not judged, as clauses. Sleeps that may hide something take `least_ns` to be mentioned.
std::set<std::string> blind_spots_of_books(const StallBooks& books, const Snapshot& waits, std::uint64_t unexplained_ns,
                                           std::uint64_t least_ns);
/// For a run that has none, and yet no all-clear.
std::string no_finding_text(std::uint64_t slower_ns);

}  // namespace waitscope
