#include "views/top/top_terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>
#include <string_view>

#include "base/error.hpp"
#include "base/text.hpp"
#include "spare_terminal.hpp"
#include "views/top/top_screen.hpp"

// Last, and without its macros, which take names such as `move` and `erase`.
#define NCURSES_NOMACROS
#include <curses.h>

namespace waitscope {
namespace {

constexpr int escape_delay_ms = 25;
constexpr int redraw_key = '\f';
constexpr short alert_pair = 1;
constexpr short good_pair = 2;
constexpr short selected_pair = 3;
constexpr const char* plain_output_hint = "for a pipe or a file, use `waitscope sched` or `waitscope syscalls`";

/// The locale that the environment names may not be installed, and curses needs one that is. Without any, we draw in
/// ASCII. Other encodings are never used: a static C library would load the machine's own converter for them.
bool enter_utf8_locale() {
  return std::setlocale(LC_CTYPE, "") != nullptr || std::setlocale(LC_CTYPE, "C.UTF-8") != nullptr;
}

/// Where the machine has no description of this type of terminal, or of any, one that we carry stands in.
SCREEN* open_screen() {
  const char* type = std::getenv("TERM");
  if (type == nullptr || *type == '\0' || std::string_view(type) == "dumb") return nullptr;
  if (SCREEN* described = newterm(type, stdout, stdin)) return described;
  setenv("TERMINFO", spare_terminfo, 1);
  return newterm(spare_terminal_type, stdout, stdin);
}

Error unusable_terminal() {
  const char* type = std::getenv("TERM");
  return {"top cannot draw on a terminal of type '" + std::string(type != nullptr ? type : "") + "'",
          "set TERM to one that can move its cursor, such as xterm, or use `waitscope sched`"};
}

int attributes_of(Tone tone, bool colour) {
  const auto pair = [&](short number) { return colour ? static_cast<attr_t>(COLOR_PAIR(number)) : A_NORMAL; };
  switch (tone) {
    case Tone::heading:
      return A_BOLD;
    case Tone::alert:
      return static_cast<int>(A_BOLD | pair(alert_pair));
    case Tone::good:
      return static_cast<int>(pair(good_pair));
    case Tone::faint:
      return A_DIM;
    case Tone::bar:
      return A_REVERSE;
    case Tone::selected:
      return static_cast<int>(A_REVERSE | pair(selected_pair));
    default:
      return A_NORMAL;
  }
}

std::optional<TopKey> translate_key(int code) {
  switch (code) {
    case KEY_UP:
      return TopKey::up;
    case KEY_DOWN:
      return TopKey::down;
    case KEY_LEFT:
      return TopKey::left;
    case KEY_RIGHT:
      return TopKey::right;
    case KEY_PPAGE:
      return TopKey::page_up;
    case KEY_NPAGE:
      return TopKey::page_down;
    case KEY_HOME:
      return TopKey::home;
    case KEY_END:
      return TopKey::end;
    case KEY_ENTER:
    case '\r':
      return TopKey::enter;
    case KEY_BACKSPACE:
    case '\b':
      return TopKey::backspace;
    case KEY_BTAB:
      return TopKey::tab;
    default:
      return code < KEY_CODE_YES ? std::optional(static_cast<TopKey>(code)) : std::nullopt;
  }
}

winsize window_size() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size : winsize{};
}

}  // namespace

void TopTerminal::require(int keys_fd) {
  if (isatty(STDOUT_FILENO) != 1) throw Error("top needs a terminal, and its output is not one", plain_output_hint);
  if (isatty(keys_fd) != 1) throw Error("top needs a terminal, and its input is not one", plain_output_hint);
}

TopTerminal::TopTerminal() : style_(terminal_style(STDOUT_FILENO)) {
  style_.blocks = style_.blocks && enter_utf8_locale();
  screen_ = open_screen();
  if (screen_ == nullptr) throw unusable_terminal();
  if (tigetstr("cup") == nullptr) {
    endwin();
    delscreen(screen_);
    throw unusable_terminal();
  }
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(escape_delay_ms);
  style_.colour = style_.colour && has_colors() && start_color() == OK && use_default_colors() == OK;
  if (style_.colour) {
    init_pair(alert_pair, COLOR_YELLOW, -1);
    init_pair(good_pair, COLOR_GREEN, -1);
    init_pair(selected_pair, COLOR_CYAN, -1);
  }
}

TopTerminal::~TopTerminal() {
  endwin();
  delscreen(screen_);
}

std::optional<TopKey> TopTerminal::next_key() {
  for (int code = wgetch(stdscr); code != ERR; code = wgetch(stdscr)) {
    if (code == redraw_key) clearok(curscr, true);
    if (code == KEY_RESIZE) width_ = -1;
    if (const auto key = translate_key(code)) return key;
  }
  return std::nullopt;
}

bool TopTerminal::was_resized() const {
  const winsize size = window_size();
  return size.ws_col != width_ || size.ws_row != height_;
}

void TopTerminal::draw(TopState& state) {
  if (was_resized()) {
    const winsize size = window_size();
    width_ = size.ws_col;
    height_ = size.ws_row;
    // A serial line has no size, and curses then goes by the terminal's type.
    if (width_ > 0 && height_ > 0) resize_term(height_, width_);
    clearok(curscr, true);
  }
  const Page page{.width = static_cast<std::size_t>(COLS), .blocks = style_.blocks};
  int row = 0;
  for (const TextLine& line : top_screen(state, page, static_cast<std::size_t>(LINES))) {
    const std::string text = cut_to_width(terminal_safe(line.text, !style_.blocks), page.width);
    wattrset(stdscr, attributes_of(line.tone, style_.colour));
    mvwaddstr(stdscr, row++, 0, pad_right(text, page.width).c_str());
  }
  wrefresh(stdscr);
}

}  // namespace waitscope
