#include "bench/contenders.hpp"
#include "bench/sections.hpp"
#include "bench/servers.hpp"

namespace waitscope::bench {

void measure_redis(const Options& options) {
  const Redis server;
  const pid_t pid = server.pid();
  const auto contenders = options.chosen(
      {waitscope_histograms(Events::sched, pid), runqlat(pid), bpftrace_histograms(Events::sched, pid),
       waitscope_histograms(Events::syscalls, pid), syscount(pid), bpftrace_histograms(Events::syscalls, pid),
       waitscope_record(Events::both, pid), perf_record(Events::both, pid)});
  if (contenders.empty()) return;
  const auto costs = run_rounds(contenders, {{[&] { return server.burst(6000); }, 2}}, options.rounds.value_or(15));
  print_throughput("GET requests that Redis serves on loopback", costs[0]);
}

}  // namespace waitscope::bench
