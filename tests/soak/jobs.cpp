#include <fmt/core.h>

#include "bench/process.hpp"
#include "soak/churn.hpp"
#include "soak/loads.hpp"

namespace waitscope::soak {
namespace {

constexpr std::size_t kScrapers = 10;
constexpr int kRoundSeconds = 5;
constexpr int kRoundsPerRecording = 6;
constexpr int kRoundsPerProgressLine = 36;

void judge_counts(const Watch& watch, double threads, double cgroups, Verdicts& verdicts) {
  const Scrape& last = watch.latest();
  const double unseen = watch.lost("probe_skipped") + watch.lost("no_task_storage");
  const double made = threads + cgroups;
  const double calls = sum_of(last, "syscall_duration_seconds_count", "syscall", "getppid");
  verdicts.add("every getppid is counted", calls <= made && calls + unseen >= made,
               fmt::format("{} of {}", whole(calls), whole(made)));
  // A thread waits before it first runs.
  const double waits = sum_of(last, "runqueue_wait_seconds_count") + sum_of(last, "expired_waits_total");
  verdicts.add("every thread has waited", waits + unseen + watch.lost("missed_switch") >= threads,
               whole(waits) + " waits");
}

}  // namespace

bool soak_jobs(const Setting& setting) {
  const std::int64_t threads = setting.minutes * 1'000'000 / 30;
  const std::int64_t cgroups = setting.minutes * 10'000 / 30;
  const auto seconds = static_cast<double>(setting.minutes * 60);
  fmt::print("{} min of serve, with {} cgroups, {} threads and {} scrapers\n", setting.minutes, cgroups, threads,
             kScrapers);
  Watch watch(setting, {"--syscalls", "--expire", std::to_string(setting.minutes * 60 / 20)});
  bench::Process thread_load(
      "the thread workload", [&] { churn_threads(setting.cgroup, threads, seconds); }, bench::Cpus::all);
  bench::Process cgroup_load(
      "the cgroup workload", [&] { churn_cgroups(setting.cgroup, cgroups, seconds); }, bench::Cpus::all);
  const double start_s = bench::now_s();
  for (int round = 1; round <= setting.minutes * 60 / kRoundSeconds; ++round) {
    watch.sleep_until(start_s + round * kRoundSeconds);
    watch.take_readings();
    watch.scrape_at_once(kScrapers);
    if (round % kRoundsPerRecording == 1) watch.ask_for_recording();
    if (round % kRoundsPerProgressLine == 0) watch.print_progress(round * kRoundSeconds / 60);
  }
  thread_load.finish();
  cgroup_load.finish();
  // An answer may be a second old.
  watch.sleep_until(bench::now_s() + 2);
  watch.scrape_at_once(kScrapers);
  const double cpu_percent = 100 * watch.cpu_seconds() / (bench::now_s() - start_s);
  watch.stop();

  Verdicts verdicts;
  watch.judge(verdicts);
  judge_counts(watch, static_cast<double>(threads), static_cast<double>(cgroups), verdicts);
  fmt::print("\nserve took {:.1f}% of a core. Lost: {}.\n", cpu_percent, watch.losses_text());
  return verdicts.all_hold();
}

}  // namespace waitscope::soak
