#pragma once

#include <array>
#include <cstdint>

// What the ElfReader's process tells of a file. These cross a socket, so they hold no pointers.

namespace waitscope {

/// How much memory may go into reading files. With a small one, a file's symbols are searched anew for each name, and
/// its .debug_frame is left alone: for a large program, either index would take tens of megabytes.
enum class Appetite : std::uint8_t { large, small };

struct ElfSummary {
  struct Segment {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::uint64_t address = 0;
  };
  std::array<Segment, 16> code{};  // those that are unused have no size
  std::uint64_t entry = 0;
  std::uint64_t end = 0;             // of all that is loaded, .bss included
  std::array<char, 129> build_id{};  // in hex; all texts end at a zero
  std::array<char, 256> debug_link{};
  std::uint32_t debug_link_crc = 0;
  std::array<char, 256> interpreter{};  // the dynamic loader's path; empty for a static program and most libraries
  /// Of the file into which dwz has moved a part of this one's debug information.
  std::array<char, 256> shared_debug_path{};
  std::array<char, 129> shared_debug_id{};
};

/// An operation of a DWARF expression. Consecutive steps with the same target make one expression, which gives
/// the CFA's value, or where a register is saved.
struct RuleStep {
  static constexpr std::uint8_t cfa = 0xff;

  std::uint8_t target = cfa;  // or a register's number
  std::uint8_t operation = 0;
  std::uint64_t operand = 0;
};

/// A row of an unwind table. The CFA's steps come first. A register without steps keeps its value.
struct TableRow {
  std::uint8_t outermost = 0;
  std::uint8_t signal_frame = 0;
  std::uint8_t switches_stacks = 0;  // its caller may be on another stack
  std::uint8_t return_register = 0;
  std::uint8_t step_count = 0;
  std::array<RuleStep, 128> steps{};
};

}  // namespace waitscope
