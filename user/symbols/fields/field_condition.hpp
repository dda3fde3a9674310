#pragma once

#include "symbols/fields/field_walk.hpp"

namespace waitscope {

bool compares_with_null(const FieldQuery& condition);

/// The steps that follow a value's own, up to STEP_REQUIRE. Throws an Error if the operand does not suit the value.
FieldSteps condition_steps(const FieldQuery& condition, const FieldWalk::Value& value);

}  // namespace waitscope
