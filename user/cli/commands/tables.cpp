// `sched`, `syscalls` and `functions`, which differ only in their kind of table.
#include <algorithm>

#include "analysis/slow_call_explainer.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/listed_functions.hpp"
#include "cli/commands/recorded_tables.hpp"
#include "cli/flags/function_flags.hpp"
#include "cli/flags/scope_flags.hpp"
#include "cli/outputs/table_outputs.hpp"
#include "cli/run/live_run.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {
namespace {

Snapshot snapshot_of(const TableKind* kind, Snapshots snapshots) {
  if (kind->has_functions) return std::move(snapshots.functions).value();
  return std::move(kind->has_causes ? snapshots.sched : snapshots.syscalls).value();
}

std::vector<FlagGroup> flags_of_tables(const TableKind* kind) {
  return {scope_flags(kind->has_calls), run_flags(), recording_input_flags(true), table_flags(kind)};
}

void choose_table_probes(const TableKind* kind, const TableOptions& tables, CaptureOptions& capture) {
  if (kind->has_functions) {
    capture.functions = tables.functions;
    capture.functions.by = tables.by;
    // With 0, the probes would send every call, without a limit on their rate.
    if (tables.slower_ns) capture.functions.told_from_ns = std::max<std::uint64_t>(*tables.slower_ns, 1);
    capture.reasons = true;
    return;
  }
  (kind->has_causes ? capture.sched_by : capture.syscalls_by) = tables.by;
  capture.slower_ns = tables.slower_ns;
}

void run_tables(const TableKind* kind, const Arguments& arguments, Supervisor& supervisor) {
  const TableOptions tables = read_table_options(arguments, kind);
  if (arguments.has("list")) return run_function_list(arguments, tables);
  if (const auto input = read_optional_input(arguments)) return run_recorded_tables(kind, tables, *input, supervisor);
  LiveOptions options = read_live_options(arguments);
  choose_table_probes(kind, tables, options.capture);

  TableOutputs outputs(tables);
  // The chain behind a function's slow call is made of events. They must outlive the run that sends them.
  Timeline timeline;
  std::optional<SlowCallExplainer> explainer;
  LiveRun live(options, supervisor);
  EventLoop& loop = live.loop();
  outputs.begin(
      {.kind = kind, .by = tables.by, .scope = live.capture().header().scope, .facts = live.capture().header().facts});
  for (const int fd : outputs.stream_fds()) loop.on_closed(fd, [&] { loop.stop(); });
  if (tables.interval) {
    loop.every(*tables.interval, [&] {
      outputs.interval(snapshot_of(kind, live.capture().take_interval()));
      if (outputs.has_failed()) loop.stop();
    });
  }

  const auto on_slow = [&](const SlowSpan& span) {
    outputs.slow_span(span);
    if (outputs.has_failed()) loop.stop();
  };
  if (kind->has_functions && tables.slower_ns) {
    timeline.add_observer(explainer.emplace(*tables.slower_ns, on_slow), true);
    live.on_tick([&](std::uint64_t time_ns) { explainer->advance_to(time_ns); });
  }

  announce_tracing(kind->traced, options);
  const Snapshots last = live.run(explainer ? &timeline : nullptr, on_slow);
  if (tables.interval) outputs.last_interval(snapshot_of(kind, last), live.command_running());
  Snapshot totals = snapshot_of(kind, live.capture().totals());
  totals.final = true;
  outputs.finish(totals, live.command_running());
  live.throw_if_failed();
}

}  // namespace

Command sched_command() {
  return {.name = "sched",
          .summary = "how long threads waited for a CPU, and who or what made them wait",
          .groups = flags_of_tables(&wait_table),
          .examples = {{"sudo waitscope sched -p 800 -d 10", "Why does process 800 wait?"},
                       {"sudo waitscope sched --by cgroup --slower 20ms", "Which services wait, and each long wait"},
                       {"sudo waitscope sched --run-as $USER -- make -j8", "Where a command's time goes"},
                       {"waitscope sched -r incident.wscope --from 2s --to 3s", "One second of a recording"}},
          .run = [](const Arguments& arguments, Supervisor& supervisor) {
            run_tables(&wait_table, arguments, supervisor);
          }};
}

Command syscalls_command() {
  return {.name = "syscalls",
          .summary = "counts, errors and latency of each syscall, and where its time went",
          .groups = flags_of_tables(&call_table),
          .examples = {{"sudo waitscope syscalls -p 800 --slower 10ms", "Which calls of process 800 are slow?"},
                       {"sudo waitscope syscalls --syscall fsync,fdatasync --by process", "Who waits for the disk?"},
                       {"sudo waitscope syscalls -o calls.json -- git status", "A command's calls, as JSON"},
                       {"waitscope syscalls -r incident.wscope --slower 10ms", "The slow calls in a recording"}},
          .run = [](const Arguments& arguments, Supervisor& supervisor) {
            run_tables(&call_table, arguments, supervisor);
          }};
}

Command functions_command() {
  std::vector<FlagGroup> groups = flags_of_tables(&function_table);
  FlagGroup functions = function_flags();
  functions.title = "Functions (a TARGET is NAME, 'PATTERN*', PATH:NAME, kernel:NAME or usdt:PROVIDER:NAME[..END])";
  functions.flags.push_back({0, "list", "", "show what the targets match, with signatures, and probe nothing"});
  groups.insert(groups.begin(), functions);
  return {
      .name = "functions",
      .summary = "latency of any function, with its arguments and fields, and where its time went",
      .targets = "TARGET...",
      .groups = groups,
      .examples =
          {{"sudo waitscope functions -p 800 shop::place --field 'order->user->tier'", "Whose orders are slow?"},
           {"sudo waitscope functions -p 800 shop::place --slower 10ms --field 'order->id'",
            "Each slow call, and who held it up"},
           {"sudo waitscope functions -p 800 --list 'shop::*'", "What is there to probe?"},
           {"sudo waitscope functions kernel:tcp_sendmsg --field size", "A function of the kernel, by its argument"},
           {"waitscope functions -r shop.wscope --where 'order->id == 100'", "One order's calls in a recording"}},
      .run = [](const Arguments& arguments, Supervisor& supervisor) {
        run_tables(&function_table, arguments, supervisor);
      }};
}

}  // namespace waitscope
