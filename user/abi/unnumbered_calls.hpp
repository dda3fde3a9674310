// Calls that a file gives by a name which no table has. Each gets a number that no kernel uses. That number follows
// from the name alone, so it is the same in every run and in every file that we write.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "abi/syscall.hpp"

namespace waitscope {

inline constexpr std::size_t max_unnumbered_calls = 1024;

inline bool is_unnumbered(Syscall call) { return call.number < INT32_MIN / 2; }

/// The call of that name, which `syscall_name` knows for the rest of the run. Null for what is no identifier, and past
/// the limit.
std::optional<Syscall> unnumbered_call(Abi abi, std::string_view name);

/// Empty for any other call. The text lasts as long as the program.
std::string_view unnumbered_name(Syscall call);

/// Those of them that are common on other machines, and so count as known, as in classes.
std::span<const std::string_view> known_unnumbered_names();

}  // namespace waitscope
