
#include <algorithm>

#include "analysis/stack_profiler.hpp"
#include "base/nearest.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/flags/scope_flags.hpp"
#include "cli/flags/unwind_flag.hpp"
#include "cli/outputs/stack_outputs.hpp"
#include "cli/run/diagnostics.hpp"
#include "cli/run/live_run.hpp"
#include "cli/run/recording_input.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {
namespace {

StackFilter read_stack_filter(const Arguments& arguments) {
  StackFilter filter;
  if (const auto slower = duration_value(arguments, "slower")) {
    filter.slower_ns = static_cast<std::uint64_t>(slower->count());
  }
  filter.is_default = !arguments.has("state");
  if (!filter.is_default) filter.states = {};
  const std::vector<std::string> choices{"running", "waiting", "blocked", "asleep"};
  for (const std::string& name : list_items(arguments, "state")) {
    if (std::ranges::find(choices, name) == choices.end()) {
      throw UsageError("--state: '" + name + "' is not a state",
                       suggest(name, choices, "choose from " + join_alternatives(choices)));
    }
    filter.states.at(static_cast<std::size_t>(std::ranges::find(state_names, name) - state_names.begin())) = true;
  }
  if (filter.slower_ns > 0 && !filter.has_spans()) {
    throw UsageError("--slower has no effect on --state running", "running code is sampled, so leave it out");
  }
  return filter;
}

/// The probes are gone when it returns. They add up the time off the CPU, and send samples as events.
StackProfile trace_stacks(LiveOptions options, const StackFilter& filter, Supervisor& supervisor) {
  if (filter.has_spans()) options.capture.stacks = filter;
  options.capture.reasons = filter.has_samples();
  StackProfiler sampler({.states = {true}});
  Timeline timeline;
  timeline.add_observer(sampler);
  LiveRun live(options, supervisor);
  Capture& capture = live.capture();
  if (filter.has_samples() && !capture.header().facts.samples) {
    throw Error("cannot sample running code on this machine",
                "waitscope doctor tells why; leave running out of --state");
  }
  announce_tracing(filter.has_samples() ? "stacks" : "time off the CPU", options);
  live.run(filter.has_samples() ? &timeline : nullptr);
  print_notes(capture.stack_warnings());
  print_outside_children(capture.outside_children());
  StackProfile profile = filter.has_spans() ? capture.take_stack_profile() : sampler.take_profile();
  if (filter.has_spans()) {
    for (const StackRow& row : sampler.profile().rows)
      profile.add(*row.thread, row.state, row.stack.get(), row.ns, row.count);
  } else {
    profile.lost = capture.lost();
  }
  const Hindsight hindsight = capture.name_late();
  profile.rows.rename(hindsight.late_frame);
  profile.live_naming_notes = profile.naming_notes(hindsight);
  return profile;
}

void run_stacks(const Arguments& arguments, Supervisor& supervisor) {
  const StackFilter filter = read_stack_filter(arguments);
  const auto input = read_optional_input(arguments);
  if (!input) {
    LiveOptions options = read_live_options(arguments);
    options.capture.unwind = read_unwind(arguments);
    const StackOutputs outputs(arguments);
    return outputs.write(trace_stacks(std::move(options), filter, supervisor));
  }
  if (arguments.has("unwind")) {
    throw UsageError("--unwind is for a live run",
                     "a recording's stacks are already walked: give it to record --stacks");
  }
  const StackOutputs outputs(arguments);
  StackProfiler profiler(filter);
  Timeline timeline(input->scope);
  timeline.add_observer(profiler);
  const RecordingNeeds needs{.switches = filter.has_spans(),
                             .stacks = filter.has_spans(),
                             .samples = filter.has_samples(),
                             .takes_profile = filter.slower_ns == 0,
                             .late_reasons = false};
  play_recording(*input, needs, timeline, supervisor, Progress::shown);
  const Facts& facts = timeline.header().facts;
  if (facts.has_only_profile() && !filter.is_default && profiler.profile().rows.empty()) {
    throw Error(terminal_safe(input->path) + " is a profile that tells nothing of that state",
                "leave out --state; for time off the CPU, trace with waitscope stacks or perf sched record -g");
  }
  print_outside_children(timeline.outside_children());
  outputs.write(profiler.profile());
}

}  // namespace

Command stacks_command() {
  const FlagGroup stacks{"Stacks",
                         {{0, "state", "LIST",
                           "waiting, blocked or asleep (default those three), or running for samples of code on a CPU"},
                          {0, "slower", "TIME", "count only waits and sleeps that are longer than TIME"},
                          unwind_flag()}};
  return {.name = "stacks",
          .summary = "where in the code threads spent their time off the CPU",
          .groups =
              {scope_flags(false), run_flags(), recording_input_flags(true), stacks, {"Output", stack_output_flags()}},
          .examples = {{"sudo waitscope stacks -p 800 -d 10 --state blocked", "Where is process 800 blocked?"},
                       {"sudo waitscope stacks -o flame.html -- ./server --selftest", "A flame graph of a command"},
                       {"sudo waitscope stacks -p 800 -d 10 --state running", "Which code does it run?"},
                       {"waitscope stacks -r incident.wscope --from 2s --to 3s -o incident.pb.gz",
                        "One second of a recording, for pprof"}},
          .run = run_stacks};
}

}  // namespace waitscope
