#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>
#include <utility>

#include "abi/call_text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/function_rows.hpp"
#include "views/figures.hpp"
#include "views/functions/function_text.hpp"
#include "views/report_stacks.hpp"
#include "views/report_view.hpp"
#include "views/row_text.hpp"
#include "views/summary_text.hpp"
#include "views/why/why_view.hpp"

namespace waitscope {
namespace {

constexpr std::size_t usual_report_rows = 5;
constexpr std::size_t usual_hold_ups = 3;
constexpr std::size_t longest_cgroup_in_report = 26;
constexpr std::size_t longest_whole_call = 42;
constexpr std::size_t longest_causes = 52;

std::string program_label(const std::string& comm, const std::optional<std::string>& cgroup, const OwnerTable& owners) {
  if (cgroup.value_or("/") == "/") return terminal_safe(comm);
  return terminal_safe(comm + " (" + owners.label(*cgroup, longest_cgroup_in_report) + ")");
}

std::string brief_causes_text(const SlowSpan& wait) {
  std::string text = wait_causes_text(wait);
  while (display_width(text) > longest_causes && text.rfind(", ") != std::string::npos) text.erase(text.rfind(", "));
  return text;
}

/// A call that is too long for its column keeps what a reader looks for: the file and the result.
std::string brief_call_text(const SlowSpan& span) {
  std::string text = slow_call_text(span);
  if (display_width(text) <= longest_whole_call) return text;
  const CallView call = call_of(span);
  const std::string_view file = main_file(call);
  text = fmt::format("{}({}) = ", syscall_name(span.call), file.empty() ? "..." : file);
  append_result(text, {.call = span.call, .result = span.result});
  return terminal_safe(text);
}

/// The state that most of a call's time not asleep was in. It is an amount, as a share would be read as one of the
/// call.
std::string mostly_busy_text(const StateTimes& time_ns) {
  const thread_state state = std::ranges::max({STATE_RUNNING, STATE_WAITING, STATE_BLOCKED}, {},
                                              [&](thread_state each) { return time_ns[each]; });
  return fmt::format("{} {}", state_names[state], format_duration(time_ns[state]));
}

/// The state that most of the calls' total was in.
std::string mostly_text(const Row& calls) {
  const auto state = static_cast<std::size_t>(std::ranges::max_element(calls.time_ns) - calls.time_ns.begin());
  return calls.all_ns() == 0
             ? "-"
             : fmt::format("{} {}", state_names[state], format_percent(calls.time_ns[state], calls.all_ns()));
}

std::string moment_text(std::uint64_t ns) {
  return fmt::format("{}.{:06} s", ns / 1'000'000'000, ns / 1000 % 1'000'000);
}

class ReportText {
 public:
  ReportText(const RecordingReport& report, const ViewOptions& options)
      : report_(report),
        facts_(report.header.facts),
        top_(options.top),
        page_{options.style.width, options.style.blocks} {}

  TextLines lines() && {
    lines_ = report_.is_explained() ? explanation_lines(report_.explanation, report_.findings, top_, page_.width)
                                    : finding_lines(report_.findings, true, page_.width);
    add_functions();
    add_slowest_functions();
    add_function_fields();
    add_hold_ups();
    add_worst_waits();
    add_delays();
    add_idle_time();
    add_processes();
    add_worst_calls();
    add_syscalls();
    lines_.emplace_back();
    for (const StackCut cut : cuts_) add_sentence(cut_note(cut));
    append_lines(lines_, pending_lines(report_.programs, page_.width));
    if (report_.header.facts.calls) append_lines(lines_, open_call_lines(report_.calls, page_.width));
    if (facts_.functions) append_lines(lines_, open_call_lines(report_.functions, page_.width));
    add_sentence(source_line(), Tone::faint);
    append_lines(lines_, note_lines(report_.notes, page_.width));
    add_sentence(losses_text(report_.lost));
    return std::move(lines_);
  }

 private:
  template <typename Item>
  std::span<const Item> first_of(const std::vector<Item>& items, std::size_t usual = usual_report_rows) const {
    return std::span(items).first(std::min(items.size(), top_ > 0 ? top_ : usual));
  }

  void add_sentence(const std::string& text, Tone tone = Tone::plain) {
    append_lines(lines_, wrap_text(text, page_.width, tone));
  }

  /// `table` starts with its column titles. `total` is the length of the list that it shows the head of.
  /// `under` has the lines that follow each row, if any.
  void add_section(const std::string& title, const TextLines& table, std::size_t total,
                   const std::vector<TextLines>& under = {}) {
    const std::size_t shown = table.size() - 1;
    if (shown == 0) return;
    add_title(title, shown, total);
    lines_.push_back({table.front().text, Tone::faint});
    for (std::size_t row = 0; row < shown; ++row) {
      lines_.push_back(table[row + 1]);
      if (row < under.size()) append_lines(lines_, under[row]);
    }
  }

  void add_title(const std::string& title, std::size_t shown, std::size_t total) {
    lines_.emplace_back();
    add_sentence(shown < total ? fmt::format("{} ({} of {})", title, format_count(shown), format_count(total)) : title,
                 Tone::heading);
  }

  TextLines stack_lines(const StackRef& stack, std::size_t indent) {
    if (!stack) return {};
    if (stack->cut != StackCut::none) cuts_.insert(stack->cut);
    const std::string start = std::string(indent, ' ') + "in ";
    return {{start + brief_stack_text(*stack, page_.width - start.size()), Tone::faint}};
  }

  /// Tells whether the sleep is new to the reader, who may have seen it as a link in another's chain.
  bool is_untold(const Sleep& sleep) const { return !told_.contains({sleep.task.id, sleep.end_ns}); }

  TextLines waker_lines(const Sleep& sleep) {
    TextLines lines;
    TaskId woken = sleep.task.id;
    for (std::size_t hop = 0; hop < sleep.wakers.size(); ++hop) {
      const WakeLink& link = sleep.wakers[hop];
      told_.emplace(std::exchange(woken, link.task.id), link.woke_ns);
      append_lines(lines, wrap_text("  " + waker_text(sleep, hop), page_.width));
      append_lines(lines, stack_lines(link.where.stack, 4));
    }
    return lines;
  }

  void add_hold_ups() {
    TextLines chains;
    const std::span<const HoldUp> shown = first_of(report_.hold_ups, usual_hold_ups);
    for (const auto& [sleep, count, total_ns] : shown) {
      if (!is_untold(sleep)) continue;
      std::string text = sleep_text(sleep) + " at " + moment_text(start_in_file_ns(sleep, report_));
      if (count > 1)
        text += fmt::format(", the longest of {} there ({} in all)", format_count(count), format_duration(total_ns));
      if (!chains.empty()) chains.emplace_back();
      append_lines(chains, wrap_text(text + ".", page_.width));
      append_lines(chains, stack_lines(sleep.where.stack, 4));
      append_lines(chains, waker_lines(sleep));
    }
    if (chains.empty()) return;
    add_title("Held up by another thread", shown.size(), report_.hold_up_count);
    append_lines(lines_, chains);
  }

  std::vector<std::string> span_cells(const SlowSpan& span) const {
    const auto tid = shown_pid(span.task.tid);
    return {moment_text(start_in_file_ns(span, report_)), terminal_safe(span.task.comm),
            tid ? std::to_string(*tid) : "-", format_duration(span.ns)};
  }

  /// The table has no room for a container's name.
  TextLines lines_under(const SlowSpan& span) {
    TextLines lines;
    const std::string home = span.owners.in_container(span.task.cgroup);
    if (!home.empty()) lines.push_back({"   " + home, Tone::faint});
    append_lines(lines, stack_lines(span.stack, 4));
    return lines;
  }

  void add_worst_waits() {
    TextTable table{{{"AT"}, {"THREAD", true, 0, 15}, {"TID"}, {"WAITED"}, {"CPU"}, {"CAUSES", true, 0, 30}}};
    std::vector<TextLines> under;
    for (const SlowSpan& wait : first_of(report_.worst_waits)) {
      std::vector<std::string>& cells = table.rows.emplace_back(span_cells(wait));
      cells.push_back(wait.cpu ? std::to_string(*wait.cpu) : "-");
      cells.push_back(brief_causes_text(wait));
      under.push_back(lines_under(wait));
    }
    add_section("Worst waits", lay_out(table, page_.width), report_.programs.total().histogram.count(), under);
  }

  void add_delays() {
    TextTable table{{{"CULPRIT", true, 0, 30}, {"DELAYED", true, 0, 30}, {"BY"}, {"OF ITS WAITS"}}};
    for (const Delay& delay : first_of(report_.delays)) {
      table.rows.push_back({program_label(delay.culprit.comm, delay.culprit.cgroup, report_.programs.owners),
                            program_label(delay.victim, delay.victim_cgroup, report_.programs.owners),
                            format_duration(delay.culprit.ns),
                            format_percent(delay.culprit.ns, delay.victim_waited_ns)});
    }
    add_section("Who delayed whom", lay_out(table, page_.width), report_.delay_count);
  }

  void add_idle_time() {
    const std::uint64_t waited_ns = report_.programs.total().histogram.sum_ns();
    if (!report_.idle_beside_waits || waited_ns == 0) return;
    const IdleBesideWaits& idle = *report_.idle_beside_waits;
    lines_.emplace_back();
    if (idle.wall_ns == 0) return add_sentence("No CPU was seen idle while a thread waited on another.");
    add_sentence(fmt::format(
        "A CPU was idle while a thread waited on another for {}, {} of {}. That covers {} of the time waited. "
        "Affinity is not recorded, so those threads may have been barred from the idle CPU{}.",
        format_duration(idle.wall_ns), format_percent(idle.wall_ns, report_.duration_ns),
        format_duration(report_.duration_ns), format_percent(idle.waited_ns, waited_ns),
        facts_.throttling ? "" : ", or throttled"));
  }

  void add_processes() {
    if (!facts_.switches) return;
    const Snapshot& processes = report_.processes;
    std::vector<const KeyedRow*> rows = sorted_rows(processes, SortKey::standard);
    std::erase_if(rows, [](const KeyedRow* row) { return row->second.busy_ns() == 0; });
    add_section(facts_.pids ? "Waits by process" : "Waits by thread", row_table(processes, first_of(rows), page_),
                rows.size());
    if (has_partial_rows(first_of(rows))) add_sentence(std::string(partial_note), Tone::faint);
  }

  void add_worst_calls() {
    TextTable table{{{"AT"}, {"THREAD", true, 0, 15}, {"TID"}, {"TOOK"}, {"CALL", true, 0, 30}}};
    if (facts_.sees_sleeps()) table.columns.insert(table.columns.end() - 1, {{"BUSY"}, {"MOSTLY", true}});
    std::vector<TextLines> under;
    for (const WorstCall& call : first_of(report_.worst_calls)) {
      std::vector<std::string>& cells = table.rows.emplace_back(span_cells(call));
      if (facts_.sees_sleeps()) {
        cells.insert(cells.end(), {format_duration(row_of(call).busy_ns()), mostly_busy_text(call.time_ns)});
      }
      cells.push_back(brief_call_text(call));
      TextLines& lines = under.emplace_back(lines_under(call));
      // These calls are here for their time not asleep, which the waker of a mere sleep does not explain.
      const bool was_blocked = call.sleep && call.sleep->state == STATE_BLOCKED;
      if (was_blocked && is_untold(*call.sleep)) append_lines(lines, waker_lines(*call.sleep));
    }
    add_section(facts_.sees_sleeps() ? "Worst calls, by time not asleep" : "Longest calls, sleep included",
                lay_out(table, page_.width), report_.calls.total().histogram.count(), under);
  }

  void add_syscalls() {
    TextTable table{{{"SYSCALL", true, 0, 22}, {"CALLS"}, {"ERRORS"}}};
    if (facts_.times) table.columns.insert(table.columns.end(), {{"TOTAL"}, {"MIN"}, {"MEAN"}, {"MAX"}});
    if (facts_.sees_sleeps()) table.columns.insert(table.columns.end(), {{"BUSY"}, {"MOSTLY", true}});
    const std::vector<const KeyedRow*> rows = sorted_rows(report_.calls, SortKey::standard);
    for (const KeyedRow* keyed : first_of(rows, rows.size())) {
      const Row& row = keyed->second;
      const Histogram& calls = row.histogram;
      std::vector<std::string>& cells = table.rows.emplace_back();
      cells = {key_text(keyed->first, report_.calls.by, report_.calls.owners), format_count(calls.count()),
               format_count(row.errors)};
      for (const Figure ns : {Figure(calls.sum_ns()), calls.min_ns(), calls.mean_ns(), calls.max_ns()}) {
        if (facts_.times) cells.push_back(format_duration(ns.value_or(0)));
      }
      if (facts_.sees_sleeps()) cells.insert(cells.end(), {format_duration(row.busy_ns()), mostly_text(row)});
    }
    add_section("Syscalls", lay_out(table, page_.width), rows.size());
  }

  void add_functions() {
    const std::vector<const KeyedRow*> rows = sorted_rows(report_.functions, SortKey::standard);
    if (!rows.empty())
      add_section("Functions", function_row_table(report_.functions, first_of(rows), page_), rows.size());
  }

  void add_slowest_functions() {
    TextTable table{{{"AT"}, {"THREAD", true, 0, 15}, {"TID"}, {"TOOK"}, {"MOSTLY", true}, {"FUNCTION", true, 0, 30}}};
    std::vector<TextLines> under;
    for (const SlowSpan& span : first_of(report_.slowest_functions)) {
      const FunctionCall& call = span.function.value();
      const std::vector<CallShare> shares = call_shares_of(row_of(span), facts_.reasons);
      std::vector<std::string>& cells = table.rows.emplace_back(span_cells(span));
      cells.push_back(shares.empty() ? "-" : fmt::format("{} {}", shares[0].name, format_duration(shares[0].ns)));
      cells.push_back(brief_function_name(call.function));
      std::string fields;
      for (const CallField& field : call.fields) {
        if (applies_to_its_function(field))
          fields += " " + terminal_safe(field.label) + "=" + reading_text(field.value);
      }
      TextLines& lines = under.emplace_back(lines_under(span));
      if (!fields.empty()) append_lines(lines, wrap_text("   " + fields, page_.width, Tone::faint));
    }
    add_section("Slowest calls of functions", lay_out(table, page_.width), timed_calls_of(report_.functions.total()),
                under);
  }

  /// Those of the functions that are listed.
  void add_function_fields() {
    TextTable table{{{"FUNCTION", true, 0, 28}, {"FIELD", true, 0, 24}, {"VALUES"}, {"MIN"}, {"MEAN"}, {"MAX"}}};
    const std::vector<const KeyedRow*> rows = sorted_rows(report_.functions, SortKey::standard);
    for (const KeyedRow* row : first_of(rows)) {
      const std::string name = row->first.function.value_or("");
      auto found = std::ranges::lower_bound(report_.function_fields, name, {}, &FieldSummary::function);
      for (; found != report_.function_fields.end() && found->function == name; ++found) {
        const FieldSummary& field = *found;
        const double mean = field.mean();
        table.rows.push_back({brief_function_name(name), terminal_safe(field.label), format_count(field.count),
                              reading_text(field.min),
                              std::abs(mean) < 1e4 ? fmt::format("{:.4g}", mean) : fmt::format("{:.0f}", mean),
                              reading_text(field.max)});
      }
    }
    add_section("Numeric fields", lay_out(table, page_.width), report_.function_fields.size());
  }

  std::string source_line() const {
    const StreamHeader& header = report_.header;
    std::string text =
        fmt::format("{} ({}): {}", terminal_safe(report_.name), report_.format, counted(report_.event_count, "event"));
    if (facts_.times) text += " in " + format_duration(report_.duration_ns);
    if (report_.offset_ns > 0) text += ", from " + format_duration(report_.offset_ns);
    if (facts_.switches && !header.cpus.empty()) {
      text += ", " + counted(header.cpus.size(), "CPU");
    }
    if (header.start_unix_ns) text += ", at " + format_iso_time(*header.start_unix_ns);
    return text;
  }

  const RecordingReport& report_;
  const Facts& facts_;
  std::size_t top_;
  Page page_;
  TextLines lines_;
  std::set<StackCut> cuts_;                          // of the stacks shown
  std::set<std::pair<TaskId, std::uint64_t>> told_;  // sleeps, by their thread and end
};

}  // namespace

std::string report_text(const RecordingReport& report, const ViewOptions& options) {
  return printed(ReportText(report, options).lines(), options.style.colour);
}

}  // namespace waitscope
