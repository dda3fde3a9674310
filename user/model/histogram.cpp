#include "model/histogram.hpp"

#include <algorithm>
#include <cmath>

namespace waitscope {

Histogram::Histogram(std::span<const std::uint32_t> counts, std::uint64_t sum_ns, std::uint64_t min_ns,
                     std::uint64_t max_ns)
    : sum_ns_(sum_ns), min_ns_(min_ns), max_ns_(max_ns) {
  for (std::uint32_t index = 0; index < counts.size(); ++index) {
    if (counts[index] == 0) continue;
    buckets_.push_back({index, counts[index]});
    count_ += counts[index];
  }
}

[[gnu::always_inline]] inline std::uint64_t& Histogram::count_of(std::uint32_t bucket) {
  // Written without branches on the comparison: which bucket comes next is as good as random.
  std::size_t at = 0;
  for (std::size_t left = buckets_.size(); left > 1;) {
    const std::size_t half = left / 2;
    at += buckets_[at + half].index <= bucket ? half : 0;
    left -= half;
  }
  if (at < buckets_.size()) {
    if (buckets_[at].index == bucket) return buckets_[at].count;
    if (buckets_[at].index < bucket) ++at;
  }
  return buckets_.insert(buckets_.begin() + static_cast<std::ptrdiff_t>(at), {bucket, 0})->count;
}

void Histogram::add(std::uint64_t ns) {
  ++count_of(bucket_of(ns));
  ++count_;
  sum_ns_ += ns;
  min_ns_ = std::min(min_ns_, ns);
  max_ns_ = std::max(max_ns_, ns);
}

void Histogram::add(std::uint64_t sum_ns, std::uint64_t count) {
  const std::uint64_t mean_ns = sum_ns / count;
  add(mean_ns);
  count_of(bucket_of(mean_ns)) += count - 1;
  count_ += count - 1;
  sum_ns_ += sum_ns - mean_ns;
}

Histogram& Histogram::operator+=(const Histogram& other) {
  for (const Bucket& bucket : other.buckets_) count_of(bucket.index) += bucket.count;
  count_ += other.count_;
  sum_ns_ += other.sum_ns_;
  min_ns_ = std::min(min_ns_, other.min_ns_);
  max_ns_ = std::max(max_ns_, other.max_ns_);
  return *this;
}

std::optional<std::uint64_t> Histogram::min_ns() const { return count_ > 0 ? std::optional(min_ns_) : std::nullopt; }

std::optional<std::uint64_t> Histogram::max_ns() const { return count_ > 0 ? std::optional(max_ns_) : std::nullopt; }

std::optional<std::uint64_t> Histogram::mean_ns() const {
  return count_ > 0 ? std::optional(sum_ns_ / count_) : std::nullopt;
}

std::optional<std::uint64_t> Histogram::percentile_ns(std::uint32_t per_mille) const {
  const std::uint64_t rank = count_ / 1000 * per_mille + (count_ % 1000 * per_mille + 999) / 1000;
  std::uint64_t seen = 0;
  for (const Bucket& bucket : buckets_) {
    seen += bucket.count;
    if (seen < rank) continue;
    if (bucket.index == BUCKET_BOUNDS) return max_ns_;
    const double middle_ns = 1e9 * std::exp2((static_cast<double>(bucket.index) - BUCKET_OF_ONE_SECOND - 0.5) / 8);
    return std::min(std::max(static_cast<std::uint64_t>(std::llround(middle_ns)), min_ns_), max_ns_);
  }
  return std::nullopt;
}

std::optional<std::uint64_t> upper_bound_ns(std::uint32_t bucket) {
  return bucket < BUCKET_BOUNDS ? std::optional<std::uint64_t>(bucket_bound_ns(bucket)) : std::nullopt;
}

}  // namespace waitscope
