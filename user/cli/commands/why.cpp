#include <algorithm>

#include "analysis/explain_recorded.hpp"
#include "analysis/timeline_explainer.hpp"
#include "base/nearest.hpp"
#include "cli/commands/commands.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/flags/scope_flags.hpp"
#include "cli/flags/table_flags.hpp"
#include "cli/outputs/report_outputs.hpp"
#include "cli/outputs/whole_outputs.hpp"
#include "cli/run/live_run.hpp"
#include "cli/run/recording_input.hpp"
#include "views/why/why_view.hpp"

namespace waitscope {
namespace {

constexpr std::chrono::seconds usual_why_duration{5};

std::vector<std::string> why_key_choices() { return {"process", "thread", "comm", "cgroup", "none"}; }

ExplainerOptions read_explainer_options(const Arguments& arguments) {
  const std::vector<std::string> choices = why_key_choices();
  for (const std::string& name : list_items(arguments, "by")) {
    if (std::ranges::count(choices, name) > 0 || name == "pid" || name == "tid") continue;
    throw UsageError("--by: '" + name + "' is not a key for stalls",
                     name == "cpu" ? "a sleep has no CPU; for waits by CPU, use waitscope sched --by cpu"
                                   : suggest(name, choices, "choose from " + join_alternatives(choices)));
  }
  ExplainerOptions options;
  if (arguments.has("by")) options.by = read_grouping(arguments, &wait_table);
  if (const auto slower = duration_value(arguments, "slower")) {
    options.slower_ns = static_cast<std::uint64_t>(slower->count());
  }
  return options;
}

/// The probes are gone when it returns.
Explanation explain_live(const LiveOptions& options, const ExplainerOptions& judged, Supervisor& supervisor) {
  Timeline timeline;
  TimelineExplainer explainer(timeline, judged);
  LiveRun live(options, supervisor);
  announce_tracing("stalls", options);
  live.run(&timeline);
  print_notes(live.capture().stack_warnings());
  Snapshot waits = live.capture().totals().sched.value();
  waits.final = true;
  Explanation explanation = explainer.explain(waits);
  explanation.scope.may_be_part = live.command_running();
  return explanation;
}

Explanation explain_recording(const RecordingInput& input, const ExplainerOptions& judged, bool has_text,
                              Supervisor& supervisor) {
  Timeline timeline(input.scope);
  return explain_recorded(timeline, judged, [&](EventSink& sink) {
    play_recording(input, {.switches = true, .blind_spot_note = !has_text}, sink, supervisor, Progress::shown);
  });
}

void run_why(const Arguments& arguments, Supervisor& supervisor) {
  const ExplainerOptions judged = read_explainer_options(arguments);
  const std::size_t top = read_top(arguments);
  const auto input = read_optional_input(arguments);
  LiveOptions live = input ? LiveOptions() : read_live_options(arguments);
  if (!live.duration && arguments.command.empty()) live.duration = usual_why_duration;
  live.capture.sched_by = grouping_for_explainer();
  live.capture.reasons = true;

  const std::vector<ReportOutput> outputs = open_report_outputs(arguments);
  const bool has_text = std::ranges::count(outputs, TableFormat::text, &ReportOutput::format) > 0;
  const Explanation explanation =
      input ? explain_recording(*input, judged, has_text, supervisor) : explain_live(live, judged, supervisor);
  write_whole_outputs(outputs, [&](const ReportOutput& output) {
    if (!output.format) return why_page(explanation);
    if (output.format == TableFormat::json) return why_json(explanation);
    if (output.format == TableFormat::csv) return why_csv(explanation);
    return why_text(explanation, top, terminal_style(output.file->fd()));
  });
}

}  // namespace

Command why_command() {
  const FlagGroup run{"Run (for 5 s by default; with -- CMD, its tasks are the scope until it ends)",
                      run_flags().flags};
  const FlagGroup output{
      "Output",
      {{0, "by", "KEYS", "a row per " + join_alternatives(why_key_choices()) + " (default comm)", why_key_choices()},
       {0, "top", "N", "how many lines of stalls, and of the critical path, the text shows, or all"},
       {0, "slower", "TIME", "list and judge only stalls that are longer than TIME"},
       report_output_flag(),
       report_format_flag()}};
  return {
      .name = "why",
      .summary = "what held threads up, whatever it was, and who is behind it",
      .groups = {scope_flags(false), run, recording_input_flags(true), output},
      .examples = {{"sudo waitscope why -p 800", "What holds process 800 up?"},
                   {"sudo waitscope why --by cgroup -d 10 -o why.html", "Every service's stalls, as a page to send on"},
                   {"sudo waitscope why --run-as $USER -- make -j8", "A command's critical path"},
                   {"waitscope why -r incident.wscope --from 2s --to 3s", "One second of a recording"}},
      .run = run_why};
}

}  // namespace waitscope
