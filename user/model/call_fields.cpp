#include "model/call_fields.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "abi/tracepoint_layout.hpp"
#include "base/text.hpp"
#include "model/function_rows.hpp"

namespace waitscope {
namespace {

/// `order` for `str(order->name)`.
std::string_view root_of_label(std::string_view label) {
  if (label.starts_with("str(")) label.remove_prefix(4);
  label.remove_prefix(std::min(label.find_first_not_of("*( "), label.size()));
  const auto* end = std::ranges::find_if(label, [](char c) { return !is_name_character(c) && c != ':'; });
  return {label.begin(), end};
}

bool names_a_result(std::string_view label) {
  const std::string_view root = root_of_label(label);
  return root.starts_with("retval") && root.find_first_not_of("0123456789", 6) == std::string_view::npos;
}

}  // namespace

bool is_read_at_exit(std::string_view label) {
  return label.find('@') != std::string_view::npos ? label.ends_with("exit") : names_a_result(label);
}

std::string_view without_moment(std::string_view label) { return trim(label.substr(0, label.find('@'))); }

bool belongs_to_object(const FunctionCall& call, std::string_view label) {
  if (call.object == 0) return false;
  // A dot follows a pointer only in Go, in Rust or after a reference, and a member of `this` goes by its bare name.
  for (const std::string_view signs : {"-*", ".[", ""}) {
    const auto first = std::ranges::find_if(call.fields, [&](const CallField& field) {
      return (signs.empty() || field.label.find_first_of(signs) != std::string::npos) && !names_a_result(field.label) &&
             applies_to_its_function(field);
    });
    if (first != call.fields.end()) return root_of_label(label) == root_of_label(first->label);
  }
  return false;
}

std::optional<long double> amount_of(const FieldReading& reading) {
  using enum FieldReading::Kind;
  if (reading.kind == signed_number || reading.kind == enumerator) return static_cast<std::int64_t>(reading.bits);
  if (reading.kind == unsigned_number || reading.kind == boolean) return reading.bits;
  const auto number = std::bit_cast<double>(reading.bits);
  if (reading.kind == real && std::isfinite(number)) return number;
  return std::nullopt;
}

std::string_view unfinished_text(FunctionCall::Outcome outcome) {
  constexpr auto texts = std::to_array<std::string_view>({"", "", "never returned", "untimed", "under way"});
  static_assert(texts.size() == call_outcome_names.size());
  return texts.at(static_cast<std::size_t>(outcome));
}

}  // namespace waitscope
