#pragma once

#include <string>
#include <string_view>

#include "views/metrics/metrics.hpp"

namespace waitscope {

/// The path from the top of our cgroup namespace, if it is below that; or else all of it.
std::string_view path_below_top(std::string_view path, const CgroupRollUp& roll_up);
/// The label of the series that a cgroup counts in: the path of an ancestor or its own, or "(unknown)" if it has none.
/// It is valid UTF-8, and only cgroups that roll up to the same ancestor share it.
std::string rolled_up_label(std::string_view path, const CgroupRollUp& roll_up);
/// The start of a path that its label stands for.
std::string_view path_under_label(std::string_view path, std::string_view label);

}  // namespace waitscope
