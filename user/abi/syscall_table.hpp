#pragma once

#include <span>
#include <string_view>

#include "abi/syscall.hpp"

namespace waitscope {

/// An ABI's names, indexed by number. A number that is not in use has an empty name.
std::span<const std::string_view> syscall_table(Abi abi);

struct SyscallClass {
  std::string_view name;     // "%file"
  std::string_view members;  // names from every ABI, with spaces between; a last '*' matches any ending
};

std::span<const SyscallClass> syscall_classes();

}  // namespace waitscope
