// Turns the fields of a query into steps for the probes, by a file's DWARF. Only the ElfReader's process uses it.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/function_plan.hpp"
#include "model/function_query.hpp"
#include "symbols/fields/field_compiler.hpp"

namespace waitscope {

/// An entry of a function or of an inlined copy. Addresses are those that the file was linked for.
struct FieldPlace {
  std::optional<Dwarf_Die> function;  // the DW_TAG_subprogram with this code, or the DW_TAG_inlined_subroutine
  std::optional<Dwarf_Die> host;      // for an inlined copy, the DW_TAG_subprogram that holds it
  std::uint64_t address = 0;
  std::uint8_t frame_register = 0;  // as in a ProbeSite at that address
  std::int32_t frame_offset = 0;
  bool is_go = false;
};

class FunctionFields {
 public:
  /// `dwarf` is null without debug information; `arg0` and the like, and `retval`, are then plain words.
  /// `code` is the file itself, whose relocations show which of its variables another file may have taken over.
  FunctionFields(Dwarf* dwarf, std::uint16_t machine, std::vector<FieldQuery> fields, Elf* code = nullptr);
  ~FunctionFields();

  /// The first address, from `start` on, at which the fields can be read: in unoptimized code, the prologue's end.
  std::uint64_t readable_from(Dwarf_Die function, std::uint64_t start);
  CompiledFields compile(const FieldPlace& place);
  /// For a USDT probe at `address`, with the arguments of its note. `end_arguments` are those of the probe that ends
  /// the call, if there is one, and `exit` is then for that.
  CompiledFields compile_usdt(std::uint64_t address, std::string_view arguments, std::string_view end_arguments);
  /// As its language would declare it.
  std::string signature(Dwarf_Die function, std::string_view name);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope
