#pragma once

#include <cstddef>

namespace waitscope {

/// What text output may use beyond plain ASCII. The default suits a file or a pipe.
struct TerminalStyle {
  bool colour = false;
  bool blocks = false;
  std::size_t width = 100;  // never more, and less only on a narrow terminal

  bool operator==(const TerminalStyle&) const = default;
};

/// What decides the style. A variable that is not set is null.
struct TerminalEnvironment {
  bool is_terminal = false;
  const char* term = nullptr;
  const char* no_color = nullptr;
  bool is_utf8 = false;
  std::size_t columns = 0;  // 0 if it is not known
};

TerminalStyle terminal_style(const TerminalEnvironment& environment);
/// For output to this descriptor, by our own environment.
TerminalStyle terminal_style(int fd);

}  // namespace waitscope
