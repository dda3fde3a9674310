#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Lines and tables that fit a width. All text here is already safe for a terminal.

namespace waitscope {

enum class Tone : std::uint8_t { plain, heading, alert, good, faint, bar, selected };

struct TextLine {
  std::string text;
  Tone tone = Tone::plain;

  bool operator==(const TextLine&) const = default;
};
using TextLines = std::vector<TextLine>;

/// The room and the characters that text may use.
struct Page {
  std::size_t width = 100;
  bool blocks = false;
};

void append_lines(TextLines& lines, const TextLines& more);

/// With `colour`, tones become escape sequences.
std::string printed(const TextLines& lines, bool colour);

/// Breaks at spaces, but never between a number and its unit. Later lines are indented two columns more than the
/// first. A word that is wider than the page, such as a path, stays whole so that it can be copied.
TextLines wrap_text(std::string_view text, std::size_t width, Tone tone = Tone::plain);

struct TextColumn {
  std::string title;
  bool left = false;
  /// Short of room, the column with the highest rank goes first; rank 0 always stays.
  int drop_rank = 0;
  /// The width to which its cells may be cut before any column goes; 0 for never.
  std::size_t cut_width = 0;
  /// Keeps the columns of successive tables in line, where there is room.
  std::size_t usual_width = 0;
  /// For paths and chains, whose ends say most.
  bool cuts_middle = false;
};

struct TextTable {
  std::vector<TextColumn> columns;
  std::vector<std::vector<std::string>> rows;
};

/// The titles, then a line per row.
TextLines lay_out(const TextTable& table, std::size_t width);

}  // namespace waitscope
