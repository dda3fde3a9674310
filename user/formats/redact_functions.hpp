#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "model/function_call.hpp"

namespace waitscope {

struct CallTokens {
  std::function<std::string(std::string_view)> name;
  std::function<std::uint64_t(std::uint64_t)> word;  // small numbers stay
};

/// Replaces the names of the program's source, its texts and its addresses.
void redact_function_call(FunctionCall& call, const CallTokens& tokens);

}  // namespace waitscope
