#include "symbols/fields/dwarf_catalog.hpp"

#include <dwarf.h>

#include <ranges>
#include <utility>

namespace waitscope {
namespace {

constexpr int max_scope_depth = 32;

bool is_record_tag(int tag) {
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/// What has no name adds nothing: nobody could type it.
std::string prefix_within(Dwarf_Die scope, const std::string& outer) {
  const std::string_view name = die_text(die_signed_for(scope), DW_AT_name);
  return name.empty() ? outer : outer + std::string(name) + "::";
}

}  // namespace

std::optional<std::uint64_t> die_constant(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute found;
  if (dwarf_attr_integrate(&die, attribute, &found) == nullptr) return std::nullopt;
  if (bool flag = false; dwarf_formflag(&found, &flag) == 0) return flag ? 1 : 0;
  Dwarf_Word value = 0;
  return dwarf_formudata(&found, &value) == 0 ? std::optional(value) : std::nullopt;
}

std::optional<Dwarf_Die> die_link(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute found;
  Dwarf_Die target;
  if (dwarf_formref_die(dwarf_attr_integrate(&die, attribute, &found), &target) == nullptr) return std::nullopt;
  return target;
}

std::string_view die_text(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute found;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, attribute, &found));
  return text == nullptr ? "" : text;
}

bool die_has_location(Dwarf_Die die) { return dwarf_hasattr(&die, DW_AT_location) != 0; }

bool is_c_language(std::uint64_t language) {
  return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11;
}

std::vector<Dwarf_Die> die_members(Dwarf_Die die) {
  std::vector<Dwarf_Die> members;
  Dwarf_Die child;
  for (int end = dwarf_child(&die, &child); end == 0; end = dwarf_siblingof(&child, &child)) members.push_back(child);
  return members;
}

Dwarf_Die die_signed_for(Dwarf_Die die) {
  return dwarf_hasattr(&die, DW_AT_signature) != 0 ? die_link(die, DW_AT_signature).value_or(die) : die;
}

Dwarf_Die die_unit(Dwarf_Die die) {
  Dwarf_Die unit = die;
  dwarf_diecu(&die, &unit, nullptr, nullptr);
  return unit;
}

Dwarf_Die die_source(Dwarf_Die die, bool to_declaration) {
  for (int depth = 0; depth < max_scope_depth; ++depth) {
    Dwarf_Attribute link;
    const bool has_link = dwarf_attr(&die, DW_AT_abstract_origin, &link) != nullptr ||
                          (to_declaration && dwarf_attr(&die, DW_AT_specification, &link) != nullptr);
    Dwarf_Die next;
    if (!has_link || dwarf_formref_die(&link, &next) == nullptr) break;
    die = next;
  }
  return die;
}

void DwarfCatalog::list_scopes(Dwarf_Die parent, const void* end, const std::string& prefix, int depth,
                               std::vector<Scope>& scopes) {
  std::vector<Dwarf_Die> members = die_members(parent);
  for (std::size_t i = 0; i < members.size() && depth < max_scope_depth; ++i) {
    Dwarf_Die& member = members[i];
    const int tag = dwarf_tag(&member);
    if ((tag != DW_TAG_namespace && !is_record_tag(tag)) || dwarf_haschildren(&member) <= 0) continue;
    // GCC defines a nested class apart from the class that declares it.
    const bool is_apart = dwarf_hasattr(&member, DW_AT_specification) != 0 && die_source(member, true).cu == member.cu;
    const Scope scope{member.addr, i + 1 < members.size() ? members[i + 1].addr : end,
                      prefix_within(member, is_apart ? scope_of(member) : prefix)};
    scopes.push_back(scope);
    list_scopes(member, scope.end, scope.prefix, depth + 1, scopes);
  }
}

std::string DwarfCatalog::scope_of(Dwarf_Die die) {
  die = die_source(die, true);
  const auto [known, is_new] = scopes_.try_emplace(die.cu);
  std::vector<Scope>& scopes = known->second;
  if (is_new) list_scopes(die_unit(die), nullptr, {}, 0, scopes);
  for (const Scope& scope : std::views::reverse(scopes)) {
    if (scope.start < die.addr && (scope.end == nullptr || die.addr < scope.end)) return scope.prefix;
  }
  return {};
}

void DwarfCatalog::read_scope(Dwarf_Die parent, const std::string& prefix, int depth) {
  if (depth == max_scope_depth) return;
  for (Dwarf_Die& member : die_members(parent)) {
    const int tag = dwarf_tag(&member);
    if (tag == DW_TAG_variable || tag == DW_TAG_member) {
      if (dwarf_hasattr(&member, DW_AT_location) == 0 && dwarf_hasattr(&member, DW_AT_const_value) == 0 &&
          (tag == DW_TAG_member || dwarf_hasattr(&member, DW_AT_declaration) != 0)) {
        continue;
      }
      const std::string_view name = die_text(member, DW_AT_name);
      variables_[name.substr(name.rfind('.') + 1)].push_back(member);
    } else if (tag == DW_TAG_namespace) {
      // No other unit can mean the types of an anonymous namespace, so they get names that nobody asks for.
      read_scope(member, dwarf_hasattr(&member, DW_AT_name) != 0 ? prefix_within(member, prefix) : "?", depth + 1);
    } else if (is_record_tag(tag) || tag == DW_TAG_enumeration_type) {
      const bool is_apart = dwarf_hasattr(&member, DW_AT_specification) != 0;
      const std::string name = (is_apart ? scope_of(member) : prefix) + std::string(die_text(member, DW_AT_name));
      if (dwarf_hasattr(&member, DW_AT_declaration) == 0) {
        const auto [known, is_new] = definitions_.try_emplace(name, Definition{member});
        for (const unsigned attribute : {DW_AT_byte_size, DW_AT_decl_line}) {
          known->second.is_ambiguous |= die_constant(member, attribute) != die_constant(known->second.die, attribute);
        }
      }
      if (is_record_tag(tag)) read_scope(member, name + "::", depth + 1);
    }
  }
}

void DwarfCatalog::read_units() {
  if (std::exchange(has_read_units_, true) || dwarf_ == nullptr) return;
  // dwz moves what several files share into another one.
  for (Dwarf* file : {dwarf_, dwarf_getalt(dwarf_)}) {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die top;
    while (file != nullptr && dwarf_get_units(file, unit, &unit, nullptr, nullptr, &top, nullptr) == 0) {
      if (top.addr != nullptr) read_scope(top, {}, 0);
    }
  }
}

std::optional<Dwarf_Die> DwarfCatalog::definition(const std::string& name) {
  read_units();
  const auto found = definitions_.find(name);
  if (found == definitions_.end() || found->second.is_ambiguous) return std::nullopt;
  return found->second.die;
}

const std::unordered_map<std::string_view, std::vector<Dwarf_Die>>& DwarfCatalog::variables() {
  read_units();
  return variables_;
}

}  // namespace waitscope
