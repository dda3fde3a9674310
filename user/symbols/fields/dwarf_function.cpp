#include "symbols/fields/dwarf_function.hpp"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <ranges>

namespace waitscope {
namespace {

using UnitLanguage = UnitTraits::Language;

constexpr int parameters_to_judge_by = 200;

std::vector<Dwarf_Die> parameters_of(Dwarf_Die function) {
  std::vector<Dwarf_Die> found;
  for (Dwarf_Die& member : die_members(function)) {
    if (dwarf_tag(&member) == DW_TAG_formal_parameter) found.push_back(member);
    if (dwarf_tag(&member) != DW_TAG_GNU_formal_parameter_pack) continue;
    std::ranges::copy(die_members(member), std::back_inserter(found));
  }
  return found;
}

bool starts_in_register(Dwarf_Die parameter) {
  Dwarf_Attribute attribute;
  Dwarf_Addr unused = 0;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  return dwarf_getlocations(dwarf_attr(&parameter, DW_AT_location, &attribute), 0, &unused, &unused, &unused,
                            &operations, &count) > 0 &&
         count > 0 && operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31;
}

/// Without optimization LLVM describes no calls, and keeps every parameter in memory.
bool shows_optimization(Dwarf_Die parent, bool is_by_gcc, int& parameters_left) {
  for (Dwarf_Die& member : die_members(parent)) {
    const int tag = dwarf_tag(&member);
    if (parameters_left <= 0) break;
    if (tag == DW_TAG_formal_parameter && dwarf_hasattr(&member, DW_AT_location) != 0) {
      if (starts_in_register(member)) return true;
      --parameters_left;
    }
    if (tag != DW_TAG_subprogram && tag != DW_TAG_namespace) continue;
    const bool has_calls =
        dwarf_hasattr(&member, DW_AT_call_all_calls) + dwarf_hasattr(&member, DW_AT_GNU_all_call_sites) > 0;
    if ((has_calls && !is_by_gcc) || shows_optimization(member, is_by_gcc, parameters_left)) return true;
  }
  return false;
}

bool describes_types(Dwarf_Die parent) {
  Dwarf_Die member;
  for (int end = dwarf_child(&parent, &member); end == 0; end = dwarf_siblingof(&member, &member)) {
    const int tag = dwarf_tag(&member);
    if (tag == DW_TAG_base_type || tag == DW_TAG_imported_unit || die_link(member, DW_AT_type) ||
        (tag == DW_TAG_namespace && describes_types(member)) ||
        (tag == DW_TAG_subprogram && !parameters_of(member).empty())) {
      return true;
    }
  }
  return false;
}

std::string comma_list(const std::vector<TypeMember>& members,
                       const std::function<std::string(const TypeMember&)>& text) {
  std::string list;
  for (const TypeMember& member : members) list += (list.empty() ? "" : ", ") + text(member);
  return list;
}

}  // namespace

UnitTraits read_unit_traits(Dwarf_Die unit) {
  const std::string producer(die_text(unit, DW_AT_producer));
  UnitTraits traits{.language = UnitLanguage::cpp, .is_by_gcc = producer.starts_with("GNU ")};
  const std::uint64_t language = die_constant(unit, DW_AT_language).value_or(0);
  if (is_c_language(language)) traits.language = UnitLanguage::c;
  if (language == DW_LANG_Rust) traits.language = UnitLanguage::rust;
  if (language == DW_LANG_Go && !traits.is_by_gcc) {
    return {.language = UnitLanguage::go,
            .is_optimized = true,
            .has_types = true,
            .has_go_registers = producer.find("regabi") != producer.npos};
  }
  traits.has_types = language != DW_LANG_Mips_Assembler && describes_types(unit);
  constexpr std::string_view clang_version = "clang version ";
  if (const std::size_t at = producer.find(clang_version); at != producer.npos) {
    traits.marks_altered_calls = std::strtol(&producer[at + clang_version.size()], nullptr, 10) >= 15;
  }
  const std::size_t level = producer.rfind(" -O");
  const bool optimizes = level != producer.npos && producer[level + 3] != '0';
  int parameters_left = parameters_to_judge_by;
  traits.is_optimized = optimizes || shows_optimization(unit, traits.is_by_gcc, parameters_left);
  if (traits.is_by_gcc && producer.find(" -") != producer.npos) {
    traits.tracks_variables = optimizes && (producer + " ").find(" -fno-var-tracking ") == producer.npos;
  }
  return traits;
}

DwarfFunction::DwarfFunction(DwarfTypes& types, Dwarf_Die function, const UnitTraits& unit)
    : die(function), traits(unit) {
  // An instance may leave parameters out, and reorder them. But Go's abstract entries lack unnamed results.
  const std::vector<Dwarf_Die> own = parameters_of(die);
  const bool is_go = traits.language == UnitLanguage::go;
  const Dwarf_Die declared = is_go && dwarf_tag(&die) == DW_TAG_subprogram ? die : die_source(die);
  for (const Dwarf_Die& parameter : parameters_of(declared)) {
    const auto instance =
        std::ranges::find(own, die_source(parameter).addr, [](Dwarf_Die one) { return die_source(one).addr; });
    const TypeMember member{std::string(die_text(parameter, DW_AT_name)), types.type_of(parameter)};
    // GCC declares these for all variants of a constructor or destructor.
    if (instance == own.end() && (member.name == "__in_chrg" || member.name == "__vtt_parm")) continue;
    if (is_go && die_constant(parameter, DW_AT_variable_parameter) > 0) {
      if (std::ranges::count(results, member.name, &TypeMember::name) > 0) continue;
      results.push_back(member);
      result_dies.push_back(parameter);
      continue;
    }
    parameters.push_back(member);
    parameter_dies.push_back(instance == own.end() ? die_source(parameter) : *instance);
  }
  for (Dwarf_Die& member : die_members(declared)) is_variadic |= dwarf_tag(&member) == DW_TAG_unspecified_parameters;
  const TypeRef result = types.type_of(die);
  if (&types.bare(result) != &types.at(0)) results.push_back({.type = result});
}

std::string DwarfFunction::signature(TypeView& types, const std::string& name) const {
  if (traits.language == UnitLanguage::go) {
    const auto text = [&](const TypeMember& one) {
      return (one.name.empty() || one.name.starts_with('~') ? "" : one.name + " ") + types.declaration(one.type);
    };
    const std::string returned = comma_list(results, text);
    const bool is_bare = results.size() == 1 && results.front().name.starts_with('~');
    return "func " + name + "(" + comma_list(parameters, text) + ")" +
           (results.empty() ? ""
            : is_bare       ? " " + returned
                            : " (" + returned + ")");
  }
  if (traits.language == UnitLanguage::rust) {
    const auto text = [&](const TypeMember& one) {
      return (one.name.empty() ? "_" : one.name) + ": " + types.declaration(one.type);
    };
    return "fn " + name + "(" + comma_list(parameters, text) + ")" +
           (results.empty() ? "" : " -> " + types.declaration(results.front().type));
  }
  DataType function{.is_variadic = is_variadic, .target = results.empty() ? 0 : results.front().type};
  std::string qualifier;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!die_constant(parameter_dies[i], DW_AT_artificial)) {
      function.members.push_back(parameters[i]);
    } else if (i == 0 && types.at(types.bare(parameters[i].type).target).name == "const") {
      qualifier = " const";
    }
  }
  std::string text = types.c_signature(function, name) + qualifier;
  const std::string_view own_name = die_text(die, DW_AT_name);
  const bool is_constructor = function.members.size() < parameters.size() &&
                              types.bare(types.bare(parameters.front().type).target).name.ends_with(own_name);
  if (results.empty() && (is_constructor || own_name.starts_with('~'))) text.erase(0, std::string_view("void ").size());
  return text;
}

std::uint64_t DwarfFunction::prologue_end(std::uint64_t start) const {
  Dwarf_Die function = die;
  Dwarf_Die unit = die_unit(die);
  Dwarf_Lines* lines = nullptr;
  std::size_t count = 0;
  if (dwarf_getsrclines(&unit, &lines, &count) != 0) return start;
  const auto address_of = [&](std::size_t row) {
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(lines, row), &address);
    return address;
  };
  const auto rows = std::views::iota(std::size_t{0}, count + 1);
  std::size_t row = *std::ranges::upper_bound(rows.begin(), rows.end() - 1, start, {}, address_of);
  for (; row < count && dwarf_haspc(&function, address_of(row)) > 0; ++row) {
    // GCC marks none, but gives the prologue a row of its own.
    bool is_end = traits.is_by_gcc;
    if (!is_end) dwarf_lineprologueend(dwarf_onesrcline(lines, row), &is_end);
    if (is_end) return address_of(row);
  }
  return start;
}

}  // namespace waitscope
