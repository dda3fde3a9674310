#pragma once

#include <sys/types.h>

#include <vector>

#include "symbols/mapping_event.hpp"

namespace waitscope {

struct ProcessCode {
  pid_t tid = 0;  // a thread that was alive to be asked
  std::vector<CodeRegion> regions;
  bool forbidden = false;
};

/// What /proc says that a process has mapped now. No regions if it is gone, or is a kernel thread.
ProcessCode read_process_code(pid_t pid);

}  // namespace waitscope
