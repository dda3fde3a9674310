#pragma once

#include <span>
#include <vector>

#include "formats/ftrace/tracepoint_decoder.hpp"

namespace waitscope {

/// Of the `name=value` pairs that were `found` in an event that is only text, those that the kernel wrote. The others
/// are part of a value, which then runs on over them. None if the event is a message.
std::vector<ftrace::FieldValue> genuine_fields(const Tracepoint& event, std::span<const ftrace::FieldValue> found);

}  // namespace waitscope
