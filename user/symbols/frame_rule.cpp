#include "symbols/frame_rule.hpp"

#include <dwarf.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <utility>

namespace waitscope {
namespace {

using Expression = std::span<const RuleStep>;

Expression take_expression(Expression& steps) {
  std::size_t size = 0;
  while (size < steps.size() && steps[size].target == steps[0].target) ++size;
  return std::exchange(steps, steps.subspan(size)).first(size);
}

/// The offset, if the expression is nothing but the CFA plus an offset, as nearly all are.
std::optional<std::int64_t> offset_from_cfa(Expression steps) {
  if (steps.size() > 2 || steps[0].operation != DW_OP_call_frame_cfa) return {};
  if (steps.size() == 1) return 0;
  if (steps[1].operation != DW_OP_plus_uconst) return {};
  return static_cast<std::int64_t>(steps[1].operand);
}

std::optional<std::uint64_t> binary_operation(unsigned operation, std::uint64_t left, std::uint64_t right) {
  const auto order = static_cast<std::int64_t>(left) <=> static_cast<std::int64_t>(right);
  switch (operation) {
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_and:
      return left & right;
    case DW_OP_or:
      return left | right;
    case DW_OP_xor:
      return left ^ right;
    case DW_OP_shl:
      return right < 64 ? left << right : 0;
    case DW_OP_shr:
      return right < 64 ? left >> right : 0;
    case DW_OP_eq:
      return order == 0;
    case DW_OP_ne:
      return order != 0;
    case DW_OP_lt:
      return order < 0;
    case DW_OP_le:
      return order <= 0;
    case DW_OP_gt:
      return order > 0;
    case DW_OP_ge:
      return order >= 0;
    default:
      return {};
  }
}

/// Has the operations that compilers, linkers and hand-written assembly put in unwind tables. None of them branches.
std::optional<std::uint64_t> evaluate_steps(Expression steps, std::uint64_t cfa, const Registers& registers,
                                            StackCopy& stack) {
  std::uint64_t values[16];
  std::size_t depth = 0;
  for (const RuleStep& step : steps) {
    const unsigned operation = step.operation;
    std::optional<std::uint64_t> result;
    if (operation == DW_OP_stack_value || operation == DW_OP_nop) continue;
    if (operation == DW_OP_call_frame_cfa) {
      result = cfa;
    } else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
      if (registers.has(operation - DW_OP_breg0)) result = registers.values[operation - DW_OP_breg0] + step.operand;
    } else if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
      result = operation - DW_OP_lit0;
    } else if (operation >= DW_OP_const1u && operation <= DW_OP_consts) {
      result = step.operand;
    } else if (depth == 0) {
      return {};
    } else if (operation == DW_OP_drop) {
      --depth;
      continue;
    } else if (operation == DW_OP_dup) {
      result = values[depth - 1];
    } else if (operation == DW_OP_plus_uconst) {
      result = values[--depth] + step.operand;
    } else if (operation == DW_OP_deref) {
      result = stack.word_at(values[--depth]);
    } else if (depth >= 2) {
      depth -= 2;
      result = binary_operation(operation, values[depth], values[depth + 1]);
    }
    if (!result || depth == std::size(values)) return {};
    values[depth++] = *result;
  }
  return depth > 0 ? std::optional(values[depth - 1]) : std::nullopt;
}

}  // namespace

std::optional<std::uint64_t> StackCopy::word_at(std::uint64_t address) {
  if (const auto word = word_in(bytes, address - start)) return word;
  if (const auto word = has_switched && other ? other(address) : std::nullopt) return word;
  overrun |= has_switched || address >= start;
  return {};
}

FrameRule::FrameRule(const TableRow& row)
    : steps_(row.steps.begin(), row.steps.begin() + row.step_count),
      return_register_(row.return_register),
      signal_frame_(row.signal_frame != 0),
      switches_stacks_(row.switches_stacks != 0) {
  simple_ = row.outermost != 0 ? SimpleRule{.kind = SimpleRule::Kind::outermost} : simplified();
}

FrameRule FrameRule::outermost() { return FrameRule(TableRow{.outermost = 1}); }

FrameRule FrameRule::of_plain_frame(std::uint64_t bytes) {
  return FrameRule(TableRow{.return_register = Registers::link,
                            .step_count = 3,
                            .steps = {{{RuleStep::cfa, DW_OP_breg0 + Registers::sp, bytes},
                                       {Registers::link, DW_OP_call_frame_cfa},
                                       {Registers::link, DW_OP_plus_uconst, -sizeof(bytes)}}}});
}

#if defined(__aarch64__)
FrameRule FrameRule::signal_return() {
  // The stack starts with the handler's arguments. The context holds x0 to x30, sp and pc, in the order of DWARF.
  constexpr std::uint64_t saved = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
  constexpr std::uint8_t from_sp = DW_OP_breg0 + Registers::sp;
  TableRow row{.signal_frame = 1, .return_register = Registers::count - 1};
  row.steps[row.step_count++] = {RuleStep::cfa, from_sp, saved + Registers::sp * sizeof(saved)};
  row.steps[row.step_count++] = {RuleStep::cfa, DW_OP_deref};
  for (std::uint8_t number = 0; number < Registers::count; ++number) {
    if (number != Registers::sp) row.steps[row.step_count++] = {number, from_sp, saved + number * sizeof(saved)};
  }
  return FrameRule(row);
}
#endif

SimpleRule FrameRule::simplified() const {
  constexpr SimpleRule complex{.kind = SimpleRule::Kind::complex};
  Expression rest = steps_;
  const Expression cfa = take_expression(rest);
  if (signal_frame_ || return_register_ != Registers::link || cfa.size() != 1) return complex;
  const unsigned base = cfa[0].operation - unsigned{DW_OP_breg0};
  const auto cfa_offset = static_cast<std::int64_t>(cfa[0].operand);
  if ((base != Registers::sp && base != Registers::fp) || !std::in_range<std::int32_t>(cfa_offset)) return complex;

  SimpleRule rule{.kind = base == Registers::sp ? SimpleRule::Kind::from_sp : SimpleRule::Kind::from_fp,
                  .cfa_offset = static_cast<std::int32_t>(cfa_offset)};
  while (!rest.empty()) {
    const Expression saved = take_expression(rest);
    const bool is_fp = saved[0].target == Registers::fp;
    if (!is_fp && saved[0].target != Registers::link) continue;
    const auto offset = offset_from_cfa(saved);
    if (!offset || !std::in_range<std::int32_t>(*offset)) return complex;
    (is_fp ? rule.fp_saved : rule.return_saved) = true;
    (is_fp ? rule.fp_offset : rule.return_offset) = static_cast<std::int32_t>(*offset);
  }
  return rule;
}

std::optional<Registers> FrameRule::caller(const Registers& registers, StackCopy& stack) const {
  Expression rest = steps_;
  const auto cfa = evaluate_steps(take_expression(rest), 0, registers, stack);
  if (!cfa) return {};
  Registers caller = registers;
  caller.set(Registers::sp, *cfa);
  while (!rest.empty()) {
    const Expression saved = take_expression(rest);
    const unsigned number = saved[0].target;
    if (number >= Registers::count) return {};
    std::optional<std::uint64_t> value;
    if (const auto offset = offset_from_cfa(saved)) {
      const std::uint64_t place = *cfa + static_cast<std::uint64_t>(*offset);
      const bool had_overrun = stack.overrun;
      value = stack.word_at(place);
      // An epilogue has popped it already: the table lags behind, and the register has the caller's value.
      if (!value && !switches_stacks_ && place < registers.values[Registers::sp] && number != return_register_) {
        stack.overrun = had_overrun;
        continue;
      }
    } else {
      value = evaluate_steps(saved, *cfa, registers, stack);
      if (value && saved.back().operation != DW_OP_stack_value) value = stack.word_at(*value);
    }
    caller.known &= ~(std::uint64_t{1} << number);
    if (value) caller.set(number, *value);
  }
  if (!caller.has(return_register_)) return {};
  caller.pc = code_address(caller.values[return_register_]);
  return caller;
}

}  // namespace waitscope
