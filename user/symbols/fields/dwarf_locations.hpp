// From DWARF's location lists and expressions to steps.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>

#include "symbols/fields/value_pieces.hpp"

namespace waitscope {

struct LocationSite {
  std::uint64_t address = 0;
  /// GCC numbers the states that it describes at one address. With none, the last one counts.
  std::optional<std::uint64_t> view;
  std::optional<Dwarf_Die> host;  // the function whose frame is meant
  field_step frame{};             // gives the CFA
  bool is_arm64 = false;
  bool is_entry = false;  // no instruction of the function has done anything yet
};

struct DwarfLocation {
  ValuePieces pieces;
  ValuePieces elsewhere;  // all pieces that its list has for other places
  bool is_list = false;
  /// At an entry: it names a place that the function has yet to fill.
  bool is_premature = false;
  /// It had another place just before, and may have moved or been assigned to.
  bool has_changed = false;
};

DwarfLocation locate_variable(Dwarf_Die variable, const LocationSite& site);

}  // namespace waitscope
