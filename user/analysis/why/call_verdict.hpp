#pragma once

#include "analysis/why/call_books.hpp"
#include "model/snapshot.hpp"

namespace waitscope {

/// As judge_stalls, for books that hold only the time inside these functions' calls.
Findings judge_calls(const StallBooks& books, const std::vector<FunctionAccount>& accounts, const HiddenCalls& hidden,
                     const FunctionQuery& query, const Snapshot& waits, std::uint64_t slower_ns);

}  // namespace waitscope
