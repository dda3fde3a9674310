#pragma once

#include <cstdint>
#include <vector>

#include "model/sleep.hpp"
#include "model/span.hpp"

namespace waitscope {

/// A span that outlives its event. `where` has its stack.
struct PastSpan {
  Span span;
  Whereabouts where;
};

/// What one thread did, in a fixed amount of memory: the further back, the more of its short spans are summed up.
class RecentPast {
 public:
  struct Excerpt {
    StateTimes time_ns{};  // adds up to the time asked for
    thread_state mostly = STATE_UNKNOWN;
    const PastSpan* longest = nullptr;  // in that state, if one is still known; valid until the next `add`
  };

  /// Each starts where the last one ended.
  void add(PastSpan past);

  /// A sum that lies partly outside cannot be split, so its time within is unknown. `open` is the span under way.
  Excerpt between(std::uint64_t from_ns, std::uint64_t to_ns, const PastSpan& open) const;

 private:
  struct Sum {
    std::uint64_t start_ns = 0;
    std::uint64_t end_ns = 0;
    StateTimes time_ns{};
    PastSpan kept;  // the only one; or else a long one in the state off the CPU that has most time

    void absorb(Sum later);
  };

  void coarsen();

  std::vector<Sum> sums_;  // oldest first
};

}  // namespace waitscope
