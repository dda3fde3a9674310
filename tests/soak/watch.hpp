#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "soak/verdicts.hpp"
#include "support/served.hpp"

namespace waitscope::soak {

struct Setting {
  std::int64_t minutes = 0;
  std::filesystem::path cgroup;  // the folder of the scope
  std::filesystem::path scratch;
};

/// From here on, a signal that would end the program makes `Watch::sleep_until` throw.
void catch_interrupts();

/// A `serve` with its flight recorder, and what must hold for it under any load. Figures include its helper process.
class Watch {
 public:
  Watch(const Setting& setting, const test::Args& flags);

  void sleep_until(double time_s);
  void take_readings();
  /// Scrapers differ in format and encoding.
  void scrape_at_once(std::size_t scrapers);
  void ask_for_recording();
  void print_progress(int minutes) const;
  double cpu_seconds() const;
  void stop() { served_.stop(); }

  /// Of the first scraper, in text.
  const Scrape& latest() const { return latest_; }
  double lost(const std::string& reason) const { return sum_of(latest_, "lost_total", "reason", reason); }
  std::string losses_text() const;
  double peak_resident_mb() const;
  /// Oldest first.
  std::vector<std::filesystem::directory_entry> recordings() const;
  void judge(Verdicts& verdicts) const;

 private:
  std::vector<pid_t> processes() const;
  void judge_recordings(Verdicts& verdicts) const;

  std::filesystem::path flights_;
  test::Served served_;
  pid_t pid_;
  Audit audit_;
  Rule scrapes_;
  Scrape latest_;
  std::vector<double> resident_mb_;
  std::vector<double> kernel_mb_;
  std::vector<double> descriptors_;
  int recordings_asked_ = 0;
};

std::string whole(double count);

}  // namespace waitscope::soak
