#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string_view>

namespace waitscope {

enum class LossReason : std::uint8_t {
  ring_full,
  missed_switch,
  probe_skipped,
  no_task_storage,
  truncated,
  bad_record,
  rate_limited,
  culprits_full,
  stacks_full,
  failed_walk,
};

/// As JSON, CSV and metrics spell them, in the order of LossReason.
inline constexpr auto loss_names =
    std::to_array<std::string_view>({"ring_full", "missed_switch", "probe_skipped", "no_task_storage", "truncated",
                                     "bad_record", "rate_limited", "culprits_full", "stacks_full", "failed_walk"});

inline std::optional<LossReason> loss_named(std::string_view name) {
  const auto* found = std::ranges::find(loss_names, name);
  if (found == loss_names.end()) return std::nullopt;
  return static_cast<LossReason>(found - loss_names.begin());
}

struct Losses {
  std::array<std::uint64_t, loss_names.size()> counts{};

  std::uint64_t& operator[](LossReason reason) { return counts[static_cast<std::size_t>(reason)]; }
  std::uint64_t operator[](LossReason reason) const { return counts[static_cast<std::size_t>(reason)]; }
  std::uint64_t total() const { return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}); }

  Losses& operator+=(const Losses& other) {
    for (std::size_t i = 0; i < counts.size(); ++i) counts[i] += other.counts[i];
    return *this;
  }
  bool operator==(const Losses&) const = default;
};

}  // namespace waitscope
