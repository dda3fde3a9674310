#include "soak/watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <future>
#include <sstream>

#include "base/units.hpp"
#include "bench/footprint.hpp"
#include "bench/process.hpp"
#include "support/paths.hpp"

namespace waitscope::soak {
namespace {

namespace fs = std::filesystem;
using test::operator+;

constexpr std::uintmax_t kFolderBytes = 16U << 20U;
constexpr std::size_t kMostSeries = 14'900;  // the rest of 15,000 is for the host

volatile std::sig_atomic_t interrupted = 0;

}  // namespace

std::string whole(double count) { return format_count(static_cast<std::uint64_t>(count)); }

void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, [](int) { interrupted = 1; });
}

Watch::Watch(const Setting& setting, const test::Args& flags)
    : flights_(setting.scratch / "flights"),
      served_(test::Args{"--cgroup", setting.cgroup, "--flight-dir", flights_, "--trigger", "1s", "--flight-max-size",
                         std::to_string(kFolderBytes)} +
              flags),
      pid_(served_.process().pid()),
      audit_(setting.cgroup.parent_path().filename() / setting.cgroup.filename()) {}

void Watch::sleep_until(double time_s) {
  while (interrupted == 0 && bench::now_s() < time_s) bench::sleep_s(0.1);
  if (interrupted != 0) throw std::runtime_error("interrupted");
  if (served_.process().has_exited()) throw std::runtime_error("serve ended: " + served_.process().errors_so_far());
}

std::vector<pid_t> Watch::processes() const {
  std::vector<pid_t> pids{pid_};
  for (const fs::directory_entry& task : fs::directory_iterator(fmt::format("/proc/{}/task", pid_))) {
    std::istringstream children(bench::proc_file(pid_, "task" / task.path().filename() / "children"));
    for (pid_t child = 0; children >> child;) pids.push_back(child);
  }
  return pids;
}

double Watch::cpu_seconds() const {
  double seconds = 0;
  for (const pid_t pid : processes()) seconds += bench::cpu_seconds(pid);
  return seconds;
}

void Watch::take_readings() {
  double bytes = 0;
  for (const pid_t pid : processes()) bytes += bench::status_bytes(pid, "VmRSS");
  resident_mb_.push_back(bytes / 1e6);
  kernel_mb_.push_back(bench::bpf_bytes(pid_) / 1e6);
  descriptors_.push_back(static_cast<double>(bench::descriptors(pid_).size()));
}

double Watch::peak_resident_mb() const {
  double bytes = 0;
  for (const pid_t pid : processes()) bytes += bench::status_bytes(pid, "VmHWM");
  return bytes / 1e6;
}

void Watch::scrape_at_once(std::size_t scrapers) {
  std::vector<std::future<Scrape>> answers;
  for (std::size_t i = 0; i < scrapers; ++i) {
    answers.push_back(std::async(std::launch::async, scrape, served_.port(), i % 2 == 1, i % 4 < 2));
  }
  const Scrape earlier = latest_;  // text, which has every series of either format
  for (std::size_t i = 0; i < scrapers; ++i) {
    std::string failure;
    try {
      Scrape samples = answers[i].get();
      audit_.check(samples, earlier);
      if (i == 0) latest_ = std::move(samples);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    scrapes_.check(failure.empty(), [&] { return failure; });
  }
}

void Watch::ask_for_recording() {
  served_.process().signal(SIGUSR1);
  ++recordings_asked_;
}

void Watch::print_progress(int minutes) const {
  fmt::print("  {:>3} min: {:.1f} MB resident, {} descriptors, {} series\n", minutes, resident_mb_.back(),
             descriptors_.back(), latest_.size());
  std::fflush(stdout);
}

std::string Watch::losses_text() const {
  std::string text;
  for (const auto& [series, sample] : latest_) {
    if (series.name != "lost_total" || sample.value == 0) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", whole(sample.value), series.label("reason"));
  }
  return text.empty() ? "nothing" : text;
}

void Watch::judge(Verdicts& verdicts) const {
  fmt::print("\n");
  verdicts.add_flat("flat resident MB", resident_mb_, 1, 1);
  verdicts.add_flat("flat kernel MB", kernel_mb_, 0.1, 2);
  verdicts.add_flat("flat descriptors", descriptors_, 1, 0);
  verdicts.add("no failed scrape", scrapes_);
  verdicts.add("no counter goes down", audit_.rising);
  verdicts.add("series are bounded", audit_.most_series <= kMostSeries,
               fmt::format("at most {} for cgroups", format_count(audit_.most_series)));
  verdicts.add("cgroups have their paths", audit_.names);
  verdicts.add("causes add up to the sum", audit_.causes);
  verdicts.add("buckets add up to the count", audit_.buckets);
  judge_recordings(verdicts);
}

std::vector<fs::directory_entry> Watch::recordings() const {
  std::vector<fs::directory_entry> files(fs::directory_iterator(flights_), {});
  std::ranges::sort(files, {}, [](const fs::directory_entry& file) { return file.last_write_time(); });
  return files;
}

void Watch::judge_recordings(Verdicts& verdicts) const {
  const std::vector<fs::directory_entry> files = recordings();
  std::uintmax_t bytes = 0;
  for (const fs::directory_entry& file : files) bytes += file.file_size();
  // One that a long wait has already started serves a signal too.
  const double saved = sum_of(latest_, "flight_recordings_total");
  const bool opens =
      !files.empty() && test::run_program({test::build_dir() / "waitscope", "report", files.back().path()}).status == 0;
  verdicts.add("recordings are saved", saved >= recordings_asked_ && bytes <= kFolderBytes && opens,
               fmt::format("{} for {} signals; {} kept in {}; the newest {}", saved, recordings_asked_, files.size(),
                           format_bytes(bytes), opens ? "opens" : "does not open"));
}

}  // namespace waitscope::soak
