#pragma once

#include "analysis/findings_problem.hpp"

namespace waitscope {

/// Says why a row that suffers waited: a finding for its main cause, then one for each other cause that matters.
/// `benign_idle_ns` is the part of its idle time that ordinary wakeups explain.
Problem explain_waits(const RowKey& key, const Row& row, const Snapshot& snapshot, std::uint64_t benign_idle_ns);

/// Whether its threads are asleep for much of their time, as those of a server are and those of a hog are not.
bool sleeps_at_times(const Row& row);

}  // namespace waitscope
