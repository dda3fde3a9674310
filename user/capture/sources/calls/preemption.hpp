#pragma once

#include <optional>

namespace waitscope {

/// Whether a task can lose its CPU anywhere in the kernel, and not only where the code offers it. Where that is chosen
/// at boot, finding out takes CAP_SYSLOG and a kernel that lists its variables in kallsyms.
std::optional<bool> kernel_is_preemptible();

}  // namespace waitscope
