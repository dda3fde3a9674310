#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace waitscope {

/// Replaces each byte that is not part of a valid sequence with U+FFFD.
std::string valid_utf8(std::string_view bytes);

/// Spells out what could move the cursor, hide or reorder text: control characters and broken UTF-8 as \n or \x1b,
/// C1 controls, invisible characters and bidirectional overrides as \u202e. With `ascii_only`, all else past ASCII too.
std::string terminal_safe(std::string_view bytes, bool ascii_only = false);

// These four take text that is already safe for a terminal.

/// In a terminal's columns.
std::size_t display_width(std::string_view text);
/// Adds spaces after the text, up to `width`.
std::string pad_right(std::string_view text, std::size_t width);
/// Adds spaces before the text, up to `width`.
std::string pad_left(std::string_view text, std::size_t width);
/// At most `width` columns, ending in `mark` if anything was cut.
std::string cut_to_width(std::string_view text, std::size_t width, std::string_view mark = "..");

/// Appends a JSON string with its quotes. It is valid UTF-8, and as safe for a terminal as `terminal_safe`.
void append_json_string(std::string& out, std::string_view bytes);

/// Two lower-case digits for each byte.
std::string hex_text(std::string_view bytes);

/// All of it if it has no NUL.
inline std::string_view up_to_nul(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }
/// Without the white space at either end.
std::string_view trim(std::string_view text);
/// The pieces between any of the separators, but for empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

}  // namespace waitscope
