// Where a value is, as the steps that get at it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "bpf/rules/sites.h"

namespace waitscope {

using FieldSteps = std::vector<field_step>;

inline field_step make_step(field_op op, std::uint64_t operand = 0, std::uint64_t size = 0, std::uint64_t shift = 0) {
  return {.operand = static_cast<std::int64_t>(operand),
          .op = static_cast<std::uint8_t>(op),
          .size = static_cast<std::uint8_t>(size),
          .shift = static_cast<std::uint8_t>(shift)};
}

inline field_step register_step(std::uint64_t number, std::int64_t offset = 0) {
  return make_step(STEP_REGISTER, static_cast<std::uint64_t>(offset), number);
}

inline field_step failing_step(field_status status) { return make_step(STEP_FAIL, 0, status); }

/// Null if there is none.
inline const field_step* find_failing_step(const FieldSteps& steps) {
  const auto found = std::ranges::find(steps, STEP_FAIL, &field_step::op);
  return found == steps.end() ? nullptr : &*found;
}

/// Some bytes of a value.
struct ValuePiece {
  FieldSteps steps;  // they give the piece, with garbage above it, or its address
  bool in_memory = false;
  std::uint64_t offset = 0;
  std::uint64_t bytes = UINT64_MAX;
};

/// What none of them covers was optimized out.
using ValuePieces = std::vector<ValuePiece>;

inline ValuePieces missing_value(field_status status) { return {{.steps = {failing_step(status)}}}; }
inline ValuePieces value_in_register(std::uint64_t number) { return {{.steps = {register_step(number)}}}; }
inline ValuePieces value_at(field_step address) { return {{.steps = {address}, .in_memory = true}}; }

}  // namespace waitscope
