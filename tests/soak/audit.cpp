#include "soak/audit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace waitscope::soak {

void Audit::check(const Scrape& samples, const Scrape& earlier) {
  for (const auto& [series, sample] : samples) {
    const auto before = earlier.find(series);
    if (!sample.is_counter || before == earlier.end()) continue;
    rising.check(sample.value >= before->second.value,
                 [&] { return fmt::format("{}: {}, then {}", series.text(), before->second.value, sample.value); });
  }
  check_causes(samples);
  check_buckets(samples);
  check_names(samples);
}

void Audit::check_causes(const Scrape& samples) {
  std::map<std::string, double> unexplained;
  for (const auto& [series, sample] : samples) {
    if (series.name == "runqueue_wait_seconds_sum") unexplained[series.label("cgroup")] += sample.value;
    if (series.name == "runqueue_wait_cause_seconds_total") unexplained[series.label("cgroup")] -= sample.value;
  }
  for (const auto& [cgroup, seconds] : unexplained) {
    causes.check(std::abs(seconds) < 0.5e-9, [&] { return fmt::format("{}: {} s apart", cgroup, seconds); });
  }
}

void Audit::check_buckets(const Scrape& samples) {
  // By the series of each histogram's count, then by bound.
  std::map<Series, std::map<double, double>> histograms;
  for (const auto& [series, sample] : samples) {
    if (series.name.ends_with("_count")) histograms[series];
    if (!series.name.ends_with("_bucket")) continue;
    Series count{series.name.substr(0, series.name.rfind('_')) + "_count", series.labels};
    count.labels.erase("le");
    histograms[count][std::stod(series.label("le"))] = sample.value;
  }
  for (const auto& [count, below] : histograms) {
    const bool adds_up = samples.contains(count) && below.contains(INFINITY) &&
                         below.at(INFINITY) == samples.at(count).value &&
                         std::ranges::is_sorted(below, {}, [](const auto& bucket) { return bucket.second; });
    buckets.check(adds_up, [&] { return count.text(); });
  }
}

void Audit::check_names(const Scrape& samples) {
  std::size_t count = 0;
  std::set<std::string> culprits;
  for (const auto& [series, sample] : samples) culprits.insert(series.label("culprit_cgroup"));
  for (const auto& [series, sample] : samples) {
    if (!series.labels.contains("cgroup")) continue;
    ++count;
    const std::string& cgroup = series.labels.at("cgroup");
    if (series.name == "cgroup_info" && culprits.contains(cgroup)) continue;
    if (cgroup == "(overflow)" || !cgroups.insert(cgroup).second) continue;
    names.check(cgroup.find("/" + top_ + "/") != std::string::npos, [&] { return series.text(); });
  }
  most_series = std::max(most_series, count);
}

}  // namespace waitscope::soak
