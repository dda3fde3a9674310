#include "formats/text/escape.hpp"

#include <utf8.h>

#include <array>
#include <charconv>
#include <iterator>
#include <string>

#include "base/text.hpp"

namespace waitscope {
namespace {

using ByteSet = std::array<bool, 256>;

constexpr ByteSet unprintable_or(std::string_view others) {
  ByteSet set{};
  for (std::size_t byte = 0; byte < set.size(); ++byte) {
    set[byte] = byte < ' ' || byte > '~' || others.find(static_cast<char>(byte)) != std::string_view::npos;
  }
  return set;
}

constexpr ByteSet suspect_in_text = unprintable_or("\\");
constexpr ByteSet suspect_in_name = unprintable_or("\\=[<");

// Perfetto takes this for the end of the trace, as it is in an HTML page.
constexpr std::string_view script_end = "</script>";

bool has_any(std::string_view bytes, const ByteSet& set) {
  bool found = false;
  for (const char byte : bytes) found |= set[static_cast<unsigned char>(byte)];
  return found;
}

void append_escaped(TextBuffer& out, std::string_view bytes, bool is_name) {
  // With both, as in "a-1 [0] 1.0: x:", a name would read as the start of a line.
  const bool mimics_line = is_name && bytes.find(": ") != std::string_view::npos;
  std::size_t done = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const char byte = bytes[at];
    if (byte == '\\' || (byte == '=' && is_name) || (byte == '[' && mimics_line) ||
        bytes.substr(at).starts_with(script_end)) {
      out.text(terminal_safe(bytes.substr(done, at - done))).text("\\x").number<16>(int{byte});
      done = at + 1;
    }
  }
  out.text(terminal_safe(bytes.substr(done)));
}

/// Takes what follows a backslash. Nonsense gives some byte, which is not written that way.
void take_escape(std::string_view& rest, std::string& out) {
  if (rest.empty()) return;
  const char kind = rest.front();
  const std::string_view digits = rest.substr(1, kind == 'x' ? 2 : kind == 'u' ? 4 : 0);
  rest.remove_prefix(1 + digits.size());
  std::uint16_t code = kind == 'n' ? u'\n' : kind == 'r' ? u'\r' : u'\t';
  std::from_chars(digits.begin(), digits.end(), code, 16);
  if (kind == 'u') {
    utf8::unchecked::append(code, std::back_inserter(out));
  } else {
    out += static_cast<char>(code);
  }
}

std::string_view unescaped(std::string_view shown, std::string& storage, bool is_name) {
  if (shown.find('\\') == std::string_view::npos) return shown;
  storage.clear();
  for (std::string_view rest = shown; !rest.empty();) {
    const char byte = rest.front();
    rest.remove_prefix(1);
    byte == '\\' ? take_escape(rest, storage) : storage.push_back(byte);
  }
  TextBuffer again;
  append_escaped(again, storage, is_name);
  return again.from(0) == shown ? std::string_view(storage) : shown;
}

}  // namespace

std::string_view unescaped_text(std::string_view shown, std::string& storage) {
  return unescaped(shown, storage, false);
}

std::string_view unescaped_name(std::string_view shown, std::string& storage) {
  return unescaped(shown, storage, true);
}

void append_safe_text(TextBuffer& out, std::string_view bytes) {
  if (has_any(bytes, suspect_in_text) || bytes.find(script_end) != std::string_view::npos) {
    append_escaped(out, bytes, false);
  } else {
    out.text(bytes);
  }
}

void append_safe_name(TextBuffer& out, std::string_view bytes) {
  if (has_any(bytes, suspect_in_name)) {
    append_escaped(out, bytes, true);
  } else {
    out.text(bytes);
  }
}

}  // namespace waitscope
