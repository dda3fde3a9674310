#pragma once

#include <cstdint>
#include <vector>

#include "abi/syscall.hpp"

struct btf;

namespace waitscope {

/// The ids, in the kernel's types, of the functions that a call may be dispatched to. Other calls may share them.
/// Empty if the call has none whose return can be hooked.
std::vector<std::uint32_t> find_call_functions(const btf* types, Syscall call);

/// Whether a program on this kernel can make calls of this ABI.
bool kernel_serves(const btf* types, Abi abi);

}  // namespace waitscope
