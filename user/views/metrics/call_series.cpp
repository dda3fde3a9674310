#include "views/metrics/call_series.hpp"

#include <algorithm>
#include <array>

namespace waitscope {
namespace {

/// A factor of four apart, from 1 µs to a minute.
constexpr std::array call_bounds{-20, -18, -16, -14, -12, -10, -8, -6, -4, -2, 0, 2, 4, 6};
constexpr std::size_t max_named_calls = 350;
/// Any program can call any number, so those without a name have a room of their own.
constexpr std::size_t max_numbered_calls = 32;
constexpr std::size_t max_errno_series = 1000;

}  // namespace

CallSeries::Series& CallSeries::place(const RowKey& key) {
  if (key.syscall) {
    const std::string name = syscall_name(*key.syscall);
    if (const auto known = calls_.find(name); known != calls_.end()) return known->second;
    const bool is_numbered = name.starts_with("syscall_");
    std::size_t& used = is_numbered ? numbered_calls_ : named_calls_;
    if (used < (is_numbered ? max_numbered_calls : max_named_calls)) {
      ++used;
      return calls_[name];
    }
  }
  return calls_[std::string(overflow_label)];
}

void CallSeries::add(const Snapshot& interval) {
  for (const auto& [key, row] : interval.rows) {
    Series& series = place(key);
    series.calls.add(row.histogram);
    std::uint64_t unnamed = row.errors;
    for (const auto& [code, count] : row.errnos) {
      if (!series.errnos.contains(code)) {
        if (errno_series_ == max_errno_series) continue;
        ++errno_series_;
      }
      series.errnos[code] += count;
      unnamed -= std::min(unnamed, count);
    }
    series.other_errors += unnamed;
  }
}

std::size_t CallSeries::text_bytes() const { return (calls_.size() * (call_bounds.size() + 4) + errno_series_) * 110; }

void CallSeries::write(Exposition& out) const {
  out.family("syscall_duration_seconds", MetricType::histogram, "How long system calls took, from entry to exit.");
  for (const auto& [name, series] : calls_) out.histogram({{"syscall", name}}, series.calls, call_bounds);

  out.family("syscall_errors_total", MetricType::counter, "System calls that failed.");
  for (const auto& [name, series] : calls_) {
    for (const auto& [code, count] : series.errnos) {
      out.value({{"errno", errno_name(code)}, {"syscall", name}}, static_cast<double>(count));
    }
    if (series.other_errors > 0) {
      out.value({{"errno", overflow_label}, {"syscall", name}}, static_cast<double>(series.other_errors));
    }
  }
}

}  // namespace waitscope
