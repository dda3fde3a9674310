// Every instruction has four bytes, and its top bits tell its class. That is all that planning needs, whereas
// Capstone 4 knows neither pointer authentication nor the atomics of Armv8.1.
#include <cstring>

#include "symbols/functions/instruction.hpp"

namespace waitscope {
namespace {

constexpr std::uint8_t arm64_fp_number = 29, arm64_sp_number = 31;

struct Arm64Word {
  std::uint32_t bits = 0;

  bool is(std::uint32_t mask, std::uint32_t value) const { return (bits & mask) == value; }
  std::uint8_t register_at(unsigned first) const { return bits >> first & 31; }
  /// A signed field that counts words.
  std::uint64_t distance(unsigned first, unsigned count) const {
    const std::int64_t words = static_cast<std::int32_t>(bits << (32 - first - count)) >> (32 - count);
    return static_cast<std::uint64_t>(words * 4);
  }
};

/// The kernel simulates these, but for the ones that authenticate a pointer, which it refuses.
bool describe_arm64_branch(Arm64Word word, Instruction& out) {
  using Flow = Instruction::Flow;
  if (word.is(0x7c000000, 0x14000000)) {
    out.flow = word.is(0x80000000, 0) ? Flow::jump : Flow::call;
    out.target = out.address + word.distance(0, 26);
  } else if (word.is(0xff000000, 0x54000000) || word.is(0x7e000000, 0x34000000)) {
    out.flow = Flow::branch;
    out.target = out.address + word.distance(5, 19);
    out.is_probeable = !word.is(0xff000010, 0x54000010);
  } else if (word.is(0x7e000000, 0x36000000) || word.is(0x7e000000, 0x74000000)) {
    out.flow = Flow::branch;
    out.is_probeable = word.is(0x7e000000, 0x36000000);
    out.target = out.address + word.distance(5, out.is_probeable ? 14 : 9);
  } else if (word.is(0xfe000000, 0xd6000000)) {
    const unsigned operation = word.bits >> 21 & 7;
    out.flow = operation == 1 ? Flow::call : operation == 2 ? Flow::ret : Flow::indirect_jump;
    out.base = word.register_at(5);
    out.is_probeable = operation <= 2 && word.is(0x011ffc1f, 0x001f0000);
  } else {
    return false;
  }
  out.is_emulated = out.is_probeable;
  return true;
}

/// What cannot be probed is in arch/arm64/kernel/probes/decode-insn.c.
void describe_arm64_system(Arm64Word word, Instruction& out) {
  if (word.is(0xfffff01f, 0xd503201f)) {
    const unsigned hint = word.bits >> 5 & 127;
    const bool signs = hint == 7 || hint == 8 || hint == 10 || (hint >= 24 && hint <= 27);
    out.is_padding = hint == 0;
    out.is_probeable = hint == 0 || signs || (hint & ~6U) == 32;  // nop, pac, bti
    return;
  }
  const bool is_barrier = word.is(0xfffff000, 0xd5033000);
  const bool reads_register = word.is(0xfff00000, 0xd5300000) && !word.is(0xffffffe0, 0xd53b4220);
  out.is_probeable = is_barrier || reads_register;
  if (!reads_register) out.access = Instruction::Access::store;
  if (word.is(0xffe0001f, 0xd4200000)) out.flow = Instruction::Flow::halt;
}

void describe_arm64_access(Arm64Word word, Instruction& out) {
  if (word.is(0x3b000000, 0x18000000)) {
    const unsigned width = word.bits >> 30;
    out.access = Instruction::Access::load;
    out.reference = out.address + word.distance(5, 19);
    out.access_bytes = static_cast<std::uint8_t>(word.is(0x04000000, 0) && width == 2 ? 4 : 4 << width);
    out.is_probeable = false;  // only for a kprobe is it simulated
    return;
  }
  const bool is_atomic = word.is(0x3f000000, 0x08000000) || word.is(0x3b200c00, 0x38200000);
  const bool is_signed_load = word.is(0x3c800000, 0x38800000);
  const bool loads = !is_atomic && (is_signed_load || !word.is(0x00400000, 0));
  out.access = loads ? Instruction::Access::load : Instruction::Access::store;
  out.base = word.register_at(5);
  if (word.is(0xffc00000, 0xf9400000)) out.displacement = static_cast<std::int32_t>((word.bits >> 10 & 0xfff) * 8);
  out.opens_exclusive = word.is(0x3fc00000, 0x08400000);
  out.is_probeable = !word.is(0x3f800000, 0x08000000) && !word.is(0x3b200c00, 0x19000400);  // exclusives, memcpy
}

class Arm64Instructions final : public InstructionSet {
 public:
  Arm64Instructions() : InstructionSet({arm64_sp_number, arm64_fp_number}) {}

  std::optional<Instruction> decode(CodeBytes bytes, std::uint64_t address) override {
    Arm64Word word;
    if (bytes.size() < sizeof word.bits || address % sizeof word.bits != 0) return {};
    std::memcpy(&word.bits, bytes.data(), sizeof word.bits);
    Instruction out{
        .address = address, .operation = static_cast<std::uint16_t>(word.bits >> 26), .size = sizeof word.bits};
    if (describe_arm64_branch(word, out)) return out;
    if (word.is(0xffff0000, 0)) {
      out.flow = Instruction::Flow::halt;
      out.is_probeable = false;
    } else if (word.is(0xfe000000, 0xd4000000)) {
      describe_arm64_system(word, out);
    } else if (word.is(0x1c000000, 0x14000000)) {
      return {};  // some later kind of branch
    } else if (word.is(0x0a000000, 0x08000000)) {
      describe_arm64_access(word, out);
    } else if (word.is(0x1f000000, 0x10000000)) {
      const std::uint64_t distance = word.distance(5, 19) + (word.bits >> 29 & 3);
      out.reference = word.is(0x80000000, 0) ? address + distance : (address & ~0xfffULL) + (distance << 12);
      out.is_page = !word.is(0x80000000, 0);
      out.is_emulated = true;
    } else if (word.is(0xfffffc1f, 0x9100001f)) {
      out.loads_stack = word.register_at(5) != arm64_sp_number && word.register_at(5) != arm64_fp_number;
    }
    return out;
  }

  void find_transfers(CodeBytes bytes, std::uint64_t address, std::vector<CodeTransfer>& found) override {
    for (std::size_t at = -address % 4; at + 4 <= bytes.size(); at += 4) {
      Arm64Word word;
      std::memcpy(&word.bits, &bytes[at], sizeof word.bits);
      Instruction out{.address = address + at};
      if (describe_arm64_branch(word, out) && out.target != 0) found.push_back({out.target, out.address});
    }
  }
};

}  // namespace

std::unique_ptr<InstructionSet> make_arm64_instructions() { return std::make_unique<Arm64Instructions>(); }

}  // namespace waitscope
