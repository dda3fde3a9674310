#include "symbols/go_rules.hpp"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "symbols/unwinding.hpp"

namespace waitscope {
namespace {

/// Go 1.16 marks no function as outermost. The last two leave a goroutine, which may then run on another thread.
constexpr auto go_entries = std::to_array<std::string_view>(
    {"runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall", "runtime.morestack"});

void add_go_step(TableRow& row, unsigned target, unsigned operation, std::int64_t operand = 0) {
  row.steps[row.step_count++] = {static_cast<std::uint8_t>(target), static_cast<std::uint8_t>(operation),
                                 static_cast<std::uint64_t>(operand)};
}

void add_go_saved(TableRow& row, unsigned target, std::int64_t from_cfa) {
  add_go_step(row, target, DW_OP_call_frame_cfa);
  add_go_step(row, target, DW_OP_plus_uconst, from_cfa);
}

#if defined(__aarch64__)
/// The return address is at the bottom of a frame, and the caller's frame pointer just below that.
void add_go_frame(TableRow& row, const GoTable::Function& function, std::int64_t bytes) {
  row.switches_stacks = function.switches_stacks && bytes > 0;
  if (row.switches_stacks && function.name == "runtime.asmcgocall") {
    // It clears the frame pointer, but leaves its goroutine, and its depth below the end of that one's stack.
    add_go_step(row, RuleStep::cfa, DW_OP_breg0 + Registers::sp);
    add_go_step(row, RuleStep::cfa, DW_OP_deref);
    add_go_step(row, RuleStep::cfa, DW_OP_plus_uconst, 8);
    add_go_step(row, RuleStep::cfa, DW_OP_deref);
    add_go_step(row, RuleStep::cfa, DW_OP_breg0 + Registers::sp, 8);
    add_go_step(row, RuleStep::cfa, DW_OP_deref);
    add_go_step(row, RuleStep::cfa, DW_OP_minus);
    add_go_step(row, RuleStep::cfa, DW_OP_plus_uconst, bytes);
  } else if (row.switches_stacks) {
    add_go_step(row, RuleStep::cfa, DW_OP_breg0 + Registers::fp, bytes + 8);
  } else {
    add_go_step(row, RuleStep::cfa, DW_OP_breg0 + Registers::sp, bytes);
  }
  if (bytes == 0) return;
  add_go_saved(row, Registers::fp, -bytes - 8);
  add_go_saved(row, Registers::link, -bytes);
}
#else
/// Go 1.16 does not mark these either.
constexpr auto go_stack_switches = std::to_array<std::string_view>(
    {"runtime.asmcgocall", "runtime.cgocallback", "runtime.nanotime1", "runtime.systemstack", "runtime.walltime1"});

/// The frame pointer stays on the stack that a function has left. If it has no frame of its own, as those that switch
/// stacks had none before Go 1.21, that is its caller's, which is therefore skipped.
void add_go_frame(TableRow& row, const GoTable::Function& function, std::int64_t bytes) {
  const bool switches = function.switches_stacks || std::ranges::count(go_stack_switches, function.name) != 0;
  row.switches_stacks = switches && (bytes > 0 || !function.has_frame);
  if (row.switches_stacks) {
    add_go_step(row, RuleStep::cfa, DW_OP_breg0 + Registers::fp, 16);
  } else {
    add_go_step(row, RuleStep::cfa, DW_OP_breg0 + Registers::sp, bytes + 8);
  }
  if (row.switches_stacks || bytes > 0) add_go_saved(row, Registers::fp, -16);
  add_go_saved(row, Registers::link, -8);
}
#endif

}  // namespace

std::optional<TableRow> go_row_at(const GoTable& table, std::uint64_t address) {
  const auto function = table.function_at(address);
  const auto bytes = table.frame_bytes_at(address);
  if (!function || !bytes || *bytes < 0) return {};
  TableRow row{.return_register = Registers::link};
  row.outermost = function->is_outermost || std::ranges::count(go_entries, function->name) != 0;
  add_go_frame(row, *function, *bytes);
  return row;
}

}  // namespace waitscope
