#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/input.hpp"
#include "formats/lines/encoding.hpp"
#include "model/loss.hpp"

namespace waitscope {

/// A longer line is refused. `strace -s 1000000` of binary data stays below it.
inline constexpr std::size_t max_line_bytes = std::size_t{8} << 20U;

/// The lines of a text file, however it was saved: as UTF-8, or UTF-16 with a byte order mark, with any line ending,
/// colour codes and no-break spaces. Clean lines are not copied.
///
///     while (lines.next()) if (!parse(lines.line())) lines.reject();
class LineReader {
 public:
  explicit LineReader(Input& input);
  /// Over the start of an input, to recognise its format. The bytes outlive the reader.
  explicit LineReader(std::string_view start);

  /// Moves to the next line that is not blank; false at the end. Throws an Error at a line above the limit.
  bool next();
  /// Never empty. It keeps its indent, but no white space at its end. Valid until `next`.
  std::string_view line() const { return line_; }
  /// From 1, as an editor counts.
  std::uint64_t number() const { return number_; }
  /// The input ends in this line, without a line ending. Unless the line's own syntax shows that it is whole, reject
  /// it: its last number may have lost digits.
  bool may_be_cut() const { return may_be_cut_; }
  /// Names a mark in the line that is not text, and would be misread as part of a field. Mostly empty.
  std::string_view stray_mark() const;

  /// A few kilobytes of what follows the line, as it is in the input but for its encoding. Valid until `next`.
  std::string_view upcoming() const { return block_.substr(0, upcoming_bytes); }

  /// Counts the line as truncated if it may be cut, else as a bad record. A title or a shell prompt is not counted.
  /// Returns what it was counted as.
  std::optional<LossReason> reject();
  /// Passes over a line that is understood but holds no data, such as a comment, so that a title may still follow.
  void skip() { ++lines_without_data_; }

  /// Of the rejected lines so far: `bad_record` and `truncated`.
  const Losses& losses() const { return losses_; }
  /// For the user: the first stray mark, how many lines were rejected, and the first one with its number.
  std::vector<std::string> notes() const;

 private:
  static constexpr std::size_t upcoming_bytes = std::size_t{6} << 10U;

  void refill();
  bool take_raw_line();
  void clean_line();
  void rewrite_line();
  bool is_decoration() const;

  Input* input_ = nullptr;
  std::string name_;
  std::string_view start_;  // stands in for the input
  Encoding encoding_ = Encoding::bytes;
  std::string decoded_;  // the block, if the input is UTF-16
  std::string plain_;    // the line, if it had colour codes or no-break spaces

  std::string_view block_;  // what is left of the text at hand
  std::size_t block_bytes_ = 0;
  // The next of each in the block, or its end. One search serves many lines.
  const char* next_return_ = nullptr;
  const char* next_escape_ = nullptr;
  const char* next_hard_space_ = nullptr;  // or another character with its first byte
  bool has_ended_ = false;

  std::string_view line_;
  std::uint64_t number_ = 0;
  bool may_be_cut_ = false;

  std::uint64_t lines_given_ = 0;
  std::uint64_t lines_without_data_ = 0;
  Losses losses_;
  std::string first_rejected_;
  std::string first_stray_;
  std::uint64_t cut_number_ = 0;
};

/// Up to the first line ending, and not cleaned: far cheaper than a LineReader.
inline std::string_view first_raw_line(std::string_view text) {
  text = text.substr(0, text.find('\n'));
  return text.substr(0, text.find('\r'));
}

/// For recognising a format: whether any cleaned line at the start of an input passes a test.
bool any_line(std::string_view start, const std::function<bool(std::string_view)>& passes);

}  // namespace waitscope
