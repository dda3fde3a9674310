// The only file that includes CLI11, which is slow to compile.
#include "usage/arguments.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/error.hpp"
#include "base/nearest.hpp"

namespace waitscope {
namespace {

std::string long_spelling(const Flag& flag) { return "--" + std::string(flag.name); }

void declare_flag(CLI::App& parser, const Flag& flag) {
  const std::string spellings = (flag.letter != 0 ? std::string{'-', flag.letter, ','} : "") + long_spelling(flag);
  if (flag.value.empty()) {
    parser.add_flag(spellings)->disable_flag_override();
  } else {
    parser.add_option(spellings)->type_name(std::string(flag.value))->take_all();
  }
}

UsageError unknown_flag(const std::string& word, const std::vector<Flag>& flags, const std::string& see_help) {
  const std::string typed = word.substr(0, word.find('='));
  std::vector<std::string> spellings;
  spellings.reserve(flags.size());
  for (const Flag& flag : flags) spellings.push_back(long_spelling(flag));
  return {"unknown flag '" + typed + "'", suggest(typed, spellings, see_help)};
}

/// CLI11's words for a mismatch are about its own workings. It has only two kinds here.
std::string describe_mismatch(const std::vector<Flag>& flags, const std::vector<std::string>& words) {
  for (const Flag& flag : flags) {
    for (const std::string& word : words) {
      if (flag.value.empty() && word.starts_with(long_spelling(flag) + "="))
        return long_spelling(flag) + " takes no value";
    }
  }
  return words.back() + " needs a value";
}

}  // namespace

Arguments parse_flags(const std::vector<Flag>& flags, const std::vector<std::string>& words,
                      const std::string& help_command) {
  const std::string see_help = "see " + help_command;
  // After `--comm=$UNSET`, CLI11 would take the next word as the value.
  for (const std::string& word : words) {
    if (word.starts_with("--") && word.find('=') == word.size() - 1)
      throw UsageError(word + " needs a value", see_help);
  }
  CLI::App parser;
  parser.set_help_flag();
  parser.allow_extras();
  for (const Flag& flag : flags) declare_flag(parser, flag);
  try {
    parser.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ArgumentMismatch&) {
    throw UsageError(describe_mismatch(flags, words), see_help);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what(), see_help);
  }

  Arguments arguments{.operands = parser.remaining()};
  for (const std::string& word : arguments.operands) {
    if (word.size() > 1 && word[0] == '-') throw unknown_flag(word, flags, see_help);
  }
  for (const Flag& flag : flags) {
    const auto& values = parser.get_option(long_spelling(flag))->results();
    if (!values.empty()) arguments.flags.emplace(flag.name, values);
  }
  return arguments;
}

}  // namespace waitscope
