#pragma once

#include <cstddef>
#include <string_view>

namespace waitscope {

/// One line on stderr that is rewritten in place, and gone at the end. It shows only on a terminal.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  /// Takes ASCII.
  void show(std::string_view text);
  void clear() { show(""); }

 private:
  std::size_t width_ = 0;
};

}  // namespace waitscope
