// Finds the types and variables of a file's DWARF by name.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace waitscope {

// These three also look in the entry's abstract origin and its declaration.
std::optional<std::uint64_t> die_constant(Dwarf_Die die, unsigned attribute);
std::optional<Dwarf_Die> die_link(Dwarf_Die die, unsigned attribute);
std::string_view die_text(Dwarf_Die die, unsigned attribute);

bool die_has_location(Dwarf_Die die);
bool is_c_language(std::uint64_t language);
std::vector<Dwarf_Die> die_members(Dwarf_Die die);
/// A type itself, if the entry stands in for one in a type unit.
Dwarf_Die die_signed_for(Dwarf_Die die);
Dwarf_Die die_unit(Dwarf_Die die);
/// The end of its chain of abstract origins, or with `to_declaration` of those and specifications.
Dwarf_Die die_source(Dwarf_Die die, bool to_declaration = false);

class DwarfCatalog {
 public:
  /// `dwarf` may be null.
  explicit DwarfCatalog(Dwarf* dwarf) : dwarf_(dwarf) {}

  /// The namespaces and classes around an entry's declaration, each followed by `::`.
  std::string scope_of(Dwarf_Die die);
  /// Of a record or an enum, by its whole name; null if there are several that differ.
  std::optional<Dwarf_Die> definition(const std::string& name);
  /// Those outside functions, by the last part of their names.
  const std::unordered_map<std::string_view, std::vector<Dwarf_Die>>& variables();

 private:
  struct Scope {
    const void* start;
    const void* end;  // null for that of the unit
    std::string prefix;
  };
  struct Definition {
    Dwarf_Die die;
    bool is_ambiguous = false;
  };

  void list_scopes(Dwarf_Die parent, const void* end, const std::string& prefix, int depth, std::vector<Scope>& scopes);
  void read_units();
  void read_scope(Dwarf_Die parent, const std::string& prefix, int depth);

  Dwarf* dwarf_;
  bool has_read_units_ = false;
  std::unordered_map<const Dwarf_CU*, std::vector<Scope>> scopes_;
  std::unordered_map<std::string, Definition> definitions_;
  std::unordered_map<std::string_view, std::vector<Dwarf_Die>> variables_;
};

}  // namespace waitscope
