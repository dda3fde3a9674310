#pragma once

#include "cli/flags/table_flags.hpp"
#include "cli/run/recording_input.hpp"

namespace waitscope {

/// `sched`, `syscalls` or `functions` with --read.
void run_recorded_tables(const TableKind* kind, const TableOptions& tables, const RecordingInput& input,
                         Supervisor& supervisor);

}  // namespace waitscope
