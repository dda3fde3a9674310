#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "model/stream.hpp"

namespace waitscope {

/// A wait above the trigger.
struct LongWait {
  Task task;
  std::uint64_t start_ns = 0;
  std::uint64_t until_ns = 0;  // its end, or the last time that it was seen under way
  bool is_over = false;
  std::optional<bool> throttled;  // when it was last seen under way, if the kernel was asked

  std::uint64_t ns() const { return until_ns - start_ns; }
};

/// Stalls of one cause differ a little. Only one that is longer by more than that takes the place of another.
inline bool is_clearly_worse(double wait_ns, double other_ns) { return wait_ns > 1.25 * other_ns; }

/// "api (tid 812) in /shop waited 248 ms for a CPU.", safe to print.
std::string describe_long_wait(const LongWait& wait);

/// Says in one line that is safe to print why this wait was long, from the events that `play` gives to a sink. Without
/// a wait, it gives the gravest finding on all of them.
std::string flight_verdict(const std::function<void(EventSink&)>& play, const std::optional<LongWait>& wait);

}  // namespace waitscope
