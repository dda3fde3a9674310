#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace waitscope {

/// Executable memory, as the kernel describes it.
struct CodeRegion {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;  // of `start`, in the file
  std::uint64_t device = 0;
  std::uint64_t inode = 0;  // 0 if there is no file
  std::string path;
};

struct MappingEvent {
  /// A CPU that has arrived ran unwatched for a moment.
  enum class Kind : std::uint8_t { mapped, forked, executed, exited, lost, cpu_arrived };

  Kind kind = Kind::lost;
  std::uint64_t time_ns = 0;
  pid_t pid = 0;
  pid_t tid = 0;      // that mapped the region
  pid_t parent = 0;   // that forked
  CodeRegion region;  // that was mapped
};

}  // namespace waitscope
