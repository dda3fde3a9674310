#pragma once

#include <optional>
#include <set>

#include "base/fd.hpp"

namespace waitscope {

/// Listens to the kernel's announcements of devices, for CPUs that come online.
class CpuArrivals {
 public:
  CpuArrivals();

  /// Negative if we may not listen.
  int fd() const { return socket_.get(); }
  /// Those since the last call; null if some announcements were lost.
  std::optional<std::set<int>> take();

 private:
  Fd socket_;
};

}  // namespace waitscope
