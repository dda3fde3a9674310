#include "views/terminal_style.hpp"

#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <string_view>

namespace waitscope {
namespace {

bool is_set(const char* variable) { return variable != nullptr && *variable != '\0'; }

/// Unless the locale states another encoding. One that is not installed, as is common over ssh, states none.
bool locale_is_utf8() {
  const locale_t locale = newlocale(LC_CTYPE_MASK, "", nullptr);
  if (locale == nullptr) return true;
  // In a static program nl_langinfo_l ignores its locale, and answers for the thread's.
  const locale_t before = uselocale(locale);
  const bool is_utf8 = std::string_view(nl_langinfo(CODESET)) == "UTF-8";
  freelocale(uselocale(before));
  return is_utf8;
}

}  // namespace

TerminalStyle terminal_style(const TerminalEnvironment& environment) {
  if (!environment.is_terminal || !is_set(environment.term) || std::string_view(environment.term) == "dumb") return {};
  constexpr std::size_t least_width = 80;
  TerminalStyle style{.colour = !is_set(environment.no_color), .blocks = environment.is_utf8};
  if (environment.columns > 0) style.width = std::clamp(environment.columns, least_width, style.width);
  return style;
}

TerminalStyle terminal_style(int fd) {
  winsize size{};
  ioctl(fd, TIOCGWINSZ, &size);
  return terminal_style({.is_terminal = isatty(fd) == 1,
                         .term = std::getenv("TERM"),
                         .no_color = std::getenv("NO_COLOR"),
                         .is_utf8 = locale_is_utf8(),
                         .columns = size.ws_col});
}

}  // namespace waitscope
