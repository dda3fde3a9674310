#include "cli/commands/commands.hpp"
#include "cli/commands/live_tables.hpp"

namespace waitscope {

Command sched_command() {
  return {.name = "sched",
          .summary = "how long threads waited for a CPU, and who or what made them wait",
          .groups = live_table_flags(&wait_table),
          .examples = {{"sudo waitscope sched -p 800 -d 10", "Why does process 800 wait?"},
                       {"sudo waitscope sched --by cgroup --slower 20ms", "Which services wait, and each long wait"},
                       {"sudo waitscope sched --run-as $USER -- make -j8", "Where a command's time goes"},
                       {"waitscope sched -r incident.wscope --from 2s --to 3s", "One second of a recording"}},
          .run = [](const Arguments& arguments, Supervisor& supervisor) {
            run_live_tables(&wait_table, arguments, supervisor);
          }};
}

}  // namespace waitscope
