#include "formats/lines/line_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

constexpr std::size_t text_block_bytes = std::size_t{64} << 10U;
constexpr std::size_t shown_line_columns = 100;
constexpr std::uint64_t max_title_lines = 200;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
/// Mail and web pages put it in place of spaces.
constexpr std::string_view hard_space = "\xc2\xa0";

/// `end` if it is not there.
const char* find_byte(const char* from, const char* end, char byte) {
  if (from == end) return end;
  const void* found = std::memchr(from, byte, static_cast<std::size_t>(end - from));
  return found != nullptr ? static_cast<const char*>(found) : end;
}

/// A crash may leave zeros.
bool is_padding(char byte) { return byte <= ' ' && (byte == ' ' || byte == '\t' || byte == '\0'); }

/// A trace's times have six decimals or more, and those of a title hardly ever.
bool has_precise_time(std::string_view line) {
  for (std::size_t dot = line.find('.'); dot != std::string_view::npos; dot = line.find('.', dot + 1)) {
    const std::string_view decimals = line.substr(dot + 1, 6);
    if (decimals.size() == 6 && decimals.find_first_not_of("0123456789") == std::string_view::npos) return true;
  }
  return false;
}

/// `user@host:~$ exit`, `[root@host ~]#`, `$`, or `PS C:\>`.
bool is_shell_prompt(std::string_view line) {
  if (line == "$" || line.starts_with("$ ") || line == "^C" || line.starts_with("PS ")) return true;
  const std::size_t sign = line.find_first_of("$#%");
  return sign != std::string_view::npos && line.find('@') < std::min(sign, line.find_first_of(" (\"")) &&
         (sign + 1 == line.size() || line[sign + 1] == ' ');
}

}  // namespace

LineReader::LineReader(Input& input) : input_(&input), name_(input.name()), encoding_(detect_encoding(input.peek(2))) {}

LineReader::LineReader(std::string_view start) : name_("the input"), start_(start), encoding_(detect_encoding(start)) {}

bool LineReader::next() {
  while (take_raw_line()) {
    clean_line();
    if (line_.empty()) continue;
    ++lines_given_;
    if (!stray_mark().empty() && first_stray_.empty()) [[unlikely]] {
      first_stray_ = fmt::format("{}: line {} has {}; remove it", name_, number_, stray_mark());
    }
    return true;
  }
  return false;
}

/// Makes the block longer, keeping what is left of it.
void LineReader::refill() {
  const auto peek = [&](std::size_t count) {
    return (input_ != nullptr ? input_->peek(count) : start_).substr(0, count);
  };
  const auto consume = [&](std::size_t count) {
    input_ != nullptr ? input_->consume(count) : start_.remove_prefix(count);
  };
  const std::size_t kept = block_.size();
  // Doubling keeps the searches of a long line linear.
  const std::size_t added = std::max(kept, text_block_bytes);
  if (encoding_ == Encoding::bytes) {
    consume(block_bytes_ - kept);
    block_ = peek(kept + added);
  } else {
    decoded_.erase(0, block_bytes_ - kept);
    consume(append_utf16(decoded_, peek(2 * added), encoding_));
    block_ = decoded_;
  }
  block_bytes_ = block_.size();
  has_ended_ = block_.size() == kept;
  next_return_ = find_byte(block_.data(), block_.data() + block_.size(), '\r');
  next_escape_ = find_byte(block_.data(), block_.data() + block_.size(), '\x1b');
  next_hard_space_ = find_byte(block_.data(), block_.data() + block_.size(), hard_space.front());
}

bool LineReader::take_raw_line() {
  for (;;) {
    const char* const from = block_.data();
    const char* const end = from + block_.size();
    if (next_return_ < from) next_return_ = find_byte(from, end, '\r');
    const char* const stop = find_byte(from, next_return_, '\n');
    const auto length = static_cast<std::size_t>(stop - from);
    if (length > max_line_bytes) [[unlikely]] {
      throw Error(
          fmt::format("line {} of {} is longer than the limit of {}", number_ + 1, name_, format_bytes(max_line_bytes)),
          "the file is damaged there, or is not text; remove that line");
    }
    // A terminal that is sent CRLF makes it CR CR LF.
    const char* last = stop;
    if (end - last > 1 && last[0] == '\r' && last[1] == '\r' && (end - last == 2 || last[2] == '\n')) ++last;
    if (last != end && *last == '\r' && (end - last == 1 || last[1] == '\n')) ++last;
    if (static_cast<std::size_t>(end - last) <= upcoming_bytes && !has_ended_) {
      refill();
      continue;
    }
    if (from == end) return false;
    line_ = {from, length};
    may_be_cut_ = stop == end;
    block_.remove_prefix(static_cast<std::size_t>(last - from) + (last == end ? 0 : 1));
    ++number_;
    return true;
  }
}

void LineReader::rewrite_line() {
  plain_.clear();
  append_without_escapes(plain_, line_);
  std::size_t kept = 0;
  for (std::size_t at = 0; at < plain_.size(); ++at) {
    const bool is_hard_space = std::string_view(plain_).substr(at).starts_with(hard_space);
    if (is_hard_space) ++at;
    plain_[kept++] = is_hard_space ? ' ' : plain_[at];
  }
  line_ = {plain_.data(), kept};
  const char* const from = block_.data();
  const char* const end = from + block_.size();
  if (next_escape_ < from) next_escape_ = find_byte(from, end, '\x1b');
  if (next_hard_space_ < from) next_hard_space_ = find_byte(from, end, hard_space.front());
}

void LineReader::clean_line() {
  if (std::min(next_escape_, next_hard_space_) < line_.data() + line_.size()) rewrite_line();
  if (number_ == 1 && line_.starts_with(byte_order_mark)) line_.remove_prefix(byte_order_mark.size());
  while (!line_.empty() && is_padding(line_.back())) line_.remove_suffix(1);
}

std::string_view LineReader::stray_mark() const {
  if (line_.starts_with(byte_order_mark)) return "a byte order mark past the file's start, as joined files do";
  return line_.starts_with('\x1a') || line_.ends_with('\x1a') ? "^Z, with which DOS ends a file" : std::string_view();
}

bool LineReader::is_decoration() const {
  const bool is_above_data = lines_without_data_ == lines_given_ && lines_given_ <= max_title_lines;
  return ((is_above_data && !may_be_cut_) || is_shell_prompt(line_)) && !has_precise_time(line_);
}

std::optional<LossReason> LineReader::reject() {
  ++lines_without_data_;
  if (is_decoration()) return std::nullopt;
  if (may_be_cut_) {
    ++losses_[LossReason::truncated];
    cut_number_ = number_;
    return LossReason::truncated;
  }
  if (losses_[LossReason::bad_record]++ == 0) {
    const std::string safe = terminal_safe(trim(line_).substr(0, 8 * shown_line_columns));
    first_rejected_ = fmt::format("line {}: {}", number_, cut_to_width(safe, shown_line_columns));
  }
  return LossReason::bad_record;
}

std::vector<std::string> LineReader::notes() const {
  std::vector<std::string> notes;
  if (!first_stray_.empty()) notes.push_back(first_stray_);
  if (const std::uint64_t count = losses_[LossReason::bad_record]; count == 1) {
    notes.push_back(fmt::format("{}: 1 line cannot be read, {}", name_, first_rejected_));
  } else if (count > 1) {
    notes.push_back(fmt::format("{}: {} lines cannot be read; the first is {}", name_, count, first_rejected_));
  }
  if (cut_number_ != 0) {
    notes.push_back(fmt::format("{}: its last line, {}, may be cut short and is left out", name_, cut_number_));
  }
  return notes;
}

bool any_line(std::string_view start, const std::function<bool(std::string_view)>& passes) {
  LineReader lines(start);
  while (lines.next()) {
    if (passes(lines.line())) return true;
  }
  return false;
}

}  // namespace waitscope
