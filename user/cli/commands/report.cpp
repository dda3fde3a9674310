#include <algorithm>
#include <memory>

#include "analysis/compare.hpp"
#include "analysis/plots.hpp"
#include "analysis/reporter.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/flags/scope_flags.hpp"
#include "cli/flags/table_flags.hpp"
#include "cli/outputs/report_outputs.hpp"
#include "cli/outputs/whole_outputs.hpp"
#include "cli/run/diagnostics.hpp"
#include "cli/run/recording_input.hpp"
#include "timeline/timeline.hpp"
#include "views/html/html_report.hpp"
#include "views/report_view.hpp"

namespace waitscope {
namespace {

/// A shell's `<(...)` is a path like /dev/fd/62, whose last part would name nothing.
std::string short_name(const std::string& path) {
  if (path == "-") return "stdin";
  return path.starts_with("/dev/fd/") ? path : path.substr(path.rfind('/') + 1);
}

// How many of the worst waits and calls are kept: --top, within these.
constexpr std::size_t fewest_worst_kept = 25;
constexpr std::size_t most_worst_kept = 10'000;

/// Null unless an output is a page.
std::unique_ptr<PlotCollector> plots_for(const std::vector<ReportOutput>& outputs) {
  if (std::ranges::all_of(outputs, [](const ReportOutput& output) { return output.format.has_value(); })) return {};
  return make_plot_collector();
}

struct ReportJob {
  std::size_t top = 0;
  TimelineObserver* plots = nullptr;
  bool prints_notes = true;
};

RecordingReport read_report(const RecordingInput& input, const ReportJob& job, Supervisor& supervisor) {
  Timeline timeline(input.scope);
  Reporter reporter(timeline, std::clamp(job.top, fewest_worst_kept, most_worst_kept));
  if (job.plots != nullptr) timeline.add_observer(*job.plots);
  // A page can still plot a file that has only other tracepoints.
  const ReadSummary summary = play_without_notes(input, {.either = job.plots == nullptr, .blind_spot_note = false},
                                                 timeline, supervisor, Progress::shown);
  if (job.prints_notes) print_notes(summary.notes);

  RecordingReport report = reporter.report();
  report.name = short_name(input.path);
  report.format = summary.format;
  report.offset_ns = input.from_ns.value_or(0);
  for (std::string note : summary.notes) {
    // A report is sent on, and the folder is nobody else's business.
    if (input.path != "-" && note.starts_with(input.path)) note.replace(0, input.path.size(), report.name);
    report.notes.push_back(terminal_safe(note));
  }
  return report;
}

void write_comparison(const Arguments& arguments, const RecordingInput& input, Supervisor& supervisor) {
  const RecordingInput earlier = read_recording_input(arguments, arguments.all("baseline").back());
  if (earlier.path == "-" && input.path == "-") {
    throw UsageError("the recording and its baseline cannot both be stdin", "give the path of at least one");
  }
  const std::size_t top = read_top(arguments);
  const std::vector<ReportOutput> outputs = open_report_outputs(arguments);
  RecordingReport baseline = read_report(earlier, {}, supervisor);
  const auto plots = plots_for(outputs);
  RecordingReport recording = read_report(input, {.plots = plots.get()}, supervisor);
  if (baseline.name == recording.name) {
    baseline.name = earlier.path;
    recording.name = input.path;
  }
  const Comparison comparison = compare_reports(baseline, recording);
  write_whole_outputs(outputs, [&](const ReportOutput& output) {
    if (!output.format) return html_report(recording, plots->plots, &comparison);
    if (output.format == TableFormat::json) return comparison_json(comparison);
    if (output.format == TableFormat::csv) return comparison_csv(comparison);
    return comparison_text(comparison, {.top = top, .style = terminal_style(output.file->fd())});
  });
}

void write_report(const Arguments& arguments, const RecordingInput& input, Supervisor& supervisor) {
  ReportJob job{.top = read_top(arguments)};
  const std::vector<ReportOutput> outputs = open_report_outputs(arguments);
  const auto plots = plots_for(outputs);
  job.plots = plots.get();
  job.prints_notes = std::ranges::none_of(outputs, [](const ReportOutput& output) {
    return output.format == TableFormat::text && output.file->path() == "-";
  });
  const RecordingReport report = read_report(input, job, supervisor);
  write_whole_outputs(outputs, [&](const ReportOutput& output) {
    if (!output.format) return html_report(report, plots->plots);
    if (output.format == TableFormat::json) return report_json(report);
    if (output.format == TableFormat::csv) return report_csv(report);
    return report_text(report, {.top = job.top, .style = terminal_style(output.file->fd())});
  });
}

void run_report(const Arguments& arguments, Supervisor& supervisor) {
  if (arguments.operands.empty()) {
    throw UsageError("no recording to report on", "name one, as in: waitscope report incident.wscope");
  }
  const RecordingInput input = read_recording_input(arguments, arguments.operands[0]);
  (arguments.has("baseline") ? write_comparison : write_report)(arguments, input, supervisor);
}

}  // namespace

Command report_command() {
  const FlagGroup output{"Output",
                         {{0, "baseline", "FILE", "say what got better or worse since this recording, and why"},
                          {0, "top", "N", "show N lines of each list in text, or all"},
                          report_output_flag(),
                          report_format_flag()}};
  return {.name = "report",
          .summary = "explain a recording, or compare it with another",
          .operand = "FILE",
          .groups = {scope_flags(true, ScopeSource::recording), recording_input_flags(false), output},
          .examples = {{"waitscope report incident.wscope", "Findings, the worst waits and who caused them"},
                       {"waitscope report trace.dat -o incident.html", "One page with plots, to send on"},
                       {"waitscope report after.wscope --baseline before.wscope", "What a change did"}},
          .run = run_report};
}

}  // namespace waitscope
