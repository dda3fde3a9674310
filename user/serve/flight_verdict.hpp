#pragma once

#include <functional>
#include <optional>
#include <string>

#include "model/long_wait.hpp"
#include "model/owner_table.hpp"
#include "model/stream.hpp"

namespace waitscope {

/// Stalls of one cause differ a little. Only one that is longer by more than that takes the place of another.
inline bool is_clearly_worse(double wait_ns, double other_ns) { return wait_ns > 1.25 * other_ns; }

/// "api (tid 812) in /shop waited 248 ms for a CPU.", safe to print.
std::string describe_long_wait(const LongWait& wait, const OwnerTable& owners);

/// What `why` says first of the events that `play` gives to a sink, in one line that is safe to print.
std::string flight_verdict(const std::function<void(EventSink&)>& play, const std::optional<LongWait>& wait);

}  // namespace waitscope
