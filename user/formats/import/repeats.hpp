#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace waitscope::import {

/// Finds the events that several instances of ftrace have recorded. Each has its own time for one, but the copies
/// follow each other on their CPU, with at most an interrupt's events between them.
class Repeats {
 public:
  /// Events come in time order. Copies of one have the same `fingerprint`.
  bool is_repeat(std::size_t instance, std::uint32_t cpu, std::uint64_t time_ns, std::uint64_t fingerprint) {
    const std::uint64_t bit = std::uint64_t{1} << (instance % 64);
    std::vector<Seen>& recent = recent_[cpu];
    for (auto seen = recent.rbegin(); seen != recent.rend() && time_ns <= seen->time_ns + most_apart_ns; ++seen) {
      if (seen->fingerprint != fingerprint) continue;
      if ((seen->instances & bit) != 0) break;
      seen->instances |= bit;
      return true;
    }
    if (recent.size() == 2 * most_between) recent.erase(recent.begin(), recent.begin() + most_between);
    recent.push_back({time_ns, fingerprint, bit});
    return false;
  }

 private:
  /// A virtual CPU may be taken away between two copies.
  static constexpr std::uint64_t most_apart_ns = 100'000'000;
  static constexpr std::size_t most_between = 16;

  struct Seen {
    std::uint64_t time_ns;
    std::uint64_t fingerprint;
    std::uint64_t instances;  // a bit for each that has shown it
  };

  std::unordered_map<std::uint32_t, std::vector<Seen>> recent_;  // by CPU
};

}  // namespace waitscope::import
