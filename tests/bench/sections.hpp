#pragma once

#include <array>
#include <string_view>

#include "bench/rounds.hpp"

namespace waitscope::bench {

// Each is in the file of its name under sections/.
void measure_why(const Options& options);
void measure_syscalls(const Options& options);
void measure_named(const Options& options);
void measure_sched(const Options& options);
void measure_record(const Options& options);
void measure_stacks(const Options& options);
void measure_functions(const Options& options);
void measure_convert(const Options& options);
void measure_read(const Options& options);
void measure_footprint(const Options& options);
void measure_serve(const Options& options);
void measure_redis(const Options& options);

struct Section {
  std::string_view name;
  std::string_view summary;
  void (*measure)(const Options&);
};

inline constexpr std::array kSections{
    Section{"why", "what why adds to a switch and a syscall, takes from Redis and PostgreSQL, and needs", measure_why},
    Section{"syscalls", "time added to a syscall", measure_syscalls},
    Section{"named", "the same with --syscall, for the call named and for others", measure_named},
    Section{"sched", "time added to a wakeup and a switch", measure_sched},
    Section{"record", "the same while recording, and events lost in a flood", measure_record},
    Section{"stacks", "time added to a switch by taking its stack", measure_stacks},
    Section{"functions", "time added to a call of a function, and the time to attach to PostgreSQL", measure_functions},
    Section{"convert", "a recording's size, and the time and memory to convert it", measure_convert},
    Section{"read", "the time and memory to read a .dat and ftrace text", measure_read},
    Section{"footprint", "memory and start-up", measure_footprint},
    Section{"serve", "time added to a switch, idle CPU time and memory, while serving", measure_serve},
    Section{"redis", "throughput that Redis loses", measure_redis},
};

}  // namespace waitscope::bench
