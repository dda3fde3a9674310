#include "usage/help.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace waitscope {
namespace {

constexpr std::size_t help_width = 100;
constexpr std::size_t help_column = 27;

std::string describe_flag(const Flag& flag) {
  const std::string letter = flag.letter != 0 ? fmt::format("-{},", flag.letter) : "";
  std::string line = pad_right(fmt::format("  {:3} --{} {}", letter, flag.name, flag.value), help_column - 1);
  std::string text;
  for (const std::string_view word : split(flag.help, " ")) {
    if (line.size() + 1 + word.size() > help_width) {
      text += line + '\n';
      line.assign(help_column - 1, ' ');
    }
    (line += ' ') += word;
  }
  return text + line + '\n';
}

std::string describe_example(const Example& example) {
  return fmt::format("  # {}\n  {}\n", example.purpose, example.line);
}

}  // namespace

Flag help_flag() { return {'h', "help", "", "show this help"}; }

std::vector<Flag> program_flags() {
  return {help_flag(),
          {'V', "version", "", "show the version"},
          {0, "licenses", "", "show the licence, and those of the libraries inside"},
          {0,
           "generate",
           "WHAT",
           "print completions (bash or zsh) or a man page (man, or man COMMAND)",
           {"bash", "zsh", "man"}}};
}

std::vector<Flag> flags_of(const Command& command) {
  std::vector<Flag> flags{help_flag()};
  for (const FlagGroup& group : command.groups) flags.insert(flags.end(), group.flags.begin(), group.flags.end());
  return flags;
}

bool runs_commands(const Command& command) { return std::ranges::count(flags_of(command), "run-as", &Flag::name) > 0; }

std::string program_help(const std::vector<Command>& commands) {
  std::string text = fmt::format("waitscope: why did this thread wait?\n\nUsage: {}\n\nCommands:\n", program_usage);
  for (const Command& command : commands) text += fmt::format("  {:11}{}\n", command.name, command.summary);
  text += "\nExamples:\n";
  for (const Command& command : commands) text += describe_example(command.examples.front());
  text += "\nIn place of a command:\n";
  for (const Flag& flag : program_flags()) text += describe_flag(flag);
  return text + "\nwaitscope COMMAND --help lists a command's flags.\n";
}

std::string usage_line(const Command& command) {
  const std::string line =
      fmt::format("waitscope {} [FLAGS]{}{}", command.name, command.targets.empty() ? "" : " ", command.targets);
  if (!command.operand.empty()) return fmt::format("{} {}", line, command.operand);
  return runs_commands(command) ? line + " [-- CMD...]" : line;
}

std::string command_help(const Command& command) {
  std::string text = fmt::format("waitscope {}: {}\n\nUsage: {}\n", command.name, command.summary, usage_line(command));
  for (const FlagGroup& group : command.groups) {
    text += fmt::format("\n{}:\n", group.title);
    for (const Flag& flag : group.flags) text += describe_flag(flag);
  }
  text += describe_flag(help_flag()) + "\nExamples:\n";
  for (const Example& example : command.examples) text += describe_example(example);
  return text;
}

}  // namespace waitscope
