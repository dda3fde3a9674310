#include "cli/run/recording_input.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>

#include "base/units.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/flags/scope_flags.hpp"
#include "cli/run/diagnostics.hpp"
#include "cli/run/status_line.hpp"
#include "formats/import/kernel_terms.hpp"
#include "formats/strace/thread_files.hpp"
#include "symbols/recorded_code.hpp"
#include "timeline/owner_join.hpp"

namespace waitscope {
namespace {

constexpr std::chrono::milliseconds reading_progress_interval{200};

std::optional<std::uint64_t> offset_value(const Arguments& arguments, std::string_view name) {
  const auto time = duration_value(arguments, name);
  return time ? std::optional(static_cast<std::uint64_t>(time->count())) : std::nullopt;
}

std::optional<Abi> arch_value(const Arguments& arguments) {
  const auto typed = arguments.last("arch");
  if (!typed) return std::nullopt;
  const std::optional<Abi> abi = import::abi_of_machine(*typed);
  if (!abi || *abi == Abi::arm) {
    throw UsageError("--arch: there is no table of syscalls for '" + *typed + "'",
                     "choose x86_64, arm64 or i386; without the flag, calls go by number");
  }
  return abi;
}

void refuse_live_flags(const Arguments& arguments) {
  if (!arguments.command.empty()) throw UsageError("--read cannot go with a command", "leave out one or the other");
  if (arguments.has("duration")) {
    throw UsageError("--duration is for a live run", "for a part of a recording, use --from and --to");
  }
  for (const std::string name : {"all", "run-as"}) {
    if (arguments.has(name)) throw UsageError("--" + name + " is for a live run of a command", "leave it out");
  }
}

bool is_regular_input(const std::string& path) {
  struct stat status{};
  return (path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) == 0 && S_ISREG(status.st_mode);
}

}  // namespace

FlagGroup recording_input_flags(bool with_read) {
  FlagGroup group{
      "Recording",
      {{0, "from", "TIME", "skip what is less than TIME after the recording's start"},
       {0, "to", "TIME", "stop at TIME after its start"},
       {0, "arch", "NAME", "name its syscall numbers as on x86_64, arm64 or i386", {"x86_64", "arm64", "i386"}}}};
  if (with_read) {
    group.flags.insert(group.flags.begin(),
                       {'r', "read", "FILE", "read a recording, or - for stdin, instead of tracing; needs no root"});
  }
  return group;
}

RecordingInput read_recording_input(const Arguments& arguments, const std::string& path) {
  refuse_live_flags(arguments);
  RecordingInput input{.path = path,
                       .scope = read_scope(arguments, ScopeSource::recording),
                       .from_ns = offset_value(arguments, "from"),
                       .to_ns = offset_value(arguments, "to"),
                       .abi = arch_value(arguments)};
  if (input.to_ns && *input.to_ns <= input.from_ns.value_or(0)) {
    throw UsageError(input.from_ns ? "--to must be later than --from" : "--to must be above zero",
                     "both count from the start of the recording, as in --from 2s --to 3.5s");
  }
  if (path.empty()) throw UsageError("the name of the recording is empty", "give a path, or - for stdin");
  if (path == "-" && isatty(STDIN_FILENO) != 0) {
    throw UsageError("a recording cannot be read from a terminal", "give its path, or redirect stdin");
  }
  for (const std::string& word : arguments.more_inputs) {
    if (strace::is_sibling_file(path, word)) input.more_paths.push_back(word);
  }
  refuse_to_replace(path, output_paths_or_stdout(arguments));
  for (const std::string& more : strace::thread_files(path, input.more_paths))
    refuse_to_replace(more, output_paths_or_stdout(arguments));
  return input;
}

std::optional<RecordingInput> read_optional_input(const Arguments& arguments) {
  if (const auto path = arguments.last("read")) return read_recording_input(arguments, *path);
  if (arguments.has("from") || arguments.has("to")) {
    throw UsageError("--from and --to take a part of a recording", "name one with -r, or limit a live run with -d");
  }
  if (arguments.has("arch")) throw UsageError("--arch is for a recording", "name one with -r, or leave it out");
  return std::nullopt;
}

ReadSummary play_without_notes(const RecordingInput& input, RecordingNeeds needs, EventSink& sink,
                               Supervisor& supervisor, Progress progress) {
  // A pipe can stall where no signal is looked for, so there they must keep their power to kill.
  if (is_regular_input(input.path)) supervisor.watch_signals();
  Supervisor::let_writes_fail();

  StatusLine status;
  auto next_show = std::chrono::steady_clock::now() + reading_progress_interval;
  const auto on_progress = [&](std::uint64_t bytes, std::optional<std::uint64_t> size) {
    supervisor.throw_if_interrupted();
    const auto now = std::chrono::steady_clock::now();
    if (progress == Progress::hidden || now < next_show) return;
    next_show = now + reading_progress_interval;
    status.show(size ? fmt::format("reading: {} of {}", format_percent(bytes, *size), format_bytes(*size))
                     : "reading: " + format_bytes(bytes));
  };
  const std::string name = input.path == "-" ? "stdin" : input.path;
  RecordingCheck check(sink, input.from_ns || input.to_ns ? "that part of " + name : name, input.scope, needs);
  OwnerJoin join(check);
  ReadOptions options{input.from_ns, input.to_ns, on_progress, input.abi, needs.late_reasons};
  const auto code_names = make_code_names(input.path);
  if (needs.frames) options.code_names = code_names.get();
  options.more_paths = input.more_paths;
  if (input.scope.needs_owners()) options.owners = &join.owners();
  ReadSummary summary =
      read_recording(input.path, options.owners != nullptr ? static_cast<EventSink&>(join) : check, options);
  supervisor.throw_if_interrupted();
  status.clear();
  if (needs.shows_calls())
    summary.notes.insert(summary.notes.end(), summary.call_notes.begin(), summary.call_notes.end());
  if (summary.function_note && (needs.shows_calls() || needs.functions) && !needs.judges_earlier_functions)
    summary.notes.push_back(*summary.function_note);
  for (const std::string& note : check.notes()) summary.notes.push_back(note);
  return summary;
}

void play_recording(const RecordingInput& input, RecordingNeeds needs, EventSink& sink, Supervisor& supervisor,
                    Progress progress) {
  print_notes(play_without_notes(input, needs, sink, supervisor, progress).notes);
}

}  // namespace waitscope
