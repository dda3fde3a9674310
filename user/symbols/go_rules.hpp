#pragma once

#include <cstdint>
#include <optional>

#include "symbols/elf_facts.hpp"
#include "symbols/go_table.hpp"

namespace waitscope {

/// The row of an unwind table that Go's sizes of frames amount to, for this machine's architecture.
std::optional<TableRow> go_row_at(const GoTable& table, std::uint64_t address);

}  // namespace waitscope
