#pragma once

#include <optional>
#include <string>

#include "symbols/fields/field_compiler.hpp"

namespace waitscope {

/// Follows one field from its root to its value. What makes no sense throws an Error.
class FieldWalk {
 public:
  /// Steps that leave the value, or a text's hash.
  struct Value {
    FieldSteps saving;  // for the entry, to be followed by STEP_SAVE; often none
    FieldSteps steps;
    bool at_exit = false;
    FieldType type;
    const DataType* data = nullptr;  // null for a text
  };

  FieldWalk(TypeView& types, FieldRoot root, bool at_exit, bool marks_object);

  /// With `as_address`, a pointer to characters is a pointer like any other.
  Value read(const FieldPath& path, bool as_address);

 private:
  void move_to_member(const std::string& name);
  void move_to_element(std::int64_t index);
  void enter(const TypeMember& member);
  /// Goes on to what the pointer here points to.
  void follow(bool may_be_object);
  /// Looks through references, and the wrappers of standard libraries.
  void unwrap();

  /// The piece that holds so many bits from `bit_offset` on, which becomes an offset within it.
  ValuePiece piece_at(std::uint64_t& bit_offset, std::uint64_t bits) const;
  FieldSteps load(std::uint64_t bit_offset, std::uint64_t bits, bool is_signed) const;
  FieldSteps text_in_place(std::uint64_t limit) const;
  std::optional<FieldSteps> counted_text(bool is_forced);
  std::optional<FieldSteps> text(bool is_forced);
  Value scalar();
  std::string described();

  TypeView& types_;
  bool wants_exit_;
  bool marks_object_;
  bool is_in_argument_;  // no pointer has been followed from one
  bool at_exit_;         // whether `pieces_` hold there
  FieldSteps saving_;

  // Where the walk is.
  std::string walked_;
  TypeRef type_;
  ValuePieces pieces_;
  std::uint64_t bit_offset_ = 0;
  std::uint64_t bits_ = 0;  // of a bit field
  std::size_t moves_in_name_;
  bool starts_at_this_;
};

}  // namespace waitscope
