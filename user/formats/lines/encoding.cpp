#include "formats/lines/encoding.hpp"

#include <unistd.h>
#include <utf8.h>

#include <algorithm>

namespace waitscope {
namespace {

/// Of the sequence at the start of `text`, by ECMA-48.
std::size_t escape_length(std::string_view text) {
  const auto skip_range = [&](std::size_t at, char low, char high) {
    while (at < text.size() && text[at] >= low && text[at] <= high) ++at;
    return at;
  };
  if (text.starts_with("\x1b]")) {
    const std::size_t end = text.find_first_of("\a\x1b", 2);
    if (end == std::string_view::npos) return 2;
    return text[end] == '\a' ? end + 1 : end;
  }
  const std::size_t last = text.starts_with("\x1b[") ? skip_range(2, ' ', '?') : skip_range(1, ' ', '/');
  return std::min(last + 1, text.size());
}

}  // namespace

Encoding detect_encoding(std::string_view start) {
  if (start.starts_with("\xff\xfe")) return Encoding::utf16_little;
  return start.starts_with("\xfe\xff") ? Encoding::utf16_big : Encoding::bytes;
}

std::size_t append_utf16(std::string& out, std::string_view bytes, Encoding encoding) {
  std::u16string units(bytes.size() / 2, 0);
  if (encoding == Encoding::utf16_big) {
    swab(bytes.data(), units.data(), std::ssize(bytes) & ~1);
  } else {
    bytes.copy(reinterpret_cast<char*>(units.data()), 2 * units.size());
  }
  const auto is_lead = [](char16_t unit) { return (unit & 0xfc00) == 0xd800; };
  if (!units.empty() && is_lead(units.back())) units.pop_back();
  // The library stops at half a pair, which must not cost the rest of the file.
  for (std::size_t at = 0; at < units.size(); ++at) {
    if (is_lead(units[at]) && (units[at + 1] & 0xfc00) == 0xdc00) {
      ++at;
    } else if ((units[at] & 0xf800) == 0xd800) {
      units[at] = 0xfffd;
    }
  }
  std::string text(3 * units.size(), 0);
  out.append(text.data(), utf8::unchecked::utf16to8(units.begin(), units.end(), text.data()));
  return 2 * units.size();
}

void append_without_escapes(std::string& out, std::string_view text) {
  for (std::size_t at = text.find('\x1b'); at != std::string_view::npos; at = text.find('\x1b')) {
    out.append(text.substr(0, at));
    text.remove_prefix(at + escape_length(text.substr(at)));
  }
  out.append(text);
}

}  // namespace waitscope
