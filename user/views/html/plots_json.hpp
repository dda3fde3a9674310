#pragma once

#include "model/histogram.hpp"
#include "model/plots.hpp"
#include "views/json_writer.hpp"

// Plots as page/data.js reads them.

namespace waitscope {

void write_series(JsonWriter& json, const Series& series);

/// All but the series of calls, which go with their rows.
void write_plots(JsonWriter& json, const Plots& plots);
/// As pairs of an octave, the first of which ends at 2^-24 s, and a count.
void write_octaves(JsonWriter& json, const Histogram& histogram);

inline std::uint64_t packed_thread(PlotThread thread) {
  return std::uint64_t{static_cast<std::uint32_t>(thread.tid)} * PlotThread::max_names + thread.name;
}

}  // namespace waitscope
