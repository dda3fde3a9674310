#pragma once

#include <cstdint>

#include "capture/mapping.hpp"
#include "symbols/unwinding.hpp"

namespace waitscope {

/// The table by which the probes walk user stacks. It is a cache: a rule that is pushed out is learned again.
class FrameRules {
 public:
  explicit FrameRules(int map_fd);

  bool has(std::uint64_t space, CodeAddress address) const;
  /// Leaves out a rule that the probes cannot follow, so stacks through that address go on being copied.
  void add(std::uint64_t space, CodeAddress address, const SimpleRule& rule);

 private:
  Mapping table_;
  std::size_t evictions_ = 0;
};

}  // namespace waitscope
