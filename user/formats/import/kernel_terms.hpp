#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "abi/syscall.hpp"

// What the words in a kernel's trace mean, in any release.
namespace waitscope::import {

/// The switch_state for `prev_state` as the kernel prints it: "R+", "S", "D|K", "x".
std::optional<std::uint16_t> state_from_letters(std::string_view letters);

/// The call behind `sys_enter_NAME`, where NAME is the kernel's own ("newfstat"). `abi` is tried first. Null if no
/// table has it.
std::optional<Syscall> call_from_event_name(Abi abi, std::string_view name);

/// For uname's "x86_64", "i686", "aarch64" or "armv7l".
std::optional<Abi> abi_of_machine(std::string_view arch);

}  // namespace waitscope::import
