// Turns fields into steps, whatever describes the program.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/field_path.hpp"
#include "model/function_plan.hpp"
#include "model/function_query.hpp"
#include "symbols/fields/type_view.hpp"
#include "symbols/fields/value_pieces.hpp"

namespace waitscope {

struct CompiledFields {
  std::vector<field_step> entry;
  /// The same at every exit, wherever that is: they use only what the entry saved, and the registers of a result.
  std::vector<field_step> exit;
  std::vector<FieldType> types;        // for each field
  std::vector<FieldProblem> problems;  // those fields fail
};

/// The value that a field's first name stands for.
struct FieldRoot {
  enum class Life : std::uint8_t {
    argument,  // its pieces hold at the entry
    lasting,   // it stays where it is at the entry. Its pieces all start from STEP_ADDRESS, or from one register
    result,    // its pieces hold at an exit
  };

  TypeRef type = 0;
  ValuePieces pieces;
  Life life = Life::argument;
  std::size_t moves_in_name = 0;  // 1 for Go's `main.x`
  bool is_this = false;           // the name is that of a member of this value
};

/// Throws an Error if the name stands for nothing.
using FieldRootFinder = std::function<FieldRoot(const FieldPath& path, bool at_exit)>;

CompiledFields compile_fields(TypeView& types, const std::vector<FieldQuery>& fields, const FieldRootFinder& find_root);

/// The index of the parameter that `path` starts with, by its name or as `argN`.
std::optional<std::size_t> find_parameter(const std::vector<TypeMember>& parameters, const FieldPath& path);
/// A hint: the nearest of `names`, or else a list of them after `intro`.
std::string names_hint(std::string_view typed, const std::vector<std::string>& names, std::string_view intro);
/// A hint for a name that is none of these.
std::string parameters_hint(std::string_view typed, const std::vector<TypeMember>& parameters);

}  // namespace waitscope
