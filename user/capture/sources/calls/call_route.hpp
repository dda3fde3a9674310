#pragma once

#include <array>
#include <cstdint>

namespace waitscope {

/// Where the probes for all syscalls go. bpf/preemptible_calls.bpf.h tells why there is more than one place.
enum class CallRoute : std::uint8_t {
  tracepoints,  // on a kernel that cannot preempt their programs
  dispatch,     // two functions that every traced call passes through
  shielded,     // the tracepoints, with preemption off for all but a moment; the kernel skips a few calls
};

/// The entry's, then the exit's.
#ifdef __aarch64__
// There the function with the entry's tracepoint also stops for a debugger and asks seccomp, so the next one serves.
inline constexpr std::array<const char*, 2> dispatch_functions = {"invoke_syscall", "syscall_trace_exit"};
#else
inline constexpr std::array<const char*, 2> dispatch_functions = {"trace_syscall_enter", "trace_syscall_exit"};
#endif

/// Whether the kernel can preempt a program on a syscall tracepoint, or may for all that can be told.
bool preempts_call_probes();

/// The best that the kernel's types and preemption mode allow. It may yet refuse `dispatch`.
CallRoute choose_call_route(bool may_hook_dispatch);

}  // namespace waitscope
