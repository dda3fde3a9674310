// Finds functions and their inlined copies in DWARF.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "symbols/functions/code_file.hpp"
#include "symbols/functions/symbol_name.hpp"

namespace waitscope {

struct InlinedCopy {
  Dwarf_Die die;
  Dwarf_Die host;
  /// Clang has merged this code of several copies into one, and gives it no line that it is called from.
  bool is_shared = false;
  bool is_nested = false;  // in another copy of the same function
};

/// A function of the source, however many units describe it.
struct SourceFunction {
  std::optional<NameMatch> match;  // null if only an alias of it matches
  Dwarf_Die origin;
  std::vector<InlinedCopy> copies;

  /// It then has a variant that calls the other, and frees the object.
  bool is_virtual_destructor() const;
};

struct DebugMatches {
  struct Body {
    Dwarf_Die die;
    SourceFunction* source = nullptr;
  };
  std::map<std::uint64_t, Body> bodies;  // by the start of their code
  std::deque<SourceFunction> functions;
};

/// The functions whose code starts at one of `starts`, and all others that the matcher means and that were inlined.
DebugMatches search_debug_information(CodeFile& file, NameMatcher& matcher, const std::set<std::uint64_t>& starts);

/// In the order of the debug information, which has a function's entry first. Empty ones are left out.
std::vector<CodeExtent> extents_of_die(Dwarf_Die die);

/// Whether two instructions in an inlined copy have one line and column, and are in the same of its inner copies.
bool have_one_source(Dwarf_Die copy, std::uint64_t first, std::uint64_t second);

/// Where the table of lines has a statement at the declaration of a copy's function, in or just before its code.
std::vector<std::uint64_t> entry_marks_near(Dwarf_Die copy);

/// See FunctionPlan::turn_offset.
std::uint32_t go_turn_offset(Dwarf* dwarf);

}  // namespace waitscope
