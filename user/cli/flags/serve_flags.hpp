#pragma once

#include <optional>
#include <vector>

#include "cli/run/live_run.hpp"
#include "serve/flight_recorder.hpp"
#include "serve/listener.hpp"
#include "views/metrics/metrics.hpp"

namespace waitscope {

struct ServeOptions {
  LiveOptions live;
  ListenAddress listen;
  MetricsOptions metrics;
  std::optional<FlightOptions> flight;
};

std::vector<FlagGroup> serve_flags();
/// Reads those, and the file that --config names.
ServeOptions read_serve_options(Arguments arguments);

}  // namespace waitscope
