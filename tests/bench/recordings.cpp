#include "bench/recordings.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/units.hpp"
#include "bench/contenders.hpp"
#include "bench/report.hpp"
#include "bench/workload.hpp"

namespace waitscope::bench {
namespace {

constexpr int kShortRoundTrips = 25'000;
/// How far time and memory may stray from "in proportion" and "the same".
constexpr double kGrowthSlack = 1.25;

Recording record_bursts(const std::string& path, int bursts, const std::function<Contender(pid_t)>& recorder,
                        std::string_view before) {
  // Bursts of the same work, so that the long recording has the short one's threads.
  Workload workload({{.pairs = 4, .repeats = kShortRoundTrips / 4}});
  Tracer tracer(recorder(workload.pid()));
  for (int burst = 0; burst < bursts; ++burst) workload.burst(0);
  const std::string summary = tracer.stop();
  const std::size_t start = summary.rfind(before) + before.size();
  std::string count = summary.substr(start, summary.find(' ', start) - start);
  std::erase(count, ',');
  return {path, static_cast<double>(to_number(count).value_or(0))};
}

}  // namespace

Recording record_switches(const std::string& path, int bursts) {
  return record_bursts(
      path, bursts, [&](pid_t pid) { return waitscope_record(Events::sched, pid, path); }, "recorded ");
}

Recording record_switches_with_perf(const std::string& path, int bursts) {
  const Recording made =
      record_bursts(path, bursts, [](pid_t pid) { return perf_record(Events::sched, pid); }, "perf.data (");
  std::filesystem::rename("perf.data", path);
  return made;
}

Usage usage_of(const Command& command, int rounds) {
  Usage least{.seconds = 1e9, .resident_mb = 1e9};
  for (int round = 0; round < rounds; ++round) {
    std::filesystem::remove("printed");
    const double start_s = now_s();
    Process process(
        command[0],
        [&] {
          dup2(open("printed", O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDOUT_FILENO);
          execute(command);
        },
        Cpus::all);
    process.finish();
    least = {std::min(least.seconds, now_s() - start_s), std::min(least.resident_mb, process.peak_bytes() / 1e6)};
  }
  return least;
}

void print_growth(std::string_view label, double growth, const Usage& small, const Usage& large) {
  const double time = large.seconds / small.seconds;
  const double memory = large.resident_mb / small.resident_mb;
  print_row(label, fmt::format("{:.1f}", time), fmt::format("{:.2f}", memory),
            fmt::format("{};  {}: {:.1f} MB", verdict(time, std::round(growth * kGrowthSlack)),
                        verdict(memory, kGrowthSlack), large.resident_mb));
}

}  // namespace waitscope::bench
