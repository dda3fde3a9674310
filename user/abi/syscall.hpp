#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace waitscope {

/// In the order of `call_abi` in bpf/rules/call_clock.h. 32-bit Arm has no table of names, and nor has `unknown`, which
/// is for files that do not tell.
enum class Abi : std::uint8_t { x86_64, i386, arm64, arm, unknown };

struct Syscall {
  Abi abi = Abi::x86_64;
  std::int32_t number = 0;

  auto operator<=>(const Syscall&) const = default;
};

/// "x86_64", "i386", "arm64", "arm" or "unknown".
std::string_view abi_name(Abi abi);

/// The 64-bit ABI of the machine that this program was built for.
Abi native_abi();

/// "read", or "syscall_N" for a number that the table lacks.
std::string syscall_name(Syscall call);

/// Also takes "syscall_N".
std::optional<Syscall> find_syscall(Abi abi, std::string_view name);

/// Every call, in every ABI, that a list of names and classes (`%file`) selects, sorted.
/// Throws a UsageError that suggests the nearest name for one that no ABI has.
std::vector<Syscall> select_syscalls(const std::vector<std::string>& names_and_classes);

/// The same for a file, which may hold calls of any name and from any machine.
std::vector<Syscall> select_recorded_syscalls(const std::vector<std::string>& names_and_classes);

/// "ENOENT", "ERESTARTSYS", or "errno_N" for an unknown code.
std::string errno_name(std::uint32_t code);

}  // namespace waitscope
