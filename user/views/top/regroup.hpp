#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/snapshot.hpp"

namespace waitscope {

/// What to capture so that `top` can offer its usual groupings and also `wanted`.
Grouping fine_grouping(const TableKind* kind, const Grouping& wanted);

/// The usual groupings that can be made from rows grouped by `source`, after `first`.
std::vector<Grouping> offered_groupings(const TableKind* kind, const Grouping& source, const Grouping& first);

/// "process,syscall", or "none".
std::string grouping_name(const Grouping& by);

/// Merges into coarser rows those whose name, cgroup or syscall holds `filter` in either case, or whose pid or tid it
/// is.
Snapshot regroup(const Snapshot& fine, const Grouping& by, std::string_view filter);

}  // namespace waitscope
