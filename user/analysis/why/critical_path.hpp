#pragma once

#include <vector>

#include "analysis/why/disk_users.hpp"
#include "analysis/why/ledger.hpp"
#include "model/explanation.hpp"

namespace waitscope {

/// Walks back from the end of CMD's first thread. Wherever that waited for another of CMD's threads, the path goes on
/// in the one that woke it, and at a thread's birth in its creator. The steps cover that first thread's life, as far as
/// it lies between the two times.
std::vector<PathStep> find_critical_path(const Ledger& ledger, const DiskUsers& disks, std::uint64_t start_ns,
                                         std::uint64_t to_ns);

}  // namespace waitscope
