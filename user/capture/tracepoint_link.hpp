#pragma once

#include "abi/typed_event.hpp"
#include "base/fd.hpp"

namespace waitscope {

/// Runs the generic probe at one tracepoint, on every CPU, until the result is closed. It goes through perf, so the
/// machine's ftrace settings stay as they are.
Fd attach_tracepoint(int program_fd, const EventType& format);

}  // namespace waitscope
