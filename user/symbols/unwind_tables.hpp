#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>

#include "symbols/elf_facts.hpp"
#include "symbols/go_table.hpp"

namespace waitscope {

/// A file's .eh_frame, .debug_frame and Go's table, if it is for this machine's architecture.
class UnwindTables {
 public:
  UnwindTables(Elf* elf, const GoTable* go_table, Appetite appetite);
  UnwindTables(const UnwindTables&) = delete;
  UnwindTables& operator=(const UnwindTables&) = delete;
  ~UnwindTables();

  std::optional<TableRow> row_at(std::uint64_t address);

 private:
  Elf* elf_;
  const GoTable* go_table_ = nullptr;
  Dwarf_CFI* eh_frame_ = nullptr;
  bool debug_frame_unread_ = false;
  Dwarf* debug_ = nullptr;
};

}  // namespace waitscope
