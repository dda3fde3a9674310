#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "symbols/frame_rule.hpp"
#include "symbols/unwinding.hpp"

namespace waitscope {

/// The rule for an address, or null if there is no code at it. A rule must last until the next is sought.
using RuleFinder = std::function<const FrameRule*(CodeAddress)>;

/// Follows the tables, and frame pointers through code that has none.
Unwound unwind_stack(Registers registers, std::span<const std::byte> stack, const OtherStack& other,
                     const RuleFinder& find_rule);

}  // namespace waitscope
