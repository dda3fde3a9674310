#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace waitscope {

/// One line of a command's table of flags, from which its parser, help, man page and completions are made.
struct Flag {
  char letter = 0;         // or 0
  std::string_view name;   // without the dashes
  std::string_view value;  // what help calls its value; empty if it takes none
  std::string help;
  std::vector<std::string> choices;  // the values that a shell offers
};

/// A command's words as typed, sorted by flag.
struct Arguments {
  std::map<std::string, std::vector<std::string>, std::less<>> flags;  // by name, those that were given
  std::vector<std::string> operands;                                   // words that belong to no flag
  std::vector<std::string> more_inputs;  // files that go with a recording, as a shell lists those of strace -ff
  std::vector<std::string> command;      // CMD, from after "--"

  bool has(std::string_view name) const { return flags.contains(name); }
  /// For a flag whose repeats add up.
  std::vector<std::string> all(std::string_view name) const {
    return has(name) ? flags.find(name)->second : std::vector<std::string>();
  }
  /// For a flag whose last value wins.
  std::optional<std::string> last(std::string_view name) const {
    return has(name) ? std::optional(all(name).back()) : std::nullopt;
  }
};

/// Sorts the words before any "--". Throws a UsageError for an unknown flag or a missing value, whose hint may
/// point to `help_command`.
Arguments parse_flags(const std::vector<Flag>& flags, const std::vector<std::string>& words,
                      const std::string& help_command);

}  // namespace waitscope
