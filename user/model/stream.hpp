#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/event.hpp"
#include "model/facts.hpp"
#include "model/scope.hpp"

namespace waitscope {

/// Limits on any stream, well above real use.
inline constexpr std::uint32_t max_cpus = 8192;
inline constexpr std::size_t max_live_tasks = 1U << 22;

struct CpuPlace {
  std::uint32_t cpu = 0;
  std::uint32_t node = 0;
  std::uint32_t package = 0;
  std::uint32_t core = 0;
  std::vector<std::uint32_t> siblings;  // the hardware threads of its core, itself too

  bool operator==(const CpuPlace&) const = default;
};

/// For a source that tells only how many there are.
inline std::vector<CpuPlace> plain_cpus(std::size_t count) {
  std::vector<CpuPlace> places;
  for (std::uint32_t cpu = 0; cpu < count; ++cpu) places.push_back({.cpu = cpu, .core = cpu, .siblings = {cpu}});
  return places;
}

/// As uname gives it; empty where unknown.
struct Machine {
  std::string hostname;
  std::string release;
  std::string version;
  std::string arch;

  bool operator==(const Machine&) const = default;
};

/// In a flight recording: the longest stall above the trigger. It is all zeros if there is none.
struct FlightIncident {
  std::uint64_t ns = 0;
  std::uint64_t until_ns = 0;  // its end, or when it was last seen under way
  std::int32_t tid = 0;

  bool operator==(const FlightIncident&) const = default;
};

struct StreamHeader {
  std::string clock = "mono";                 // by ftrace's name for it
  std::uint64_t start_ns = 0;                 // on that clock; no event is earlier
  std::optional<std::int64_t> start_unix_ns;  // the same moment on the wall clock
  std::vector<CpuPlace> cpus;                 // those online at the start, in order; events may name others
  Machine machine;
  Scope scope;
  Facts facts;
  FlightIncident incident;

  std::optional<std::int64_t> unix_ns(std::uint64_t time_ns) const {
    if (!start_unix_ns) return std::nullopt;
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(*start_unix_ns) + (time_ns - start_ns));
  }

  bool operator==(const StreamHeader&) const = default;
};

/// Takes a stream of events in time order.
class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void begin(const StreamHeader& header) = 0;
  virtual void event(const Event& event) = 0;
  virtual void end(std::uint64_t end_ns) = 0;
};

}  // namespace waitscope
