#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "bpf/rules/buckets.h"

namespace waitscope {

/// Durations in the buckets of bpf/rules/buckets.h, with their exact count, sum and extremes.
class Histogram {
 public:
  struct Bucket {
    std::uint32_t index = 0;
    std::uint64_t count = 0;
    bool operator==(const Bucket&) const = default;
  };

  Histogram() = default;
  /// From a kernel row, which has a count for every bucket.
  Histogram(std::span<const std::uint32_t> counts, std::uint64_t sum_ns, std::uint64_t min_ns, std::uint64_t max_ns);

  void add(std::uint64_t ns);
  /// Of durations that are known only by their sum, each counts as their mean.
  void add(std::uint64_t sum_ns, std::uint64_t count);
  Histogram& operator+=(const Histogram& other);

  std::uint64_t count() const { return count_; }
  std::uint64_t sum_ns() const { return sum_ns_; }
  // These four are null when it is empty.
  std::optional<std::uint64_t> min_ns() const;
  std::optional<std::uint64_t> max_ns() const;
  std::optional<std::uint64_t> mean_ns() const;
  /// The geometric middle of the nearest-rank bucket, kept within the extremes. 990 asks for the 99th percentile.
  std::optional<std::uint64_t> percentile_ns(std::uint32_t per_mille) const;

  /// Those in use, in order.
  const std::vector<Bucket>& buckets() const { return buckets_; }

  bool operator==(const Histogram&) const = default;

 private:
  std::uint64_t& count_of(std::uint32_t bucket);

  std::uint64_t count_ = 0;
  std::uint64_t sum_ns_ = 0;
  std::uint64_t min_ns_ = UINT64_MAX;
  std::uint64_t max_ns_ = 0;
  std::vector<Bucket> buckets_;
};

/// A bucket's inclusive upper bound, rounded down; null for the top bucket.
std::optional<std::uint64_t> upper_bound_ns(std::uint32_t bucket);

}  // namespace waitscope
