#include "symbols/fields/call_roots.hpp"

#include <dwarf.h>

namespace waitscope {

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
  may_be_altered_ = !traits.is_by_gcc && traits.is_optimized && !die_constant(function.die, DW_AT_external);
  is_altered_ = (has_own && traits.is_optimized) || (told != DW_CC_normal && told != DW_CC_program) ||
                (may_be_altered_ && !traits.marks_altered_calls);
}

ValuePieces CallRoots::by_convention(std::size_t index) const {
  bool is_certain = site_.is_entry && !is_altered_ && index < layout_.arguments.size() &&
                    function_.traits.language != UnitTraits::Language::rust;
  if (is_certain && may_be_altered_) {
    // A pointer that gave way to what it points to has no location.
    for (std::size_t i = 0; i <= index; ++i) {
      is_certain &= die_has_location(function_.parameter_dies[i]) &&
                    types_.bare(function_.parameters[i].type).kind != DataType::Kind::record;
    }
    is_certain &=
        function_.results.empty() || types_.bare(function_.results.front().type).kind != DataType::Kind::record;
  }
  return is_certain ? layout_.arguments[index] : missing_value(FIELD_TOO_COMPLEX);
}

/// Go's lists often lack pieces, and leave out the padding between them. Its convention never varies.
ValuePieces CallRoots::in_go(std::size_t index, const DwarfLocation& location) const {
  if (start_) return index < layout_.arguments.size() ? layout_.arguments[index] : missing_value(FIELD_TOO_COMPLEX);
  if (location.pieces.empty() || location.pieces.back().bytes == UINT64_MAX) return location.pieces;
  const bool is_whole =
      location.pieces.back().offset + location.pieces.back().bytes == types_.size_of(function_.parameters[index].type);
  return is_whole ? location.pieces : missing_value(FIELD_TOO_COMPLEX);
}

FieldRoot CallRoots::argument(std::size_t index) const {
  const DwarfLocation location = locate_variable(function_.parameter_dies[index], site_);
  FieldRoot root{function_.parameters[index].type, location.pieces};
  const bool is_in_memory = std::ranges::any_of(location.pieces, &ValuePiece::in_memory);
  if (!start_ && is_in_memory && !location.is_list && function_.traits.is_optimized) {
    // Its slot is claimed for the whole copy, but may be filled anywhere in it.
    root.pieces = missing_value(FIELD_TOO_COMPLEX);
  } else if (is_go()) {
    root.pieces = in_go(index, location);
  } else if (location.is_premature) {
    root.pieces = by_convention(index);
  } else if (start_ && !site_.is_entry && is_in_memory && !location.is_list &&
             (function_.traits.is_optimized || site_.address < function_.prologue_end(*start_))) {
    root.pieces = missing_value(FIELD_TOO_COMPLEX);
  } else if (location.is_list && location.pieces.size() == 1 && find_failing_step(location.pieces.front().steps)) {
    // LLVM describes an argument on the stack only once it has been loaded.
    const ValuePieces passed = by_convention(index);
    if (!passed.empty() && passed.front().in_memory) root.pieces = passed;
  }
  return root;
}

FieldRoot CallRoots::result(std::size_t index) const {
  FieldRoot root = layout_.results[index];
  const auto lost = [&](field_status status) {
    return FieldRoot{root.type, missing_value(status), FieldRoot::Life::result};
  };
  if (!start_ || is_altered_) return lost(FIELD_OPTIMIZED_OUT);
  if (is_go()) return root;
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
