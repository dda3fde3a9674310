#include <fmt/core.h>

#include <algorithm>

#include "base/nearest.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/flags/scope_flags.hpp"
#include "cli/outputs/trace_outputs.hpp"
#include "cli/run/diagnostics.hpp"
#include "cli/run/recording_input.hpp"
#include "cli/run/status_line.hpp"

namespace waitscope {
namespace {

std::string endings_that_take_slower() {
  std::vector<std::string> endings;
  for (const WritableFormat& format : writable_formats()) {
    if (format.takes_slower) endings.emplace_back(format.endings.front());
  }
  return join_alternatives(endings);
}

FlagGroup conversion_flags() {
  return {"Output",
          {{'o', "output", "FILE", "write to FILE (" + trace_endings() + "), or - for stdout; may be repeated"},
           trace_format_flag(),
           {0, "slower", "TIME", "in " + endings_that_take_slower() + ": leave out calls that took no longer"},
           redact_flag()}};
}

WriterOptions read_writer_options(const Arguments& arguments, const std::vector<TraceDestination>& destinations) {
  const auto slower = duration_value(arguments, "slower");
  if (!slower) return {};
  if (std::ranges::none_of(destinations, [](const TraceDestination& to) { return to.format->takes_slower; })) {
    throw UsageError("--slower has no effect on these formats", "it applies to " + endings_that_take_slower());
  }
  return {.slower_ns = static_cast<std::uint64_t>(slower->count())};
}

void run_convert(const Arguments& arguments, Supervisor& supervisor) {
  if (arguments.operands.empty() || !arguments.has("output")) {
    throw UsageError(arguments.operands.empty() ? "no recording to convert" : "no file to convert it to",
                     "name both, as in: waitscope convert incident.wscope -o incident.pftrace");
  }
  const RecordingInput input = read_recording_input(arguments, arguments.operands[0]);
  const std::vector<TraceDestination> destinations = read_trace_destinations(arguments);
  TraceOutputs outputs(destinations, {.narrower = input.scope,
                                      .redact = arguments.has("redact"),
                                      .writer = read_writer_options(arguments, destinations),
                                      .throws_once_all_fail = true});
  const bool to_stdout = std::ranges::count(destinations, "-", &TraceDestination::path) > 0;
  const bool holds_untimed =
      std::ranges::all_of(destinations, [](const TraceDestination& to) { return to.format->holds_untimed_calls; });
  const bool needs_stacks =
      std::ranges::any_of(destinations, [](const TraceDestination& to) { return to.format->needs_stacks; });
  const bool holds_reasons =
      std::ranges::any_of(destinations, [](const TraceDestination& to) { return to.format->holds_reasons; });
  play_recording(input,
                 {.durations = arguments.has("slower") || !holds_untimed,
                  .stacks = needs_stacks,
                  .takes_profile = true,
                  .late_reasons = holds_reasons},
                 outputs, supervisor, to_stdout ? Progress::hidden : Progress::shown);

  StatusLine status;
  if (!to_stdout) status.show("writing");
  const std::string files = outputs.commit([&] { supervisor.throw_if_interrupted(); });
  status.clear();
  const Timeline& timeline = outputs.timeline();
  if (!files.empty()) {
    print_to_stderr(fmt::format("converted {}, lost {}\n{}{}", counted(timeline.event_count(), "event"),
                                describe_losses(timeline.lost()), describe_bridges(timeline), files));
  }
  outputs.throw_if_failed();
}

}  // namespace

Command convert_command() {
  return {.name = "convert",
          .summary = "turn a recording, or a part of it, into files for other viewers",
          .operand = "FILE",
          .groups = {scope_flags(true, ScopeSource::recording), recording_input_flags(false), conversion_flags()},
          .examples = {{"waitscope convert incident.wscope -o incident.pftrace", "Open a recording in Perfetto"},
                       {"waitscope convert incident.wscope --from 2s --to 3s --redact -o vendor.wscope",
                        "One second of it, without names, to send on"}},
          .run = run_convert};
}

}  // namespace waitscope
