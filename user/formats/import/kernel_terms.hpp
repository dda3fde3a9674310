#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "abi/syscall.hpp"
#include "model/event.hpp"

// What the words in a kernel's trace mean, in any release.
namespace waitscope::import {

/// The switch_state for `prev_state` as the kernel prints it: "R+", "S", "D|K", "x".
std::optional<std::uint16_t> state_from_letters(std::string_view letters);

/// The call behind `sys_enter_NAME`, where NAME is the kernel's own ("newfstat"). `abi` is tried first. Null if no
/// table has it.
std::optional<Syscall> call_from_event_name(Abi abi, std::string_view name);

/// The switch_state for a bare number, which has to be told by its value.
std::uint16_t state_from_number(std::int64_t number);

// These tell whether a thread or an interrupt did a wakeup. The kernel always has interrupts off then, so flags that do
// not say so were not recorded.

/// By a record's `common_flags`.
Waker context_of(std::uint8_t flags);
/// By a line's column, as in "d.h3".
Waker context_of(std::string_view flags);
/// By the names of the kernel's frames.
Waker context_of(const Stack& stack);

/// For uname's "x86_64", "i686", "aarch64" or "armv7l".
std::optional<Abi> abi_of_machine(std::string_view arch);

}  // namespace waitscope::import
