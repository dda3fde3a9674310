#include "formats/text/text_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/lines/line_reader.hpp"
#include "formats/readers.hpp"
#include "formats/text/event_reader.hpp"
#include "formats/text/look_ahead.hpp"
#include "formats/text/scanner.hpp"

namespace waitscope::text {
namespace {

constexpr std::string_view tracer_key = "# tracer: ";
/// The frames of a stack, and what trace-cmd says before and after the events.
constexpr auto aside_starts = std::to_array<std::string_view>(
    {"=> ", "version = ", "Average wakeup latency: ", "Maximum Latency: ", "Minimum Latency: ", "RT task timings:"});

/// Each of a switch's two names may hold a newline.
constexpr std::size_t most_breaks_in_names = 2;

bool is_aside(std::string_view line) {
  return (line.starts_with("CPU ") && line.ends_with(" is empty")) ||
         std::ranges::any_of(aside_starts, [&](std::string_view start) { return line.starts_with(start); });
}

/// Whether an event may hold text of a program's choosing, as a marker or a path.
bool is_free_text(std::string_view body) {
  return body.starts_with("sched_") ? body.starts_with("sched_process_") : !body.starts_with("sys_");
}

/// Tells more of such text from a mark, and from what damage has left of an event that figures rest on.
bool may_continue_text(std::string_view line) {
  constexpr auto event_parts = std::to_array<std::string_view>({" sched_", " sys_e", "prio=", "_cpu=", " ==> ", "NR "});
  const auto is_held = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
  return !line.starts_with('#') && !is_aside(trim(line)) && !parse_drop_line(line) &&
         std::ranges::none_of(event_parts, is_held) &&
         std::ranges::none_of(line, [](unsigned char byte) { return byte < ' ' && byte != '\t'; });
}

/// Follows a file through its header, its marks and its unreadable lines. EventReader takes the events.
class TextReader {
 public:
  TextReader(Input& input, EventSink& sink, LookAhead ahead, const TextSurroundings& around)
      : input_(input), sink_(sink), lines_(input), ahead_(std::move(ahead)), around_(around) {}

  std::vector<std::string> read() {
    preamble_.header.facts = ahead_.facts.value_or(preamble_.header.facts);
    preamble_.header.facts.pids |= !around_.processes.empty();
    preamble_.has_facts = ahead_.facts.has_value();
    preamble_.has_markers = ahead_.has_markers;
    EventLine event;
    while (lines_.next()) {
      // A hole in the file joins the start of one line to the end of another.
      if (lines_.line().find('\0') != std::string_view::npos || !lines_.stray_mark().empty()) {
        reject();
      } else if (lines_.line().front() == '#' && read_mark(lines_.line())) {
        lines_.skip();
      } else if (parse_event_line(lines_.line(), event)) {
        read_event(event);
      } else if (read_mark(trim(lines_.line())) || lines_.line().front() == '#' ||
                 starts_broken_name(lines_.line(), lines_.upcoming())) {
        lines_.skip();
      } else {
        reject();
      }
    }
    return finish();
  }

 private:
  void read_event(const EventLine& event) {
    if (!event.is_time && !started().has_events() && !lines_.may_be_cut()) {
      throw Error(fmt::format("the clock of {} does not tell the time: line {} has a count in place of seconds",
                              input_.name(), lines_.number()),
                  "record again with the local or mono clock in trace_clock, not counter, uptime or x86-tsc");
    }
    if (!events_) started();
    for (auto& holes = ahead_.holes; !holes.empty() && holes.back().after_line < lines_.number(); holes.pop_back())
      importer_->note_blind(holes.back().cpu);
    if (!event.is_time) return reject();
    if (is_too_late(event.time_ns)) return importer_->note_untimely();
    if (!(is_free_text(event.body) ? read_free_text(event) : read_fields(event))) reject();
  }

  /// One time that is too high would put all those after it out of order, so they decide.
  bool is_too_late(std::uint64_t time_ns) {
    if (time_ns <= plausible_ns_ + import::max_step_back_ns) [[likely]] {
      plausible_ns_ = std::max(plausible_ns_, time_ns);
      return false;
    }
    const std::uint64_t later_ns = median_time_ns(lines_.upcoming()).value_or(time_ns);
    plausible_ns_ = importer_->accepts(later_ns) ? later_ns : time_ns;
    return time_ns > plausible_ns_ + import::max_step_back_ns;
  }

  // The kernel prints a newline in a marker, a path or a name as it is, so an event may take several lines.

  bool read_free_text(const EventLine& event) {
    const std::string_view upcoming = lines_.upcoming();
    EventLine next;
    if (parse_event_line(first_raw_line(upcoming), next) || upcoming.empty()) [[likely]] {
      return events_->read(event, lines_.may_be_cut());
    }
    joined_ = event.whole;
    std::size_t count = 0;
    for (LineReader more(upcoming); is_continued(more) && may_continue_text(more.line()); ++count) {
      if (starts_broken_name(more.line(), more.upcoming())) break;
      joined_.append("\n").append(more.line());
    }
    return read_joined(count);
  }

  bool read_fields(const EventLine& event) {
    if (events_->read(event, lines_.may_be_cut())) [[likely]] {
      return true;
    }
    joined_ = event.whole;
    LineReader more(lines_.upcoming());
    for (std::size_t count = 1; count <= most_breaks_in_names && is_continued(more); ++count) {
      joined_.append("\n").append(more.line());
      if (read_joined(count)) return true;
    }
    return false;
  }

  /// Moves to the next line, and returns whether it is a whole one that starts no event.
  static bool is_continued(LineReader& more) {
    EventLine event;
    return more.next() && !more.may_be_cut() && !parse_event_line(more.line(), event);
  }

  bool read_joined(std::size_t added_lines) {
    EventLine event;
    if (!parse_event_line(joined_, event) || !events_->read(event, false)) return false;
    for (; added_lines > 0; --added_lines) lines_.next();
    return true;
  }

  void reject() {
    lines_.reject();
    if (importer_) pass_on_damage();
  }

  void pass_on_damage() {
    for (const LossReason reason : {LossReason::bad_record, LossReason::truncated}) {
      const std::uint64_t added = lines_.losses()[reason] - std::exchange(passed_on_[reason], lines_.losses()[reason]);
      if (added > 0) importer_->note_damage(reason, added);
    }
  }

  /// The header ends at the first line that the importer needs.
  import::Importer& started() {
    if (importer_) return *importer_;
    preamble_.name = input_.name();
    preamble_.header.cpus = plain_cpus(cpu_count_);
    importer_.emplace(sink_, preamble_);
    for (const auto& [tid, pid] : around_.processes) importer_->note_process({tid}, pid);
    events_.emplace(*importer_, ahead_.abi, ahead_.has_instances);
    // The oldest events were overwritten, and each CPU's to another point.
    for (std::uint32_t cpu = 0; has_overrun() && cpu < cpu_count_; ++cpu) importer_->note_blind(cpu);
    pass_on_damage();
    return *importer_;
  }

  bool has_overrun() const { return preamble_.lost[LossReason::ring_full] > 0; }

  /// Takes any line that is understood, but is no event.
  bool read_mark(std::string_view line) {
    if (const auto drop = parse_drop_line(line)) {
      started().note_dropped(drop->cpu, drop->count.value_or(0));
      return true;
    }
    Scanner scan(line);
    std::uint32_t cpu = 0;
    if (scan.take("##### CPU ") && scan.decimal(cpu)) {
      // The CPU may have taken any waiting thread meanwhile. The header has counted the events, if it tells of any.
      started().note_damage(LossReason::ring_full, has_overrun() ? 0 : 1, cpu);
      return true;
    }
    if (line.starts_with("# lost ")) return read_stated_loss(line);
    return read_header(line) || is_aside(line);
  }

  bool read_stated_loss(std::string_view line) {
    Scanner scan(line);
    std::uint64_t count = 0;
    if (!scan.take("# lost ") || !scan.last_decimal(count) || !scan.take_last(": ")) return false;
    const std::optional<LossReason> stated = loss_named(scan.rest());
    if (!stated) return false;
    // Bridges already mark where switches were missed.
    if (stated == LossReason::missed_switch && started().has_events()) {
      importer_->note_loss(*stated, count);
    } else {
      started().note_damage(*stated, count);
    }
    return true;
  }

  bool read_header(std::string_view line) {
    Scanner scan(line);
    if (scan.take("cpus=")) return read_cpu_count(scan);
    if (scan.take(tracer_key)) {
      tracer_ = scan.rest().substr(0, 32);
      if (tracer_ == "function_graph") throw other_tracer_error();
      return true;
    }
    if (scan.take("# waitscope ")) {
      preamble_.is_ours = true;
    } else if (scan.take("# entries-in-buffer/entries-written: ")) {
      std::uint64_t kept = 0;
      std::uint64_t written = 0;
      if (scan.decimal(kept) && scan.take("/") && scan.decimal(written) && written > kept && !importer_) {
        preamble_.lost[LossReason::ring_full] = written - kept;
      }
    } else {
      return false;
    }
    scan.take_while([](char byte) { return byte != '#'; });
    return !scan.take("#P:") || read_cpu_count(scan);
  }

  bool read_cpu_count(Scanner scan) {
    std::uint64_t count = 0;
    if (!scan.decimal(count)) return false;
    if (count > max_cpus) {
      throw Error(fmt::format("{} has {} CPUs, past the limit of {}", input_.name(), count, max_cpus),
                  "check that the file is not damaged");
    }
    cpu_count_ = static_cast<std::uint32_t>(count);
    return true;
  }

  Error other_tracer_error() const {
    return {
        fmt::format("{} is the output of the {} tracer, not a list of events", input_.name(), terminal_safe(tracer_)),
        "write nop to current_tracer, enable the sched events and record again"};
  }

  std::vector<std::string> finish() {
    std::vector<std::string> notes = lines_.notes();
    if ((around_.is_cut || !input_.fault().empty()) && lines_.losses()[LossReason::truncated] == 0) {
      started().note_damage(LossReason::truncated);
    }
    if (!started().has_events()) {
      if (!tracer_.empty() && tracer_ != "nop") throw other_tracer_error();
      if (!notes.empty()) throw Error(notes.front(), "it has no event that can be read: copy it again");
    }
    for (std::string& note : importer_->finish()) notes.push_back(std::move(note));
    return notes;
  }

  Input& input_;
  EventSink& sink_;
  LineReader lines_;
  LookAhead ahead_;
  const TextSurroundings& around_;
  import::Preamble preamble_;
  std::string tracer_;
  std::uint32_t cpu_count_ = 0;
  std::optional<import::Importer> importer_;
  std::optional<EventReader> events_;
  Losses passed_on_;
  std::uint64_t plausible_ns_ = 0;  // the text is known to reach this time
  std::string joined_;
};

bool is_ftrace_line(std::string_view line) {
  if (line.starts_with(tracer_key) || (line.starts_with("cpus=") && line.size() <= 9 && is_digit(line.back()))) {
    return true;
  }
  // Other logs may quote such a line.
  EventLine event;
  return parse_event_line(line, event) && event.comm.size() <= 16 && event.comm.find('"') == std::string_view::npos &&
         (event.is_time || event.body.starts_with("sched_") || event.body.starts_with("sys_"));
}

bool recognises(std::string_view start) { return any_line(start, is_ftrace_line); }

std::vector<std::string> read(Input& input, EventSink& sink, const ReadOptions& options) {
  return read_text(input, sink, options, {});
}

}  // namespace

std::vector<std::string> read_text(Input& input, EventSink& sink, const ReadOptions& options,
                                   const TextSurroundings& around) {
  LookAhead ahead = look_ahead(input);
  ahead.abi = options.abi.value_or(ahead.abi);
  return TextReader(input, sink, std::move(ahead), around).read();
}

}  // namespace waitscope::text

const waitscope::ReadableFormat waitscope::text_reader{"text", "ftrace text", text::recognises, text::read};
