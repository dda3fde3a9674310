#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "symbols/elf_facts.hpp"
#include "symbols/unwinding.hpp"

namespace waitscope {

/// What is known of a thread's stacks.
struct StackCopy {
  std::uint64_t start = 0;
  std::span<const std::byte> bytes;
  OtherStack other;
  bool has_switched = false;  // only then is the other stack read
  bool overrun = false;       // something above the copy was asked for

  std::optional<std::uint64_t> word_at(std::uint64_t address);
};

/// How to get from the registers at one address to those of its caller.
class FrameRule {
 public:
  /// For an address that no table covers.
  FrameRule() = default;
  explicit FrameRule(const TableRow& row);
  static FrameRule outermost();
#if defined(__aarch64__)
  /// For the code that a signal handler returns to, which the vDSO has no table for.
  static FrameRule signal_return();
#endif
  /// For code with a frame of this size, with its return address, that leaves all registers alone.
  static FrameRule of_plain_frame(std::uint64_t bytes);

  const SimpleRule& simple() const { return simple_; }
  bool is_signal_frame() const { return signal_frame_; }
  bool switches_stacks() const { return switches_stacks_; }
  std::size_t step_count() const { return steps_.size(); }
  /// Null if it takes a register or memory that is unknown.
  std::optional<Registers> caller(const Registers& registers, StackCopy& stack) const;

 private:
  SimpleRule simplified() const;

  std::vector<RuleStep> steps_;
  SimpleRule simple_;
  std::uint8_t return_register_ = 0;
  bool signal_frame_ = false;
  bool switches_stacks_ = false;
};

}  // namespace waitscope
