#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/flags/scope_flags.hpp"
#include "cli/outputs/default_recording.hpp"
#include "cli/outputs/trace_outputs.hpp"
#include "cli/run/diagnostics.hpp"
#include "cli/run/recording_input.hpp"
#include "formats/text/text_writer.hpp"

namespace waitscope {
namespace {

LineOptions read_line_options(const Arguments& arguments) {
  const std::string format = arguments.last("format").value_or("text");
  if (format != "text" && format != "json") {
    throw UsageError("--format: '" + format + "' is not a format for replay",
                     "choose text or json; for a viewer's file, use waitscope convert");
  }
  return {.layout = format == "json" ? LineLayout::json : LineLayout::report,
          .nanoseconds = arguments.has("nanoseconds"),
          .only_selected = true,
          .skips_reasons = !arguments.has("reasons"),
          .filters = arguments.all("filter")};
}

void run_replay(const Arguments& arguments, Supervisor& supervisor) {
  const LineOptions options = read_line_options(arguments);
  const bool is_named = !arguments.operands.empty();
  const RecordingInput input =
      read_recording_input(arguments, is_named ? arguments.operands[0] : newest_default_recording());
  if (!is_named) print_notes({"replaying " + input.path});

  const auto lines = open_line_writer("-", options);
  Timeline timeline(input.scope);
  timeline.add_observer(*lines);
  play_recording(input, {.late_reasons = !options.skips_reasons, .recorded_scope = false}, timeline, supervisor,
                 Progress::hidden);
  lines->commit();
  if (timeline.lost().total() > 0 || timeline.bridge_count() > 0) {
    print_to_stderr(fmt::format("lost {}\n{}", describe_losses(timeline.lost()), describe_bridges(timeline)));
  }
}

}  // namespace

Command replay_command() {
  return {.name = "replay",
          .summary = "print a recording's events, one a line, as trace-cmd report does",
          .operand = "[FILE]",
          .groups = {scope_flags(true, ScopeSource::recording),
                     recording_input_flags(false),
                     {"Output",
                      {{0, "filter", "TEXT", "only events whose details hold TEXT; may be repeated, and any will do"},
                       {0, "nanoseconds", "", "print times with nine decimals, not six"},
                       {0, "reasons", "", "also print the events that hold the reasons for threads' time"},
                       {'f', "format", "FORMAT", "text (the default), or json for JSON Lines", {"text", "json"}}}}},
          .examples = {{"waitscope replay --filter redis", "What concerns redis in the newest recording here"},
                       {"waitscope replay incident.wscope -p 800 --from 2s --to 2.1s -f json",
                        "A tenth of a second of process 800, for a script"}},
          .run = run_replay};
}

}  // namespace waitscope
