#pragma once

#include <string>

#include "model/event.hpp"
#include "model/facts.hpp"
#include "model/function_call.hpp"

namespace waitscope {

/// `shop::place(order->id=7, tier=GOLD) took 48 ms: lock 47 ms, running 1 ms`, of the call that `event` tells. Names
/// and texts are raw bytes. With `is_exact`, times are in nanoseconds.
std::string function_call_line(const FunctionCall& call, const Event& event, const Facts& facts, bool is_exact);

}  // namespace waitscope
