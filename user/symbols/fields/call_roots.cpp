#include "symbols/fields/call_roots.hpp"

#include <dwarf.h>

namespace waitscope {
namespace {

bool is_in_a_register(const ValuePiece& piece) {
  return !piece.in_memory && piece.steps.size() == 1 && piece.steps.front().op == STEP_REGISTER;
}

bool is_in_same_register(const ValuePiece& one, const ValuePiece& other) {
  return is_in_a_register(one) && is_in_a_register(other) && one.steps.front().size == other.steps.front().size;
}

bool is_wholly_in_memory(const ValuePieces& pieces) {
  return !pieces.empty() && std::ranges::all_of(pieces, &ValuePiece::in_memory);
}

/// Go's lists leave out padding, and the members that nothing uses. One that is left alone looks like the whole.
ValuePieces unless_shifted(const DwarfLocation& location, const DataType& type) {
  const ValuePieces& pieces = location.pieces;
  if (!location.is_list || type.kind != DataType::Kind::record) return pieces;
  if (pieces.size() == 1 && find_failing_step(pieces.front().steps) != nullptr) return pieces;
  return pieces.back().offset + pieces.back().bytes == type.bytes ? pieces : missing_value(FIELD_TOO_COMPLEX);
}

}  // namespace

CallRoots::CallRoots(TypeView& types, LinkedFacts& linked, const DwarfFunction& function, const LocationSite& site,
                     std::optional<std::uint64_t> start)
    : types_(types), function_(function), site_(site), start_(start) {
  const UnitTraits& traits = function.traits;
  const bool is_instance = die_source(function.die).addr != function.die.addr;
  const bool has_own = start && linked.has_own_convention(*start).value_or(is_instance && traits.is_by_gcc);
  CallConvention convention{.is_arm64 = site.is_arm64, .frame = site.frame};
  if (is_go())
    convention.kind =
        traits.has_go_registers && !has_own ? CallConvention::Kind::go : CallConvention::Kind::go_on_stack;
  layout_ = lay_out_call(types, convention, function.parameters, function.results);
  if (is_go()) return;

  const std::uint64_t told = die_constant(function.die, DW_AT_calling_convention).value_or(DW_CC_normal);
  // Where LLVM sees all of a function's callers, it changes the function without renaming it.
  may_be_altered_ = !traits.is_by_gcc && traits.is_optimized &&
                    (!die_constant(function.die, DW_AT_external) || (start && linked.is_local(*start)));
  is_altered_ = (has_own && traits.is_optimized) || (told != DW_CC_normal && told != DW_CC_program) ||
                (may_be_altered_ && !traits.marks_altered_calls);
}

ValuePieces CallRoots::by_convention(std::size_t index) const {
  bool is_certain = site_.is_entry && !is_altered_ && index < layout_.arguments.size();
  // Rust agrees with C only on the scalars and the slices that fit in registers.
  const bool is_rust = function_.traits.language == UnitTraits::Language::rust;
  const auto is_plain = [&](const TypeMember& value) {
    const DataType& type = types_.bare(value.type);
    return (type.kind != DataType::Kind::record && type.kind != DataType::Kind::array) || type.name.starts_with('&');
  };
  if (is_certain && (may_be_altered_ || is_rust)) {
    for (std::size_t i = 0; i <= index; ++i) {
      // A pointer that gave way to what it points to has no location.
      is_certain &= die_has_location(function_.parameter_dies[i]) && is_plain(function_.parameters[i]) &&
                    !(is_rust && is_wholly_in_memory(layout_.arguments[i]));
    }
    is_certain &= std::ranges::all_of(function_.results, is_plain);
  }
  return is_certain ? layout_.arguments[index] : missing_value(FIELD_TOO_COMPLEX);
}

/// LLVM describes an argument only after any assignments that took no instruction, and may leave out a struct until it
/// is split or stored, or what is on the stack until it is loaded. But its callers need not pass what it never reads,
/// so the convention counts only where the list bears it out.
ValuePieces CallRoots::llvm_argument(std::size_t index, const DwarfLocation& location) const {
  ValuePieces pieces = location.pieces;
  const ValuePieces passed = by_convention(index);
  if (pieces.size() == 1 && !pieces.front().in_memory && find_failing_step(pieces.front().steps) == nullptr) {
    const field_step first = pieces.front().steps.front();
    if (passed.size() == 1 && is_in_a_register(passed.front()) && first.op == STEP_REGISTER) {
      return first.size == passed.front().steps.front().size ? passed : ValuePieces{};
    }
    // Only a function whose callers are all known can have a constant for an argument.
    if (first.op == STEP_CONSTANT ? !may_be_altered_ : first.operand != 0) return {};
  }
  for (const ValuePiece& share : passed) {
    const auto bears_out = [&](const ValuePiece& later) {
      return share.in_memory || later.in_memory ||
             (is_in_same_register(later, share) && later.bytes <= 8 && later.offset / 8 == share.offset / 8);
    };
    if (std::ranges::any_of(location.elsewhere, bears_out)) pieces.insert(pieces.begin(), share);
  }
  return pieces;
}

/// There is no convention to check it by, so whatever is in doubt is left unread.
ValuePieces CallRoots::inlined_argument(std::size_t index, const DwarfLocation& location) const {
  // A slot that is all it ever has is claimed for the whole copy, but may be filled anywhere in it.
  const bool has_slot =
      is_wholly_in_memory(location.pieces) && std::ranges::all_of(location.elsewhere, &ValuePiece::in_memory);
  if (location.has_changed || (function_.traits.is_optimized && (has_slot || !function_.traits.tracks_variables)))
    return missing_value(FIELD_OPTIMIZED_OUT);
  return is_go() ? unless_shifted(location, types_.bare(function_.parameters[index].type)) : location.pieces;
}

DwarfLocation CallRoots::listed_at_start(Dwarf_Die parameter) const {
  LocationSite site = site_;
  site.address = *start_;

  return locate_variable(parameter, site);
}

/// Go lists no parameter without a name, nor a generic function's dictionary, so the convention alone may be off by
/// some registers. Its lists have the right ones, but may name the slot that a register has yet to be spilled to.
ValuePieces CallRoots::go_argument(std::size_t index) const {
  const DwarfLocation location = listed_at_start(function_.parameter_dies[index]);
  ValuePieces listed = location.pieces;
  if (index >= layout_.arguments.size()) return missing_value(FIELD_TOO_COMPLEX);
  ValuePieces passed = layout_.arguments[index];

  std::erase_if(listed, [](const ValuePiece& piece) {
    return piece.steps.front().op == STEP_FAIL && piece.steps.front().size == FIELD_OPTIMIZED_OUT;
  });

  if (is_wholly_in_memory(passed)) {
    if (!is_wholly_in_memory(listed)) return missing_value(FIELD_TOO_COMPLEX);
    const TypeRef type = function_.parameters[index].type;
    if (!location.is_list || types_.bare(type).kind != DataType::Kind::record) return listed;
    // It may be any one member that is listed.
    const auto offset =
        static_cast<std::uint64_t>(listed.front().steps.front().operand - passed.front().steps.front().operand);
    return offset < types_.size_of(type) ? passed : missing_value(FIELD_TOO_COMPLEX);
  }
  if (listed.size() == passed.size() && std::ranges::none_of(listed, &ValuePiece::in_memory)) {
    for (std::size_t i = 0; i < passed.size(); ++i) passed[i].steps = listed[i].steps;
    return passed;
  }
  for (std::size_t later = index + 1; later < layout_.arguments.size(); ++later) {
    const ValuePieces witness = listed_at_start(function_.parameter_dies[later]).pieces;
    const ValuePieces& expected = layout_.arguments[later];
    if (!witness.empty() && !expected.empty() && is_in_same_register(witness.front(), expected.front())) return passed;
  }
  return missing_value(listed.empty() ? FIELD_OPTIMIZED_OUT : FIELD_TOO_COMPLEX);
}

FieldRoot CallRoots::go_result(std::size_t index) const {
  const FieldRoot& root = layout_.results[index];
  if (!is_wholly_in_memory(root.pieces)) return root;
  DwarfLocation location = listed_at_start(function_.result_dies.at(index));
  std::ranges::copy(location.elsewhere, std::back_inserter(location.pieces));
  // Its slot in the caller's frame stays the same. Go splits no struct that is larger than this into its members.
  constexpr std::uint64_t max_split_bytes = 32;
  const DataType& type = types_.bare(root.type);
  const bool is_whole = !location.is_list || type.kind != DataType::Kind::record || type.bytes > max_split_bytes;
  for (const ValuePiece& piece : location.pieces) {
    if (is_whole && piece.in_memory && piece.steps.front().operand >= site_.frame.operand) {
      return {root.type, {piece}, FieldRoot::Life::lasting};
    }
  }
  return {root.type, missing_value(FIELD_TOO_COMPLEX), FieldRoot::Life::result};
}

FieldRoot CallRoots::argument(std::size_t index) const {
  const TypeRef type = function_.parameters[index].type;
  if (is_go() && start_) return {type, go_argument(index)};
  const DwarfLocation location = locate_variable(function_.parameter_dies[index], site_);
  if (!start_) return {type, inlined_argument(index, location)};
  if (location.is_premature || (site_.is_entry && !function_.traits.tracks_variables))
    return {type, by_convention(index)};
  if (site_.is_entry) return {type, function_.traits.is_by_gcc ? location.pieces : llvm_argument(index, location)};
  const bool is_stored = !function_.traits.is_optimized && site_.address >= function_.prologue_end(*start_);
  return {type, location.is_list || is_stored ? location.pieces : missing_value(FIELD_TOO_COMPLEX)};
}

FieldRoot CallRoots::result(std::size_t index) const {
  FieldRoot root = layout_.results[index];
  const auto lost = [&](field_status status) {
    return FieldRoot{root.type, missing_value(status), FieldRoot::Life::result};
  };
  if (!start_ || is_altered_) return lost(FIELD_OPTIMIZED_OUT);
  if (is_go()) return go_result(index);
  const bool is_in_memory = std::ranges::any_of(root.pieces, &ValuePiece::in_memory);
  const DataType::Kind kind = types_.bare(root.type).kind;
  const bool is_scalar = kind != DataType::Kind::record && kind != DataType::Kind::array;
  // LLVM does not hand the address of a result back to callers that it knows.
  if ((is_in_memory && may_be_altered_) || (root.life == FieldRoot::Life::lasting && !site_.is_entry) ||
      (function_.traits.language == UnitTraits::Language::rust && !is_scalar)) {
    return lost(FIELD_TOO_COMPLEX);
  }
  return root;
}

}  // namespace waitscope
