#pragma once

#include <string>
#include <vector>

#include "bench/tracer.hpp"

namespace waitscope::bench {

// All but the floor, which keeps nothing, are scoped to the process `pid`.

enum class Events { sched, syscalls, both };

/// The names that --only takes.
std::vector<std::string> tool_names();

std::string waitscope_path();

Contender floor_hooks(Events events);
Contender waitscope_histograms(Events events, pid_t pid);
Contender waitscope_record(Events events, pid_t pid, const std::string& file = "trace.wscope");
/// `unwind` is as --unwind takes it.
Contender waitscope_stacks(const std::string& unwind, pid_t pid);
/// With `children`, the processes that descend from `pid` are in scope too.
Contender waitscope_why(pid_t pid, bool children = false);
Contender waitscope_serve(pid_t pid);
/// `serve` with its flight recorder on, and a trigger that the workloads do not reach.
Contender waitscope_flight(pid_t pid);
/// With `fields`, it has a histogram for each set of their values.
Contender waitscope_function(const std::string& function, pid_t pid, const std::vector<std::string>& fields = {});
Contender funclatency(const std::string& function, pid_t pid);
/// The same as waitscope does with three fields of the `Order` in callee/main.cpp.
Contender bpftrace_order_fields(const std::string& program, const std::string& function, pid_t pid);
Contender runqlat(pid_t pid);
Contender offcputime(pid_t pid);
Contender syscount(pid_t pid);
Contender bpftrace_histograms(Events events, pid_t pid);
Contender perf_record(Events events, pid_t pid);
Contender perf_dwarf_stacks(pid_t pid);

}  // namespace waitscope::bench
