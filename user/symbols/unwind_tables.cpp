#include "symbols/unwind_tables.hpp"

#include <dwarf.h>
#include <gelf.h>
#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <span>
#include <utility>

#include "symbols/elf_sections.hpp"
#include "symbols/go_rules.hpp"
#include "symbols/unwinding.hpp"

namespace waitscope {
namespace {

#if defined(__aarch64__)
constexpr int own_elf_machine = EM_AARCH64;
#else
constexpr int own_elf_machine = EM_X86_64;
#endif

/// libdw overlooks an index that follows its table among the sections, as gold puts it, and then reads the whole table
/// into a tree. Where sections have no names, it finds the index among the segments.
Dwarf_CFI* open_eh_frame(Elf* elf) {
  // The header starts libelf's private mapping of the file.
  Elf64_Ehdr* header = elf64_getehdr(elf);
  if (!section_ending_in(elf, ".eh_frame_hdr") || mprotect(header, sizeof(*header), PROT_READ | PROT_WRITE) != 0) {
    return dwarf_getcfi_elf(elf);
  }
  const Elf64_Half names = std::exchange(header->e_shstrndx, SHN_UNDEF);
  Dwarf_CFI* table = dwarf_getcfi_elf(elf);
  header->e_shstrndx = names;
  return table;
}

bool append_steps(TableRow& row, unsigned target, std::span<const Dwarf_Op> operations) {
  const auto append = [&](std::uint64_t operation, std::uint64_t operand) {
    row.steps[row.step_count++] = {static_cast<std::uint8_t>(target), static_cast<std::uint8_t>(operation), operand};
  };
  for (const Dwarf_Op& operation : operations) {
    if (row.step_count + 2U > row.steps.size()) return false;
    if (operation.atom == DW_OP_bregx && operation.number < Registers::count) {
      append(DW_OP_breg0 + operation.number, operation.number2);
    } else if (operation.atom == DW_OP_regx && operation.number < Registers::count) {
      append(DW_OP_breg0 + operation.number, 0);
      append(DW_OP_stack_value, 0);
    } else {
      append(operation.atom, operation.number);
    }
  }
  return true;
}

std::optional<TableRow> row_in(Dwarf_CFI* table, std::uint64_t address) {
  Dwarf_Frame* frame = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address, &frame) != 0) return {};
  const std::unique_ptr<void, decltype(&std::free)> owner(frame, std::free);

  bool signal_frame = false;
  const auto return_register = static_cast<unsigned>(dwarf_frame_info(frame, nullptr, nullptr, &signal_frame));
  if (return_register >= Registers::count) return {};
  TableRow row{.signal_frame = signal_frame, .return_register = static_cast<std::uint8_t>(return_register)};

  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0) return {};
  if (!append_steps(row, RuleStep::cfa, {operations, count})) return {};

  for (unsigned number = 0; number < Registers::count; ++number) {
    if (number == Registers::sp) continue;  // the CFA is its value
    Dwarf_Op space[3];
    if (dwarf_frame_register(frame, static_cast<int>(number), space, &operations, &count) != 0) return {};
    // libdw also calls registers undefined that the table does not mention, so it only counts for this one.
    if (number == return_register && count == 0 && operations != nullptr) row.outermost = 1;
    if (!append_steps(row, number, {operations, count})) return {};
  }
  return row;
}

}  // namespace

UnwindTables::UnwindTables(Elf* elf, const GoTable* go_table, Appetite appetite) : elf_(elf) {
  GElf_Ehdr header;
  if (gelf_getehdr(elf, &header) == nullptr) return;
  if (header.e_machine != own_elf_machine || gelf_getclass(elf) != ELFCLASS64) return;
  go_table_ = go_table;
  eh_frame_ = open_eh_frame(elf);
  debug_frame_unread_ = appetite == Appetite::large && section_ending_in(elf, "debug_frame");
}

UnwindTables::~UnwindTables() {
  dwarf_cfi_end(eh_frame_);
  dwarf_end(debug_);
}

std::optional<TableRow> UnwindTables::row_at(std::uint64_t address) {
  // Go's .debug_frame tells neither of the frame pointer nor of a switch of stacks.
  if (auto row = go_table_ != nullptr ? go_row_at(*go_table_, address) : std::nullopt) return row;
  if (auto row = row_in(eh_frame_, address)) return row;
  // Not before it is needed, since this decompresses all of the file's debug sections.
  if (debug_frame_unread_) debug_ = dwarf_begin_elf(elf_, DWARF_C_READ, nullptr);
  debug_frame_unread_ = false;
  return row_in(dwarf_getcfi(debug_), address);
}

}  // namespace waitscope
