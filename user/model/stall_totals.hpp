#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "model/histogram.hpp"
#include "model/owner_table.hpp"

namespace waitscope {

/// In place of `peer`, where that peer is on this machine and had no work itself.
inline constexpr std::string_view long_poll_key = "long_poll";

/// The stalls of one interval, by cgroup and reason.
struct StallTotals {
  struct Key {
    std::string cgroup;       // the whole path; empty if unknown
    std::string_view reason;  // a stall's key in `reason_table`, or `long_poll_key`

    auto operator<=>(const Key&) const = default;
  };

  struct Entry {
    Histogram ended;
    std::uint64_t oldest_ns = 0;  // the age of the oldest that is under way at the end
    /// Time stalled in the interval, also by stalls that go on, by the cgroup of whoever is behind it. That may be the
    /// victim's own. Waits for a CPU have none here, since their rows name the culprits.
    std::map<std::string, std::uint64_t> blame_ns;
  };

  std::map<Key, Entry> entries;
  OwnerTable owners;  // of the culprits
};

}  // namespace waitscope
