#pragma once

#include <optional>

#include "views/terminal_style.hpp"
#include "views/top/top_state.hpp"

struct screen;  // of curses

namespace waitscope {

/// The only code that knows curses. It has the terminal on stdin and stdout for as long as it lives.
class TopTerminal {
 public:
  /// Throws an Error unless there is a terminal that can do full screen.
  static void require(int keys_fd);

  TopTerminal();
  TopTerminal(const TopTerminal&) = delete;
  TopTerminal& operator=(const TopTerminal&) = delete;
  ~TopTerminal();

  /// Never waits.
  std::optional<TopKey> next_key();
  /// Whether the window has changed its size since it was last drawn.
  bool was_resized() const;
  void draw(TopState& state);

 private:
  screen* screen_ = nullptr;
  TerminalStyle style_;
  int width_ = 0;
  int height_ = 0;
};

}  // namespace waitscope
