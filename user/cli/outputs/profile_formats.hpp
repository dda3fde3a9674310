#pragma once

#include <span>

#include "formats/writers.hpp"

namespace waitscope {

/// Folded stacks and pprof, for the commands that write a stream of events. They join an analysis to a view, which
/// the formats library cannot.
std::span<const WritableFormat> profile_formats();

}  // namespace waitscope
