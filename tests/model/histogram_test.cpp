#include "model/histogram.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace waitscope {
namespace {

/// The definition, in arithmetic that is exact enough to round every bound down correctly.
std::uint64_t defined_bound_ns(std::uint32_t bucket) {
  const int eighths = static_cast<int>(bucket) - 192 + 8 * 24;
  return static_cast<std::uint64_t>(
      std::ldexp(1e9L * std::exp2(static_cast<long double>(eighths % 8) / 8), eighths / 8 - 24));
}

std::uint32_t defined_bucket(std::uint64_t ns) {
  std::uint32_t bucket = 0;
  while (bucket < BUCKET_BOUNDS && ns > defined_bound_ns(bucket)) ++bucket;
  return bucket;
}

TEST(Buckets, BoundsAreThoseOfSchema3) {
  for (std::uint32_t bucket = 0; bucket < BUCKET_BOUNDS; ++bucket) {
    EXPECT_EQ(upper_bound_ns(bucket), defined_bound_ns(bucket)) << bucket;
  }
  EXPECT_EQ(upper_bound_ns(0), 59U);
  EXPECT_EQ(upper_bound_ns(BUCKET_OF_ONE_SECOND), 1'000'000'000U);
  EXPECT_EQ(upper_bound_ns(BUCKET_BOUNDS - 1), 1'024'000'000'000U);
  EXPECT_EQ(upper_bound_ns(BUCKET_BOUNDS), std::nullopt);
}

TEST(Buckets, EachBoundIsInclusive) {
  for (std::uint32_t bucket = 0; bucket < BUCKET_BOUNDS; ++bucket) {
    const std::uint64_t bound = defined_bound_ns(bucket);
    EXPECT_EQ(bucket_of(bound - 1), bucket);
    EXPECT_EQ(bucket_of(bound), bucket);
    EXPECT_EQ(bucket_of(bound + 1), bucket + 1);
  }
}

TEST(Buckets, HoldOverAll64Bits) {
  std::mt19937_64 random(1);
  for (int bits = 0; bits < 64; ++bits) {
    const std::uint64_t low = std::uint64_t{1} << bits;
    for (std::uint64_t sixteenth = 0; sixteenth <= 16; ++sixteenth) {
      const std::uint64_t edge = low + low / 16 * sixteenth;
      for (const std::uint64_t ns : {edge - 1, edge, low + random() % low}) {
        ASSERT_EQ(bucket_of(ns), defined_bucket(ns)) << ns;
      }
    }
  }
}

TEST(Buckets, TheProbesFindTheHighestBitWithoutAnInstructionForIt) {
  for (std::uint32_t bit = 0; bit < 64; ++bit) {
    const std::uint64_t low = std::uint64_t{1} << bit;
    EXPECT_EQ(highest_bit_by_table(low), bit);
    EXPECT_EQ(highest_bit_by_table(low | (low - 1)), bit);
    EXPECT_EQ(highest_bit_by_table(low | 1), bit);
  }
}

TEST(Histogram, EmptyHasNoFigures) {
  const Histogram empty;
  EXPECT_EQ(empty.count(), 0U);
  EXPECT_EQ(empty.max_ns(), std::nullopt);
  EXPECT_EQ(empty.min_ns(), std::nullopt);
  EXPECT_EQ(empty.mean_ns(), std::nullopt);
  EXPECT_EQ(empty.percentile_ns(500), std::nullopt);
}

TEST(Histogram, APercentileIsTheMiddleOfItsBucketAtMostTheMaximum) {
  Histogram histogram;
  for (const std::uint64_t ns : {100'000U, 1'000'000U, 8'000'000U}) histogram.add(ns);
  EXPECT_EQ(histogram.percentile_ns(500), 1'019'799U);
  EXPECT_EQ(histogram.percentile_ns(900), 8'000'000U);
  EXPECT_EQ(histogram.sum_ns(), 9'100'000U);
  EXPECT_EQ(histogram.min_ns(), 100'000U);
}

TEST(Histogram, EveryPercentileOfOneDurationIsThatDuration) {
  for (std::uint64_t ns = 1; ns < 4'000'000'000'000; ns += ns / 37 + 1) {
    Histogram histogram;
    histogram.add(ns);
    for (const std::uint32_t per_mille : {500U, 990U}) ASSERT_EQ(histogram.percentile_ns(per_mille), ns);
  }
}

TEST(Histogram, PercentilesAreWithin4Point5PercentAndMergingIsExact) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 50; ++round) {
    std::vector<std::uint64_t> values(1 + random() % 2000);
    Histogram whole;
    std::array<Histogram, 2> halves;
    for (std::uint64_t& ns : values) {
      ns = 1000 + (random() >> (25 + random() % 39));
      whole.add(ns);
      halves.at(random() % 2).add(ns);
    }
    EXPECT_EQ(halves[0] += halves[1], whole);
    std::ranges::sort(values);
    for (const std::uint32_t per_mille : {500U, 900U, 990U, 999U}) {
      const auto exact = static_cast<double>(values[(values.size() * per_mille + 999) / 1000 - 1]);
      EXPECT_NEAR(static_cast<double>(*whole.percentile_ns(per_mille)), exact, exact * 0.045);
    }
  }
}

}  // namespace
}  // namespace waitscope
