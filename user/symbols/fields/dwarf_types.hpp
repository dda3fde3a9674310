#pragma once

#include <map>
#include <utility>
#include <vector>

#include "symbols/fields/dwarf_catalog.hpp"
#include "symbols/fields/type_view.hpp"

namespace waitscope {

class DwarfTypes : public TypeView {
 public:
  explicit DwarfTypes(DwarfCatalog& catalog) : catalog_(catalog) {}

  /// Of a variable or a member, or of a function's result.
  TypeRef type_of(Dwarf_Die die);

 private:
  /// One entry describes an array of several dimensions, and so also the arrays within it.
  TypeRef refer_to(Dwarf_Die type, std::size_t dimension = 0);
  DataType load(TypeRef type) override;
  TypeRef definition_of(const DataType& declared) override;

  void load_name(Dwarf_Die die, const char* keyword, DataType& data);
  void load_array(Dwarf_Die die, std::size_t dimension, DataType& data);
  void load_enumeration(Dwarf_Die die, DataType& data);
  void load_record(Dwarf_Die die, DataType& data);
  TypeMember load_member(Dwarf_Die die);

  DwarfCatalog& catalog_;
  std::vector<std::pair<Dwarf_Die, std::size_t>> entries_;  // from TypeRef 1 on
  std::map<std::pair<const void*, std::size_t>, TypeRef> refs_;
};

}  // namespace waitscope
