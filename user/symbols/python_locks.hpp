#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace waitscope {

/// For a thread of CPython 3.9 to 3.14 that is asleep on this futex, in one of the interpreter's semaphores.
/// True for `threading.Lock` and `RLock`; false for a condition, an event, a queue or a join. Null if it cannot tell,
/// as when the thread has woken. It reads the process's memory, which takes the right to trace it.
std::optional<bool> waits_for_python_lock(pid_t tid, std::uint64_t thread_pointer, std::uint64_t futex_address);

}  // namespace waitscope
