// Where a function finds its arguments at its first instruction, and leaves its results.
#pragma once

#include <optional>
#include <vector>

#include "symbols/fields/field_compiler.hpp"

namespace waitscope {

struct CallConvention {
  enum class Kind : std::uint8_t {
    c,  // System V's for x86-64, or AAPCS64
    go,
    go_on_stack,  // Go's ABI0
  };

  Kind kind = Kind::c;
  bool is_arm64 = false;
  field_step frame{};  // gives the CFA
};

/// Of Go's results on the stack, it says only that they are there.
struct CallLayout {
  /// It ends before the first argument whose place is not certain.
  std::vector<ValuePieces> arguments;
  std::vector<FieldRoot> results;
};

CallLayout lay_out_call(TypeView& types, const CallConvention& convention, const std::vector<TypeMember>& parameters,
                        const std::vector<TypeMember>& results);

/// By DWARF's number. It includes the one for the address of a result.
bool is_c_argument_register(bool is_arm64, std::uint64_t number);

}  // namespace waitscope
