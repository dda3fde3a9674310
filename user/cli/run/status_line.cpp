#include "cli/run/status_line.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/run/diagnostics.hpp"

namespace waitscope {

void StatusLine::show(std::string_view text) {
  // A background job would scribble over the prompt.
  if ((text.empty() && width_ == 0) || tcgetpgrp(STDERR_FILENO) != getpgrp()) return;
  // A line that wraps cannot be rewritten.
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) text = text.substr(0, size.ws_col - 1U);
  // The cursor rests at the start, so that the echo of Ctrl-C is overwritten too.
  print_to_stderr("\r" + pad_right(text, width_) + "\r");
  width_ = text.size();
}

}  // namespace waitscope
