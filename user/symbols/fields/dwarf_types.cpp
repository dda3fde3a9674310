#include "symbols/fields/dwarf_types.hpp"

#include <dwarf.h>

#include <algorithm>

#include "symbols/fields/known_types.hpp"

namespace waitscope {
namespace {

constexpr unsigned go_kind_attribute = 0x2900;
constexpr std::uint64_t go_string_kind = 24;
constexpr unsigned go_embedded_field_attribute = 0x2903;
constexpr std::uint64_t gnu_string_bytes = 32;

/// Without its qualifiers and aliases.
std::optional<Dwarf_Die> peeled_type_of(Dwarf_Die die) {
  std::optional<Dwarf_Die> type = die_link(die, DW_AT_type);
  return type && dwarf_peel_type(&*type, &*type) == 0 ? std::optional(die_signed_for(*type)) : std::nullopt;
}

void load_base_type(Dwarf_Die die, DataType& data) {
  switch (die_constant(die, DW_AT_encoding).value_or(0)) {
    case DW_ATE_signed:
    case DW_ATE_signed_char:
      data.is_signed = true;
      [[fallthrough]];
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
      data.kind = DataType::Kind::integer;
      break;
    case DW_ATE_boolean:
      data.kind = DataType::Kind::boolean;
      break;
    case DW_ATE_float:
      data.kind = DataType::Kind::real;
      break;
  }
}

bool copies_or_moves(Dwarf_Die constructor, Dwarf_Die record) {
  for (Dwarf_Die& parameter : die_members(constructor)) {
    if (dwarf_tag(&parameter) != DW_TAG_formal_parameter || die_constant(parameter, DW_AT_artificial)) continue;
    std::optional<Dwarf_Die> reference = peeled_type_of(parameter);
    const int tag = reference ? dwarf_tag(&*reference) : 0;
    if (tag != DW_TAG_reference_type && tag != DW_TAG_rvalue_reference_type) return false;
    const std::optional<Dwarf_Die> source = peeled_type_of(*reference);
    return source && die_text(*source, DW_AT_name) == die_text(record, DW_AT_name);
  }
  return false;
}

/// C++ passes by reference what it cannot copy bit by bit. Clang says which classes those are, and GCC does not.
DataType::Passing passing_of_class(Dwarf_Die record, const std::vector<Dwarf_Die>& members) {
  using Passing = DataType::Passing;
  const std::optional<std::uint64_t> told = die_constant(record, DW_AT_calling_convention);
  if (told == DW_CC_pass_by_reference) return Passing::by_reference;
  if (die_constant(record, DW_AT_alignment) > 8) return Passing::unknown;
  if (told == DW_CC_pass_by_value) return Passing::by_value;

  const std::string_view name = die_text(record, DW_AT_name);
  bool has_deleted = false;
  bool has_trivial = false;
  bool is_in_doubt = false;
  for (Dwarf_Die member : members) {
    if (die_constant(member, DW_AT_virtuality) > 0) return Passing::by_reference;
    if (dwarf_tag(&member) != DW_TAG_subprogram || die_constant(member, DW_AT_artificial)) continue;
    const std::string_view method = die_text(member, DW_AT_name);
    const bool is_copier = method == name.substr(0, name.find('<')) && copies_or_moves(member, record);
    if (!is_copier && !method.starts_with('~')) continue;
    if (die_constant(member, DW_AT_deleted)) {
      has_deleted |= is_copier;
    } else if (die_constant(member, DW_AT_defaulted) == DW_DEFAULTED_in_class) {
      has_trivial |= is_copier;
    } else if (is_copier && std::ranges::count(die_members(member), DW_TAG_formal_parameter,
                                               [](Dwarf_Die die) { return dwarf_tag(&die); }) > 2) {
      // It copies only if its other parameters have defaults, which DWARF does not say.
      is_in_doubt = true;
    } else {
      return Passing::by_reference;
    }
  }
  if (has_deleted && !has_trivial) return Passing::by_reference;
  return is_in_doubt ? Passing::unknown : Passing::as_its_members;
}

}  // namespace

TypeRef DwarfTypes::refer_to(Dwarf_Die type, std::size_t dimension) {
  type = die_signed_for(type);
  const auto [known, is_new] = refs_.try_emplace({type.addr, dimension}, static_cast<TypeRef>(entries_.size() + 1));
  if (is_new) entries_.emplace_back(type, dimension);
  return known->second;
}

TypeRef DwarfTypes::type_of(Dwarf_Die die) {
  const std::optional<Dwarf_Die> type = die_link(die, DW_AT_type);
  return type ? refer_to(*type) : 0;
}

TypeRef DwarfTypes::definition_of(const DataType& declared) {
  const std::optional<Dwarf_Die> die = declared.name.empty() ? std::nullopt : catalog_.definition(declared.name);
  return die ? refer_to(*die) : 0;
}

void DwarfTypes::load_name(Dwarf_Die die, const char* keyword, DataType& data) {
  if (is_c_language(die_constant(die_unit(die), DW_AT_language).value_or(0))) {
    data.keyword = keyword;
  } else if (!data.name.empty()) {
    data.name = catalog_.scope_of(die) + data.name;
  }
}

void DwarfTypes::load_array(Dwarf_Die die, std::size_t dimension, DataType& data) {
  const std::vector<Dwarf_Die> ranges = die_members(die);
  if (dimension >= ranges.size() || die_constant(die, DW_AT_GNU_vector)) return;
  data.kind = DataType::Kind::array;
  const std::optional<std::uint64_t> last = die_constant(ranges[dimension], DW_AT_upper_bound);
  data.count = die_constant(ranges[dimension], DW_AT_count).value_or(last ? *last + 1 : 0);
  if (dimension + 1 < ranges.size()) data.target = refer_to(die, dimension + 1);
}

void DwarfTypes::load_enumeration(Dwarf_Die die, DataType& data) {
  data.kind = DataType::Kind::enumeration;
  load_name(die, "enum", data);
  const std::optional<Dwarf_Die> underlying = peeled_type_of(die);
  const std::optional<std::uint64_t> encoding = die_constant(underlying.value_or(die), DW_AT_encoding);
  data.is_signed = !encoding || encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
  for (Dwarf_Die& member : die_members(die)) {
    const std::optional<std::uint64_t> bits = die_constant(member, DW_AT_const_value);
    if (dwarf_tag(&member) == DW_TAG_enumerator && bits)
      data.add_enumerator(std::string(die_text(member, DW_AT_name)), *bits);
  }
  data.is_only_declared = dwarf_hasattr(&die, DW_AT_declaration) != 0 && data.bytes == 0;
}

TypeMember DwarfTypes::load_member(Dwarf_Die die) {
  TypeMember member{.name = std::string(die_text(die, DW_AT_name)),
                    .type = type_of(die),
                    .bits = die_constant(die, DW_AT_bit_size).value_or(0)};
  std::optional<Dwarf_Die> type = peeled_type_of(die);
  member.is_open = member.name.empty() || die_constant(die, go_embedded_field_attribute) > 0;
  if (dwarf_tag(&die) == DW_TAG_inheritance && type) {
    const std::string_view base = die_text(*type, DW_AT_name);
    member.name = base.substr(0, base.find('<'));
  }

  std::optional<std::uint64_t> offset = die_constant(die, DW_AT_data_member_location);
  if (Dwarf_Attribute place; !offset && dwarf_attr(&die, DW_AT_data_member_location, &place) != nullptr) {
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    const bool is_fixed =
        dwarf_getlocation(&place, &operations, &count) == 0 && count == 1 && operations->atom == DW_OP_plus_uconst;
    if (is_fixed) offset = operations->number;
    member.is_virtual = !is_fixed;
  }
  member.bit_offset = die_constant(die, DW_AT_data_bit_offset).value_or(8 * offset.value_or(0));
  // The older form counts from the top bit of a unit of storage, and is negative where a packed field overhangs that.
  if (const std::optional<std::uint64_t> from_top = die_constant(die, DW_AT_bit_offset)) {
    const std::uint64_t unit =
        die_constant(die, DW_AT_byte_size).value_or(die_constant(type.value_or(die), DW_AT_byte_size).value_or(0));
    member.bit_offset += 8 * unit - *from_top - member.bits;
  }
  return member;
}

void DwarfTypes::load_record(Dwarf_Die die, DataType& data) {
  data.kind = DataType::Kind::record;
  load_name(die, dwarf_tag(&die) == DW_TAG_union_type ? "union" : "struct", data);
  data.is_only_declared = dwarf_hasattr(&die, DW_AT_declaration) != 0;
  if (data.is_only_declared && data.name == gnu_string_name) {
    data = {
        .kind = data.kind, .name = data.name, .bytes = gnu_string_bytes, .passing = DataType::Passing::by_reference};
    return;
  }
  if (data.is_only_declared) return;
  const std::vector<Dwarf_Die> members = die_members(die);
  // Rust promises that an optional pointer is a pointer, with null for None.
  for (Dwarf_Die member : members) {
    if (!data.name.starts_with("core::option::Option<") || data.bytes != 8) break;
    for (Dwarf_Die& inner : die_members(member)) {
      std::optional<Dwarf_Die> held = peeled_type_of(inner);
      if (dwarf_tag(&inner) != DW_TAG_template_type_parameter || !held || dwarf_tag(&*held) != DW_TAG_pointer_type)
        continue;
      data = {.kind = DataType::Kind::pointer, .name = data.name, .bytes = 8, .target = type_of(*held)};
      return;
    }
  }
  data.is_go_string = die_constant(die, go_kind_attribute) == go_string_kind;
  data.passing = passing_of_class(die, members);
  for (Dwarf_Die member : members) {
    const int tag = dwarf_tag(&member);
    // Before DWARF 5, a static member is a member that is only declared.
    if ((tag == DW_TAG_member && dwarf_hasattr(&member, DW_AT_declaration) == 0) || tag == DW_TAG_inheritance) {
      data.members.push_back(load_member(member));
    }
  }
}

DataType DwarfTypes::load(TypeRef type) {
  using Kind = DataType::Kind;
  auto [die, dimension] = entries_.at(type - 1);
  DataType data{.name = std::string(die_text(die, DW_AT_name)),
                .bytes = die_constant(die, DW_AT_byte_size).value_or(0),
                .target = type_of(die)};
  const auto plain = [&](Kind kind, std::string name) {
    return DataType{.kind = kind, .name = std::move(name), .bytes = 8, .target = data.target};
  };
  switch (dwarf_tag(&die)) {
    case DW_TAG_base_type:
      load_base_type(die, data);
      break;
    case DW_TAG_pointer_type:
      return plain(Kind::pointer, data.name);
    case DW_TAG_reference_type:
      return plain(Kind::reference, "&");
    case DW_TAG_rvalue_reference_type:
      return plain(Kind::reference, "&&");
    case DW_TAG_const_type:
      return plain(Kind::qualifier, "const");
    case DW_TAG_volatile_type:
      return plain(Kind::qualifier, "volatile");
    case DW_TAG_atomic_type:
      return plain(Kind::qualifier, "_Atomic");
    case DW_TAG_restrict_type:
      return plain(Kind::qualifier, "");
    case DW_TAG_typedef:
      data.kind = Kind::alias;
      load_name(die, "", data);
      break;
    case DW_TAG_array_type:
      load_array(die, dimension, data);
      break;
    case DW_TAG_enumeration_type:
      load_enumeration(die, data);
      break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
      load_record(die, data);
      break;
    case DW_TAG_subroutine_type:
      // In Go it is the type of a pointer to a closure.
      if (data.bytes == 8) return {.kind = Kind::pointer, .name = data.name, .bytes = 8};
      data.kind = Kind::function;
      for (Dwarf_Die& parameter : die_members(die)) {
        data.is_variadic |= dwarf_tag(&parameter) == DW_TAG_unspecified_parameters;
        if (dwarf_tag(&parameter) == DW_TAG_formal_parameter) data.members.push_back({.type = type_of(parameter)});
      }
      break;
  }
  return data;
}

}  // namespace waitscope
