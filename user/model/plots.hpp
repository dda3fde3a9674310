#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "abi/syscall.hpp"
#include "model/function_call.hpp"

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
  enum class Kind : std::uint8_t { missing, negative, natural, real, text, address };
  static constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;

  Kind kind = Kind::missing;
  std::uint64_t bits = 0;  // in two's complement; for text, a place in Plots::texts

  static PlotValue of_unsigned(std::uint64_t number) { return {Kind::natural, number}; }
  static PlotValue of_signed(std::int64_t number) {
    return {number < 0 ? Kind::negative : Kind::natural, static_cast<std::uint64_t>(number)};
  }
  /// Its bits are changed to have the numbers' order.
  static PlotValue of_real(double number) {
    const auto plain = std::bit_cast<std::uint64_t>(number);
    return {Kind::real, (plain & sign_bit) != 0 ? ~plain : plain | sign_bit};
  }
  double real() const { return std::bit_cast<double>((bits & sign_bit) != 0 ? bits ^ sign_bit : ~bits); }
  bool is_number() const { return kind == Kind::negative || kind == Kind::natural || kind == Kind::real; }
  auto operator<=>(const PlotValue&) const = default;
};

struct PlotField {
  std::string name;
  std::vector<PlotValue> values;
  std::map<std::int64_t, std::string> enumerators;  // of those that have a name; raw bytes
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

/// Calls of functions on one object.
struct PlotObject {
  struct Entry {
    std::uint64_t number = 0;  // among all of the object's
    PlotThread thread;
    FunctionCall call;  // on the stream's clock
  };

  std::int32_t pid = 0;  // 0 for the kernel's
  std::uint64_t address = 0;
  std::uint64_t total = 0;  // before thinning
  std::uint64_t slowest_ns = 0;
  bool may_lack_earlier = false;  // other objects had been dropped by its first call, so perhaps it too
  std::vector<Entry> calls;       // in the order of their events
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
  /// At their ends, with the fields "ns", "object" and "fate", and then the calls' own.
  std::map<std::string, Series> functions;
  std::vector<PlotObject> objects;  // slowest first
  bool has_more_objects = false;

  // Past the limits on the number of series and of fields.
  std::uint64_t calls_left_out = 0;
  std::uint64_t tracepoints_left_out = 0;
  std::uint64_t values_left_out = 0;
};

}  // namespace waitscope
