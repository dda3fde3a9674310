#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/stack_profile.hpp"

// What the outputs of a profile share. All text that is returned is safe for a terminal.

namespace waitscope {

struct GroupedStacks {
  std::set<RowKey> owners;  // which the rows point to
  std::vector<StackRow> rows;
};

/// With the threads that `by` does not tell apart added up; heaviest first.
GroupedStacks grouped_stacks(const StackProfile& profile, const Grouping& by);
/// As they are, by thread and then by state.
std::vector<const StackRow*> ordered_stack_rows(const StackProfile& profile);

StateTimes stack_state_times(const StackProfile& profile);
/// A time, or a count if the profile has no other weights.
std::string stack_weight_text(const StackProfile& profile, std::uint64_t ns);
/// "1.2 s off the CPU in 400 ms: asleep 1.1 s, waiting 100 ms", and what the filter left out.
std::string stack_totals_text(const StackProfile& profile);

/// "api", "api 812" or "(overflow)"; empty without a grouping.
std::string stack_owner_text(const RowKey& key, const Grouping& by, const OwnerTable& owners);

/// The name of a kernel's frame ends in `_[k]`, as flame graph tools expect.
std::string path_label(const Frame& frame);
/// Outermost first, with the mark of a cut or missing stack.
std::vector<std::string> stack_labels(const Stack* stack);

}  // namespace waitscope
