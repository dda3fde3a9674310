#pragma once

#include <optional>

#include "bpf/rules/causes.h"

namespace waitscope {

/// The process that had a CPU for longest in the last second of a wait that is not whole. Null if it had less
/// than a quarter, or less than was idle or unknown. `current` has had the CPU since the newest turn of `history`.
///
/// The last moment alone would mislead: at the end of a run, the tracer itself is on a CPU.
std::optional<culprit_share> main_holder(cpu_history& history, const holder& current, window wait);

}  // namespace waitscope
