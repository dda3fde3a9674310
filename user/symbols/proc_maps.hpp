#pragma once

#include <sys/types.h>

#include <cstddef>
#include <vector>

#include "symbols/mapping_event.hpp"

namespace waitscope {

struct ProcessCode {
  pid_t tid = 0;                    // a thread that was alive to be asked
  std::vector<CodeRegion> regions;  // by address
  bool forbidden = false;
  std::size_t bytes = 0;  // that the regions take
};

/// What /proc says that a process has mapped now. No regions if it is gone, or is a kernel thread.
/// Those that `max_bytes` has no room for are left out.
ProcessCode read_process_code(pid_t pid, std::size_t max_bytes);

struct WritableRegion {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  bool is_main_stack = false;
};

/// By address.
std::vector<WritableRegion> read_writable_regions(pid_t pid);

}  // namespace waitscope
