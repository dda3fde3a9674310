#include <fmt/format.h>

#include <bit>
#include <charconv>

#include "base/text.hpp"
#include "model/function_plan.hpp"

namespace waitscope {
namespace {

std::string_view why_field_is_missing(field_status status) {
  switch (status) {
    case FIELD_UNREAD:
      return "not reached";
    case FIELD_NULL_POINTER:
      return "null pointer";
    case FIELD_OPTIMIZED_OUT:
      return "optimized out";
    case FIELD_IN_VECTOR_REGISTER:
      return "in a floating-point register";
    case FIELD_TOO_COMPLEX:
      return "location too complex";
    case FIELD_NOT_HERE:
      return "not in this function";
    default:
      return "unreadable memory";
  }
}

/// By way of its shortest digits, so that 0.1f does not become 0.10000000149011612.
double widen_float(float narrow) {
  const std::string digits = fmt::format("{}", narrow);
  double wide = narrow;
  std::from_chars(digits.data(), digits.data() + digits.size(), wide);
  return wide;
}

}  // namespace

FieldReading read_field(const FieldType& type, field_status status, std::uint64_t bits, std::string_view text) {
  using Kind = FieldReading::Kind;
  if (status != FIELD_READ && status != FIELD_CUT) return {.text = std::string(why_field_is_missing(status))};
  switch (type.kind) {
    case Kind::none:
      return {.text = std::string(why_field_is_missing(FIELD_NOT_HERE))};
    case Kind::text:
      return {.kind = Kind::text, .text = std::string(text) + (status == FIELD_CUT ? "..." : "")};
    case Kind::boolean:
      return {Kind::boolean, bits != 0 ? 1U : 0U};
    case Kind::real:
      if (type.bytes != sizeof(float)) return {Kind::real, bits};
      return {Kind::real,
              std::bit_cast<std::uint64_t>(widen_float(std::bit_cast<float>(static_cast<std::uint32_t>(bits))))};
    case Kind::enumerator: {
      const auto named = type.enumerators.find(bits);
      if (named == type.enumerators.end()) return {Kind::signed_number, bits};
      return {Kind::enumerator, bits, named->second};
    }
    default:
      return {type.kind, bits};
  }
}

std::string reading_text(const FieldReading& reading) {
  using Kind = FieldReading::Kind;
  switch (reading.kind) {
    case Kind::signed_number:
      return std::to_string(static_cast<std::int64_t>(reading.bits));
    case Kind::unsigned_number:
      return std::to_string(reading.bits);
    case Kind::pointer:
      return fmt::format("{:#x}", reading.bits);
    case Kind::real:
      return fmt::format("{}", std::bit_cast<double>(reading.bits));
    case Kind::boolean:
      return reading.bits != 0 ? "true" : "false";
    case Kind::text:
      return '"' + terminal_safe(reading.text) + '"';
    case Kind::enumerator:
      return terminal_safe(reading.text);
    case Kind::none:
      break;
  }
  return reading.text.empty() ? "null" : "null (" + terminal_safe(reading.text) + ")";
}

}  // namespace waitscope
