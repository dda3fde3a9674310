#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "abi/event_fields.hpp"

namespace waitscope {

/// Of the `name=value` pairs that were `found` in an event that is only text, those that the kernel wrote. The others
/// are part of a value, which then runs on over them. None if the event is a message.
std::vector<FieldValue> genuine_fields(const TypedEvent& event, std::span<const FieldValue> found);

/// Whether a text is a known kind of wait, or is shaped like our other words, a figure with its unit, or a function's
/// or a disk's name. A path, an address, a command line or a sentence is not.
bool is_plain_wording(std::string_view text);

}  // namespace waitscope
