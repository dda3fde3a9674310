#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace waitscope {

enum class Encoding : std::uint8_t { bytes, utf16_little, utf16_big };

/// By the byte order mark.
Encoding detect_encoding(std::string_view start);

/// Appends UTF-16 as UTF-8, and returns the bytes used: all but a character that is not whole yet.
std::size_t append_utf16(std::string& out, std::string_view bytes, Encoding encoding);

/// Appends text without a terminal's escape sequences: colours, cursor moves and window titles.
void append_without_escapes(std::string& out, std::string_view text);

}  // namespace waitscope
