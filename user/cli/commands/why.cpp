#include <algorithm>

#include "analysis/explain_recorded.hpp"
#include "analysis/timeline_explainer.hpp"
#include "base/nearest.hpp"
#include "cli/commands/commands.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/flags/function_flags.hpp"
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

std::vector<std::string> why_key_choices() { return {"process", "thread", "comm", "cgroup", "function", "none"}; }

ExplainerOptions read_explainer_options(const Arguments& arguments) {
  const std::vector<std::string> choices = why_key_choices();
  for (const std::string& name : list_items(arguments, "by")) {
    if (name == "function" && !arguments.has("in"))
      throw UsageError("--by function needs --in", "name a function with --in");
    if (std::ranges::count(choices, name) > 0 || name == "pid" || name == "tid") continue;
    throw UsageError("--by: '" + name + "' is not a key for stalls",
                     name == "cpu" ? "a sleep has no CPU; for waits by CPU, use waitscope sched --by cpu"
                                   : suggest(name, choices, "choose from " + join_alternatives(choices)));
  }
  ExplainerOptions options;
  if (arguments.has("by")) options.by = read_grouping(arguments, &function_table);
  if (const auto slower = duration_value(arguments, "slower")) {
    options.slower_ns = static_cast<std::uint64_t>(slower->count());
  }
  return options;
}

/// The probes are gone when it returns. What ended the run early is left in `failure`, to follow the outputs.
Explanation explain_live(const LiveOptions& options, const ExplainerOptions& judged, Supervisor& supervisor,
                         std::optional<Error>& failure) {
  Timeline timeline;
  TimelineExplainer explainer(timeline, judged);
  LiveRun live(options, supervisor);
  announce_tracing(judged.inside.targets.empty() ? "stalls" : "the time inside calls", options);
  live.run(&timeline);
  failure = live.capture().failure();
  print_notes(live.capture().stack_warnings());
  const Hindsight hindsight = live.capture().name_late();
  Snapshot waits = live.capture().totals().sched.value();
  waits.final = true;
  Explanation explanation = explainer.explain(waits);
  explanation.scope.may_be_part = live.command_running();
  print_notes(naming_notes(explanation, hindsight));
  return explanation;
}

Explanation explain_recording(const RecordingInput& input, const ExplainerOptions& judged, bool has_text,
                              Supervisor& supervisor) {
  Timeline timeline(input.scope);
  return explain_recorded(timeline, judged, [&](EventSink& sink) {
    const RecordingNeeds needs{.switches = true,
                               .functions = !judged.inside.targets.empty(),
                               .blind_spot_note = !has_text,
                               .judges_earlier_functions = true};
    play_recording(input, needs, sink, supervisor, Progress::shown);
  });
}

void run_why(const Arguments& arguments, Supervisor& supervisor) {
  const FunctionOptions functions = read_function_options(arguments, arguments.all("in"));
  ExplainerOptions judged = read_explainer_options(arguments);
  judged.inside = functions.query;
  const std::size_t top = read_top(arguments);
  const auto input = read_optional_input(arguments);
  LiveOptions live = input ? LiveOptions() : read_live_options(arguments);
  if (!live.duration && arguments.command.empty()) live.duration = usual_why_duration;
  live.capture.sched_by = grouping_for_explainer();
  live.capture.reasons = true;
  live.capture.functions = functions;
  if (arguments.has("in")) live.capture.functions.told_from_ns = 0;

  const std::vector<ReportOutput> outputs = open_report_outputs(arguments);
  const bool has_text = std::ranges::count(outputs, TableFormat::text, &ReportOutput::format) > 0;
  std::optional<Error> failure;
  const Explanation explanation =
      input ? explain_recording(*input, judged, has_text, supervisor) : explain_live(live, judged, supervisor, failure);
  if (input) print_notes(naming_notes(explanation));
  write_whole_outputs(outputs, [&](const ReportOutput& output) {
    if (!output.format) return why_page(explanation);
    if (output.format == TableFormat::json) return why_json(explanation);
    if (output.format == TableFormat::csv) return why_csv(explanation);
    return why_text(explanation, top, terminal_style(output.file->fd()));
  });
  if (failure) throw Error(*failure);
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
  FlagGroup inside = function_flags();
  inside.title = "Inside calls (a TARGET is as for `waitscope functions`)";
  inside.flags.insert(
      inside.flags.begin(),
      {0, "in", "TARGET", "judge only the time in this function's calls, where a timer is a delay too"});
  return {
      .name = "why",
      .summary = "what held threads up, whatever it was, and who is behind it",
      .groups = {scope_flags(false), inside, run, recording_input_flags(true), output},
      .examples = {{"sudo waitscope why -p 800", "What holds process 800 up?"},
                   {"sudo waitscope why -p 800 --in shop::place", "What makes its slow calls slow?"},
                   {"sudo waitscope why --by cgroup -d 10 -o why.html", "Every service's stalls, as a page to send on"},
                   {"sudo waitscope why --run-as $USER -- make -j8", "A command's critical path"},
                   {"waitscope why -r incident.wscope --from 2s --to 3s", "One second of a recording"}},
      .run = run_why};
}

}  // namespace waitscope
