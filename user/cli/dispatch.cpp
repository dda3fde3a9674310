#include "cli/dispatch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "base/output_file.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/license_notices.hpp"
#include "formats/strace/thread_files.hpp"
#include "usage/completions.hpp"
#include "usage/help.hpp"
#include "usage/man_pages.hpp"

namespace waitscope {
namespace {

void print_to_stdout(std::string_view text) {
  OutputFile out("-");
  out.write(text);
  out.commit();
}

Command find_command(const std::string& typed) {
  std::vector<std::string> names;
  for (Command& command : all_commands()) {
    if (command.name == typed) return std::move(command);
    names.emplace_back(command.name);
  }
  const std::string choices = join_alternatives(names);
  if (typed.starts_with('-')) throw UsageError("a command must come before '" + typed + "'", "start with " + choices);
  throw UsageError("unknown command '" + typed + "'", suggest(typed, names, "choose " + choices));
}

/// What `--generate WORDS` prints.
std::string generate(const std::vector<std::string>& words) {
  using Words = std::vector<std::string>;
  if (words == Words{"bash"}) return bash_completion(all_commands());
  if (words == Words{"zsh"}) return zsh_completion(all_commands());
  if (words == Words{"man"}) return program_man_page(all_commands());
  if (words.size() == 2 && words[0] == "man") return command_man_page(find_command(words[1]));
  throw UsageError("--generate: it makes completions and man pages", "follow it with bash, zsh, man or man COMMAND");
}

UsageError stray_word(const Command& command, const std::string& word) {
  const std::string cause = "unexpected argument '" + word + "'";
  if (command.name == "report") return {cause, "give one recording, and put --baseline before one to compare it with"};
  if (!command.operand.empty()) {
    return {cause, command.name == "convert" ? "give one recording, and put -o before each file to write"
                                             : "give one recording, and put --filter before text to look for"};
  }
  if (word.ends_with(".wscope")) {
    return {cause, fmt::format("put {} before it", command.name == "record" ? "-o" : "-r")};
  }
  return {cause, to_number(word)
                     ? "a number needs its flag, as in -d 10, and a list needs commas, as in -p 1,2"
                     : fmt::format("to run a command, put -- before it: waitscope {} -- {}", command.name, word)};
}

/// A shell makes many words of `log.*`.
void take_more_inputs(Arguments& arguments, bool takes_file) {
  const std::string first =
      takes_file && !arguments.operands.empty() ? arguments.operands[0] : arguments.last("read").value_or("");
  const auto is_further = [&](const std::string& word) { return strace::is_sibling_file(first, word); };
  std::ranges::copy_if(arguments.operands, std::back_inserter(arguments.more_inputs), is_further);
  std::erase_if(arguments.operands, is_further);
}

}  // namespace

std::vector<Command> all_commands() {
  return {why_command(),    sched_command(),  syscalls_command(), functions_command(),
          top_command(),    stacks_command(), record_command(),   convert_command(),
          replay_command(), report_command(), serve_command(),    doctor_command()};
}

Arguments parse_arguments(const Command& command, const std::vector<std::string>& words) {
  const std::vector<Flag> flags = flags_of(command);
  const auto dashes = std::ranges::find(words, "--");

  // In `sched make -j8` the mistake is the missing "--", not the flag.
  const bool takes_file = !command.operand.empty();
  const bool takes_targets = !command.targets.empty();
  if (!takes_file && !takes_targets && !words.empty() && !words[0].starts_with('-'))
    throw stray_word(command, words[0]);
  Arguments arguments = parse_flags(flags, {words.begin(), dashes}, fmt::format("waitscope {} --help", command.name));
  if (takes_file && dashes != words.end()) arguments.operands.insert(arguments.operands.end(), dashes + 1, words.end());
  take_more_inputs(arguments, takes_file);
  if (takes_file) {
    if (arguments.operands.size() > 1) throw stray_word(command, arguments.operands[1]);
    return arguments;
  }
  for (const std::string& word : arguments.operands) {
    if (!takes_targets || word.ends_with(".wscope")) throw stray_word(command, word);
  }
  if (dashes != words.end()) {
    arguments.command.assign(dashes + 1, words.end());
    if (arguments.command.empty()) throw UsageError("no command follows --", "name one, as in: -- make -j8");
  }
  return arguments;
}

bool asks_to_run_command(const std::vector<std::string>& words) {
  if (words.end() - std::ranges::find(words, "--") < 2) return false;
  const std::vector<Command> commands = all_commands();
  const auto named = std::ranges::find(commands, words[0], &Command::name);
  return named != commands.end() && std::ranges::count(flags_of(*named), "run-as", &Flag::name) > 0;
}

void dispatch(const std::vector<std::string>& words, Supervisor& supervisor) {
  if (words.empty()) throw UsageError("no command given", "try waitscope why, or see waitscope --help");
  const std::string& first = words[0];
  if (first == "--version" || first == "-V") {
    print_to_stdout("waitscope " WAITSCOPE_VERSION "\n");
  } else if (first == "--licenses") {
    print_to_stdout(license_notices());
  } else if (first == "--generate") {
    print_to_stdout(generate({words.begin() + 1, words.end()}));
  } else if (first == "--help" || first == "-h" || first == "help") {
    print_to_stdout(words.size() > 1 ? command_help(find_command(words[1])) : program_help(all_commands()));
  } else {
    const Command command = find_command(first);
    const Arguments arguments = parse_arguments(command, {words.begin() + 1, words.end()});
    if (arguments.has(help_flag().name)) {
      print_to_stdout(command_help(command));
    } else {
      command.run(arguments, supervisor);
    }
  }
}

}  // namespace waitscope
