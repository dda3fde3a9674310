#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "timeline/timeline.hpp"

namespace waitscope {

enum class LineLayout : std::uint8_t {
  kernel,  // as tracefs's `trace` file, with the tgid column
  report,  // as `trace-cmd report`
  json,    // an object a line, whose `info` is the details of `report`
};

struct LineOptions {
  LineLayout layout = LineLayout::kernel;
  bool nanoseconds = false;          // nine decimals, where both tools print six
  bool comment_losses = false;       // for readers that give up at a line that is no event
  bool only_selected = false;        // only events that involve a task and a CPU of Timeline::narrower
  bool skips_reasons = false;        // the events that hold them
  std::vector<std::string> filters;  // if any: only events whose details hold one of them
};

/// Prints a timeline's events, one a line. Lines are valid UTF-8 without control characters, and each CPU's chain of
/// switches is whole in terms of tids.
struct LineFormatter {
  virtual ~LineFormatter() = default;
  virtual void event(const Event& event) = 0;
  virtual void task_gone(const Task& task) = 0;
  /// Passes on the lines that are held back. Call it at the end.
  virtual void flush() = 0;
};

/// The timeline has begun. `take` gets many whole lines at a time, the layout's header first.
std::unique_ptr<LineFormatter> make_line_formatter(const Timeline& timeline, LineOptions options,
                                                   std::function<void(std::string_view)> take);

}  // namespace waitscope
