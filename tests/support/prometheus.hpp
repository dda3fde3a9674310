// A real Prometheus, as the judge of the metrics, the alert rules and the dashboard.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "support/child.hpp"
#include "support/paths.hpp"

namespace waitscope::test {

using Labels = std::map<std::string, std::string>;

struct ScrapedSeries {
  Labels labels;
  std::vector<double> values;  // oldest first; a native histogram gives its count
};

struct FiringAlert {
  Labels labels;
  Labels annotations;
};

enum class Histograms : std::uint8_t { classic, native };
/// Debian 12's 2.42, or the 3 of its unstable suite.
enum class PrometheusRelease : std::uint8_t { two, three };

/// Where `prometheus` or `promtool` is. The first call for release 3 on a machine downloads it.
std::string prometheus_program(PrometheusRelease release, const std::string& name);

/// Listens on loopback, scrapes every second and evaluates the shipped rules. Its first scrape takes some seconds.
/// Whatever asks it something throws if it refuses.
class Prometheus {
 public:
  /// `targets` holds each address under the `instance` label that it gets. Each also gets the labels of a pod, as
  /// from a PodMonitor.
  Prometheus(PrometheusRelease release, Histograms histograms, const std::map<std::string, std::string>& targets);

  std::vector<ScrapedSeries> query(const std::string& expression) const;
  /// With a point for each second since it started.
  std::vector<ScrapedSeries> query_history(const std::string& expression) const;
  /// NaN if the answer is empty. Throws if it has several series.
  double value(const std::string& expression) const;
  std::vector<std::string> label_values(const std::string& selector, const std::string& label) const;
  std::vector<FiringAlert> firing() const;
  /// Why rules could not be evaluated.
  std::vector<std::string> rule_errors() const;

 private:
  ScratchDir folder_;
  std::int64_t start_unix_s_;
  Child child_;
  std::uint16_t port_ = 0;
};

struct DashboardQuery {
  std::string title;  // of its panel
  std::string expression;
  bool instant = false;
};

struct DashboardVariable {
  std::string name;
  std::string selector;
  std::string label;
};

struct Dashboard {
  std::vector<DashboardVariable> variables;  // those that ask Prometheus
  std::vector<DashboardQuery> queries;       // of panels and annotations, however deeply nested
};

Dashboard read_dashboard(const std::filesystem::path& file);

}  // namespace waitscope::test
