#include "base/text.hpp"

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>
#include <clocale>
#include <cstdint>
#include <cwchar>

namespace waitscope {
namespace {

constexpr std::string_view replacement_character = "\xef\xbf\xbd";

struct Character {
  std::string_view bytes;
  std::uint32_t code;  // the byte itself, if it is not valid
  bool valid;
};

/// Takes the first character off `text`, which is not empty; only one byte, if it starts no valid sequence.
Character take_character(std::string_view& text) {
  const std::string_view longest = text.substr(0, 4);
  Character taken{text.substr(0, 1), static_cast<unsigned char>(text[0]), false};
  if (taken.code < 0x80 || utf8::find_invalid(longest.begin(), longest.end()) != longest.begin()) {
    const char* end = text.begin();
    const std::uint32_t code = utf8::unchecked::next(end);
    taken = {{text.begin(), end}, code, true};
  }
  text.remove_prefix(taken.bytes.size());
  return taken;
}

/// Controls, zero-width and direction marks, line separators, and bidirectional overrides and isolates.
bool is_unprintable(std::uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || (code >= 0x200b && code <= 0x200f) ||
         (code >= 0x2028 && code <= 0x202e) || (code >= 0x2060 && code <= 0x2069) || code == 0xfeff;
}

/// The escapes that C and JSON share; empty for other characters.
std::string_view short_escape(std::uint32_t code) {
  return code == '\n' ? "\\n" : code == '\r' ? "\\r" : code == '\t' ? "\\t" : "";
}

std::size_t columns(const Character& character) {
  if (character.code < 0x80 || !character.valid) return 1;
  // wcwidth goes by the thread's locale, which under sudo is often plain C.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  const int width = wcwidth(static_cast<wchar_t>(character.code));
  uselocale(before);
  return width < 0 ? 1 : static_cast<std::size_t>(width);
}

bool is_plain_json(char byte) { return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\'; }

}  // namespace

std::string valid_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const Character character = take_character(bytes);
    text += character.valid ? character.bytes : replacement_character;
  }
  return text;
}

std::string terminal_safe(std::string_view bytes, bool ascii_only) {
  std::string text;
  while (!bytes.empty()) {
    const auto [spelling, code, valid] = take_character(bytes);
    if (valid && !is_unprintable(code) && (code < 0x80 || !ascii_only)) {
      text += spelling;
    } else if (!short_escape(code).empty()) {
      text += short_escape(code);
    } else if (spelling.size() == 1) {
      text += fmt::format("\\x{:02x}", code);
    } else {
      text += code <= 0xffff ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
    }
  }
  return text;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) width += columns(take_character(text));
  return width;
}

std::string pad_right(std::string_view text, std::size_t width) {
  return std::string(text).append(width - std::min(width, display_width(text)), ' ');
}

std::string pad_left(std::string_view text, std::size_t width) {
  return std::string(width - std::min(width, display_width(text)), ' ').append(text);
}

std::string cut_to_width(std::string_view text, std::size_t width, std::string_view mark) {
  if (display_width(text) <= width) return std::string(text);
  if (display_width(mark) > width) mark = {};
  std::size_t room = width - display_width(mark);
  std::string kept;
  for (Character next = take_character(text); columns(next) <= room; next = take_character(text)) {
    room -= columns(next);
    kept += next.bytes;
  }
  return kept.append(mark);
}

void append_json_string(std::string& out, std::string_view bytes) {
  out += '"';
  for (;;) {
    std::size_t plain = 0;
    while (plain < bytes.size() && is_plain_json(bytes[plain])) ++plain;
    out += bytes.substr(0, plain);
    bytes.remove_prefix(plain);
    if (bytes.empty()) break;

    const auto [spelling, code, valid] = take_character(bytes);
    if (!valid) {
      out += replacement_character;
    } else if (code == '"' || code == '\\') {
      (out += '\\') += spelling;
    } else if (!short_escape(code).empty()) {
      out += short_escape(code);
    } else if (is_unprintable(code)) {
      out += fmt::format("\\u{:04x}", code);
    } else {
      out += spelling;
    }
  }
  out += '"';
}

std::string hex_text(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(separators, start);
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

}  // namespace waitscope
