#pragma once

#include <cstdint>

#include "model/reasons.hpp"
#include "model/task.hpp"

namespace waitscope {

/// A stall above the flight recorder's trigger.
struct LongWait {
  Task task;
  std::uint64_t start_ns = 0;
  std::uint64_t until_ns = 0;  // its end, or the last time that it was seen under way
  bool is_over = false;
  bool is_news = true;            // it was not seen above the trigger before
  Reason reason = Reason::other;  // which stands for all waits for a CPU

  std::uint64_t ns() const { return until_ns - start_ns; }
};

}  // namespace waitscope
