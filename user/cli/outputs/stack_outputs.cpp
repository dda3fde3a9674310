#include "cli/outputs/stack_outputs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/nearest.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/flags/table_flags.hpp"
#include "cli/outputs/whole_outputs.hpp"
#include "cli/run/diagnostics.hpp"
#include "views/summary_text.hpp"

namespace waitscope {
namespace {

struct StackFormat {
  std::string_view name;
  std::string_view ending;
  StackOutputs::Render render;
};

/// The first three are in the order of TableFormat.
constexpr auto stack_formats = std::to_array<StackFormat>({{"text", ".txt", stacks_text},
                                                           {"json", ".json", stacks_json},
                                                           {"csv", ".csv", stacks_csv},
                                                           {"html", ".html", stacks_flame_graph},
                                                           {"folded", ".folded", stacks_folded},
                                                           {"pprof", ".pb.gz", stacks_pprof}});

std::vector<std::string> of_each_stack_format(std::string_view StackFormat::* member) {
  std::vector<std::string> words;
  for (const StackFormat& format : stack_formats) words.emplace_back(format.*member);
  return words;
}

const StackFormat& stack_format_named(const std::string& name) {
  if (const auto* found = std::ranges::find(stack_formats, name, &StackFormat::name); found != stack_formats.end()) {
    return *found;
  }
  const std::vector<std::string> names = of_each_stack_format(&StackFormat::name);
  throw UsageError("--format: '" + name + "' is not a format for stacks",
                   suggest(name, names, "choose " + join_alternatives(names)));
}

const StackFormat& stack_format_of(const std::string& path) {
  if (const auto table = table_format_of(path)) return stack_formats.at(static_cast<std::size_t>(*table));
  for (const StackFormat& format : stack_formats) {
    if (path.ends_with(format.ending) || file_ending(path) == format.ending) return format;
  }
  if (file_ending(path) == ".htm") return stack_format_named("html");
  throw UsageError("cannot tell a format for stacks from the name " + path,
                   fmt::format("end it in {}, or add -f; for a trace, use waitscope record --stacks",
                               join_alternatives(of_each_stack_format(&StackFormat::ending))));
}

std::vector<std::string> stack_key_choices() { return {"comm", "thread", "process", "cgroup", "none"}; }

Grouping read_stack_grouping(const Arguments& arguments) {
  const std::vector<std::string> choices = stack_key_choices();
  for (const std::string& name : list_items(arguments, "by")) {
    if (std::ranges::find(choices, name) != choices.end() || name == "pid" || name == "tid") continue;
    throw UsageError("--by: '" + name + "' is not a key for stacks",
                     suggest(name, choices, "choose from " + join_alternatives(choices)));
  }
  return read_grouping(arguments, &wait_table);
}

}  // namespace

std::vector<Flag> stack_output_flags() {
  return {
      {0, "by", "KEYS", "keep stacks apart by comm (the default), thread, process, cgroup or none",
       stack_key_choices()},
      {0, "top", "N", "how many stacks the text shows (default 10), or all"},
      {'o', "output", "FILE",
       "write to FILE (.html for a flame graph, .folded, .pb.gz for pprof, .txt, .json or .csv), or - for stdout; "
       "may be repeated"},
      {'f', "format", "FORMAT", join_alternatives(of_each_stack_format(&StackFormat::name)) + ", whatever the ending",
       of_each_stack_format(&StackFormat::name)}};
}

StackOutputs::StackOutputs(const Arguments& arguments)
    : view_{.by = read_stack_grouping(arguments), .top = read_top(arguments)} {
  const auto name = arguments.last("format");
  for (const std::string& path : output_paths_or_stdout(arguments)) {
    const StackFormat& format = name ? stack_format_named(*name) : stack_format_of(path);
    const std::string use_a_file = fmt::format("write it to a file: -o stacks{}", format.ending);
    if (format.render != stacks_text && !arguments.has("output") && !arguments.command.empty()) {
      throw UsageError(fmt::format("the command's own output would be mixed into the {}", format.name), use_a_file);
    }
    outputs_.push_back({format.render, std::make_unique<OutputFile>(path)});
    if (format.render == stacks_pprof && outputs_.back().file->is_terminal()) {
      throw UsageError("a pprof profile cannot be written to a terminal", use_a_file);
    }
  }
}

void StackOutputs::write(const StackProfile& profile) const {
  fill_outputs(outputs_, [&](const Output& output) {
    StackViewOptions view = view_;
    view.style = terminal_style(output.file->fd());
    output.render(profile, view, [&](std::string_view piece) { output.file->write(piece); });
  });
  // Whoever reads no text should still learn that the profile falls short, while there is time to take another.
  if (std::ranges::any_of(outputs_, [](const Output& output) { return output.render == stacks_text; })) return;
  std::vector<std::string> notes = stack_notes(profile);
  if (profile.lost.total() > 0) notes.push_back(losses_text(profile.lost));
  print_notes(notes);
}

}  // namespace waitscope
