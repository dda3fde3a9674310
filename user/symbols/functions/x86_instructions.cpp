#include "symbols/functions/instruction.hpp"

#if defined(__x86_64__)
#include <capstone/capstone.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <initializer_list>
#include <string_view>

namespace waitscope {
namespace {

constexpr std::uint8_t x86_fp_number = 6, x86_sp_number = 7;

template <typename Value>
bool x86_is_one_of(Value value, std::initializer_list<unsigned> values) {
  return std::ranges::find(values, static_cast<unsigned>(value)) != values.end();
}

std::uint8_t x86_dwarf_number(unsigned name) {
  static constexpr x86_reg first_eight[8][5] = {{X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
                                                {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
                                                {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
                                                {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
                                                {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
                                                {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
                                                {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
                                                {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL}};
  static constexpr auto numbers = [] {
    std::array<std::uint8_t, X86_REG_ENDING> table{};
    table.fill(Instruction::no_register);
    for (unsigned i = 0; i < 8; ++i) {
      for (const unsigned part : first_eight[i]) table[part] = static_cast<std::uint8_t>(i);
      for (const unsigned r8 : {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B}) {
        table[r8 + i] = static_cast<std::uint8_t>(8 + i);
      }
    }
    table[X86_REG_INVALID] = Instruction::no_register;
    return table;
  }();
  return name < numbers.size() ? numbers[name] : Instruction::no_register;
}

std::uint32_t x86_register_bit(const cs_x86_op& operand) {
  const unsigned number = operand.type == X86_OP_REG ? x86_dwarf_number(operand.reg) : Instruction::no_register;
  return number == Instruction::no_register ? 0 : 1U << number;
}

struct X86Opcode {
  std::size_t at = 0;  // after the prefixes
  bool has_refused_prefix = false;
  bool has_size_prefix = false;
  bool is_locked = false;
};

X86Opcode find_x86_opcode(CodeBytes bytes) {
  X86Opcode opcode;
  for (; opcode.at + 1 < bytes.size(); ++opcode.at) {
    const std::uint8_t byte = bytes[opcode.at];
    const bool is_refused = x86_is_one_of(byte, {0x26, 0x2e, 0x36, 0x3e, 0xf0});
    if (!is_refused && (byte & 0xf0) != 0x40 && (byte & 0xfc) != 0x64 && (byte & 0xfe) != 0xf2) break;
    opcode.has_refused_prefix |= is_refused;
    opcode.has_size_prefix |= byte == 0x66;
    opcode.is_locked |= byte == 0xf0;
  }
  return opcode;
}

/// Capstone 4 lacks much of AVX-512 and of the later extensions, and gives some of them a wrong length. None of these
/// is a jump, and the architecture fixes their lengths by the map that their opcode is in. 0 for any other instruction.
std::size_t x86_extension_bytes(CodeBytes bytes, std::size_t at) {
  const auto byte = [&](std::size_t index) -> unsigned { return index < bytes.size() ? bytes[index] : 0; };
  unsigned map = 1;
  if (byte(at) == 0xc5) {
    at += 2;
  } else if (byte(at) == 0xc4 || byte(at) == 0x62) {
    map = byte(at + 1) & (byte(at) == 0xc4 ? 31 : 7);
    at += byte(at) == 0xc4 ? 3 : 4;
  } else if (byte(at) == 0x0f && (byte(at + 1) == 0x38 || byte(at + 1) == 0x3a)) {
    map = byte(at + 1) == 0x38 ? 2 : 3;
    at += 2;
  } else if (byte(at) == 0x0f && x86_is_one_of(byte(at + 1), {0x01, 0x0d, 0x18, 0x1c, 0x1e, 0x1f, 0xae, 0xb9, 0xc7})) {
    ++at;  // groups that gain members, such as those for shadow stacks
  } else {
    return 0;
  }
  if (!x86_is_one_of(map, {1, 2, 3, 5, 6})) return 0;
  const unsigned opcode = byte(at++);
  if (map != 1 || opcode != 0x77) {  // only vzeroupper and vzeroall have no operands
    const unsigned mode = byte(at) >> 6;
    unsigned base = byte(at++) & 7;
    if (mode != 3 && base == 4) base = byte(at++) & 7;
    at += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
  }
  if (map == 3 || (map == 1 && x86_is_one_of(opcode, {0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6}))) ++at;
  return at <= std::min<std::size_t>(bytes.size(), 15) ? at : 0;
}

/// By arch/x86/kernel/uprobes.c. It takes the opcode of a VEX instruction for one without a prefix, and may then
/// emulate it as a jump, so those are never probed. Nor is a syscall, which would block in the kernel's copy of it.
void judge_x86_probe(CodeBytes bytes, const X86Opcode& opcode, Instruction& out) {
  const unsigned first = bytes[opcode.at];
  const unsigned second = opcode.at + 1 < out.size ? bytes[opcode.at + 1] : 0;
  const bool is_branch =
      x86_is_one_of(first, {0xe8, 0xe9, 0xeb}) || (first & 0xf0) == 0x70 || (first == 0x0f && (second & 0xf0) == 0x80);
  const bool is_refused =
      (first & 0xfc) == 0x6c || (first & 0xf4) == 0xe4 || (first & 0xfc) == 0xcc ||
      x86_is_one_of(first, {0x62, 0x8e, 0x8f, 0x9c, 0x9d, 0xc4, 0xc5, 0xca, 0xcb, 0xf1, 0xf4, 0xfa, 0xfb}) ||
      (first == 0x0f && (second < 0x0d || (second >= 0x20 && second < 0x28) || (second >= 0x32 && second < 0x38) ||
                         x86_is_one_of(second, {0x30, 0x78, 0x79, 0xa6, 0xa7, 0xaa, 0xae, 0xb9, 0xff})));
  out.is_locked = opcode.is_locked;
  out.is_probeable = !opcode.has_refused_prefix && !is_refused && !(is_branch && opcode.has_size_prefix) &&
                     !(first == 0xc7 && second == 0xf8);
  const bool is_push = (first & 0xf8) == 0x50 && (out.size == 1 || (out.size == 2 && bytes[0] == 0x41));
  out.is_emulated = out.is_probeable && (is_branch || is_push || (first == 0x90 && out.size == 1));
}

class X86Instructions final : public InstructionSet {
 public:
  X86Instructions() : InstructionSet({x86_sp_number, x86_fp_number, 8, 130}) {
    cs_open(CS_ARCH_X86, CS_MODE_64, &capstone_);
    cs_option(capstone_, CS_OPT_DETAIL, CS_OPT_ON);
    decoded_ = cs_malloc(capstone_);
  }
  ~X86Instructions() override {
    cs_free(decoded_, 1);
    cs_close(&capstone_);
  }

  std::optional<Instruction> decode(CodeBytes bytes, std::uint64_t address) override {
    if (bytes.empty()) return {};
    bytes = bytes.first(std::min<std::size_t>(bytes.size(), 15));
    const X86Opcode opcode = find_x86_opcode(bytes);
    const std::size_t fixed_size = x86_extension_bytes(bytes, opcode.at);
    const std::uint8_t* at = bytes.data();
    std::size_t left = bytes.size();
    std::uint64_t next = address;
    Instruction out{.address = address};
    if (cs_disasm_iter(capstone_, &at, &left, &next, decoded_) && (fixed_size == 0 || fixed_size == decoded_->size)) {
      out.size = static_cast<std::uint8_t>(decoded_->size);
      out.operation = static_cast<std::uint16_t>(decoded_->id);
      describe_access(out);
      describe_flow(out);
      describe_registers(out);
    } else if (fixed_size != 0) {
      out.size = static_cast<std::uint8_t>(fixed_size);
      out.access = Instruction::Access::store;
      out.writes = ~(1U << x86_sp_number);
      if (bytes[opcode.at] == 0x0f && bytes[opcode.at + 1] == 0xb9) out.flow = Instruction::Flow::halt;
    } else {
      return {};
    }
    // Capstone takes some prefixes that it has no use for as instructions.
    if (opcode.at >= out.size) return {};
    judge_x86_probe(bytes, opcode, out);
    return out;
  }

  void find_transfers(CodeBytes bytes, std::uint64_t address, std::vector<CodeTransfer>& found) override {
    const std::uint8_t* const data = bytes.data();
    for (std::size_t at = 0, size = bytes.size(); at + 5 <= size; ++at) {
      if ((data[at] & 0xfe) != 0xe8 && ((data[at] & 0xf0) != 0x80 || at == 0 || data[at - 1] != 0x0f)) continue;
      std::int32_t distance = 0;
      std::memcpy(&distance, data + at + 1, sizeof distance);
      const std::uint64_t offset = at + 5 + static_cast<std::uint64_t>(distance);
      if (offset < size) found.push_back({address + offset, address + at});
    }
  }

  void find_near_jumps(CodeBytes bytes, std::uint64_t address, std::vector<CodeTransfer>& found) override {
    for (std::size_t at = 0; at + 2 <= bytes.size(); ++at) {
      if (bytes[at] != 0xeb && (bytes[at] & 0xf0) != 0x70) continue;
      const auto distance = static_cast<std::int8_t>(bytes[at + 1]);
      found.push_back({address + at + 2 + static_cast<std::uint64_t>(std::int64_t{distance}), address + at});
    }
  }

 private:
  std::span<const cs_x86_op> operands() const {
    return {decoded_->detail->x86.operands, decoded_->detail->x86.op_count};
  }
  bool is(std::initializer_list<unsigned> ids) const { return x86_is_one_of(decoded_->id, ids); }
  bool is_in(unsigned group) const { return cs_insn_group(capstone_, decoded_, group); }
  bool only_reads() const {
    return is({X86_INS_CMP, X86_INS_TEST, X86_INS_BT, X86_INS_PUSH, X86_INS_JMP, X86_INS_CALL, X86_INS_NOP});
  }

  // Capstone's own marks of what is read and written are often wrong, so the first operand counts as written.
  void describe_access(Instruction& out) const {
    if (is({X86_INS_SYSCALL, X86_INS_INT, X86_INS_MFENCE})) out.access = Instruction::Access::store;
    if (is({X86_INS_NOP})) return;
    for (const cs_x86_op& operand : operands()) {
      if (operand.type != X86_OP_MEM) continue;
      const x86_op_mem& memory = operand.mem;
      const auto displacement = static_cast<std::uint64_t>(memory.disp);
      out.base = x86_dwarf_number(memory.base);
      out.scale = memory.index != X86_REG_INVALID ? static_cast<std::uint8_t>(memory.scale) : 0;
      out.displacement = static_cast<std::int32_t>(memory.disp);
      out.access_bytes = operand.size;
      if (memory.segment == X86_REG_FS || memory.segment == X86_REG_GS) {
        out.base = Instruction::thread_register;
      } else if (memory.base == X86_REG_RIP) {
        out.reference = out.end() + displacement;
      } else if (memory.base == X86_REG_INVALID && out.scale == 8 && !is({X86_INS_LEA})) {
        out.reference = displacement;
      }
      if (is({X86_INS_LEA})) return;
      const bool stores = (&operand == operands().data() && !only_reads()) || is({X86_INS_XCHG});
      out.access = stores ? Instruction::Access::store : Instruction::Access::load;
      return;
    }
  }

  void describe_flow(Instruction& out) const {
    using Flow = Instruction::Flow;
    const bool is_direct = operands().size() == 1 && operands()[0].type == X86_OP_IMM;
    if (is({X86_INS_RET})) {
      out.flow = Flow::ret;
    } else if (is({X86_INS_CALL, X86_INS_LCALL})) {
      out.flow = Flow::call;
    } else if (is({X86_INS_JMP})) {
      out.flow = is_direct ? Flow::jump : Flow::indirect_jump;
      if (operands()[0].type == X86_OP_REG) out.base = x86_dwarf_number(operands()[0].reg);
    } else if (is({X86_INS_LJMP}) || is_in(X86_GRP_RET) || is_in(X86_GRP_IRET)) {
      out.flow = Flow::indirect_jump;
    } else if (is_in(X86_GRP_JUMP) || is({X86_INS_LOOP, X86_INS_LOOPE, X86_INS_LOOPNE, X86_INS_XBEGIN})) {
      out.flow = Flow::branch;
    } else if (is({X86_INS_UD0, X86_INS_UD2, X86_INS_UD2B, X86_INS_HLT})) {
      out.flow = Flow::halt;
    }
    if (is_direct && (out.flow == Flow::call || out.jumps_directly())) {
      out.target = static_cast<std::uint64_t>(operands()[0].imm);
    }
    out.is_padding = is({X86_INS_NOP, X86_INS_INT3});
  }

  /// Those that write no general register but their first operand.
  bool is_simple() const {
    const std::string_view name = decoded_->mnemonic;
    if (is({X86_INS_MOV,       X86_INS_MOVABS, X86_INS_MOVZX,   X86_INS_MOVSX, X86_INS_MOVSXD, X86_INS_LEA,
            X86_INS_ADD,       X86_INS_SUB,    X86_INS_AND,     X86_INS_OR,    X86_INS_XOR,    X86_INS_CMP,
            X86_INS_TEST,      X86_INS_SHL,    X86_INS_SHR,     X86_INS_SAR,   X86_INS_ROL,    X86_INS_ROR,
            X86_INS_NEG,       X86_INS_NOT,    X86_INS_INC,     X86_INS_DEC,   X86_INS_NOP,    X86_INS_PUSH,
            X86_INS_POP,       X86_INS_BT,     X86_INS_ENDBR64, X86_INS_XADD,  X86_INS_BTS,    X86_INS_BTR,
            X86_INS_VZEROUPPER}) ||
        name.starts_with("cmov") || name.starts_with("set") || (is({X86_INS_IMUL}) && operands().size() > 1)) {
      return true;
    }
    const auto is_vector = [](const cs_x86_op& operand) {
      return operand.type == X86_OP_REG && operand.reg >= X86_REG_XMM0 && operand.reg <= X86_REG_ZMM31;
    };
    return std::ranges::any_of(operands(), is_vector) && name.find("str") == std::string_view::npos &&
           name.find("maskmov") == std::string_view::npos;
  }

  void describe_registers(Instruction& out) const {
    constexpr std::uint32_t stack_bit = 1U << x86_sp_number;
    if (is({X86_INS_CDQE, X86_INS_CWDE})) out.writes = 1;
    if (is({X86_INS_XCHG})) out.loads_stack = x86_register_bit(operands()[0]) == stack_bit;
    if (!is_simple()) return;
    out.writes = operands().empty() || only_reads() ? 0 : x86_register_bit(operands()[0]);
    if (is({X86_INS_PUSH, X86_INS_POP})) {
      out.stack_change = is({X86_INS_PUSH}) ? -8 : 8;
      if (decoded_->detail->x86.prefix[2] != 0) out.writes |= stack_bit;
    }
    if (operands().size() != 2) return;
    const cs_x86_op& source = operands()[1];
    if (is({X86_INS_XADD})) out.writes |= x86_register_bit(source);
    if (is({X86_INS_ADD}) && source.type == X86_OP_REG) out.addends = out.writes | x86_register_bit(source);
    if (out.writes != stack_bit) return;
    if (is({X86_INS_ADD, X86_INS_SUB}) && source.type == X86_OP_IMM && operands()[0].size == 8) {
      out.writes = 0;
      out.stack_change = static_cast<std::int32_t>(is({X86_INS_ADD}) ? source.imm : -source.imm);
    }
    out.loads_stack = is({X86_INS_MOV}) && x86_register_bit(source) != 1U << x86_fp_number;
  }

  csh capstone_ = 0;
  cs_insn* decoded_ = nullptr;
};

}  // namespace

std::unique_ptr<InstructionSet> make_x86_instructions() { return std::make_unique<X86Instructions>(); }

}  // namespace waitscope
#else
std::unique_ptr<waitscope::InstructionSet> waitscope::make_x86_instructions() { return nullptr; }
#endif
