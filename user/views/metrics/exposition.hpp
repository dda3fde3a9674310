#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "model/histogram.hpp"
#include "views/metrics/metrics.hpp"

namespace waitscope {

/// 10,000 threads that sleep in a call fill 64 bits of nanoseconds in three weeks.
using TotalNs = __uint128_t;

inline double to_seconds(TotalNs ns) { return static_cast<double>(ns) / 1e9; }

struct HistogramTotal {
  Histogram histogram;  // its own sum may wrap
  TotalNs sum_ns = 0;

  void add(const Histogram& more) {
    histogram += more;
    sum_ns += more.sum_ns();
  }
};

/// The finite bounds of a classic histogram, as powers of two seconds. Those are native bounds, and print exactly.
using ClassicBounds = std::span<const int>;

enum class MetricType : std::uint8_t { counter = 0, gauge = 1, histogram = 4 };  // as protobuf numbers them

struct MetricLabel {
  std::string_view name;
  std::string_view value;  // valid UTF-8
};
using MetricLabels = std::initializer_list<MetricLabel>;

/// The label of all that a full table has no room for.
inline constexpr std::string_view overflow_label = "(overflow)";

/// Writes families of series in one of Prometheus's formats.
class Exposition {
 public:
  virtual ~Exposition() = default;

  /// Starts the family `waitscope_NAME`. One that gets no series is left out.
  virtual void family(std::string_view name, MetricType type, std::string_view help) = 0;
  virtual void value(MetricLabels labels, double value) = 0;
  virtual void histogram(MetricLabels labels, const HistogramTotal& total, ClassicBounds bounds) = 0;
  virtual std::string finish() = 0;
};

/// Growing would hold the text twice, so room for `expected_bytes` of it is set aside at the start.
std::unique_ptr<Exposition> make_exposition(MetricsFormat format, std::size_t expected_bytes);

}  // namespace waitscope
