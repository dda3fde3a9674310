#include "symbols/unwinder.hpp"

namespace waitscope {
namespace {

/// A frame pointer further above the stack pointer than this is some other value, not a sign of a short copy.
constexpr std::uint64_t max_plausible_frame_bytes = 1 << 20;

std::optional<Registers> caller_by_frame_pointer(const Registers& registers, StackCopy& stack) {
  if (!registers.has(Registers::fp)) return {};
  const std::uint64_t fp = registers.values[Registers::fp];
  if (fp % 8 != 0 || fp - registers.values[Registers::sp] > max_plausible_frame_bytes) return {};
  const auto saved_fp = stack.word_at(fp);
  const auto saved_pc = stack.word_at(fp + 8);
  if (!saved_fp || !saved_pc) return {};
  Registers caller{.pc = code_address(*saved_pc)};
  caller.set(Registers::fp, *saved_fp);
  caller.set(Registers::sp, fp + 16);
  return caller;
}

/// For a stub that makes a system call with no frame and no table, as the C library's `clone` does.
std::optional<Registers> caller_of_stub(Registers registers, [[maybe_unused]] StackCopy& stack) {
#if defined(__aarch64__)
  if (!registers.has(Registers::link)) return {};
  registers.pc = code_address(registers.values[Registers::link]);
#else
  const auto pushed = stack.word_at(registers.values[Registers::sp]);
  if (!pushed) return {};
  registers.pc = *pushed;
  registers.values[Registers::sp] += 8;
#endif
  return registers;
}

std::optional<Registers> caller_without_table(const Registers& registers, bool innermost, StackCopy& stack,
                                              const RuleFinder& find_rule) {
  if (innermost) {
    const auto caller = caller_of_stub(registers, stack);
    const FrameRule* rule = caller ? find_rule({caller->pc, true}) : nullptr;
    if (rule != nullptr && rule->simple().kind != SimpleRule::Kind::none) return caller;
  }
  return caller_by_frame_pointer(registers, stack);
}

}  // namespace

Unwound unwind_stack(Registers registers, std::span<const std::byte> bytes, const OtherStack& other,
                     const RuleFinder& find_rule) {
  Unwound result;
  result.addresses.reserve(32);
  const auto ended = [&](StackCut cut) {
    result.cut = cut;
    return std::move(result);
  };
  StackCopy stack{registers.values[Registers::sp], bytes, other};
  CodeAddress address{registers.pc, false};
  const FrameRule* rule = find_rule(address);
  for (;;) {
    result.addresses.push_back(address);
    if (rule == nullptr || !registers.has(Registers::sp)) return ended(StackCut::unreadable);
    if (rule->simple().kind == SimpleRule::Kind::outermost) return ended(StackCut::none);
    if (result.addresses.size() == max_stack_frames) return ended(StackCut::too_deep);

    stack.overrun = false;
    const bool has_table = rule->simple().kind != SimpleRule::Kind::none;
    const bool interrupted = rule->is_signal_frame();
    const bool switches = rule->switches_stacks();
    stack.has_switched |= switches || interrupted;
    const auto caller = has_table ? rule->caller(registers, stack)
                                  : caller_without_table(registers, !address.is_return, stack, find_rule);
    if (!caller && (bytes.empty() || switches)) return ended(StackCut::unreadable);
    if (!caller) return ended(stack.overrun ? StackCut::too_deep : StackCut::no_unwind_table);
    // Runtimes that make their own stacks end them with a return address of zero.
    if (caller->pc == 0 && has_table) return ended(StackCut::none);

    // Only a function that has called nothing can be without a frame.
    const std::uint64_t least_sp = registers.values[Registers::sp] + (address.is_return ? 1 : 0);
    if (!interrupted && !switches && caller->values[Registers::sp] < least_sp) return ended(StackCut::no_unwind_table);

    address = {caller->pc, !interrupted};
    rule = find_rule(address);
    if (rule == nullptr) return ended(StackCut::no_unwind_table);
    // A handler returns to the first instruction of the code that ends the signal, which called nothing.
    if (rule->is_signal_frame()) address.is_return = false;
    registers = *caller;
  }
}

}  // namespace waitscope
