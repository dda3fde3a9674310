// What a call's fields tell whoever follows their values over time.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/function_call.hpp"

namespace waitscope {

bool is_read_at_exit(std::string_view label);
/// `order->id` for `order->id@exit`.
std::string_view without_moment(std::string_view label);
/// Whether the field is reached from the call's object, and so is the same thing in the calls of other functions.
bool belongs_to_object(const FunctionCall& call, std::string_view label);
/// The kernel's objects are the same in every process.
inline bool is_kernel_call(const FunctionCall& call) {
  return call.function.starts_with("kernel:") && !call.function.starts_with("kernel::");
}

/// Of a number, a boolean or an enumerator. Nothing for a real number that is not finite.
std::optional<long double> amount_of(const FieldReading& reading);

/// Whether its length is known: the whole, or that so far.
inline bool has_length(const FunctionCall& call) {
  return call.outcome == FunctionCall::Outcome::returned || call.outcome == FunctionCall::Outcome::under_way;
}
/// "never returned", "untimed" or "under way"; empty for a call that came to its end.
std::string_view unfinished_text(FunctionCall::Outcome outcome);

}  // namespace waitscope
