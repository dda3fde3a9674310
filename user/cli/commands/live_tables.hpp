#pragma once

#include <vector>

#include "model/snapshot.hpp"
#include "usage/command.hpp"

namespace waitscope {

// What `sched` and `syscalls` share.

std::vector<FlagGroup> live_table_flags(const TableKind* kind);
void run_live_tables(const TableKind* kind, const Arguments& arguments, Supervisor& supervisor);

}  // namespace waitscope
