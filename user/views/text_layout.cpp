#include "views/text_layout.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace waitscope {
namespace {

constexpr std::size_t column_gap = 2;
constexpr std::size_t narrowest_cut = 6;

std::string_view escape_of(Tone tone) {
  switch (tone) {
    case Tone::heading:
      return "\x1b[1m";
    case Tone::alert:
      return "\x1b[1;33m";
    case Tone::good:
      return "\x1b[32m";
    case Tone::faint:
      return "\x1b[2m";
    default:
      return "";
  }
}

bool is_unit_after_number(std::string_view before, std::string_view word) {
  const std::string_view letters = word.substr(0, word.find_first_of(".,:;)"));
  const bool is_unit =
      letters == "ns" || letters == "us" || letters == "ms" || letters == "s" || letters == "min" || letters == "h";
  return is_unit && std::isdigit(static_cast<unsigned char>(before.back())) != 0;
}

std::vector<std::string> unbreakable_words(std::string_view text) {
  std::vector<std::string> words;
  for (const std::string_view word : split(text, " ")) {
    if (!words.empty() && is_unit_after_number(words.back(), word)) {
      words.back().append(" ").append(word);
    } else {
      words.emplace_back(word);
    }
  }
  return words;
}

std::string cut_in_the_middle(std::string_view text, std::size_t width) {
  if (display_width(text) <= width || width < narrowest_cut) return cut_to_width(text, width);
  const std::string head = cut_to_width(text, width / 2);
  const std::size_t room = width - display_width(head);
  std::string_view tail = text.substr(text.size() - std::min(text.size(), 4 * room));
  const auto is_inside_character = [&] { return (static_cast<unsigned char>(tail.front()) & 0xc0U) == 0x80; };
  while (!tail.empty() && (is_inside_character() || display_width(tail) > room)) tail.remove_prefix(1);
  return head + std::string(tail);
}

/// A width for each column; 0 for one that was dropped.
class ColumnWidths {
 public:
  ColumnWidths(const TextTable& table, std::size_t page_width) : columns_(table.columns), page_width_(page_width) {
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      std::size_t width = std::max<std::size_t>(display_width(columns_[column].title), 1);
      for (const auto& row : table.rows) width = std::max(width, display_width(row[column]));
      needed_.push_back(width);
      widths_.push_back(columns_[column].cut_width > 0 ? std::min(width, columns_[column].cut_width) : width);
    }
    while (total() > page_width_ && drop_one()) {
    }
    while (total() > page_width_ && cut_widest()) {
    }
    grow([&](std::size_t column) { return needed_[column]; });
    grow([&](std::size_t column) { return columns_[column].usual_width; });
  }

  std::size_t operator[](std::size_t column) const { return widths_[column]; }

 private:
  std::size_t total() const {
    std::size_t sum = 0;
    for (const std::size_t width : widths_) sum += width > 0 ? width + column_gap : 0;
    return sum - std::min(sum, column_gap);
  }

  /// The column for which `score` is highest, if any scores above zero.
  std::size_t* best(const auto& score) {
    std::size_t* found = nullptr;
    std::size_t highest = 0;
    for (std::size_t column = 0; column < widths_.size(); ++column) {
      if (widths_[column] == 0 || score(column) <= highest) continue;
      highest = score(column);
      found = &widths_[column];
    }
    return found;
  }

  bool drop_one() {
    std::size_t* width = best([&](std::size_t column) { return static_cast<std::size_t>(columns_[column].drop_rank); });
    if (width != nullptr) *width = 0;
    return width != nullptr;
  }

  bool cut_widest() {
    std::size_t* width = best([&](std::size_t column) {
      return columns_[column].cut_width > 0 && widths_[column] > narrowest_cut ? widths_[column] : 0;
    });
    if (width != nullptr) --*width;
    return width != nullptr;
  }

  void grow(const auto& wanted) {
    for (std::size_t column = 0; column < widths_.size(); ++column) {
      if (widths_[column] == 0 || wanted(column) <= widths_[column]) continue;
      widths_[column] = std::min(wanted(column), widths_[column] + page_width_ - std::min(page_width_, total()));
    }
  }

  const std::vector<TextColumn>& columns_;
  std::size_t page_width_;
  std::vector<std::size_t> needed_;
  std::vector<std::size_t> widths_;
};

}  // namespace

void append_lines(TextLines& lines, const TextLines& more) { lines.insert(lines.end(), more.begin(), more.end()); }

std::string printed(const TextLines& lines, bool colour) {
  std::string out;
  for (const TextLine& line : lines) {
    const std::string_view escape = colour ? escape_of(line.tone) : "";
    out.append(escape).append(line.text).append(escape.empty() ? "\n" : "\x1b[0m\n");
  }
  return out;
}

TextLines wrap_text(std::string_view text, std::size_t width, Tone tone) {
  if (display_width(text) <= width) return {{std::string(text), tone}};
  const std::size_t indent = std::min(text.find_first_not_of(' '), text.size());
  TextLines lines;
  for (const std::string& word : unbreakable_words(text)) {
    if (!lines.empty() && display_width(lines.back().text) + 1 + display_width(word) <= width) {
      lines.back().text.append(" ").append(word);
    } else {
      lines.push_back({std::string(lines.empty() ? indent : indent + 2, ' ') + word, tone});
    }
  }
  return lines;
}

TextLines lay_out(const TextTable& table, std::size_t width) {
  const ColumnWidths widths(table, width);
  const auto line_of = [&](const std::vector<std::string>& cells) {
    std::string line;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string cell = table.columns[column].cuts_middle ? cut_in_the_middle(cells[column], widths[column])
                                                                 : cut_to_width(cells[column], widths[column]);
      line += table.columns[column].left ? pad_right(cell, widths[column]) : pad_left(cell, widths[column]);
      line.append(column_gap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    return cut_to_width(line, width);
  };

  std::vector<std::string> titles;
  titles.reserve(table.columns.size());
  for (const TextColumn& column : table.columns) titles.push_back(column.title);
  TextLines lines = {{line_of(titles), Tone::heading}};
  for (const auto& row : table.rows) lines.push_back({line_of(row)});
  return lines;
}

}  // namespace waitscope
