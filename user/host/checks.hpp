#pragma once

#include "model/checkup.hpp"

// What `doctor` can learn without loading a probe.

namespace waitscope {

class CpuCgroups;

/// Whether it is in our effective set.
bool has_capability(unsigned capability);

/// By its release alone, unless the probes are known to work: some vendors add new features to old kernels.
Check check_kernel(const Machine& machine, bool probes_work);
/// For a kernel that preempts itself. It names no mode that the kernel lacks.
std::string preemption_remedy(const Machine& machine);
Check check_cgroups(const CpuCgroups& cgroups);
Check check_tracefs();

}  // namespace waitscope
