#pragma once

#include "analysis/why/stall_books.hpp"
#include "model/snapshot.hpp"

namespace waitscope {

/// Which stalls deserve a finding, in what order, and whether all of the time was judged. `waits` covers the same time.
Findings judge_stalls(const StallBooks& books, const Snapshot& waits, std::uint64_t slower_ns);

}  // namespace waitscope
