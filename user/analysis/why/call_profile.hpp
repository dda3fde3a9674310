#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "model/explanation.hpp"

namespace waitscope {

/// One function's whole calls by their length, to tell what the slowest do differently. Its memory is bounded.
class CallProfile {
 public:
  /// A lesser one keeps fewer calls.
  explicit CallProfile(bool is_lesser) : most_kept_(is_lesser ? 8 : 64) {}

  void add(const FunctionCall& call, const ReasonTimes& reasons_ns);
  /// Whether a call of this length is among the longest so far, and so to be explained and kept.
  bool would_keep(std::uint64_t ns) const { return kept_.size() < most_kept_ || ns > kept_.begin()->first; }
  void keep(ExplainedCall call);

  /// Fills in the histogram, and all from `typical` to `longest`.
  void compare(JudgedCalls& calls) const;

 private:
  struct Sampled {
    std::uint64_t ns = 0;
    std::vector<CallField> fields;
  };

  std::uint32_t first_slow_bucket(std::uint64_t typical_ns) const;
  CallGroup mean_of(std::uint32_t first_bucket, std::uint32_t last_bucket) const;

  std::size_t most_kept_;
  Histogram histogram_;
  std::map<std::uint32_t, CallGroup> sums_;           // by bucket; their times are sums
  std::multimap<std::uint64_t, ExplainedCall> kept_;  // by length
  std::vector<Sampled> sampled_;                      // evenly from all calls
  std::uint64_t dice_ = 0;
};

}  // namespace waitscope
