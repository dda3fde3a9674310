// Our own limits. A library that runs into one may report anything, so these find out by trying.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace waitscope {

/// How many more descriptors can be opened, up to `wanted`.
std::size_t spare_descriptors(std::size_t wanted);

/// The remedy, if `ulimit -v` or `-d` leaves less than this much memory.
std::optional<std::string> memory_limit_remedy(std::size_t wanted_bytes);

}  // namespace waitscope
