#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "model/plots.hpp"
#include "timeline/observer.hpp"

namespace waitscope {

/// How much is kept. At these sizes a page stays under 10 MB whatever the recording holds, or 12 MB with functions.
struct PlotLimits {
  static constexpr std::size_t call_series = 512;
  static constexpr std::size_t tracepoint_series = 256;
  static constexpr std::size_t function_series = 1024;
  static constexpr std::size_t fields_per_series = 24;
  static constexpr std::size_t fields_in_all = 768;
  static constexpr std::size_t texts = 2048;
  static constexpr std::size_t name_bytes = 16;
  static constexpr std::size_t text_bytes = 48;
  static constexpr std::size_t enumerators = 1024;
  static constexpr std::size_t function_text_bytes = 160;  // of names and texts in an object's calls

  std::size_t runs = 80'000;
  std::size_t steps = 20'000;       // of all CPUs together
  std::size_t detailed_waits = 25;  // the worst, around which runs are kept
  // A point is its time, its thread and each of its fields.
  std::size_t wait_values = 80'000;
  std::size_t call_values = 140'000;
  std::size_t tracepoint_values = 100'000;  // with those of functions
  std::size_t objects = 50;
  std::size_t calls_per_object = 100;
};

/// Makes plots of a timeline in one pass. Its memory does not depend on the stream's length.
struct PlotCollector : TimelineObserver {
  /// Whole once the stream has ended.
  Plots plots{.names = {"(idle)", "(unknown)", "(name not kept)"}, .texts = {"(text not kept)"}};
};

std::unique_ptr<PlotCollector> make_plot_collector(const PlotLimits& limits = {});

}  // namespace waitscope
