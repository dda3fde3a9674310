#pragma once

#include <cstdint>
#include <string>

#include "model/function_call.hpp"

namespace waitscope {

/// The values that a numeric field had in the calls of one function.
struct FieldSummary {
  std::string function;
  std::string label;
  std::uint64_t count = 0;  // of the calls in which it had one
  FieldReading min;
  FieldReading max;
  long double sum = 0;

  double mean() const { return static_cast<double>(sum / static_cast<long double>(count)); }
};

}  // namespace waitscope
