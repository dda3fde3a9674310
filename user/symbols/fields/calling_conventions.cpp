#include "symbols/fields/calling_conventions.hpp"

#include <array>
#include <span>

namespace waitscope {
namespace {

// By DWARF's numbers.
constexpr auto sysv_argument_registers = std::to_array<std::uint8_t>({5, 4, 1, 2, 8, 9});
constexpr auto sysv_result_registers = std::to_array<std::uint8_t>({0, 1});
constexpr auto go_x86_registers = std::to_array<std::uint8_t>({0, 3, 2, 5, 4, 8, 9, 10, 11});
constexpr auto arm64_call_registers =
    std::to_array<std::uint8_t>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15});
constexpr std::uint8_t arm64_result_address = 8;

/// What one register takes of a value.
struct RegisterShare {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 8;
  bool is_real = false;
};

struct PassedValue {
  enum class Way : std::uint8_t { in_registers, on_stack, by_address };

  Way way = Way::in_registers;  // if enough are left
  std::vector<RegisterShare> shares;
  std::uint64_t bytes = 8;
  std::uint64_t alignment = 8;  // on the stack
};

/// The registers and the stack that are not yet taken.
struct CallSlots {
  std::span<const std::uint8_t> registers;
  std::size_t real_registers = 0;
  field_step frame{};
  std::uint64_t stack_offset = 0;
  bool closes_registers = false;  // once a value has found too few

  ValuePieces take(const PassedValue& value) {
    if (value.way == PassedValue::Way::by_address) {
      ValuePiece piece = take({.shares = {{}}}).front();
      if (piece.in_memory) piece.steps.push_back(make_step(STEP_LOAD, 0, 8));
      return {{.steps = piece.steps, .in_memory = true}};
    }
    const auto reals = static_cast<std::size_t>(std::ranges::count(value.shares, true, &RegisterShare::is_real));
    if (value.way == PassedValue::Way::in_registers) {
      if (reals <= real_registers && value.shares.size() - reals <= registers.size()) return take_registers(value);
      if (closes_registers && reals > 0) real_registers = 0;
      if (closes_registers && reals == 0) registers = {};
    }

    stack_offset = (stack_offset + value.alignment - 1) / value.alignment * value.alignment;
    field_step address = frame;
    address.operand += static_cast<std::int64_t>(stack_offset);
    stack_offset += value.bytes;
    return value_at(address);
  }

  ValuePieces take_registers(const PassedValue& value) {
    ValuePieces pieces;
    for (const RegisterShare& share : value.shares) {
      const field_step step = share.is_real ? failing_step(FIELD_IN_VECTOR_REGISTER) : register_step(registers.front());
      pieces.push_back({.steps = {step}, .offset = share.offset, .bytes = share.bytes});
      if (share.is_real) --real_registers;
      if (!share.is_real) registers = registers.subspan(1);
    }
    return pieces;
  }
};

/// All that a value holds, with the elements of its arrays.
struct ValueContents {
  static constexpr std::uint64_t max_elements = 16;  // a value with more goes in no register

  std::vector<RegisterShare> scalars;
  bool is_certain = true;
  bool is_unaligned = false;
  bool is_by_reference = false;
  bool has_long_array = false;
  std::uint64_t alignment = 1;

  void add(TypeView& types, const TypeMember& member, int depth, bool is_settled) {
    const DataType& data = types.whole(member.type);
    is_certain &= depth < TypeView::max_depth && data.passing != DataType::Passing::unknown;
    is_by_reference |= !is_settled && data.passing == DataType::Passing::by_reference;
    if (!is_certain || is_by_reference || scalars.size() > max_elements * max_elements) return;
    if (data.kind == DataType::Kind::record) {
      is_certain &= !data.is_only_declared;
      for (TypeMember inner : data.members) {
        inner.bit_offset += member.bit_offset;
        add(types, inner, depth + 1, is_settled || data.passing == DataType::Passing::by_value);
      }
    } else if (data.kind == DataType::Kind::array) {
      has_long_array |= data.count > 1;
      for (std::uint64_t i = 0; i < std::min(data.count, max_elements); ++i) {
        add(types, {.type = data.target, .bit_offset = member.bit_offset + 8 * i * types.size_of(data.target)},
            depth + 1, is_settled);
      }
    } else if (data.kind == DataType::Kind::other || data.bytes == 0 || data.bytes > 8) {
      is_certain = false;
    } else {
      is_unaligned |= member.bits == 0 && member.bit_offset % (8 * data.bytes) != 0;

      alignment = std::max(alignment, data.bytes);
      const std::uint64_t bytes = member.bits == 0 ? data.bytes : (member.bit_offset % 8 + member.bits + 7) / 8;
      scalars.push_back({member.bit_offset / 8, bytes, data.kind == DataType::Kind::real});
    }
  }
};

std::optional<PassedValue> passed_in_c(const ValueContents& contents, std::uint64_t bytes, bool is_arm64) {
  using Way = PassedValue::Way;
  if (contents.is_by_reference) return PassedValue{Way::by_address};
  // Compilers and languages differ on a struct without members.
  if (contents.scalars.empty() || contents.scalars.size() > ValueContents::max_elements * ValueContents::max_elements) {
    return std::nullopt;
  }
  PassedValue value{.bytes = bytes};
  if (is_arm64) {
    const std::uint64_t each = contents.scalars.front().bytes;
    const auto is_alike = [&](const RegisterShare& scalar) { return scalar.is_real && scalar.bytes == each; };
    if (bytes <= 4 * each && std::ranges::all_of(contents.scalars, is_alike)) {
      for (std::uint64_t offset = 0; offset < bytes; offset += each) value.shares.push_back({offset, each, true});
      return value;
    }
    if (bytes > 16) return PassedValue{Way::by_address};
  } else if (bytes > 16 || contents.is_unaligned) {
    return PassedValue{.way = Way::on_stack, .bytes = bytes};
  }
  for (std::uint64_t offset = 0; offset < bytes; offset += 8) {
    bool has_any = false;
    bool has_whole_number = is_arm64;
    for (const RegisterShare& scalar : contents.scalars) {
      if (scalar.offset >= offset + 8 || scalar.offset + scalar.bytes <= offset) continue;
      has_any = true;
      has_whole_number |= !scalar.is_real;
    }
    if (!has_any) return std::nullopt;
    value.shares.push_back({offset, 8, !has_whole_number});
  }
  return value;
}

std::optional<PassedValue> passed_value(TypeView& types, const CallConvention& convention, TypeRef type) {
  ValueContents contents;
  contents.add(types, {.type = type}, 0, false);
  if (!contents.is_certain && !contents.is_by_reference) return std::nullopt;
  const std::uint64_t bytes = types.size_of(type);
  if (convention.kind == CallConvention::Kind::c) return passed_in_c(contents, bytes, convention.is_arm64);
  const bool is_on_stack = contents.has_long_array || bytes == 0;
  return PassedValue{is_on_stack ? PassedValue::Way::on_stack : PassedValue::Way::in_registers, contents.scalars, bytes,
                     contents.alignment};
}

void lay_out_arguments(TypeView& types, const CallConvention& convention, const std::vector<TypeMember>& parameters,
                       CallSlots& slots, CallLayout& layout) {
  for (const TypeMember& parameter : parameters) {
    const std::optional<PassedValue> value = passed_value(types, convention, parameter.type);
    if (!value) return;
    layout.arguments.push_back(slots.take(*value));
  }
}

void lay_out_go_call(TypeView& types, const CallConvention& convention, const std::vector<TypeMember>& parameters,
                     CallLayout& layout) {
  CallSlots fresh{.frame = convention.frame};
  if (convention.kind == CallConvention::Kind::go) {
    fresh.registers = convention.is_arm64 ? std::span<const std::uint8_t>(arm64_call_registers) : go_x86_registers;
    fresh.real_registers = convention.is_arm64 ? 16 : 15;
  }
  // On arm64 the caller's return address comes first.
  if (convention.is_arm64) fresh.stack_offset = 8;
  CallSlots slots = fresh;
  lay_out_arguments(types, convention, parameters, slots, layout);
  for (FieldRoot& result : layout.results) {
    const std::optional<PassedValue> value = passed_value(types, convention, result.type);
    if (!value) return;
    result.pieces = fresh.take(*value);
  }
}

}  // namespace

CallLayout lay_out_call(TypeView& types, const CallConvention& convention, const std::vector<TypeMember>& parameters,
                        const std::vector<TypeMember>& results) {
  CallLayout layout;
  for (const TypeMember& result : results) {
    layout.results.push_back({result.type, missing_value(FIELD_TOO_COMPLEX), FieldRoot::Life::result});
  }
  if (convention.kind != CallConvention::Kind::c) {
    lay_out_go_call(types, convention, parameters, layout);
    return layout;
  }
  const std::span<const std::uint8_t> arm64(arm64_call_registers.data(), 8);
  CallSlots slots{convention.is_arm64 ? arm64 : sysv_argument_registers, 8, convention.frame, 0, convention.is_arm64};
  if (!results.empty()) {
    const std::optional<PassedValue> value = passed_value(types, convention, results.front().type);
    FieldRoot& result = layout.results.front();
    if (!value) {
      // Its address may or may not come before the arguments.
      if (!convention.is_arm64 && types.bare(result.type).kind != DataType::Kind::real) return layout;
    } else if (value->way == PassedValue::Way::in_registers) {
      result.pieces = CallSlots{convention.is_arm64 ? arm64 : sysv_result_registers, 4}.take(*value);
    } else if (convention.is_arm64) {
      result = {result.type, value_at(register_step(arm64_result_address)), FieldRoot::Life::lasting};
    } else {
      slots.registers = slots.registers.subspan(1);
      result.pieces = value_at(register_step(sysv_result_registers.front()));
    }
  }
  lay_out_arguments(types, convention, parameters, slots, layout);
  return layout;
}

bool is_c_argument_register(bool is_arm64, std::uint64_t number) {
  return is_arm64 ? number <= arm64_result_address : std::ranges::count(sysv_argument_registers, number) > 0;
}

}  // namespace waitscope
