#include "cli/commands/commands.hpp"
#include "cli/commands/live_tables.hpp"

namespace waitscope {

Command syscalls_command() {
  return {.name = "syscalls",
          .summary = "counts, errors and latency of each syscall, and where its time went",
          .groups = live_table_flags(&call_table),
          .examples = {{"sudo waitscope syscalls -p 800 --slower 10ms", "Which calls of process 800 are slow?"},
                       {"sudo waitscope syscalls --syscall fsync,fdatasync --by process", "Who waits for the disk?"},
                       {"sudo waitscope syscalls -o calls.json -- git status", "A command's calls, as JSON"},
                       {"waitscope syscalls -r incident.wscope --slower 10ms", "The slow calls in a recording"}},
          .run = [](const Arguments& arguments, Supervisor& supervisor) {
            run_live_tables(&call_table, arguments, supervisor);
          }};
}

}  // namespace waitscope
