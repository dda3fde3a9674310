#include "symbols/fields/usdt_arguments.hpp"

#include <array>
#include <string>

#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

// In the order of DWARF's numbers.
constexpr auto x86_register_spellings =
    std::to_array<std::string_view>({"rax eax ax al", "rdx edx dx dl", "rcx ecx cx cl", "rbx ebx bx bl",
                                     "rsi esi si sil", "rdi edi di dil", "rbp ebp bp bpl", "rsp esp sp spl"});

std::optional<std::uint64_t> x86_register_number(std::string_view name) {
  for (std::size_t number = 0; number < x86_register_spellings.size(); ++number) {
    if (std::ranges::count(split(x86_register_spellings[number], " "), name) > 0) return number;
  }
  if (!name.starts_with('r')) return std::nullopt;
  const std::optional<std::uint64_t> number = to_number(name.substr(1, name.find_first_of("dwb") - 1));
  return number >= 8 && number < 16 ? number : std::nullopt;
}

std::optional<std::uint64_t> arm64_register_number(std::string_view name) {
  if (name == "sp") return 31;
  const std::optional<std::uint64_t> number =
      name.starts_with('x') || name.starts_with('w') ? to_number(name.substr(1)) : std::nullopt;
  return number < 31 ? number : std::nullopt;
}

ValuePieces constant_operand(std::string_view text) {
  const std::optional<std::uint64_t> number = field_number(text);
  return number ? ValuePieces{{{make_step(STEP_CONSTANT, *number)}}} : missing_value(FIELD_TOO_COMPLEX);
}

ValuePieces memory_operand(std::optional<std::uint64_t> base, std::string_view displacement) {
  const std::optional<std::uint64_t> offset = displacement.empty() ? 0 : field_number(displacement);
  if (!base || !offset) return missing_value(FIELD_TOO_COMPLEX);
  return value_at(register_step(*base, static_cast<std::int64_t>(*offset)));
}

/// `count`, `8+state` or `state+8`.
ValuePieces variable_operand(std::string_view sum, std::uint64_t site, LinkedFacts& linked) {
  std::uint64_t offset = 0 - site;
  for (const std::string_view term : split(sum, "+")) {
    const std::optional<std::uint64_t> value = field_number(term) ? field_number(term) : linked.variable_address(term);
    if (!value) return missing_value(FIELD_TOO_COMPLEX);
    offset += *value;
  }
  return value_at(make_step(STEP_ADDRESS, offset));
}

ValuePieces x86_operand(std::string_view text, std::optional<std::uint64_t> site, LinkedFacts& linked) {
  if (text.starts_with('$')) return constant_operand(text.substr(1));
  if (text.starts_with("%xmm")) return missing_value(FIELD_IN_VECTOR_REGISTER);
  if (text.starts_with('%')) {
    if (text.size() == 3 && text.ends_with('h')) {
      const std::optional<std::uint64_t> number = x86_register_number(std::string{text[1], 'l'});
      if (number) return {{{register_step(*number), make_step(STEP_BITS, 0, 8, 8)}}};
    }
    const std::optional<std::uint64_t> number = x86_register_number(text.substr(1));
    return number ? value_in_register(*number) : missing_value(FIELD_TOO_COMPLEX);
  }
  const std::size_t open = text.find("(%");
  if (open == text.npos || !text.ends_with(')')) return missing_value(FIELD_TOO_COMPLEX);
  const std::string_view base = text.substr(open + 2, text.size() - open - 3);
  if (base == "rip" && site) return variable_operand(text.substr(0, open), *site, linked);
  return memory_operand(x86_register_number(base), text.substr(0, open));
}

ValuePieces arm64_operand(std::string_view text) {
  if (text.starts_with('[')) {
    const std::vector<std::string_view> parts = split(text, "[], #");
    if (parts.empty() || parts.size() > 2) return missing_value(FIELD_TOO_COMPLEX);
    return memory_operand(arm64_register_number(parts.front()), parts.size() == 2 ? parts.back() : "");
  }
  if (const std::optional<std::uint64_t> number = arm64_register_number(text)) return value_in_register(*number);
  if (text == "xzr" || text == "wzr") return constant_operand("0");
  if (text.find_first_of("vdsq") == 0) return missing_value(FIELD_IN_VECTOR_REGISTER);
  return constant_operand(text.substr(text.starts_with('#') ? 1 : 0));
}

}  // namespace

std::vector<FieldRoot> read_usdt_arguments(std::string_view operands, bool is_arm64,
                                           std::optional<std::uint64_t> address, LinkedFacts& linked) {
  std::vector<FieldRoot> arguments;
  while (!(operands = trim(operands)).empty()) {
    std::size_t end = operands.find(' ');
    if (operands.find('[') < end) end = operands.find(' ', operands.find(']'));
    std::string_view text = operands.substr(0, end);
    operands.remove_prefix(text.size());

    // The size is negative for a signed number, and followed by `f` for a real one. The oldest notes give none.
    const std::size_t at = text.find('@');
    std::string_view size = at == text.npos ? "8" : text.substr(0, at);
    text.remove_prefix(at + 1);
    const bool is_signed = size.starts_with('-');
    const bool is_real = size.ends_with('f');
    size = size.substr(is_signed ? 1 : 0, size.size() - (is_signed ? 1 : 0) - (is_real ? 1 : 0));
    const std::uint64_t bytes = to_number(size).value_or(0);
    arguments.push_back({is_real ? TypeView::real(bytes) : TypeView::integer(bytes, is_signed),
                         is_arm64 ? arm64_operand(text) : x86_operand(text, address, linked)});
  }
  return arguments;
}

}  // namespace waitscope
