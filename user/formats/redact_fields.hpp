#pragma once

#include <span>
#include <vector>

#include "abi/event_fields.hpp"

namespace waitscope {

/// Of the `name=value` pairs that were `found` in an event that is only text, those that the kernel wrote. The others
/// are part of a value, which then runs on over them. None if the event is a message.
std::vector<FieldValue> genuine_fields(const TypedEvent& event, std::span<const FieldValue> found);

}  // namespace waitscope
