#include "symbols/fields/field_condition.hpp"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "base/error.hpp"

namespace waitscope {
namespace {

bool tests_only_equality(const FieldQuery& condition) {
  return condition.allowed == FIELD_EQUAL || condition.allowed == (FIELD_LESS | FIELD_GREATER);
}

Error unsuited_operand(const FieldQuery& condition, std::string_view kind, std::string hint) {
  return {fmt::format("{} is {}, and cannot be compared with {}", condition.expression, kind, condition.operand),
          std::move(hint)};
}

field_step text_condition(const FieldQuery& condition) {
  if (!tests_only_equality(condition)) {
    throw Error(fmt::format("{} is a text, and texts have no order", condition.expression), "compare it with == or !=");
  }
  if (compares_with_null(condition)) throw unsuited_operand(condition, "never null", "compare it with \"\"");
  std::string_view text = condition.operand;
  if (text.starts_with('"') || text.starts_with('\'')) text = text.substr(1, text.size() - 2);
  // A text that fills the probe's buffer may be the start of a longer one.
  if (text.size() >= FIELD_TEXT_BYTES - 1) {
    throw Error(fmt::format("the text to compare {} with is too long", condition.expression),
                fmt::format("give at most {} bytes", FIELD_TEXT_BYTES - 2));
  }
  std::uint64_t hash = text.size();
  for (std::size_t at = 0; at < text.size(); at += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, &text[at], std::min(sizeof(word), text.size() - at));
    hash = text_hash(hash, word);
  }
  return make_step(STEP_REQUIRE, hash, condition.allowed);
}

/// The probes have no floating point. As integers, the bits of positive reals are in order, and those of negative ones
/// in reverse.
FieldSteps real_condition(const FieldQuery& condition, std::uint64_t bytes) {
  double wanted = 0;
  const std::string& typed = condition.operand;
  const auto [end, error] = std::from_chars(typed.data(), typed.data() + typed.size(), wanted);
  if (error != std::errc{} || end != typed.data() + typed.size() || std::isnan(wanted)) {
    throw unsuited_operand(condition, "a real number", "give a number, such as 2.5");
  }
  const std::uint64_t sign = 1ULL << (8 * bytes - 1);
  std::uint64_t bits = bytes == sizeof(float) ? std::bit_cast<std::uint32_t>(static_cast<float>(wanted))
                                              : std::bit_cast<std::uint64_t>(wanted);
  const unsigned allowed = condition.allowed;
  // There are two zeros. Each test takes the one that leaves both on the same side.
  if ((bits & ~sign) == 0) {
    if (tests_only_equality(condition))
      return {make_step(STEP_BITS, 0, 8 * bytes - 1), make_step(STEP_REQUIRE, 0, allowed)};
    bits = allowed == FIELD_LESS || allowed == (FIELD_GREATER | FIELD_EQUAL) ? sign : 0;
  }
  if ((bits & sign) != 0) {
    const unsigned reversed = (allowed & FIELD_EQUAL) | ((allowed & FIELD_LESS) != 0 ? FIELD_GREATER : 0) |
                              ((allowed & FIELD_GREATER) != 0 ? FIELD_LESS : 0);
    return {make_step(STEP_REQUIRE, bits, reversed)};
  }
  if (bytes == sizeof(double)) return {make_step(STEP_REQUIRE, bits, allowed, 1)};
  return {make_step(STEP_SIGNED_BITS, 0, 8 * bytes), make_step(STEP_REQUIRE, bits, allowed, 1)};
}

std::uint64_t enumerator_operand(const FieldQuery& condition, const DataType& data) {
  std::string_view name = condition.operand;
  if (name.starts_with('"') || name.starts_with('\'')) name = name.substr(1, name.size() - 2);
  name.remove_prefix(name.rfind(':') + 1);
  const auto found = data.enumerator_values.find(name);
  if (found != data.enumerator_values.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& [bits, label] : data.enumerators) names.push_back(label);
  throw Error(fmt::format("{} is an enum without the value {}", condition.expression, name),
              names_hint(name, names, "its values are"));
}

std::uint64_t whole_operand(const FieldQuery& condition, const DataType& data) {
  const std::string& typed = condition.operand;
  if (const std::optional<std::uint64_t> number = field_number(typed)) {
    if (!data.is_signed && typed.starts_with('-') && *number != 0) {
      throw unsuited_operand(condition, "unsigned", "give the value as it is printed, or in hex");
    }
    return *number;
  }
  if (data.kind == DataType::Kind::enumeration) return enumerator_operand(condition, data);
  if (typed == "true") return 1;
  if (typed == "false" || compares_with_null(condition)) return 0;
  if (data.bytes == 1 && typed.size() == 3 && typed.front() == '\'') return static_cast<unsigned char>(typed[1]);
  if (data.kind == DataType::Kind::boolean) throw unsuited_operand(condition, "a bool", "give true or false");
  throw unsuited_operand(condition, data.kind == DataType::Kind::pointer ? "a pointer" : "a whole number",
                         data.bytes == 8 ? fmt::format("give a number or null; if it points to text, compare str({})",
                                                       condition.expression)
                                         : "give a whole number");
}

}  // namespace

bool compares_with_null(const FieldQuery& condition) {
  const std::string& typed = condition.operand;
  return typed == "null" || typed == "NULL" || typed == "nullptr" || typed == "nil";
}

FieldSteps condition_steps(const FieldQuery& condition, const FieldWalk::Value& value) {
  if (value.data == nullptr) return {text_condition(condition)};
  const DataType& data = *value.data;
  if (data.kind == DataType::Kind::real) return real_condition(condition, data.bytes);
  return {make_step(STEP_REQUIRE, whole_operand(condition, data), condition.allowed, data.is_signed ? 1 : 0)};
}

}  // namespace waitscope
