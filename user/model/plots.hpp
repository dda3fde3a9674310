#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "abi/syscall.hpp"

// What a report draws of a recording. Its size is bounded, and its times count from the recording's start.

namespace waitscope {

/// A thread under the name that it had at the time.
struct PlotThread {
  // Places in Plots::names that stand for no name.
  static constexpr std::uint32_t idle = 0;
  static constexpr std::uint32_t unknown = 1;
  static constexpr std::uint32_t name_not_kept = 2;
  static constexpr std::uint32_t max_names = 4096;

  std::int32_t tid = 0;
  std::uint32_t name = unknown;

  bool operator==(const PlotThread&) const = default;
};

/// Numbers compare as numbers, whatever their sign.
struct PlotValue {
  enum class Kind : std::uint8_t { missing, negative, natural, text };

  Kind kind = Kind::missing;
  std::uint64_t bits = 0;  // in two's complement; for text, a place in Plots::texts

  static PlotValue of_unsigned(std::uint64_t number) { return {Kind::natural, number}; }
  static PlotValue of_signed(std::int64_t number) {
    return {number < 0 ? Kind::negative : Kind::natural, static_cast<std::uint64_t>(number)};
  }
  bool is_number() const { return kind == Kind::negative || kind == Kind::natural; }
  auto operator<=>(const PlotValue&) const = default;
};

struct PlotField {
  std::string name;
  std::vector<PlotValue> values;
};

/// Points in time order, stored by column.
struct Series {
  std::uint64_t total = 0;  // before thinning
  std::vector<std::uint64_t> time_ns;
  std::vector<PlotThread> threads;
  std::vector<PlotField> fields;

  std::size_t size() const { return time_ns.size(); }
};

/// Every wait, by when it ended and how long it was.
struct HeatMap {
  static constexpr std::uint32_t buckets_per_row = 4;  // of a histogram: half an octave

  struct Cell {
    std::uint64_t count = 0;
    std::uint64_t sum_ns = 0;
  };

  std::uint64_t column_ns = 1;
  std::vector<std::vector<Cell>> columns;  // each up to its highest row in use
};

/// A thread's unbroken time on a CPU.
struct CpuRun {
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
  PlotThread thread;
};

/// What a CPU did during one step of the coarse timeline. The rest of the step is unknown.
struct CpuStep {
  struct Share {
    PlotThread thread;
    std::uint64_t ns = 0;  // at least
  };

  std::uint64_t idle_ns = 0;
  std::uint64_t busy_ns = 0;
  std::array<Share, 3> heaviest{};
};

struct CpuLane {
  std::uint32_t cpu = 0;
  std::vector<CpuRun> runs;    // in order: all of them, or those around the worst waits
  std::vector<CpuStep> steps;  // from the start; empty if `runs` has them all
};

struct CpuTimeline {
  std::uint64_t total_runs = 0;  // before thinning
  std::uint64_t step_ns = 1;
  std::vector<CpuLane> lanes;
};

struct Plots {
  std::uint64_t start_ns = 0;  // on the stream's clock
  std::uint64_t duration_ns = 0;
  std::vector<std::string> names;  // raw bytes
  std::vector<std::string> texts;  // raw bytes; the first stands for any that was not kept

  HeatMap heat;
  CpuTimeline timeline;
  Series waits;                               // at their ends, with the fields "ns", "cpu" and "moved_after_ns"
  std::map<Syscall, Series> calls;            // at their ends, with the fields "ns" and "result"
  std::map<std::string, Series> tracepoints;  // by "system:name"

  // Past the limits on the number of series and of fields.
  std::uint64_t calls_left_out = 0;
  std::uint64_t tracepoints_left_out = 0;
  std::uint64_t values_left_out = 0;
};

}  // namespace waitscope
