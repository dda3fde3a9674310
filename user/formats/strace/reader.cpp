#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/lines/line_reader.hpp"
#include "formats/readers.hpp"
#include "formats/strace/joiner.hpp"
#include "formats/strace/player.hpp"
#include "formats/strace/thread_files.hpp"

namespace waitscope::strace {
namespace {

bool is_call_line(std::string_view line) {
  const ParsedLine parsed = parse_line(line);
  if (parsed.kind != LineKind::call) return false;
  const Ending ending = parse_ending(parsed.rest);
  if (ending.kind == EndKind::none || ending.kind == EndKind::damaged) return false;
  return find_call_name(parsed.name) || ending.duration_ns || parsed.prefix.has_fraction;
}

/// The heading of the table that -c prints.
bool is_summary_heading(std::string_view line) {
  return line.starts_with("% time ") && line.find("usecs/call") != std::string_view::npos;
}

/// The log of a hung process has one call, which strace's last message splits.
bool is_attach_message(std::string_view line) {
  return line.find("strace: Process ") != std::string_view::npos && line.find(" attached") != std::string_view::npos;
}

/// A count of lines, with the first as an example.
struct NotedLines {
  std::uint64_t count = 0;
  std::string first;

  void add(const LineReader& lines) {
    constexpr std::size_t shown_columns = 80;
    if (count++ > 0) return;
    const std::string text = terminal_safe(lines.line().substr(0, 4 * shown_columns));
    first = fmt::format("line {}: {}", lines.number(), cut_to_width(text, shown_columns));
  }
};

class LogReader {
 public:
  LogReader(Input& input, EventSink& sink)
      : name_(input.name()), lines_(input), joiner_(window_, tid_in_name(name_)), player_(sink, joiner_.layout()) {}

  std::vector<std::string> run() {
    while (lines_.next()) {
      add_line();
      while (window_.size() + Joiner::most_steps_per_line > StepWindow::capacity) play_oldest();
    }
    if (window_.past_last() == 0) {
      throw Error(name_ + " has strace's summary or messages, but none of the calls",
                  "run strace without -c, or with -C for both; -f -ttt -T tells the most");
    }
    has_ended_ = true;
    while (window_.size() > 0) play_oldest();
    is_cut_ |= joiner_.is_mid_line();
    player_.end(is_cut_);
    return notes();
  }

 private:
  void add_line() {
    const std::uint64_t steps_before = window_.past_last();
    const Verdict verdict = joiner_.add(lines_.line(), lines_.may_be_cut());
    if (window_.past_last() > steps_before && window_[steps_before].is_late) player_.foresee(window_[steps_before]);
    if (verdict == Verdict::read || window_.past_last() == 0) return;
    if (lines_.may_be_cut()) {
      is_cut_ = true;
      if (window_.past_last() > steps_before) window_[window_.past_last() - 1].kind = Step::Kind::mark;
    } else {
      (verdict == Verdict::foreign ? foreign_ : unreadable_).add(lines_);
    }
  }

  /// One time that is too high would push all later calls after it. The next two steps give it away.
  void mend_oldest_time() {
    const std::uint64_t first = window_.first();
    if (window_.size() < 3) return;
    const auto [earlier_ns, later_ns] = std::minmax(window_[first + 1].time_ns, window_[first + 2].time_ns);
    if (later_ns >= window_[first].time_ns || earlier_ns < last_ns_ || earlier_ns == 0) return;
    window_[first].time_ns = first == 0 ? earlier_ns : last_ns_;
    goes_backwards_ = true;
  }

  void play_oldest() {
    mend_oldest_time();
    if (window_.first() == 0) player_.begin(window_, has_ended_);
    const Step& step = window_[window_.first()];
    goes_backwards_ |= step.time_ns < std::exchange(last_ns_, step.time_ns);
    player_.play(step);
    window_.pop();
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> notes = lines_.notes();
    const auto note_if = [&](bool applies, const std::string& text) {
      if (applies) notes.push_back(name_ + " " + text);
    };
    const auto counted = [](const NotedLines& lines) {
      return fmt::format("{}; the first is {}", format_count(lines.count), lines.first);
    };
    const Layout& layout = joiner_.layout();
    const bool has_clock = layout.time_kind != TimeKind::none;
    note_if(unreadable_.count > 0, "has lines that cannot be read: " + counted(unreadable_));
    note_if(foreign_.count > 0, "has lines that are not strace's, which were skipped: " + counted(foreign_));
    note_if(is_cut_, "is truncated in its last line: it is still being written, or a copy was cut short");
    note_if(layout.has_durations && !has_clock, "has no timestamps, so its calls are laid end to end; use strace -ttt");
    note_if(has_clock && !layout.has_fractions, "has timestamps in whole seconds, so a call starts up to 1 s early");
    note_if(goes_backwards_, "has timestamps that go backwards; those calls are placed after the ones above them");
    note_if(player_.stretched_calls() > 0, "has calls that are shown longer than it says, to keep the order of time: " +
                                               format_count(player_.stretched_calls()));
    if (const Player::OpenCalls open = player_.open_calls(); open.count > 0) {
      const std::string thread = shown_pid(open.tid) ? fmt::format(" in thread {}", open.tid) : "";
      const std::string age = open.ns > 0 ? ", open for at least " + format_duration(open.ns) : "";
      notes.push_back(
          fmt::format("{} ends with calls that had not returned, and are not counted: {}; the oldest is {}{}{}", name_,
                      format_count(open.count), syscall_name(open.oldest), thread, age));
    }
    return notes;
  }

  std::string name_;
  LineReader lines_;
  StepWindow window_;
  Joiner joiner_;
  Player player_;
  NotedLines unreadable_;
  NotedLines foreign_;
  std::uint64_t last_ns_ = 0;
  bool goes_backwards_ = false;
  bool has_ended_ = false;
  bool is_cut_ = false;
};

bool recognises(std::string_view start) {
  return any_line(start, [](std::string_view line) {
    return is_call_line(line) || is_summary_heading(line) || is_attach_message(line);
  });
}

std::vector<std::string> read(Input& input, EventSink& sink, const ReadOptions& /*options*/) {
  return LogReader(input, sink).run();
}

}  // namespace
}  // namespace waitscope::strace

const waitscope::ReadableFormat waitscope::strace_reader{"strace", "strace logs", strace::recognises, strace::read};
