#pragma once

#include <optional>

#include "symbols/fields/calling_conventions.hpp"
#include "symbols/fields/dwarf_function.hpp"
#include "symbols/fields/dwarf_locations.hpp"
#include "symbols/fields/linked_facts.hpp"

namespace waitscope {

/// The arguments and results of one function or inlined copy. Decides for each whether DWARF or the calling convention
/// says where it is, or neither can be trusted.
class CallRoots {
 public:
  /// `start` is the function's first address, and null for an inlined copy.
  CallRoots(TypeView& types, LinkedFacts& linked, const DwarfFunction& function, const LocationSite& site,
            std::optional<std::uint64_t> start);

  FieldRoot argument(std::size_t index) const;
  FieldRoot result(std::size_t index) const;

 private:
  bool is_go() const { return function_.traits.language == UnitTraits::Language::go; }
  ValuePieces by_convention(std::size_t index) const;
  ValuePieces llvm_argument(std::size_t index, const DwarfLocation& location) const;
  ValuePieces inlined_argument(std::size_t index, const DwarfLocation& location) const;
  /// Where the debug information has it at the function's first instruction.
  DwarfLocation listed_at_start(Dwarf_Die parameter) const;
  ValuePieces go_argument(std::size_t index) const;
  FieldRoot go_result(std::size_t index) const;

  TypeView& types_;
  const DwarfFunction& function_;
  const LocationSite& site_;
  std::optional<std::uint64_t> start_;
  CallLayout layout_;
  bool is_altered_ = false;      // the compiler has dropped or changed arguments or the result
  bool may_be_altered_ = false;  // in ways that leave no mark
};

}  // namespace waitscope
