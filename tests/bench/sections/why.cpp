#include <fmt/core.h>

#include <algorithm>

#include "bench/contenders.hpp"
#include "bench/report.hpp"
#include "bench/sections.hpp"
#include "bench/servers.hpp"
#include "bench/workload.hpp"

namespace waitscope::bench {
namespace {

constexpr double kThroughputLimitPercent = 5;
constexpr double kWhyResidentLimitMb = 60;
constexpr double kWhyStartLimitMs = 1000;
/// What counts as nothing, beside hooks on every call that do no work.
constexpr double kShareOfEmptyHooks = 0.1;
constexpr Load kThrong{.sleepers = 10'000};
/// As long as `why` runs by default.
constexpr double kThrongSeconds = 5;

void measure_why_switches(const Options& options) {
  Workload workload({kPingPong, kCrowd});
  const auto contenders = options.chosen({waitscope_why(workload.pid()), runqlat(workload.pid())});
  const std::vector<Trial> trials{{[&] { return workload.burst(0); }, 16}, {[&] { return workload.burst(1); }, 6}};
  const auto costs = run_rounds(contenders, trials, options.rounds.value_or(17));
  print_costs("Nanoseconds added to a wakeup and a switch, with 2 threads", costs[0], {{"runqlat", 1}});
  print_costs("Nanoseconds added to a wakeup and a switch, with 128 runnable threads", costs[1], {{"runqlat", 1}});
}

void measure_why_calls(const Options& options) {
  Workload workload({kSyscallLoop});
  const auto contenders = options.chosen({waitscope_why(workload.pid()), floor_hooks(Events::syscalls)});
  const auto costs = run_rounds(contenders, {{[&] { return workload.burst(0); }, 20}}, options.rounds.value_or(7))[0];
  print_costs("Nanoseconds added to a syscall", costs, {});
  // Nothing may well measure as less than 0, which print_costs would call noise.
  if (costs.size() < 2) return;
  const double ratio = costs[0].median_ns / costs[1].median_ns;
  print_row("waitscope / floor", "", fmt::format("{:.2f}", ratio), verdict(ratio, kShareOfEmptyHooks));
}

void measure_why_redis(const Options& options) {
  const Redis server;
  const auto contenders = options.chosen({waitscope_why(server.pid()), runqlat(server.pid())});
  const auto costs = run_rounds(contenders, {{[&] { return server.burst(10'000); }, 4}}, options.rounds.value_or(13));
  print_throughput("GET requests that Redis serves on loopback", costs[0], kThroughputLimitPercent);
}

void measure_why_postgres(const Options& options) {
  const Postgres server;
  // runqlat cannot follow the postmaster's children, so the peer is the floor.
  const auto contenders = options.chosen({waitscope_why(server.pid(), true), floor_hooks(Events::sched)});
  const auto costs = run_rounds(contenders, {{[&] { return server.burst(); }, 2}}, options.rounds.value_or(9));
  print_throughput("Transactions of pgbench -S", costs[0], kThroughputLimitPercent);
}

void measure_why_footprint(const Options& options) {
  Workload workload({kThrong});
  const auto contenders = options.chosen({waitscope_why(workload.pid()), runqlat(workload.pid())});
  print_heading("With 10,000 threads: the most megabytes resident, and the median milliseconds to start", "resident",
                "start");
  for (const Contender& contender : contenders) {
    std::vector<double> starts_ms;
    double resident_mb = 0;
    for (int round = 0; round < options.rounds.value_or(3); ++round) {
      Tracer tracer(contender);
      starts_ms.push_back(tracer.start_up_s() * 1e3);
      const double end = now_s() + (round == 0 ? kThrongSeconds : 0);
      do {
        workload.burst(0);
        sleep_s(1);
      } while (now_s() < end);
      tracer.stop();
      resident_mb = std::max(resident_mb, tracer.peak_bytes() / 1e6);
    }
    const double start_ms = median(starts_ms);
    const std::string verdicts =
        verdict(resident_mb, kWhyResidentLimitMb, " MB") + ";  " + verdict(start_ms, kWhyStartLimitMs, " ms");
    print_row(contender.label, fmt::format("{:.1f}", resident_mb), fmt::format("{:.0f}", start_ms),
              contender.tool == "waitscope" ? verdicts : "");
  }
}

}  // namespace

void measure_why(const Options& options) {
  measure_why_switches(options);
  measure_why_calls(options);
  measure_why_redis(options);
  measure_why_postgres(options);
  measure_why_footprint(options);
}

}  // namespace waitscope::bench
