#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/snapshot.hpp"
#include "views/top/top_reasons.hpp"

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
/// The same for the reasons of `fine`'s threads. A sleep has no CPU, so by CPU there are none.
RowReasons regroup(const RowReasons& reasons, const Snapshot& fine, const Grouping& by, std::string_view filter);

}  // namespace waitscope
