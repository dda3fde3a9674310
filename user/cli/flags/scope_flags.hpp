#pragma once

#include <cstdint>

#include "model/scope.hpp"
#include "usage/command.hpp"

namespace waitscope {

/// Whose tasks the scope picks from.
enum class ScopeSource : std::uint8_t { this_machine, recording };

FlagGroup scope_flags(bool with_syscalls, ScopeSource source = ScopeSource::this_machine);

/// This machine's cgroups stay as typed, for the capture to resolve. Throws for a bad value.
Scope read_scope(const Arguments& arguments, ScopeSource source = ScopeSource::this_machine);

/// For a command that has no verdict to say it in.
void print_outside_children(std::uint64_t count);

}  // namespace waitscope
