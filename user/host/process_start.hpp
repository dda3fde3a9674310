#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace waitscope {

/// When the process with this folder in /proc started, in ticks since boot. Null if it is gone or has begun to exit.
std::optional<std::uint64_t> start_of_live_process(const std::string& folder);

}  // namespace waitscope
