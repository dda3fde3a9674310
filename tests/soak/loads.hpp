#pragma once

#include "soak/watch.hpp"

namespace waitscope::soak {

// Each prints its checks, and returns whether all of them hold.

/// Far more threads, cgroups and scrapes than any machine has.
bool soak_jobs(const Setting& setting);
/// A full Kubernetes node, with `serve` as it is shipped.
bool soak_pods(const Setting& setting);

}  // namespace waitscope::soak
