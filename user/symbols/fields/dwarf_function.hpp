#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "symbols/fields/dwarf_types.hpp"

namespace waitscope {

/// How a unit was compiled.
struct UnitTraits {
  enum class Language : std::uint8_t { c, cpp, go, rust };

  Language language = Language::c;
  bool is_by_gcc = false;
  bool is_optimized = false;
  bool tracks_variables = true;     // GCC otherwise gives each one place, which it need not have at the entry
  bool has_types = false;           // -g1 and assemblers describe none
  bool has_go_registers = false;    // for arguments
  bool marks_altered_calls = true;  // with DW_CC_nocall, as LLVM does from 15 on
};

UnitTraits read_unit_traits(Dwarf_Die unit);

/// A function or an inlined copy, as it is declared.
struct DwarfFunction {
  DwarfFunction(DwarfTypes& types, Dwarf_Die function, const UnitTraits& unit);

  /// As its language would declare it.
  std::string signature(TypeView& types, const std::string& name) const;
  /// Where the function's own statements begin; `start` if that is not known.
  std::uint64_t prologue_end(std::uint64_t start) const;

  Dwarf_Die die;
  UnitTraits traits;
  std::vector<TypeMember> parameters;
  std::vector<Dwarf_Die> parameter_dies;  // those of this code, where it has them
  std::vector<TypeMember> results;
  std::vector<Dwarf_Die> result_dies;  // in Go
  bool is_variadic = false;
};

}  // namespace waitscope
