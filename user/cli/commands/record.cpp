#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/nearest.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/flags/event_list.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/flags/function_flags.hpp"
#include "cli/flags/scope_flags.hpp"
#include "cli/flags/unwind_flag.hpp"
#include "cli/outputs/trace_outputs.hpp"
#include "cli/run/diagnostics.hpp"
#include "cli/run/live_run.hpp"
#include "cli/run/status_line.hpp"
#include "host/tracefs.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t min_buffer_bytes = std::uint64_t{4} << 10U;
constexpr std::uint64_t max_buffer_bytes = std::uint64_t{1} << 30U;
constexpr std::uint64_t min_max_size_bytes = std::uint64_t{64} << 10U;
constexpr std::chrono::milliseconds progress_interval{200};

FlagGroup recording_flags() {
  return {"Output",
          {{'e',
            "events",
            "LIST",
            "sched (the default), syscalls, function:NAME, or tracepoints, as 'block:*'",
            {"sched", "syscalls"}},
           {0, "stacks", "", "keep the call stack of each thread in scope as it leaves the CPU"},
           unwind_flag(),
           {0, "no-reasons", "", "leave out what `why` needs: each stall's reason and stack, and samples"},
           {'b', "buffer-size", "SIZE", "the ring per CPU, such as 16M; raise it if events are lost"},
           {'o', "output", "FILE",
            "write to FILE (" + trace_endings() +
                "), or - for stdout; may be repeated (default waitscope-YYYYMMDD-HHMMSS.wscope)"},
           trace_format_flag(),
           {0, "max-size", "SIZE", "stop once a file has reached SIZE, such as 500M"},
           redact_flag()}};
}

void read_events(const Arguments& arguments, CaptureOptions& options) {
  const EventList list = read_event_list(arguments);
  options.functions = read_function_options(arguments, list.functions);
  if (!list.functions.empty()) options.functions.told_from_ns = 0;
  EventSelection events = select_events(list.others);
  options.record_sched = events.sched || !arguments.has("events");
  options.record_syscalls = events.syscalls;
  options.reasons = options.record_sched && !arguments.has("no-reasons");
  options.tracepoints = std::move(events.tracepoints);
  if (arguments.has("syscall") && !options.record_syscalls) {
    throw UsageError("--syscall has no effect unless syscalls are recorded", "add -e sched,syscalls");
  }
}

void read_stack_flags(const Arguments& arguments, CaptureOptions& options) {
  options.record_stacks = arguments.has("stacks");
  options.unwind = read_unwind(arguments);
  if (arguments.has("unwind") && !options.record_stacks) {
    throw UsageError("--unwind has no effect unless stacks are recorded", "add --stacks");
  }
  if (options.record_stacks && !options.record_sched) {
    throw UsageError("--stacks needs scheduler events", "add sched to --events");
  }
}

std::uint64_t read_buffer_size(const Arguments& arguments) {
  const auto text = arguments.last("buffer-size");
  if (!text) return 0;
  const std::uint64_t bytes = parse_size(*text, "--buffer-size");
  if (bytes < min_buffer_bytes || bytes > max_buffer_bytes) {
    throw UsageError("--buffer-size: '" + *text + "' is out of range", "give from 4K to 1G; a bare number is bytes");
  }
  return bytes;
}

std::optional<std::uint64_t> read_max_size(const Arguments& arguments) {
  const auto text = arguments.last("max-size");
  if (!text) return std::nullopt;
  const std::uint64_t bytes = parse_size(*text, "--max-size");
  if (bytes < min_max_size_bytes) {
    throw UsageError("--max-size: '" + *text + "' is too small", "give 64K or more; a bare number is bytes");
  }
  return bytes;
}

std::string describe_recording(const Timeline& timeline, EventLoop::Clock::duration elapsed, const Losses& lost) {
  const double seconds = std::chrono::duration<double>(elapsed).count();
  const std::string time = seconds < 1 ? fmt::format("{:.0f} ms", seconds * 1000) : fmt::format("{:.1f} s", seconds);
  return fmt::format("{} in {}, lost {}", counted(timeline.event_count(), "event"), time, describe_losses(lost));
}

/// Keeps the files on disk up to date, and ends the run when they take no more.
void tend_outputs(LiveRun& live, TraceOutputs& outputs, StatusLine& status) {
  live.on_tick([&](std::uint64_t delivered_ns) {
    const auto news = outputs.tick(delivered_ns);
    if (!news.empty()) status.clear();
    print_notes(news);
    if (outputs.is_done()) live.loop().stop();
  });
}

struct Recorded {
  std::string summary;           // its first lines
  std::optional<Error> failure;  // of probing functions, which leaves the files whole
};

/// Traces until the end. The probes are gone when it returns.
Recorded capture_events(const LiveOptions& options, bool to_stdout, Supervisor& supervisor, TraceOutputs& outputs,
                        StatusLine& status) {
  LiveRun live(options, supervisor);
  const Timeline& timeline = outputs.timeline();
  tend_outputs(live, outputs, status);
  if (to_stdout) live.loop().on_closed(STDOUT_FILENO, [&] { live.loop().stop(); });
  const auto so_far = [&] { return describe_recording(timeline, live.loop().elapsed(), live.capture().lost()); };
  // CMD has the terminal to itself.
  if (options.capture.scope.command.empty()) {
    live.loop().every(progress_interval, [&] { status.show("recording: " + so_far() + "; Ctrl-C ends it"); });
  }
  live.run(&outputs);

  std::string text = "recorded " + so_far() + "\n" + describe_bridges(timeline);
  if (options.capture.functions.told_from_ns) {
    text += "  " + counted(timeline.function_call_count(), "call") + " of functions\n";
  }
  if (outputs.is_full()) text += "  stopped at --max-size\n";
  if (live.capture().lost()[LossReason::ring_full] > 0) {
    text += "  to lose less, raise --buffer-size or narrow the scope\n";
  }
  if (const std::uint64_t count = live.capture().outside_children()) text += "  " + outside_children_text(count) + "\n";
  for (const std::string& warning : live.capture().stack_warnings()) text += "  " + terminal_safe(warning) + "\n";
  return {text, live.capture().failure()};
}

void run_record(const Arguments& arguments, Supervisor& supervisor) {
  LiveOptions options = read_live_options(arguments);
  read_events(arguments, options.capture);
  options.can_spare_reasons = true;
  read_stack_flags(arguments, options.capture);
  options.capture.ring_bytes = read_buffer_size(arguments);
  options.capture.scope.may_be_part = !arguments.command.empty() && (options.duration || arguments.has("max-size"));
  const std::vector<TraceDestination> destinations = read_trace_destinations(arguments);
  // Each call of a function carries its own reasons into any file.
  options.capture.reasons &=
      options.capture.functions.told_from_ns ||
      std::ranges::any_of(destinations, [](const auto& each) { return each.format->holds_reasons; });
  for (const TraceDestination& destination : destinations) {
    if (destination.format->needs_scheduler_events && !options.capture.record_sched) {
      throw UsageError(fmt::format("the {} format needs scheduler events", destination.format->name),
                       "record them too: -e sched,syscalls");
    }
    if (destination.format->needs_stacks && !options.capture.record_stacks) {
      throw UsageError(fmt::format("the {} format needs stacks", destination.format->name), "add --stacks");
    }
  }

  TraceOutputs outputs(destinations, {.redact = arguments.has("redact"), .max_bytes = read_max_size(arguments)});
  StatusLine status;
  const bool to_stdout = std::ranges::count(destinations, "-", &TraceDestination::path) > 0;
  const auto [summary, failure] = capture_events(options, to_stdout, supervisor, outputs, status);
  status.show("writing the recording");
  const std::string files = outputs.commit();
  status.clear();
  if (!files.empty()) print_to_stderr(summary + files);
  outputs.throw_if_failed();
  if (failure) throw Error(*failure);
}

}  // namespace

Command record_command() {
  return {.name = "record",
          .summary = "save raw events, to read later or to open in a viewer",
          .groups = {scope_flags(true), run_flags(), recording_flags(), function_flags()},
          .examples = {{"sudo waitscope record -d 5", "Record five seconds of scheduling"},
                       {"sudo waitscope record -d 5 -o incident.wscope -o incident.pftrace",
                        "The same, with a file for Perfetto too"},
                       {"sudo waitscope record -e sched,syscalls -- ./server --selftest",
                        "The same while a command runs, with its calls"},
                       {"sudo waitscope record --stacks -p 800 -d 5",
                        "Five seconds of process 800, with where in its code it waited"},
                       {"sudo waitscope record -e 'sched,function:shop::place' --field 'order->id' -- ./shop",
                        "Each call of a function, with a field of its argument"}},
          .run = run_record};
}

}  // namespace waitscope
