#include "usage/completions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "usage/help.hpp"

namespace waitscope {
namespace {

/// How each shell finds the values of a flag that has no fixed choices.
struct ValueSource {
  std::string_view flag_or_value;
  std::string_view bash;  // a kind that the script below knows
  std::string_view zsh;   // an action of _arguments
};

constexpr auto value_sources = std::to_array<ValueSource>({{"FILE", "file", "_files"},
                                                           {"DIR", "folder", "_files -/"},
                                                           {"USER", "user", "_users"},
                                                           {"pid", "pid", "_sequence _pids"},
                                                           {"comm", "comm", "_sequence _waitscope_comms"},
                                                           {"cgroup", "cgroup", "_files -/ -W /sys/fs/cgroup"}});

ValueSource value_source(const Flag& flag) {
  const auto* found = std::ranges::find_if(value_sources, [&](const ValueSource& source) {
    return source.flag_or_value == flag.name || source.flag_or_value == flag.value;
  });
  return found != value_sources.end() ? *found : ValueSource{"", "text", " "};
}

bool takes_list(const Flag& flag) { return flag.value == "LIST" || flag.value == "KEYS"; }

std::string spaced(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) (text += text.empty() ? "" : " ") += word;
  return text;
}

/// Names that come from the machine never reach `compgen -W`, which would expand them.
constexpr std::string_view bash_functions = R"script(
# Offers the lines of stdin that start with $1, each after $2.
_waitscope_offer() {
  local item
  while IFS= read -r item; do
    [[ $item != "$1"* ]] || { printf -v item %q "$item" && COMPREPLY+=("${2-}$item"); }
  done
}

# _waitscope_value KIND TYPED [CHOICES]
_waitscope_value() {
  local last=${2##*,} root=/sys/fs/cgroup folder
  local earlier=${2%"$last"}
  case $1 in
    file | folder)
      compopt -o filenames 2>/dev/null
      if [[ $1 == file ]]; then compopt -o default; else compopt -o dirnames; fi 2>/dev/null
      ;;
    user) _waitscope_offer "$2" < <(compgen -u) ;;
    command) _waitscope_offer "$2" < <(compgen -c -- "$2") ;;
    choice) _waitscope_offer "$2" <<<"${3// /$'\n'}" ;;
    list) _waitscope_offer "$last" "$earlier" <<<"${3// /$'\n'}" ;;
    pid) _waitscope_offer "$last" "$earlier" < <(builtin cd /proc && compgen -G '[0-9]*') ;;
    comm) _waitscope_offer "$last" "$earlier" < <(command cat /proc/[0-9]*/comm 2>/dev/null) ;;
    cgroup)
      compopt -o nospace 2>/dev/null
      [[ $last != "$root"/* ]] || root=''
      [[ $last == /* ]] || root+=/
      _waitscope_offer "$last" "$earlier" < <(
        compgen -d -- "$root$last" | while IFS= read -r folder; do printf '%s/\n' "${folder#"$root"}"; done
      )
      ;;
  esac
}

_waitscope() {
  local typed=$2 flag=$3 name='' flags='' kind='' choices='' operand='' commands='' i
  COMPREPLY=()
  ((COMP_CWORD < 2)) || name=${COMP_WORDS[1]}
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then
      _command_offset $((i + 1))
    elif ((i + 1 == COMP_CWORD)) && [[ $typed != */* ]]; then
      _waitscope_value command "$typed"
    else
      _waitscope_value file "$typed"
    fi
    return 0
  done
  # The shell splits --flag=value into three words.
  [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $name != --generate || $COMP_CWORD != 2 ]] || name=''
  _waitscope_describe "$name" "$flag"
  if [[ -n $kind ]]; then
    _waitscope_value "$kind" "$typed" "$choices"
  elif [[ $typed != -* && -n $commands ]]; then
    _waitscope_value choice "$typed" "$commands"
  elif [[ $typed != -* && -n $operand ]]; then
    _waitscope_value file "$typed"
  elif [[ -n $flags ]]; then
    _waitscope_value choice "$typed" "$flags"
  fi
  return 0
}

complete -F _waitscope waitscope
)script";

/// The lines of _waitscope_describe for one command.
std::string bash_flags(const std::vector<Flag>& flags) {
  std::vector<std::string> names;
  std::string cases;
  for (const Flag& flag : flags) {
    names.push_back(fmt::format("--{}", flag.name));
    if (flag.value.empty()) continue;
    const std::string pattern = flag.letter != 0 ? fmt::format("-{} | {}", flag.letter, names.back()) : names.back();
    const std::string value =
        flag.choices.empty()
            ? std::string(value_source(flag).bash)
            : fmt::format("{} choices='{}'", takes_list(flag) ? "list" : "choice", spaced(flag.choices));
    cases += fmt::format("        {}) kind={} ;;\n", pattern, value);
  }
  return fmt::format("      flags='{}'\n      case $2 in\n{}      esac\n      ;;\n", spaced(names), cases);
}

constexpr std::string_view zsh_opening = R"script(#compdef waitscope

_waitscope_comms() {
  local -a names=(${(f)"$(command cat /proc/<->/comm 2>/dev/null)"})
  compadd "$@" -a names
}

_waitscope() {
  local curcontext=$curcontext context state state_descr line
  local -A opt_args
)script";

constexpr std::string_view zsh_closing = R"script(  esac
}

if [[ $funcstack[1] == _waitscope ]]; then _waitscope "$@"; else compdef _waitscope waitscope; fi
)script";

/// For the inside of single quotes, with a backslash before each of `special`.
std::string zsh_escaped(std::string_view text, std::string_view special = "") {
  std::string escaped;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return escaped;
}

std::string zsh_action(const Flag& flag) {
  if (flag.choices.empty()) return std::string(value_source(flag).zsh);
  return takes_list(flag) ? "_sequence compadd - " + spaced(flag.choices) : '(' + spaced(flag.choices) + ')';
}

/// The arguments of _arguments. `prefix` says whether a flag may come again.
std::string zsh_flags(const std::vector<Flag>& flags, std::string_view prefix) {
  std::string text;
  for (const Flag& flag : flags) {
    const bool has_value = !flag.value.empty();
    std::string rest = '[' + zsh_escaped(flag.help, "\\[]") + ']';
    if (has_value) rest += fmt::format(":{}:{}", flag.value, zsh_action(flag));
    if (flag.letter != 0)
      text += fmt::format(" \\\n        '{}-{}{}{}'", prefix, flag.letter, has_value ? "+" : "", rest);
    text += fmt::format(" \\\n        '{}--{}{}{}'", prefix, flag.name, has_value ? "=" : "", rest);
  }
  return text;
}

std::string_view zsh_operands(const Command& command) {
  if (!command.targets.empty()) return " \\\n        '*: :_guard \"^-*\" target'";
  return command.operand.empty() ? "" : " \\\n        '1:recording:_files'";
}

}  // namespace

std::string bash_completion(const std::vector<Command>& commands) {
  std::vector<std::string> names;
  std::string cases;
  for (const Command& command : commands) {
    names.emplace_back(command.name);
    cases += fmt::format("    {})\n{}{}", command.name, command.operand.empty() ? "" : "      operand=file\n",
                         bash_flags(flags_of(command)));
  }
  return fmt::format(
      "# Completions for waitscope, from `waitscope --generate bash`.\n\n"
      "# _waitscope_describe COMMAND FLAG\n_waitscope_describe() {{\n  case $1 in\n{0}"
      "    help | -h | --help | --generate) commands='{1}' ;;\n"
      "    '')\n      commands='{1}'\n{2}  esac\n}}\n{3}",
      cases, spaced(names), bash_flags(program_flags()), bash_functions);
}

std::string zsh_completion(const std::vector<Command>& commands) {
  std::string script = std::string(zsh_opening) + "  local -a subcommands=(\n";
  for (const Command& command : commands) {
    script += fmt::format("    '{}:{}'\n", command.name, zsh_escaped(command.summary));
  }
  script += "  )\n  if ((CURRENT == 2)) || [[ $words[2] == --generate && $CURRENT == 3 ]]; then\n      _arguments";
  script += zsh_flags(program_flags(), "(- 1)") + R"script( \
        '1:command:{_describe command subcommands}'
    return
  fi
  shift words
  ((CURRENT--))
  local dashes=$words[(i)--]
  if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
  fi
  case $words[1] in
    help | -h | --help | --generate) _describe command subcommands ;;
)script";
  for (const Command& command : commands) {
    script += fmt::format("    {})\n      _arguments -s{}{}\n      ;;\n", command.name,
                          zsh_flags(flags_of(command), "*"), zsh_operands(command));
  }
  return script += zsh_closing;
}

}  // namespace waitscope
