#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "base/fd.hpp"
#include "symbols/cpu_arrivals.hpp"
#include "symbols/mapping_event.hpp"

namespace waitscope {

/// The kernel's notices of forks, execs, exits and new code, through a perf event on each CPU that counts nothing.
/// Events that belong to a CPU, unlike those that follow a task, add no work to a context switch.
class MappingWatch {
 public:
  MappingWatch();

  /// Negative if the kernel refused, with the errno in `error`.
  int fd() const { return ready_.get(); }
  int error() const { return error_; }

  /// Whether some were read that were too new for the last `take_until`. The descriptor does not tell of them again.
  bool has_pending() const { return !pending_.empty(); }
  /// Those up to the time, which must have passed, in order. So none comes before one that caused it.
  std::vector<MappingEvent> take_until(std::uint64_t time_ns);

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(void* memory) const;
  };
  struct Ring {
    Fd event;
    std::unique_ptr<void, Unmap> memory;
  };
  bool add_ring(int cpu);
  void drain(const Ring& ring);
  void follow_new_cpus(std::uint64_t time_ns);

  Fd ready_;
  int error_ = 0;
  CpuArrivals arrivals_;
  std::size_t ring_bytes_;
  std::map<int, Ring> rings_;                           // by CPU
  std::multimap<std::uint64_t, MappingEvent> pending_;  // by time
};

}  // namespace waitscope
