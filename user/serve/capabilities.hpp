#pragma once

#include <optional>
#include <string>

namespace waitscope {

/// Gives up, for good, every capability that attached probes, writing to `flight_dir` and reading other processes can
/// do without. Capabilities belong to a thread, so call it while there is only one. Throws an Error if the kernel
/// refuses.
void drop_spare_capabilities(const std::optional<std::string>& flight_dir, bool reads_processes);

}  // namespace waitscope
