#include "cli/flags/config_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/nearest.hpp"
#include "base/text.hpp"
#include "formats/lines/line_reader.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_config_bytes = std::size_t{64} << 10U;
constexpr std::string_view config_form = "write one flag a line, as in: --listen 127.0.0.1:9477";

/// As typed, and as word processors change them.
constexpr auto config_dashes = std::to_array<std::string_view>({"-", "\u2013", "\u2014"});

std::string read_config_bytes(const std::string& path) {
  const auto failure = [&](int code) {
    return UsageError(errno_error("cannot read " + path, code, "").what(), "give --config a file that can be read");
  };
  const int fd = open(path.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC);
  if (fd < 0) throw failure(errno);
  const Fd file(fd);
  std::string bytes(max_config_bytes + 1, 0);
  for (std::size_t size = 0; size < bytes.size();) {
    const ssize_t length = read(file.get(), bytes.data() + size, bytes.size() - size);
    if (length < 0) throw failure(errno);
    if (length == 0) return bytes.substr(0, size);
    size += static_cast<std::size_t>(length);
  }
  throw UsageError(path + " is over 64 KiB, which is too much for a config file", std::string(config_form));
}

std::string lower_case_word(std::string_view word) {
  std::string lower;
  for (const char c : word) lower += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string_view without_dashes(std::string_view word) {
  for (const std::string_view dash : config_dashes) {
    if (word.starts_with(dash)) return without_dashes(word.substr(dash.size()));
  }
  return word;
}

const Flag& find_config_flag(std::string_view typed, const std::vector<Flag>& flags) {
  const std::string_view bare = without_dashes(typed);
  std::string name = lower_case_word(bare);
  std::ranges::replace(name, '_', '-');
  std::vector<std::string> spellings;
  for (const Flag& flag : flags) {
    if (flag.name == name || (flag.letter != 0 && bare == std::string_view(&flag.letter, 1))) return flag;
    spellings.push_back(fmt::format("--{}", flag.name));
  }
  throw UsageError(fmt::format("unknown flag '{}'", cut_to_width(terminal_safe(typed), 40)),
                   suggest("--" + name, spellings, config_form));
}

bool is_config_comment(std::string_view text) { return text.starts_with('#') || text.starts_with(';'); }

/// What follows a flag's name, without its quotes and comment.
std::string_view read_config_value(std::string_view text) {
  if (text.starts_with("\u201c") || text.starts_with("\u2018")) {
    throw UsageError("the value is in a word processor's curly quotes", "type straight ones: \" or '");
  }
  if (text.starts_with('"') || text.starts_with('\'')) {
    const std::size_t end = text.find(text.front(), 1);
    if (end == std::string_view::npos) throw UsageError("a quote is not closed", "close it on the same line");
    const std::string_view after = trim(text.substr(end + 1));
    if (!after.empty() && !is_config_comment(after)) {
      throw UsageError(fmt::format("'{}' follows the value", after), "put the whole value in one pair of quotes");
    }
    return text.substr(1, end - 1);
  }
  for (const std::string_view word : split(text, " \t")) {
    if (is_config_comment(word)) return trim({text.begin(), word.begin()});
    if (word.size() > 1 && word.starts_with('-') && (word[1] < '0' || word[1] > '9')) {
      throw UsageError(fmt::format("'{}' looks like a second flag", word), "give each its own line, or quote it");
    }
    if (word.starts_with('$') || word.starts_with('~')) {
      throw UsageError(fmt::format("no shell expands '{}' here", word), "write it out in full, or quote it");
    }
  }
  return text;
}

bool is_switched_on(const Flag& flag, std::string_view value) {
  const std::string word = lower_case_word(value);
  if (word.empty() || word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  throw UsageError(fmt::format("--{} takes no value", flag.name), "write it alone, or with true or false");
}

struct ConfigLine {
  std::string name;
  std::optional<std::string> value;  // null for a flag that is switched off
};

ConfigLine read_config_line(std::string_view line, const std::vector<Flag>& flags) {
  if (line.find('\0') != std::string_view::npos) {
    throw UsageError("this is not text, or is UTF-16 without a byte order mark", "save the file as UTF-8");
  }
  // Lines are often copied from a command that was spread over several.
  if (line.ends_with(" \\")) line.remove_suffix(2);
  const std::string_view name = line.substr(0, line.find_first_of(" \t=:"));
  const Flag& flag = find_config_flag(name, flags);
  std::string_view rest = line.substr(name.size());
  // After a space, a colon belongs to the value, as in "listen :9477".
  if (rest.starts_with(':') || trim(rest).starts_with('=')) rest = trim(rest).substr(1);
  const std::string_view value = read_config_value(trim(rest));
  if (flag.value.empty()) {
    return {std::string(flag.name), is_switched_on(flag, value) ? std::optional<std::string>("") : std::nullopt};
  }
  if (value.empty()) {
    throw UsageError(fmt::format("--{} needs a value", flag.name),
                     fmt::format("write --{} {}, or put # before the line", flag.name, flag.value));
  }
  return {std::string(flag.name), std::string(value)};
}

}  // namespace

void add_config_file(Arguments& arguments, const std::string& path, const std::vector<Flag>& flags,
                     const std::function<void(const Arguments&)>& check) {
  const std::string bytes = read_config_bytes(path);
  Arguments from_file;
  for (LineReader lines(bytes); lines.next();) {
    if (is_config_comment(trim(lines.line()))) continue;
    try {
      if (!lines.stray_mark().empty())
        throw UsageError(fmt::format("the line has {}", lines.stray_mark()), "remove it");
      const ConfigLine line = read_config_line(trim(lines.line()), flags);
      if (!line.value) {
        from_file.flags.erase(line.name);
      } else if (!arguments.has(line.name)) {
        check({.flags = {{line.name, {*line.value}}}});
        from_file.flags[line.name].push_back(*line.value);
      }
    } catch (const Error& error) {
      const std::string cause = fmt::format("{}:{}: {}", path, lines.number(), error.what());
      // A cgroup that is missing may yet come, so systemd must not take it for a bad file and give up.
      if (dynamic_cast<const UsageError*>(&error) == nullptr) throw Error(cause, error.hint());
      throw UsageError(cause, error.hint());
    }
  }
  arguments.flags.merge(from_file.flags);
}

}  // namespace waitscope
