#include "symbols/checks.hpp"

#include <fmt/core.h>
#include <linux/capability.h>

#include "base/error.hpp"
#include "host/checks.hpp"
#include "host/machine.hpp"
#include "symbols/mapping_watch.hpp"

namespace waitscope {

Check check_user_symbols() {
  const Check check{.name = "user_symbols"};
  const bool reads_files = has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE);
  if (has_capability(CAP_SYS_PTRACE) && reads_files) return check.ok("may read every process's mappings and files");
  return check.lacking("the frames of other users' processes may have no names",
                       "run with sudo, or grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
}

Check check_mapping_events() {
  const Check check{.name = "mmap_events"};
  const int error = MappingWatch().error();
  if (error == 0) return check.ok("perf events tell of new programs and libraries");
  return check.lacking(
      fmt::format("perf events cannot be opened ({}), so short-lived programs may have no names", errno_text(error)),
      perf_event_remedy(error));
}

}  // namespace waitscope
