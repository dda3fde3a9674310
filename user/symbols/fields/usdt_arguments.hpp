#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "symbols/fields/field_compiler.hpp"
#include "symbols/fields/linked_facts.hpp"

namespace waitscope {

/// From the operands in the note of the probe at `address`, such as `-4@%edi 8@-16(%rbp)` or `8@[sp, 16]`. Without an
/// address, one that names a variable is too complex.
std::vector<FieldRoot> read_usdt_arguments(std::string_view operands, bool is_arm64,
                                           std::optional<std::uint64_t> address, LinkedFacts& linked);

}  // namespace waitscope
