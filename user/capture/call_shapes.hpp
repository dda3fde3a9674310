#pragma once

#include "abi/syscall.hpp"
#include "bpf/call_records.h"

namespace waitscope {

/// Which of a call's arguments the probes give text to.
call_shape shape_of(Syscall call);

}  // namespace waitscope
