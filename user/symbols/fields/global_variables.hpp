#pragma once

#include <map>
#include <optional>
#include <string>

#include "symbols/fields/dwarf_locations.hpp"
#include "symbols/fields/dwarf_types.hpp"
#include "symbols/fields/field_compiler.hpp"
#include "symbols/fields/linked_facts.hpp"

namespace waitscope {

/// Finds the global or static variable that a field starts with, as code in a function would.
class GlobalVariables {
 public:
  GlobalVariables(DwarfCatalog& catalog, DwarfTypes& types, LinkedFacts& linked)
      : catalog_(catalog), types_(types), linked_(linked) {}

  /// Throws an Error if the name could mean several, or is that of a local variable.
  std::optional<FieldRoot> find(const FieldPath& path, std::optional<Dwarf_Die> function, const LocationSite& site,
                                bool is_go);
  /// The nearest names, as they would have to be typed.
  const std::vector<std::string>& nearest(const std::string& typed);

 private:
  std::optional<Dwarf_Die> choose(const std::string& typed, std::optional<Dwarf_Die> function, const LocationSite& site,
                                  bool is_go);
  FieldRoot root_of(Dwarf_Die variable, const LocationSite& site);
  std::string whole_name(Dwarf_Die variable);

  DwarfCatalog& catalog_;
  DwarfTypes& types_;
  LinkedFacts& linked_;
  std::map<std::string, std::vector<std::string>> nearest_;
};

}  // namespace waitscope
