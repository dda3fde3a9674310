#include <memory>

#include "capture/trials.hpp"
#include "cli/commands/commands.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/flags/table_flags.hpp"
#include "cli/outputs/whole_outputs.hpp"
#include "cli/run/supervisor.hpp"
#include "views/checkup_view.hpp"

namespace waitscope {
namespace {

struct CheckupOutput {
  bool is_json = false;
  std::unique_ptr<OutputFile> file;
};

std::vector<CheckupOutput> open_checkup_outputs(const Arguments& arguments) {
  const auto name = arguments.last("format");
  std::vector<CheckupOutput> outputs;
  for (const std::string& path : output_paths_or_stdout(arguments)) {
    const auto format = name ? table_format_named(*name) : table_format_of(path);
    if (format != TableFormat::text && format != TableFormat::json) {
      if (name) throw UsageError("--format: '" + *name + "' is not a format for doctor", "choose text or json");
      throw UsageError("cannot tell a format for doctor from the name " + path, "end it in .txt or .json, or add -f");
    }
    outputs.push_back({format == TableFormat::json, std::make_unique<OutputFile>(path)});
  }
  return outputs;
}

void run_doctor(const Arguments& arguments, Supervisor& /*supervisor*/) {
  if (!arguments.command.empty()) throw UsageError("doctor runs no command", "leave out the --");
  const std::vector<CheckupOutput> outputs = open_checkup_outputs(arguments);
  Supervisor::let_writes_fail();
  const Checkup checkup = examine_machine();
  try {
    write_whole_outputs(outputs, [&](const CheckupOutput& output) {
      return output.is_json ? checkup_json(checkup) : checkup_text(checkup, terminal_style(output.file->fd()));
    });
  } catch (const ClosedPipe&) {
    // Ignored: the exit status is still to give the verdict.
  }
  if (const Check* obstacle = checkup.obstacle())
    throw Error("cannot trace here: " + obstacle->detail, obstacle->remedy);
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "what this machine supports, and the remedy for what it lacks",
          .groups = {{"Output",
                      {{'o', "output", "FILE", "write to FILE (.txt or .json), or - for stdout; may be repeated"},
                       {'f', "format", "FORMAT", "text or json, whatever the ending", {"text", "json"}}}}},
          .examples = {{"sudo waitscope doctor", "Will waitscope work here?"},
                       {"waitscope doctor -f json", "For a script, and as far as it can tell without root"}},
          .run = run_doctor};
}

}  // namespace waitscope
