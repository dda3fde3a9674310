#include "symbols/fields/field_walk.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/error.hpp"
#include "symbols/fields/known_types.hpp"

namespace waitscope {
namespace {

using TypeKind = DataType::Kind;

FieldReading::Kind reading_kind_of(const DataType& data) {
  switch (data.kind) {
    case TypeKind::integer:
      return data.is_signed ? FieldReading::Kind::signed_number : FieldReading::Kind::unsigned_number;
    case TypeKind::boolean:
      return FieldReading::Kind::boolean;
    case TypeKind::real:
      return data.bytes >= sizeof(float) ? FieldReading::Kind::real : FieldReading::Kind::none;
    case TypeKind::enumeration:
      return FieldReading::Kind::enumerator;
    case TypeKind::pointer:
      return FieldReading::Kind::pointer;
    default:
      return FieldReading::Kind::none;
  }
}

Error undefined_record_error(const std::string& described) {
  return {described + ", which the debug information only declares, or defines in several ways",
          "build the code that defines it with -g; for Clang, add -fstandalone-debug"};
}

}  // namespace

FieldWalk::FieldWalk(TypeView& types, FieldRoot root, bool at_exit, bool marks_object)
    : types_(types),
      wants_exit_(at_exit),
      marks_object_(marks_object),
      is_in_argument_(root.life == FieldRoot::Life::argument),
      at_exit_(at_exit && !is_in_argument_),
      type_(root.type),
      pieces_(std::move(root.pieces)),
      moves_in_name_(root.moves_in_name),
      starts_at_this_(root.is_this) {
  if (!at_exit || root.life != FieldRoot::Life::lasting) return;
  for (ValuePiece& piece : pieces_) {
    const field_step base = piece.steps.front();
    if (base.op != STEP_ADDRESS && base.op != STEP_REGISTER) continue;
    saving_ = {make_step(static_cast<field_op>(base.op), 0, base.size)};
    piece.steps.front() = make_step(STEP_ADD, static_cast<std::uint64_t>(base.operand));
    piece.steps.insert(piece.steps.begin(), make_step(STEP_SAVED));
  }
}

std::string FieldWalk::described() { return fmt::format("{} has the type {}", walked_, types_.declaration(type_)); }

ValuePiece FieldWalk::piece_at(std::uint64_t& bit_offset, std::uint64_t bits) const {
  for (const ValuePiece& piece : pieces_) {
    const bool is_whole = piece.bytes == UINT64_MAX;
    if (!is_whole && (bit_offset / 8 < piece.offset || bit_offset / 8 - piece.offset >= piece.bytes)) continue;
    bit_offset -= 8 * piece.offset;
    if (find_failing_step(piece.steps) != nullptr) return piece;
    const bool fits =
        (is_whole || bit_offset + bits <= 8 * piece.bytes) && (piece.in_memory || bit_offset + bits <= 64);
    return fits ? piece : missing_value(FIELD_TOO_COMPLEX).front();
  }
  return missing_value(FIELD_OPTIMIZED_OUT).front();
}

FieldSteps FieldWalk::load(std::uint64_t bit_offset, std::uint64_t bits, bool is_signed) const {
  ValuePiece piece = piece_at(bit_offset, bits);
  std::uint64_t clean_bits = 64;
  if (piece.in_memory) {
    const auto offset = static_cast<std::uint64_t>(static_cast<std::int64_t>(bit_offset) >> 3);
    bit_offset %= 8;
    const std::uint64_t bytes = (bit_offset + bits + 7) / 8;
    if (bytes > 8) return {failing_step(FIELD_TOO_COMPLEX)};
    piece.steps.push_back(make_step(STEP_LOAD, offset, bytes));
    if (!is_signed) clean_bits = 8 * bytes;
  }
  if (bits != clean_bits)
    piece.steps.push_back(make_step(is_signed ? STEP_SIGNED_BITS : STEP_BITS, 0, bits, bit_offset));
  return piece.steps;
}

void FieldWalk::follow(bool may_be_object) {
  FieldSteps steps = load(bit_offset_, 64, false);
  if (is_in_argument_) {
    if (may_be_object && marks_object_) steps.push_back(make_step(STEP_OBJECT));
    if (wants_exit_) saving_ = std::exchange(steps, {make_step(STEP_SAVED)});
    at_exit_ = wants_exit_;
    is_in_argument_ = false;
  }
  pieces_ = {{.steps = std::move(steps), .in_memory = true}};
  bit_offset_ = 0;
  type_ = types_.bare(type_).target;
}

void FieldWalk::enter(const TypeMember& member) {
  if (member.is_virtual) pieces_ = missing_value(FIELD_TOO_COMPLEX);
  type_ = member.type;
  bit_offset_ += member.bit_offset;
  bits_ = member.bits;
}

void FieldWalk::unwrap() {
  for (int depth = 0; depth < TypeView::max_depth; ++depth) {
    if (is_followed_unasked(types_, type_)) {
      follow(!find_counted_text(types_, types_.bare(type_).target, false));
    } else if (const std::optional<TypeMember> held = find_wrapped_value(types_, type_)) {
      enter(*held);
    } else {
      return;
    }
  }
}

void FieldWalk::move_to_member(const std::string& name) {
  unwrap();
  for (int depth = 0; depth < TypeView::max_depth && types_.bare(type_).kind == TypeKind::pointer; ++depth) {
    const TypeKind inner = types_.bare(types_.bare(type_).target).kind;
    if (inner != TypeKind::record && inner != TypeKind::pointer) break;
    follow(true);
    unwrap();
  }
  const DataType& record = types_.whole(type_);
  if (record.kind != TypeKind::record) {
    throw Error(described() + ", which has no members",
                record.kind == TypeKind::array ? fmt::format("choose an element, as in {}[0].{}", walked_, name)
                                               : fmt::format("read {} itself", walked_));
  }
  if (record.is_only_declared) throw undefined_record_error(described());
  std::vector<TypeMember> found = types_.find_member(type_, name);
  // Rust numbers the members of a tuple so.
  if (found.empty()) found = types_.find_member(type_, "__" + name);
  for (const TypeMember& embedded : found.empty() ? record.members : std::vector<TypeMember>()) {
    const DataType& pointer = types_.bare(embedded.type);
    if (!embedded.is_open || pointer.kind != TypeKind::pointer || types_.find_member(pointer.target, name).empty())
      continue;
    enter(embedded);
    return move_to_member(name);
  }
  if (found.empty()) {
    throw Error(fmt::format("{} has no member '{}'", types_.declaration(type_), name),
                names_hint(name, types_.member_names(type_), "its members are"));
  }
  if (found.size() > 1 && !found.front().is_virtual) {
    throw Error(fmt::format("{} inherits several members named '{}'", types_.declaration(type_), name),
                fmt::format("name the base first, as in {}.Base.{}", walked_, name));
  }
  enter(found.front());
}

void FieldWalk::move_to_element(std::int64_t index) {
  unwrap();
  const DataType& data = types_.bare(type_);
  if (data.kind != TypeKind::pointer && data.kind != TypeKind::array) {
    throw Error(described() + ", which is no pointer or array",
                data.kind == TypeKind::record
                    ? names_hint({}, types_.member_names(type_), "its members are")
                    : fmt::format("read {0} itself, or str({0}) if it points to text", walked_));
  }
  const std::uint64_t stride = index == 0 ? 0 : types_.size_of(data.target);
  if (data.target == 0 || (index != 0 && stride == 0)) {
    throw Error(described() + ", whose elements have no known size",
                fmt::format("read {0} itself, or str({0}) if it points to text", walked_));
  }
  // Older C ends a struct with an array of one element where it means an open one.
  if (data.kind == TypeKind::array && (index < 0 || (data.count > 1 && std::cmp_greater_equal(index, data.count)))) {
    throw Error(fmt::format("{}, which has no element {}", described(), index), "choose one within its bounds");
  }
  if (data.kind == TypeKind::pointer) follow(true);
  type_ = data.target;
  bit_offset_ += 8 * stride * static_cast<std::uint64_t>(index);
}

FieldSteps FieldWalk::text_in_place(std::uint64_t limit) const {
  std::uint64_t bit_offset = bit_offset_;
  ValuePiece piece = piece_at(bit_offset, 8 * limit);
  if (!piece.in_memory) piece.steps.push_back(failing_step(FIELD_TOO_COMPLEX));
  piece.steps.push_back(make_step(STEP_ADD, static_cast<std::uint64_t>(static_cast<std::int64_t>(bit_offset) >> 3), 1));
  piece.steps.push_back(make_step(STEP_TEXT, limit));
  return piece.steps;
}

std::optional<FieldSteps> FieldWalk::counted_text(bool is_forced) {
  const std::optional<CountedText> text = find_counted_text(types_, type_, is_forced);
  if (!text) return std::nullopt;
  // A buffer's bytes may change during the call, and the entry can save only one word of the two.
  if (is_in_argument_ && wants_exit_ && !find_counted_text(types_, type_, false)) {
    return FieldSteps{failing_step(FIELD_TOO_COMPLEX)};
  }
  FieldSteps steps = load(bit_offset_ + text->length_offset, text->length_bits, false);
  steps.push_back(make_step(STEP_LENGTH));
  std::ranges::copy(load(bit_offset_ + text->pointer_offset, 64, false), std::back_inserter(steps));
  steps.push_back(make_step(STEP_TEXT, FIELD_TEXT_BYTES));
  return steps;
}

std::optional<FieldSteps> FieldWalk::text(bool is_forced) {
  const DataType& data = types_.bare(type_);
  if (data.kind == TypeKind::record) return counted_text(is_forced);
  const bool is_text = is_forced || holds_characters(types_, data);
  if (is_text && data.kind == TypeKind::array) {
    const std::uint64_t bytes = types_.size_of(type_);
    return text_in_place(bytes > 1 ? std::min<std::uint64_t>(bytes, FIELD_TEXT_BYTES) : FIELD_TEXT_BYTES);
  }
  if (!is_text || (data.kind != TypeKind::pointer && (data.kind != TypeKind::integer || data.bytes != 8))) return {};
  if (find_counted_text(types_, data.target, is_forced)) {
    follow(false);
    return counted_text(is_forced);
  }
  follow(false);
  return text_in_place(FIELD_TEXT_BYTES);
}

FieldWalk::Value FieldWalk::scalar() {
  const DataType& data = types_.whole(type_);
  if (data.is_only_declared) throw undefined_record_error(described());
  if (data.kind == TypeKind::record) {
    throw Error(described() + ", which is not one value", names_hint({}, types_.member_names(type_), "add a member:"));
  }
  if (data.kind == TypeKind::array) {
    throw Error(described() + ", which is not one value",
                fmt::format("choose an element, as in {0}[0], or read str({0})", walked_));
  }
  const FieldReading::Kind kind = reading_kind_of(data);
  const std::uint64_t bits = bits_ != 0 ? bits_ : 8 * data.bytes;
  if (kind == FieldReading::Kind::none || bits == 0 || bits > 64) {
    throw Error(described() + ", which cannot be read", "a field is a number of up to 64 bits, a pointer or a text");
  }
  return {saving_,
          load(bit_offset_, bits, data.is_signed),
          at_exit_,
          {kind, static_cast<std::uint8_t>(data.bytes), data.enumerators},
          &data};
}

FieldWalk::Value FieldWalk::read(const FieldPath& path, bool as_address) {
  walked_ = path.root;
  if (starts_at_this_) move_to_member(path.root);
  for (std::size_t i = 0; i < path.moves.size(); ++i) {
    const FieldMove& move = path.moves[i];
    if (move.kind == FieldMove::Kind::member) {
      const bool is_pointer = i >= moves_in_name_ && types_.bare(type_).kind == TypeKind::pointer;
      if (i >= moves_in_name_) move_to_member(move.member);
      walked_ += (is_pointer ? "->" : ".") + move.member;
    } else {
      move_to_element(move.index);
      walked_ += fmt::format("[{}]", move.index);
    }
  }
  unwrap();

  if (path.cast == FieldPath::Cast::to_int) {
    if (types_.bare(type_).kind != TypeKind::integer || types_.bare(type_).bytes < sizeof(int) || bits_ != 0) {
      throw Error(described() + ", which holds no int", "leave out int()");
    }
    type_ = TypeView::integer(sizeof(int), true);
  }
  const bool is_forced = path.cast == FieldPath::Cast::to_text;
  if (!as_address || types_.bare(type_).kind == TypeKind::record) {
    if (std::optional<FieldSteps> steps = text(is_forced)) {
      return {saving_, std::move(*steps), at_exit_, {.kind = FieldReading::Kind::text}};
    }
    if (is_forced) {
      throw Error(described() + ", which is no text",
                  "str() takes a pointer, an array, a word of 64 bits, or a struct with a pointer and a length");
    }
  }
  return scalar();
}

}  // namespace waitscope
