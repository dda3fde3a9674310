#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>

#include "symbols/elf_facts.hpp"

namespace waitscope {

/// A file's .eh_frame and .debug_frame, if it is for this machine's architecture.
class UnwindTables {
 public:
  UnwindTables(Elf* elf, Appetite appetite);
  UnwindTables(const UnwindTables&) = delete;
  UnwindTables& operator=(const UnwindTables&) = delete;
  ~UnwindTables();

  std::optional<TableRow> row_at(std::uint64_t address);

 private:
  Elf* elf_;
  Dwarf_CFI* eh_frame_ = nullptr;
  bool debug_frame_unread_ = false;
  Dwarf* debug_ = nullptr;
};

}  // namespace waitscope
