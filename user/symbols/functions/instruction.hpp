// What planning needs to know of an instruction, on either architecture. Registers go by DWARF's numbers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace waitscope {

using CodeBytes = std::span<const std::uint8_t>;

struct Instruction {
  enum class Flow : std::uint8_t { next, call, jump, branch, indirect_jump, ret, halt };
  enum class Access : std::uint8_t { none, load, store };
  static constexpr std::uint8_t no_register = 0xff, thread_register = 0xfe;
  static constexpr std::uint32_t any_register = ~0U;

  std::uint64_t address = 0;
  std::uint64_t target = 0;             // of a direct call, jump or branch
  std::uint64_t reference = 0;          // a fixed address that it accesses, or takes if it has no access
  std::uint32_t writes = any_register;  // a bit for each. The stack pointer's is clear if `stack_change` tells all
  std::uint32_t addends = 0;            // likewise, if it adds two registers
  std::int32_t stack_change = 0;
  std::int32_t displacement = 0;
  std::uint16_t operation = 0;      // the same for instructions that differ only in their operands
  std::uint8_t base = no_register;  // of the access, or what an indirect jump without one jumps to
  std::uint8_t scale = 0;           // of the access's index
  std::uint8_t access_bytes = 0;
  std::uint8_t size = 0;
  Flow flow = Flow::next;
  Access access = Access::none;
  bool is_probeable : 1 = true;
  bool is_emulated : 1 = false;  // by the kernel, which otherwise steps over a copy of it
  bool is_padding : 1 = false;
  bool is_locked : 1 = false;        // by a prefix, which a branch may skip
  bool opens_exclusive : 1 = false;  // a load that a store must follow without a trap between
  bool is_page : 1 = false;          // its reference is only the start of a page
  bool loads_stack : 1 = false;      // it sets the stack pointer, and not from itself or the frame pointer

  std::uint64_t end() const { return address + size; }
  bool falls_through() const { return flow == Flow::next || flow == Flow::call || flow == Flow::branch; }
  bool jumps_directly() const { return flow == Flow::jump || flow == Flow::branch; }
  bool may_write(unsigned number) const { return number < 32 && (writes >> number & 1) != 0; }
};

struct CodeTransfer {
  std::uint64_t target = 0;
  std::uint64_t source = 0;  // some byte of the instruction
};

class InstructionSet {
 public:
  struct Conventions {
    std::uint8_t stack_register = 0;
    std::uint8_t frame_register = 0;
    std::int32_t pushed_by_call = 0;
    std::uint32_t near_bytes = 0;  // the reach of the jumps that only `find_near_jumps` finds
  };

  explicit InstructionSet(Conventions own) : conventions(own) {}
  virtual ~InstructionSet() = default;

  /// Null if the bytes start with none that is known.
  virtual std::optional<Instruction> decode(CodeBytes bytes, std::uint64_t address) = 0;
  /// Appends all that might be a direct call or jump, without knowing where instructions start.
  virtual void find_transfers(CodeBytes bytes, std::uint64_t address, std::vector<CodeTransfer>& found) = 0;
  virtual void find_near_jumps(CodeBytes /*bytes*/, std::uint64_t /*address*/, std::vector<CodeTransfer>& /*found*/) {}

  const Conventions conventions;
};

/// Null in a build for another architecture, which leaves Capstone out.
std::unique_ptr<InstructionSet> make_x86_instructions();
std::unique_ptr<InstructionSet> make_arm64_instructions();

}  // namespace waitscope
