// The probes read six registers for every call. Those that it does not use hold whatever the program left there,
// which may be part of a name or a key.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "abi/syscall.hpp"

namespace waitscope {

using CallArgs = std::array<std::uint64_t, 6>;

/// With 0 for each word that this call, with this operation and these flags, is not known to use, and without a
/// stray upper half in an argument of 32 bits.
CallArgs without_spare_registers(Syscall call, CallArgs args);

/// Whether the call or its operation is unknown, so that the word may or may not be an argument.
bool may_be_spare(Syscall call, const CallArgs& args, std::size_t index);

}  // namespace waitscope
