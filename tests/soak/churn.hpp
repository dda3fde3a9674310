#pragma once

#include <cstdint>
#include <string>

namespace waitscope::soak {

void join_cgroup(const std::string& folder);

// Each spreads its work evenly over `seconds`, in a cgroup that it makes below the folder `top`, and calls getppid
// exactly `count` times.

/// Starts one thread after another.
void churn_threads(const std::string& top, std::int64_t count, double seconds);
/// Makes one cgroup after another, waits in it for a moment and removes it.
void churn_cgroups(const std::string& top, std::int64_t count, double seconds);

}  // namespace waitscope::soak
