#include <fmt/core.h>

#include <chrono>

#include "bench/process.hpp"
#include "soak/kubelet.hpp"
#include "soak/loads.hpp"
#include "support/paths.hpp"

namespace waitscope::soak {
namespace {

namespace fs = std::filesystem;

/// A pair of Prometheus servers, at their usual interval.
constexpr std::size_t kPodScrapers = 2;
constexpr int kScrapeSeconds = 15;
constexpr int kReadingSeconds = 5;
constexpr double kMostResidentMb = 50;
constexpr double kMostCpuPercent = 1;

/// Checks each pod once, in the first scrape after its waits for the lock.
class NewPods {
 public:
  explicit NewPods(const Setting& setting) : setting_(setting) {}

  /// Before a scrape, which may be a second old.
  void find() {
    const auto before = fs::file_time_type::clock::now() - std::chrono::seconds(2);
    for (std::error_code absent;; ++ready_) {
      const auto time = fs::last_write_time(Pod(setting_, ready_).ready_file(), absent);
      if (absent || time > before) return;
    }
  }

  void check(const Scrape& samples) {
    std::map<std::string, Series> infos;
    for (const auto& [series, sample] : samples) {
      if (series.name == "cgroup_info") infos.emplace(series.label("container_id"), series);
    }
    for (; checked_ < ready_; ++checked_) {
      const Pod pod(setting_, checked_);
      const Series& info = infos[pod.container_id];
      names.check(info.label("namespace") == pod.pod_namespace && info.label("pod") == pod.name &&
                      info.label("container") == pod.container && info.label("pod_uid") == pod.uid,
                  [&] { return pod.name + ": " + info.text(); });
      const auto locks = [&](const std::string& suffix, const std::string& bound = "") {
        Series series{"stall_seconds" + suffix, {{"cgroup", info.label("cgroup")}, {"reason", "lock"}}};
        if (!bound.empty()) series.labels["le"] = bound;
        return samples.contains(series) ? samples.at(series).value : 0;
      };
      const double long_ones = locks("_count") - locks("_bucket", "0.125");
      stalls.check(long_ones == kLockWaits, [&] {
        return fmt::format("{}: {} of {}, {} s in all", pod.name, long_ones, kLockWaits, locks("_sum"));
      });
    }
  }

  std::int64_t checked() const { return checked_; }

  Rule names;
  Rule stalls;

 private:
  Setting setting_;
  std::int64_t ready_ = 0;
  std::int64_t checked_ = 0;
};

/// The pods that wait for ever have triggered some.
void judge_verdicts(const Watch& watch, Verdicts& verdicts) {
  std::size_t read = 0;
  std::size_t telling = 0;
  const auto files = watch.recordings();
  for (const fs::directory_entry& file : files) {
    const test::Outcome why = test::run_program({test::build_dir() / "waitscope", "why", "-r", file.path()});
    read += why.status == 0 ? 1 : 0;
    telling += why.out.find("soak/web-") != std::string::npos && why.out.find("lock") != std::string::npos ? 1 : 0;
  }
  verdicts.add("why reads the recordings", read == files.size() && telling > 0,
               fmt::format("{} of {}; {} name a pod and a lock", read, files.size(), telling));
}

}  // namespace

bool soak_pods(const Setting& setting) {
  fmt::print("{} min of serve, with {} pods of which one is replaced each second, and {} scrapers\n", setting.minutes,
             kLivePods, kPodScrapers);
  hide_the_machines_logs();
  Watch watch(setting, {});
  bench::Process kubelet("the kubelet", [&] { run_kubelet(setting); }, bench::Cpus::all);
  NewPods pods(setting);
  const double start_s = bench::now_s();
  double full_at_s = 0;
  double filling_cpu_s = 0;
  for (int second = kReadingSeconds; second <= setting.minutes * 60; second += kReadingSeconds) {
    watch.sleep_until(start_s + second);
    if (!kubelet.output().empty()) kubelet.fail("has trouble");
    watch.take_readings();
    if (full_at_s == 0 && second > kFillSeconds) {
      full_at_s = bench::now_s();
      filling_cpu_s = watch.cpu_seconds();
    }
    if (second % kScrapeSeconds != 0) continue;
    pods.find();
    watch.scrape_at_once(kPodScrapers);
    pods.check(watch.latest());
    if (second % 180 == 0) watch.print_progress(second / 60);
  }
  const double cpu_percent = 100 * (watch.cpu_seconds() - filling_cpu_s) / (bench::now_s() - full_at_s);
  const double peak_mb = watch.peak_resident_mb();
  watch.stop();

  Verdicts verdicts;
  watch.judge(verdicts);
  const double due = kLivePods + static_cast<double>(setting.minutes * 60) - kFillSeconds;
  verdicts.add("pods came and went", static_cast<double>(pods.checked()) > due - 10, fmt::format("{}", pods.checked()));
  verdicts.add("pods have their names", pods.names);
  verdicts.add("their stalls are counted", pods.stalls);
  judge_verdicts(watch, verdicts);
  verdicts.add("resident memory", peak_mb <= kMostResidentMb, fmt::format("{:.1f} MB at most", peak_mb));
  verdicts.add("CPU", cpu_percent <= kMostCpuPercent,
               fmt::format("{:.2f}% of a core, once the node was full", cpu_percent));
  fmt::print("\nLost: {}.\n", watch.losses_text());
  return verdicts.all_hold();
}

}  // namespace waitscope::soak
