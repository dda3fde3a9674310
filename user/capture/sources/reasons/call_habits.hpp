#pragma once

#include "bpf/reason_records.h"

namespace waitscope {

/// What each call of each ABI can sleep for, and the length of the kernel's tick.
reason_settings make_reason_settings();

}  // namespace waitscope
