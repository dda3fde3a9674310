#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "analysis/aggregator.hpp"
#include "analysis/findings.hpp"
#include "analysis/timeline_explainer.hpp"
#include "base/error.hpp"
#include "base/signals.hpp"
#include "cli/commands/commands.hpp"
#include "cli/flags/scope_flags.hpp"
#include "cli/flags/table_flags.hpp"
#include "cli/outputs/table_outputs.hpp"
#include "cli/run/live_run.hpp"
#include "cli/run/recording_input.hpp"
#include "timeline/timeline.hpp"
#include "views/top/regroup.hpp"
#include "views/top/top_terminal.hpp"

namespace waitscope {
namespace {

constexpr std::chrono::milliseconds resize_check_interval{100};
constexpr std::chrono::seconds latest_first_screen{1};
constexpr std::size_t rows_in_parting_summary = 5;

/// --by and --sort set up both tables, as far as they apply. What only calls have opens top on the calls.
TopSettings read_top_settings(const Arguments& arguments) {
  TopSettings settings{.diagnose = [](const Snapshot& snapshot) { return diagnose(snapshot); }};
  settings.calls.by = read_grouping(arguments, &call_table);
  const bool by_syscall = arguments.has("by") && settings.calls.by.has(GroupKey::syscall);
  if (!by_syscall) settings.waits.by = read_grouping(arguments, &wait_table);
  const auto sort = arguments.last("sort");
  const bool for_calls = by_syscall || arguments.has("syscall") || sort == "errors";
  if (for_calls) settings.first = &call_table;
  if (sort) settings.waits.sort = settings.calls.sort = parse_sort_key(*sort, settings.first);
  return settings;
}

std::vector<std::string> top_sort_choices() {
  std::vector<std::string> names{"errors"};
  for (const std::string_view name : sort_key_names(&wait_table)) names.emplace_back(name);
  return names;
}

/// Left alone, Ctrl-\ would kill us with the terminal still in our mode.
Fd watch_quit_signal() { return divert_signals({SIGQUIT}); }

void serve_terminal(EventLoop& loop, const Fd& quit_signal, TopTerminal& terminal, TopState& state) {
  const auto stop = [&] { loop.stop(); };
  loop.on_readable(quit_signal.get(), stop);
  loop.on_closed(STDIN_FILENO, stop);
  loop.on_readable(STDIN_FILENO, [&] {
    while (const auto key = terminal.next_key()) {
      if (!state.press(*key)) loop.stop();
    }
    terminal.draw(state);
  });
  loop.every(resize_check_interval, [&] {
    if (terminal.was_resized()) terminal.draw(state);
  });
  terminal.draw(state);
}

ExplainerOptions top_explainer_options() { return {.by = fine_grouping(&wait_table, {})}; }

void feed_waits(TopState& state, const Snapshot& waits, TimelineExplainer& explainer) {
  // The few lines of a verdict have no room for cgroups' paths, but containers must be told apart.
  Grouping by = grouping_for_explainer();
  if (waits.owners.entries().empty()) by.keys = {GroupKey::comm};
  const Explanation explanation = explainer.explain(regroup(waits, by, ""));
  state.feed(waits, &explanation);
}

/// Has the terminal until the run ends.
void show_top(LiveRun& live, Timeline& timeline, TimelineExplainer& explainer, TopState& state,
              std::chrono::nanoseconds interval) {
  const Fd quit_signal = watch_quit_signal();
  TopTerminal terminal;
  EventLoop& loop = live.loop();
  const auto show_interval = [&] {
    const Snapshots snapshots = live.capture().take_interval();
    feed_waits(state, snapshots.sched.value(), explainer);
    state.feed(snapshots.syscalls.value());
    terminal.draw(state);
  };
  serve_terminal(loop, quit_signal, terminal, state);
  loop.every(interval, show_interval);
  if (interval > 2 * latest_first_screen) loop.after(latest_first_screen, show_interval);
  live.run(&timeline);
}

/// The full screen leaves nothing behind, so the whole run is summed up for the scrollback.
void print_parting_summary(const Snapshots& totals, const TopState& state) {
  const std::optional<Snapshot>& fine = state.kind()->has_causes ? totals.sched : totals.syscalls;
  // After a hangup there is nobody to tell.
  if (!fine || isatty(STDOUT_FILENO) != 1) return;
  Snapshot summary = regroup(*fine, state.grouping(), state.filter());
  summary.final = true;
  TableOutputs outputs(
      {.view = {.sort = state.sort(), .top = rows_in_parting_summary, .histograms = false}, .destinations = {{"-"}}});
  outputs.begin(summary);
  outputs.finish(summary, false);
}

/// Only the kinds that the recording has.
Snapshots add_up_recording(const RecordingInput& input, const TopSettings& settings, Timeline& timeline,
                           Supervisor& supervisor) {
  Aggregator waits({.kind = &wait_table, .by = fine_grouping(&wait_table, settings.waits.by)});
  Aggregator calls({.kind = &call_table, .by = fine_grouping(&call_table, settings.calls.by)});
  timeline.add_observer(waits, true);
  timeline.add_observer(calls);
  play_recording(input, {.calls = settings.first->has_calls, .either = true}, timeline, supervisor, Progress::shown);
  const Facts& facts = timeline.header().facts;
  return {facts.switches ? std::optional(waits.total()) : std::nullopt,
          facts.calls ? std::optional(calls.total()) : std::nullopt};
}

void browse_recording(const RecordingInput& input, TopSettings settings, Supervisor& supervisor) {
  // Where the recording comes through stdin, the terminal takes its place afterwards.
  const bool is_piped = input.path == "-";
  const Fd terminal_fd(is_piped ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1);
  TopTerminal::require(is_piped ? terminal_fd.get() : STDIN_FILENO);
  Timeline timeline(input.scope);
  TimelineExplainer explainer(timeline, top_explainer_options(), TimelineExplainer::Streams::with_reasons);
  const Snapshots totals = add_up_recording(input, settings, timeline, supervisor);
  if (is_piped) dup2(terminal_fd.get(), STDIN_FILENO);
  if (!totals.sched) settings.first = &call_table;
  settings.is_recording = true;
  TopState state(settings);
  if (totals.sched)
    timeline.header().facts.reasons ? feed_waits(state, *totals.sched, explainer) : state.feed(*totals.sched);
  if (totals.syscalls) state.feed(*totals.syscalls);
  {
    supervisor.watch_signals();
    const Fd quit_signal = watch_quit_signal();
    TopTerminal terminal;
    EventLoop loop;
    loop.on_readable(supervisor.signal_fd(), [&] { loop.stop(); });
    serve_terminal(loop, quit_signal, terminal, state);
    loop.run();
  }
  print_parting_summary(totals, state);
}

void run_top(const Arguments& arguments, Supervisor& supervisor) {
  if (!arguments.command.empty()) {
    throw UsageError("top cannot share its terminal with a command",
                     "start it elsewhere and give -p or --cgroup, or use waitscope sched -- CMD");
  }
  const TopSettings settings = read_top_settings(arguments);
  if (const auto input = read_optional_input(arguments)) {
    if (arguments.has("interval")) {
      throw UsageError("--interval: top shows a recording as a whole", "pick a part with --from and --to");
    }
    return browse_recording(*input, settings, supervisor);
  }
  const auto interval = read_interval(arguments);
  if (!interval) throw UsageError("--interval: top needs one above zero", "give a time such as 500ms or 2s");
  LiveOptions options = read_live_options(arguments);
  options.capture.sched_by = fine_grouping(&wait_table, settings.waits.by);
  options.capture.syscalls_by = fine_grouping(&call_table, settings.calls.by);
  options.capture.reasons = options.can_spare_reasons = true;
  TopTerminal::require(STDIN_FILENO);

  Timeline timeline;
  TimelineExplainer explainer(timeline, top_explainer_options());
  LiveRun live(options, supervisor);
  TopState state(settings);
  show_top(live, timeline, explainer, state, *interval);
  print_parting_summary(live.capture().totals(), state);
}

}  // namespace

Command top_command() {
  return {.name = "top",
          .summary = "waits, stalls and syscalls, full screen",
          .groups = {scope_flags(true),
                     recording_input_flags(true),
                     {"Screen (press ? there for the keys)",
                      {{0, "by", "KEYS", "start with a row per process, thread, comm, cgroup, cpu, syscall or none",
                        key_choices(&call_table)},
                       {0, "sort", "KEY", "start in this order, as in sched and syscalls", top_sort_choices()},
                       {'i', "interval", "TIME", "refresh this often (default 1s)"},
                       {'d', "duration", "TIME", "stop after TIME, such as 500ms, 10 or 1h"}}}},
          .examples = {{"sudo waitscope top", "Who waits on this machine, and why?"},
                       {"sudo waitscope top -p 800 --by thread", "The threads of process 800"},
                       {"waitscope top -r incident.wscope", "Browse a recording"}},
          .run = run_top};
}

}  // namespace waitscope
