#include "usage/man_pages.hpp"

#include <fmt/core.h>

#include "usage/help.hpp"

namespace waitscope {
namespace {

constexpr std::string_view man_description = R"(.SH DESCRIPTION
waitscope follows threads through the scheduler and their syscalls with eBPF.
It says how long they waited, for what and for whom, live or from a recording.
Start with
.BR "waitscope why" .
Tracing needs root, or CAP_BPF and CAP_PERFMON.
Reading a recording needs neither.
)";

constexpr std::string_view man_closing = R"(.SH EXIT STATUS
0 when done, 1 if waitscope failed, and 2 for wrong usage.
With CMD the status is that of CMD, or 125 if waitscope failed,
126 if CMD is not executable and 127 if it was not found.
.SH FILES
.TP
.I /etc/waitscope.conf
The flags of the systemd service, one a line.
.SH SEE ALSO
The manual, in
.IR /usr/share/doc/waitscope/docs .
)";

/// Text that roff prints as it is, even at the start of a line, and that can be pasted into a shell.
std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      case '`':
        escaped += "\\(ga";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

std::string man_heading(std::string_view name, std::string_view summary, std::string_view usage) {
  return fmt::format(".TH {0} 8 \"\" \"waitscope " WAITSCOPE_VERSION
                     "\" \"waitscope manual\"\n.nh\n.ad l\n"
                     ".SH NAME\n{0} \\- {1}\n.SH SYNOPSIS\n{2}\n",
                     roff(name), roff(summary), roff(usage));
}

std::string man_flags(const std::vector<Flag>& flags) {
  std::string text;
  for (const Flag& flag : flags) {
    text += ".TP\n";
    if (flag.letter != 0) text += fmt::format("\\fB\\-{}\\fR, ", flag.letter);
    text += fmt::format("\\fB\\-\\-{}\\fR", roff(flag.name));
    if (!flag.value.empty()) text += fmt::format(" \\fI{}\\fR", roff(flag.value));
    text += '\n' + roff(flag.help) + '\n';
  }
  return text;
}

std::string man_example(const Example& example) {
  return fmt::format(".TP\n{}\n\\fB{}\\fR\n", roff(example.purpose), roff(example.line));
}

}  // namespace

std::string program_man_page(const std::vector<Command>& commands) {
  std::string page = man_heading("waitscope", "why did this thread wait?", program_usage);
  (page += man_description) += ".SH COMMANDS\n";
  for (const Command& command : commands) {
    page += fmt::format(".TP\n.BR waitscope\\-{} (8)\n{}\n", roff(command.name), roff(command.summary));
  }
  page += ".SH OPTIONS\nThese stand in place of a command.\n" + man_flags(program_flags()) + ".SH EXAMPLES\n";
  for (const Command& command : commands) page += man_example(command.examples.front());
  return page += man_closing;
}

std::string command_man_page(const Command& command) {
  std::string page = man_heading(fmt::format("waitscope-{}", command.name), command.summary, usage_line(command));
  page += ".SH OPTIONS\n";
  for (const FlagGroup& group : command.groups) {
    const std::size_t remark = group.title.find(" (");
    page += fmt::format(".SS {}\n", roff(group.title.substr(0, remark)));
    if (remark != std::string_view::npos) page += roff(group.title.substr(remark + 1)) + '\n';
    page += man_flags(group.flags);
  }
  page += man_flags({help_flag()}) + ".SH EXAMPLES\n";
  for (const Example& example : command.examples) page += man_example(example);
  return page + ".SH SEE ALSO\n.BR waitscope (8)\n";
}

}  // namespace waitscope
