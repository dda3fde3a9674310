#include <fmt/core.h>

#include "bench/contenders.hpp"
#include "bench/footprint.hpp"
#include "bench/report.hpp"
#include "bench/sections.hpp"
#include "bench/workload.hpp"

namespace waitscope::bench {
namespace {

constexpr double kScrapeSeconds = 15;
constexpr double kIdleLimitPercent = 0.1;
constexpr double kServeLimitMb = 20;
/// The most that the flight recorder gives to its window.
constexpr double kWindowMb = 32 * 1.048576;
constexpr double kServeBusySeconds = 2;

void compare_servers(const Options& options, Workload& workload) {
  const pid_t pid = workload.pid();
  const auto contenders =
      options.chosen({floor_hooks(Events::sched), waitscope_serve(pid), waitscope_flight(pid), runqlat(pid)});
  const std::vector<Trial> trials{{[&] { return workload.burst(0); }, 16}, {[&] { return workload.burst(1); }, 6}};
  const auto costs = run_rounds(contenders, trials, options.rounds.value_or(21));
  const Target flight{.tool = "runqlat", .ratio = 1, .ours = "flight"};
  print_costs("Nanoseconds added to a wakeup and a switch while scraped, with 2 threads", costs[0],
              {{"runqlat", 0.7}, flight});
  print_costs("Nanoseconds added to a wakeup and a switch while scraped, with 128 runnable threads", costs[1],
              {{"runqlat", 0.7}, flight});
}

void measure_server(const Contender& contender, Workload& workload) {
  Tracer tracer(contender);
  tracer.scrape();
  const double start_s = now_s();
  const double used_s = cpu_seconds(tracer.pid());
  sleep_s(kScrapeSeconds);
  tracer.scrape();
  const double percent = 100 * (cpu_seconds(tracer.pid()) - used_s) / (now_s() - start_s);

  for (const double end = now_s() + kServeBusySeconds; now_s() < end;) workload.burst(1);
  tracer.scrape();
  const double resident_mb = tracer.resident_bytes() / 1e6;
  tracer.stop();
  const bool has_window = contender.tool == "flight";
  print_row(contender.label, fmt::format("{:.3f}", percent), fmt::format("{:.1f}", resident_mb),
            verdict(percent, kIdleLimitPercent, "%") + ";  " +
                verdict(resident_mb - (has_window ? kWindowMb : 0), kServeLimitMb, has_window ? " + 32 MiB" : ""));
}

}  // namespace

void measure_serve(const Options& options) {
  Workload workload({kPingPong, kCrowd});
  compare_servers(options, workload);
  const auto servers = options.chosen({waitscope_serve(workload.pid()), waitscope_flight(workload.pid())});
  if (servers.empty()) return;
  print_heading(fmt::format("Percent of a core when idle and scraped every {} s; megabytes when busy", kScrapeSeconds),
                "idle", "resident");
  for (Contender server : servers) {
    server.is_scraped = false;
    measure_server(server, workload);
  }
}

}  // namespace waitscope::bench
