#include <fmt/core.h>

#include <unordered_map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/import/backlog.hpp"
#include "formats/import/kernel_terms.hpp"
#include "formats/lines/line_reader.hpp"
#include "formats/perf/call_chains.hpp"
#include "formats/perf/script_line.hpp"
#include "formats/text/event_reader.hpp"
#include "formats/text/scanner.hpp"
#include "formats/text/sched_details.hpp"

namespace waitscope::perf {
namespace {

/// Goes before a line's name and its event.
struct HeldLine {
  std::int32_t pid = unknown_pid;
  std::int32_t tid = 0;
  std::uint64_t period = 0;  // of a sample of the profile; 0 for a tracepoint
  std::size_t comm_bytes = 0;
};

/// Takes in all of the text, since a call chain follows its event and any line may show a new fact.
class ScriptReader {
 public:
  explicit ScriptReader(Input& input) : input_(input), lines_(input), backlog_(input.name()) {}

  std::vector<std::string> read(EventSink& sink, const ReadOptions& options) {
    while (lines_.next()) add_line(lines_.line());
    end_event();
    if (!input_.fault().empty() && lines_.losses()[LossReason::truncated] == 0)
      backlog_.note_missing(LossReason::truncated, 1);
    header_.cpus = backlog_.cpus();
    header_.facts.pids = !processes_.empty() && !has_own_pids_;
    import::Importer importer(sink,
                              {.name = input_.name(), .header = header_, .has_facts = true, .is_told_ahead = true});
    if (has_own_pids_) processes_.clear();
    for (const auto& [tid, pid] : processes_) importer.note_process({tid}, pid);
    const Abi abi = options.abi.value_or(import::abi_of_machine(header_.machine.arch).value_or(Abi::unknown));
    text::EventReader events(importer, abi, false);
    std::vector<std::string> notes = lines_.notes();
    std::ranges::move(
        backlog_.play(importer, options,
                      [&](import::Origin& at, std::string_view record) { return play(importer, events, at, record); }),
        std::back_inserter(notes));
    if (other_samples_ > 0) {
      notes.push_back(fmt::format("{}: left out {} of other events than {}, since a profile is of one", input_.name(),
                                  counted(other_samples_, "sample"), terminal_safe(profiled_)));
    }
    return notes;
  }

 private:
  void add_line(std::string_view line) {
    if (line.front() == '#' && !parse_script_line(line)) return add_comment(line);
    if (line == "PERF_RECORD_FINISHED_ROUND" || line == "PERF_RECORD_FINISHED_INIT") return;
    const bool is_whole = !lines_.may_be_cut() && line.find('\0') == std::string_view::npos;
    if (const auto parsed = line.front() != '\t' && is_whole ? parse_script_line(line) : std::nullopt)
      return begin_event(*parsed);
    if (auto frame = has_event_ ? parse_script_frame(line) : std::nullopt) {
      if (frame->in_kernel && frame->name.starts_with("__x64_sys_")) header_.machine.arch = "x86_64";
      if (frame->in_kernel && frame->name.starts_with("__arm64_sys_")) header_.machine.arch = "aarch64";
      if (frames_.size() <= max_stack_frames) frames_.push_back(std::move(*frame));
      return;
    }
    // With -F +srcline, a frame's place in the source follows it.
    if (!frames_.empty() && line.starts_with("  ") && trim(line).find(' ') == std::string_view::npos) return;
    reject(is_whole);
  }

  void reject(bool is_whole) {
    // A last line that has no ending may be whole all the same.
    if (const auto parsed = is_whole ? std::nullopt : parse_script_line(lines_.line());
        parsed && is_whole_switch(*parsed))
      return begin_event(*parsed);
    end_event();
    if (const auto reason = lines_.reject()) backlog_.note_missing(*reason, 1);
  }

  static bool is_whole_switch(const ScriptLine& line) {
    return line.event == "sched_switch" && text::shows_whole_switch(line.details);
  }

  /// Those of --header.
  void add_comment(std::string_view line) {
    text::Scanner scan(line.substr(0, 80));
    if (scan.take("# arch : ")) header_.machine.arch = scan.rest();
    if (scan.take("# hostname : ")) header_.machine.hostname = scan.rest();
    if (scan.take("# os release : ")) header_.machine.release = scan.rest();
    lines_.skip();
  }

  void begin_event(const ScriptLine& line) {
    end_event();
    has_event_ = true;
    is_kept_ = line.is_tracepoint ? add_tracepoint(line) : add_sample(line);
    if (!is_kept_) return;
    time_ns_ = line.time_ns.value_or(import::timeless_ns);
    cpu_ = line.cpu;
    if (line.pid > 0 && line.tid > 0 && processes_.size() < max_live_tasks) processes_.try_emplace(line.tid, line.pid);
    const HeldLine held{line.pid, line.tid,
                        line.is_tracepoint ? 0 : std::max<std::uint64_t>(line.period.value_or(1), 1), line.comm.size()};
    record_.assign(import::bytes_of(held)).append(line.comm).append(line.is_tracepoint ? line.body() : "");
  }

  bool add_tracepoint(const ScriptLine& line) {
    Facts& facts = header_.facts;
    is_switch_ = line.event == "sched_switch";
    if (!line.time_ns || (line.cpu == no_cpu && is_switch_)) {
      throw Error(
          fmt::format("line {} of {} has a tracepoint without its time or its CPU", lines_.number(), input_.name()),
          "run perf script without -F, or read the perf.data itself");
    }
    facts.switches |= is_switch_;
    facts.wakeups |= line.event == "sched_wakeup";
    facts.wakings |= line.event == "sched_waking";
    facts.calls |= line.event.starts_with("sys_enter");
    if (text::SwitchDetails change;
        is_switch_ && line.tid > 0 && text::parse_switch(trim(line.details), line.tid, change))
      has_own_pids_ |= change.prev.tid != line.tid;
    return true;
  }

  bool add_sample(const ScriptLine& line) {
    if (line.event.starts_with("PERF_RECORD_")) {
      text::Scanner scan(line.details);
      if (std::uint64_t count = 0; line.event == "PERF_RECORD_LOST" && scan.last_decimal(count))
        backlog_.note_dropped(line.cpu, count);
      return false;
    }
    if (profiled_.empty()) {
      profiled_ = line.event;
      // That of perf record --off-cpu counts nanoseconds too.
      if (line.event.starts_with("offcpu-time")) state_ = STATE_UNKNOWN;
      const bool is_clock =
          line.event.starts_with("cpu-clock") || line.event.starts_with("task-clock") || state_ != STATE_RUNNING;
      header_.facts.samples = true;
      header_.facts.counted_samples = !is_clock || !line.period || !line.time_ns;
    }
    if (line.event != profiled_) {
      ++other_samples_;
      return false;
    }
    if (auto frame = parse_script_frame(line.details)) frames_.push_back(std::move(*frame));
    return true;
  }

  void end_event() {
    if (std::exchange(is_kept_, false)) {
      header_.facts.stacks |= is_switch_ && !frames_.empty();
      const StackCut cut = finish_walk(frames_);
      backlog_.add(time_ns_, cpu_, backlog_.keep_stack(frames_, cut), record_);
    }
    frames_.clear();
    has_event_ = is_switch_ = false;
  }

  bool play(import::Importer& importer, text::EventReader& events, import::Origin& at, std::string_view record) const {
    const auto held = import::take_value<HeldLine>(record);
    const bool is_told = held.tid >= 0 && !has_own_pids_;
    at.tid = is_told ? held.tid : importer.running_on(at.cpu).value_or(0);
    at.tgid = is_told ? held.pid : unknown_pid;
    at.saved_comm = record.substr(0, is_told ? held.comm_bytes : 0);
    // Without switches, nothing else tells of a new name.
    if (!header_.facts.switches) importer.note_rename(at, {at.tid, at.saved_comm});
    const std::string_view body = record.substr(held.comm_bytes);
    if (held.period == 0)
      return events.read({.comm = at.saved_comm,
                          .tid = at.tid,
                          .pid = at.tgid,
                          .cpu = at.cpu,
                          .time_ns = at.time_ns,
                          .body = body,
                          .stack = at.stack},
                         false);
    importer.on_sample(at, header_.facts.counted_samples ? import::Sample{0, held.period, state_}
                                                         : import::Sample{held.period, 1, state_});
    return true;
  }

  Input& input_;
  LineReader lines_;
  import::Backlog backlog_;
  StreamHeader header_{.clock = "perf"};
  std::unordered_map<std::int32_t, std::int32_t> processes_;  // each tid's first
  bool has_own_pids_ = false;  // perf ran in a pid namespace, so its columns' ids are not those in the fields
  std::string profiled_;
  thread_state state_ = STATE_RUNNING;
  std::uint64_t other_samples_ = 0;

  // Of the event whose call chain may follow.
  bool has_event_ = false;
  bool is_kept_ = false;
  bool is_switch_ = false;
  std::uint64_t time_ns_ = 0;
  std::uint32_t cpu_ = no_cpu;
  std::string record_;
  std::vector<Frame> frames_;
};

/// Many logs have a word, a number and a word with a colon.
bool recognises_script(std::string_view start) {
  bool follows_event = false;
  return any_line(start, [&](std::string_view line) {
    if (follows_event && parse_script_frame(line)) return true;
    const std::optional<ScriptLine> parsed = parse_script_line(line);
    text::EventLine ftraces;
    follows_event = parsed && !text::parse_event_line(line, ftraces);
    return follows_event && parsed->time_ns &&
           (parsed->is_tracepoint ? parsed->cpu != no_cpu : parse_script_frame(parsed->details).has_value());
  });
}

std::vector<std::string> read_script(Input& input, EventSink& sink, const ReadOptions& options) {
  return ScriptReader(input).read(sink, options);
}

}  // namespace
}  // namespace waitscope::perf

const waitscope::ReadableFormat waitscope::perf_script_reader{"perf-script", "perf script's text",
                                                              perf::recognises_script, perf::read_script};
