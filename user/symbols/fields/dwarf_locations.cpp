#include "symbols/fields/dwarf_locations.hpp"

#include <dwarf.h>

#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "base/units.hpp"
#include "symbols/elf_sections.hpp"
#include "symbols/fields/calling_conventions.hpp"
#include "symbols/fields/dwarf_catalog.hpp"

namespace waitscope {
namespace {

using DwarfExpression = std::span<Dwarf_Op>;

constexpr int max_nested_expressions = 4;
constexpr std::size_t max_constant_bytes = 256;

/// The pairs of views of a location list's entries, which libdw does not read.
class LocationViews {
 public:
  explicit LocationViews(Dwarf_Die variable) {
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    Dwarf_Half version = 0;
    if (dwarf_formudata(dwarf_attr(&variable, DW_AT_GNU_locviews, &attribute), &offset) != 0) return;
    dwarf_cu_info(variable.cu, &version, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    // libdw has unpacked it in place.
    const std::optional<SectionBytes> section =
        section_ending_in(dwarf_getelf(dwarf_cu_getdwarf(variable.cu)), version >= 5 ? "debug_loclists" : "debug_loc");
    if (section && offset < section->bytes.size()) rest_ = section->bytes.substr(offset);
  }

  /// 0 if there are none.
  std::uint64_t next() {
    std::uint64_t view = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      view |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return view;
  }

 private:
  std::string_view rest_;
};

struct ListedLocations {
  DwarfExpression here;  // empty where the variable has no place
  std::vector<DwarfExpression> elsewhere;
  bool has_changed = false;
};

/// Null if libdw cannot read what is needed.
std::optional<ListedLocations> read_locations(Dwarf_Die variable, Dwarf_Attribute& attribute,
                                              const LocationSite& site) {
  // Go keeps to the form of DWARF 3, which libdw refuses in later versions. Short ones are encoded alike.
  if (attribute.form == DW_FORM_block1 && *attribute.valp < 0x80) attribute.form = DW_FORM_exprloc;
  LocationViews views(variable);
  const std::pair moment(site.address, site.view.value_or(UINT64_MAX));
  ListedLocations listed;
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  std::optional<Dwarf_Addr> last_end;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  std::ptrdiff_t next = 0;
  while ((next = dwarf_getlocations(&attribute, next, &base, &start, &end, &operations, &count)) > 0) {
    const std::pair from(start, views.next());
    const std::pair to(end, views.next());
    // A clone binds its parameters one view after another.
    const bool holds = (from <= moment && moment < to) || (site.is_entry && start == site.address && from < to);
    if (holds && listed.here.empty()) {
      listed.here = {operations, count};
      listed.has_changed = last_end == start;
    } else {
      listed.elsewhere.emplace_back(operations, count);
    }
    last_end = end;
  }
  return next == 0 || !listed.here.empty() ? std::optional(listed) : std::nullopt;
}

ValuePieces constant_pieces(const Dwarf_Block& block) {
  ValuePieces pieces;
  for (std::size_t at = 0; at < std::min(block.length, max_constant_bytes); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, block.data + at, std::min<std::size_t>(8, block.length - at));
    pieces.push_back({.steps = {make_step(STEP_CONSTANT, word)}, .offset = at, .bytes = 8});
  }
  return pieces;
}

/// Runs an expression on steps instead of numbers. Since steps have one value, an operator needs a constant.
class ExpressionCompiler {
 public:
  explicit ExpressionCompiler(const LocationSite& site) : site_(site) {}

  ValuePieces pieces(Dwarf_Attribute& attribute, DwarfExpression expression) {
    ValuePieces all;
    std::uint64_t offset = 0;
    std::size_t first = 0;
    for (std::size_t i = 0; i < expression.size(); ++i) {
      if (expression[i].atom == DW_OP_bit_piece) return missing_value(FIELD_TOO_COMPLEX);
      if (expression[i].atom != DW_OP_piece) continue;
      all.push_back(piece(attribute, expression.subspan(first, i - first), 0));
      all.back().offset = offset;
      all.back().bytes = expression[i].number;
      offset += expression[i].number;
      first = i + 1;
    }
    return all.empty() ? ValuePieces{piece(attribute, expression, 0)} : all;
  }

  bool is_premature() const { return is_premature_; }

 private:
  ValuePiece piece(Dwarf_Attribute& attribute, DwarfExpression expression, int depth) {
    if (expression.empty()) return {{failing_step(FIELD_OPTIMIZED_OUT)}};
    const Dwarf_Op& first = expression.front();
    if (expression.size() == 1) {
      if (first.atom >= DW_OP_reg0 && first.atom <= DW_OP_reg31) return {{from_register(first.atom - DW_OP_reg0, 0)}};
      if (first.atom == DW_OP_regx) return {{from_register(first.number, 0)}};
      if (Dwarf_Block block; dwarf_getlocation_implicit_value(&attribute, &first, &block) == 0 && block.length > 0) {
        return {constant_pieces(block).front().steps};
      }
    }
    const bool is_value = expression.back().atom == DW_OP_stack_value;
    std::vector<FieldSteps> stack;
    for (const Dwarf_Op& operation : expression.first(expression.size() - (is_value ? 1 : 0))) {
      if (std::optional<FieldSteps> pushed = operand(attribute, operation, depth)) {
        stack.push_back(std::move(*pushed));
      } else if (stack.empty() || !apply(attribute, operation, stack)) {
        return {{failing_step(FIELD_TOO_COMPLEX)}};
      }
      if (const field_step* failure = find_failing_step(stack.back())) return {{*failure}};
    }
    return stack.empty() ? ValuePiece{{failing_step(FIELD_TOO_COMPLEX)}} : ValuePiece{stack.back(), !is_value};
  }

  field_step from_register(std::uint64_t number, std::uint64_t offset) {
    if (number >= (site_.is_arm64 ? 32 : 16)) {
      const bool is_vector = site_.is_arm64 ? number >= 64 : number > 16;
      return failing_step(is_vector ? FIELD_IN_VECTOR_REGISTER : FIELD_TOO_COMPLEX);
    }
    is_premature_ |= site_.is_entry && !is_c_argument_register(site_.is_arm64, number);
    return register_step(number, static_cast<std::int64_t>(offset));
  }

  FieldSteps from_frame_base(std::uint64_t offset, int depth) {
    Dwarf_Die host = site_.host.value_or(Dwarf_Die{});
    Dwarf_Attribute attribute;
    if (!site_.host || dwarf_attr(&host, DW_AT_frame_base, &attribute) == nullptr || depth == max_nested_expressions) {
      return {failing_step(FIELD_TOO_COMPLEX)};
    }
    const DwarfExpression base = read_locations(host, attribute, site_).value_or(ListedLocations{}).here;
    // Only what the caller has put on the stack is there from the start.
    is_premature_ |= site_.is_entry && static_cast<std::int64_t>(offset) < 0;
    FieldSteps steps = piece(attribute, base, depth + 1).steps;
    add(steps, offset);
    return steps;
  }

  FieldSteps from_address(std::uint64_t address) const {
    // A linker leaves one of these for what it has dropped.
    if (address == 0 || address >= UINT64_MAX - 1) return {failing_step(FIELD_OPTIMIZED_OUT)};
    return {make_step(STEP_ADDRESS, address - site_.address)};
  }

  /// Null for an operation that takes something from the stack.
  std::optional<FieldSteps> operand(Dwarf_Attribute& attribute, const Dwarf_Op& operation, int depth) {
    const unsigned atom = operation.atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) return FieldSteps{make_step(STEP_CONSTANT, atom - DW_OP_lit0)};
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts) return FieldSteps{make_step(STEP_CONSTANT, operation.number)};
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
      return FieldSteps{from_register(atom - DW_OP_breg0, operation.number)};
    Dwarf_Attribute inner;
    switch (atom) {
      case DW_OP_bregx:
        return FieldSteps{from_register(operation.number, operation.number2)};
      case DW_OP_regval_type:
      case DW_OP_GNU_regval_type: {
        const field_step step = from_register(operation.number, 0);
        return FieldSteps{step.op == STEP_FAIL ? step : failing_step(FIELD_TOO_COMPLEX)};
      }
      case DW_OP_fbreg:
        return from_frame_base(operation.number, depth);
      case DW_OP_call_frame_cfa:
        return FieldSteps{site_.frame};
      case DW_OP_addr:
        return from_address(operation.number);
      case DW_OP_addrx:
      case DW_OP_GNU_addr_index: {
        Dwarf_Addr address = 0;
        if (dwarf_getlocation_attr(&attribute, &operation, &inner) == 0) dwarf_formaddr(&inner, &address);
        return from_address(address);
      }
      case DW_OP_entry_value:
      case DW_OP_GNU_entry_value: {
        Dwarf_Op* operations = nullptr;
        std::size_t count = 0;
        if (site_.is_entry && depth < max_nested_expressions &&
            dwarf_getlocation_attr(&attribute, &operation, &inner) == 0 &&
            dwarf_getlocation(&inner, &operations, &count) == 0) {
          return piece(inner, {operations, count}, depth + 1).steps;
        }
        [[fallthrough]];
      }
      case DW_OP_GNU_parameter_ref:
      case DW_OP_implicit_pointer:
      case DW_OP_GNU_implicit_pointer:
        return FieldSteps{failing_step(FIELD_OPTIMIZED_OUT)};
      default:
        return std::nullopt;
    }
  }

  static void add(FieldSteps& steps, std::uint64_t amount) {
    field_step& last = steps.back();
    if (last.op == STEP_REGISTER || last.op == STEP_CONSTANT || last.op == STEP_ADDRESS || last.op == STEP_ADD) {
      last.operand = static_cast<std::int64_t>(static_cast<std::uint64_t>(last.operand) + amount);
    } else {
      steps.push_back(make_step(STEP_ADD, amount));
    }
  }

  /// LLVM widens a number by converting it to its own type, which may be named as having one bit, and then to another.
  static bool convert(Dwarf_Attribute& attribute, const Dwarf_Op& operation, FieldSteps& steps) {
    Dwarf_Die type;
    if (operation.number == 0) return true;
    if (dwarf_getlocation_die(&attribute, &operation, &type) != 0) return false;
    const std::optional<std::uint64_t> encoding = die_constant(type, DW_AT_encoding);
    const std::string_view name = die_text(type, DW_AT_name);
    const std::uint64_t bits = name.starts_with("DW_ATE_") ? to_number(name.substr(name.rfind('_') + 1)).value_or(0)
                                                           : 8 * die_constant(type, DW_AT_byte_size).value_or(0);
    if ((encoding != DW_ATE_signed && encoding != DW_ATE_unsigned) || bits == 0 || bits > 64) return false;
    if (bits < 64) steps.push_back(make_step(encoding == DW_ATE_signed ? STEP_SIGNED_BITS : STEP_BITS, 0, bits));
    return true;
  }

  static bool apply(Dwarf_Attribute& attribute, const Dwarf_Op& operation, std::vector<FieldSteps>& stack) {
    switch (operation.atom) {
      case DW_OP_plus_uconst:
        add(stack.back(), operation.number);
        return true;
      case DW_OP_deref:
        stack.back().push_back(make_step(STEP_LOAD, 0, 8));
        return true;
      case DW_OP_deref_size:
        stack.back().push_back(make_step(STEP_LOAD, 0, operation.number));
        return operation.number <= 8;
      case DW_OP_convert:
      case DW_OP_GNU_convert:
        return convert(attribute, operation, stack.back());
    }
    if (stack.size() < 2 || stack.back().size() != 1 || stack.back().front().op != STEP_CONSTANT) return false;
    const auto constant = static_cast<std::uint64_t>(stack.back().front().operand);
    stack.pop_back();
    FieldSteps& steps = stack.back();
    switch (operation.atom) {
      case DW_OP_plus:
        add(steps, constant);
        return true;
      case DW_OP_minus:
        add(steps, 0 - constant);
        return true;
      case DW_OP_and:
        steps.push_back(make_step(STEP_BITS, 0, static_cast<unsigned>(std::countr_one(constant))));
        return std::has_single_bit(constant + 1) && constant != 0;
      case DW_OP_shr:
      case DW_OP_shra:
        steps.push_back(
            make_step(operation.atom == DW_OP_shr ? STEP_BITS : STEP_SIGNED_BITS, 0, 64 - constant, constant));
        return constant < 64;
      default:
        return false;
    }
  }

  const LocationSite& site_;
  bool is_premature_ = false;
};

}  // namespace

DwarfLocation locate_variable(Dwarf_Die variable, const LocationSite& site) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(&variable, DW_AT_location, &attribute) == nullptr) {
    if (const std::optional<std::uint64_t> constant = die_constant(variable, DW_AT_const_value)) {
      return {{{{make_step(STEP_CONSTANT, *constant)}}}};
    }
    Dwarf_Block block;
    if (dwarf_formblock(dwarf_attr_integrate(&variable, DW_AT_const_value, &attribute), &block) != 0) return {};
    return {constant_pieces(block)};
  }
  const std::optional<ListedLocations> listed = read_locations(variable, attribute, site);
  if (!listed) return {missing_value(FIELD_TOO_COMPLEX)};
  ExpressionCompiler compiler(site);
  Dwarf_Block block;
  DwarfLocation location{.pieces = compiler.pieces(attribute, listed->here),
                         .is_list = dwarf_formblock(&attribute, &block) != 0};
  location.is_premature = compiler.is_premature();
  location.has_changed = listed->has_changed;
  for (const DwarfExpression other : listed->elsewhere) {
    std::ranges::copy(compiler.pieces(attribute, other), std::back_inserter(location.elsewhere));
  }
  return location;
}

}  // namespace waitscope
