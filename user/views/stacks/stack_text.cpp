#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/sleep_judge.hpp"
#include "views/stacks/stack_rows.hpp"
#include "views/stacks/stack_view.hpp"
#include "views/summary_text.hpp"

namespace waitscope {
namespace {

constexpr std::size_t usual_stacks = 10;
constexpr std::size_t inner_frame_lines = 16;
constexpr std::size_t outer_frame_lines = 4;
constexpr std::size_t frame_name_width = 44;
constexpr std::size_t stack_text_width = Page().width;
constexpr std::string_view frame_indent = "    ";

/// Nearly every stack has these, so they tell none from another.
bool is_kernel_routine(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"__schedule", "schedule", "x64_sys_call", "do_syscall_64", "entry_SYSCALL_64_after_hwframe", "invoke_syscall",
       "el0_svc_common", "do_el0_svc", "el0_svc", "el0t_64_sync_handler", "el0t_64_sync"});
  return std::ranges::find(names, name) != names.end();
}

TextLines kernel_frame_lines(const Stack& stack) {
  std::string text;
  for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend(); ++frame) {
    if (!frame->in_kernel || (is_kernel_routine(frame->name) && stack.frames.size() > 1)) continue;
    text += (text.empty() ? "" : " < ") + cut_to_width(terminal_safe(frame_label(*frame)), frame_name_width);
  }
  if (text.empty()) return {};
  return wrap_text(fmt::format("{}kernel: {}", frame_indent, text), stack_text_width, Tone::faint);
}

TextLine program_frame_line(const Frame& frame, std::size_t repeats) {
  const std::string count = repeats > 1 ? fmt::format(" ({} frames)", repeats) : "";
  const std::size_t room = stack_text_width - frame_indent.size();
  std::string text = cut_to_width(terminal_safe(frame_label(frame)), room - count.size()) + count;
  if (!frame.name.empty() && !frame.module.empty()) {
    const std::string with_module =
        pad_right(text, frame_name_width) + "  " + terminal_safe(frame.module.substr(frame.module.rfind('/') + 1));
    if (display_width(with_module) <= room) text = with_module;
  }
  return {std::string(frame_indent) + text};
}

/// Innermost first, as a debugger lists them.
TextLines program_frame_lines(const Stack& stack) {
  TextLines lines;
  for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend();) {
    const auto next = std::find_if(frame, stack.frames.rend(), [&](const Frame& other) { return other != *frame; });
    if (!frame->in_kernel)
      lines.push_back(program_frame_line(*frame, static_cast<std::size_t>(std::distance(frame, next))));
    frame = next;
  }
  if (const std::size_t kept = inner_frame_lines + outer_frame_lines; lines.size() > kept + 1) {
    lines[inner_frame_lines] = {fmt::format("{}... {} more", frame_indent, lines.size() - kept), Tone::faint};
    lines.erase(lines.begin() + inner_frame_lines + 1, lines.end() - outer_frame_lines);
  }
  return lines;
}

/// "asleep 3 times", as far as the profile tells.
std::string state_and_count(const StackRow& row, const Facts& facts) {
  std::string text = row.state != STATE_UNKNOWN ? std::string(state_names.at(row.state)) : "";
  if (row.count == 0 || facts.counted_samples) return text;
  return text + (text.empty() ? "" : " ") +
         (row.state == STATE_RUNNING ? "in " + counted(row.count, "sample")
          : row.count == 1           ? "once"
                                     : format_count(row.count) + " times");
}

TextLines stack_paragraph(const StackRow& row, std::uint64_t total_ns, const Grouping& by,
                          const StackProfile& profile) {
  std::string heading = fmt::format("{} ({})", stack_weight_text(profile, row.ns), format_percent(row.ns, total_ns));
  for (const std::string& part :
       {stack_owner_text(*row.thread, by, profile.owners), state_and_count(row, profile.facts)})
    heading += part.empty() ? "" : "  " + part;
  TextLines lines = {{}, {heading, Tone::heading}};
  if (!row.stack) {
    lines.push_back({fmt::format("{}{}", frame_indent, unknown_stack_label)});
    return lines;
  }
  append_lines(lines, kernel_frame_lines(*row.stack));
  append_lines(lines, program_frame_lines(*row.stack));
  if (row.stack->cut != StackCut::none) lines.push_back({fmt::format("{}{}", frame_indent, cut_label), Tone::alert});
  return lines;
}

struct ShownStacks {
  std::vector<const StackRow*> stalls;  // and running code
  std::vector<const StackRow*> sleeps;
};

/// `rows` are heaviest first, and so is each list.
ShownStacks choose_stacks(const std::vector<StackRow>& rows, std::size_t places) {
  ShownStacks shown;
  auto& [stalls, sleeps] = shown;
  SleepJudge judge;
  for (const StackRow& row : rows) {
    const bool may_be_idle = row.state == STATE_ASLEEP && !is_stall(judge.judge({.stack = row.stack.get()}).reason);
    (may_be_idle ? sleeps : stalls).push_back(&row);
  }
  stalls.resize(std::min(stalls.size(), places));
  // Each idle thread has slight waits too, and they must not crowd out a long sleep that only its owner can judge.
  std::size_t kept = std::min(sleeps.size(), places - stalls.size());
  for (; kept < std::min(sleeps.size(), places / 3) && sleeps[kept]->ns > stalls.back()->ns; ++kept) stalls.pop_back();
  sleeps.resize(kept);
  return shown;
}

}  // namespace

void stacks_text(const StackProfile& profile, const StackViewOptions& options, const WritePiece& write) {
  const GroupedStacks grouped = grouped_stacks(profile, options.by);
  const std::vector<StackRow>& rows = grouped.rows;
  const ShownStacks shown = choose_stacks(rows, options.top > 0 ? options.top : usual_stacks);
  const std::uint64_t total_ns = profile.total_ns();
  write(printed(wrap_text(stack_totals_text(profile), stack_text_width, Tone::heading), options.style.colour));
  std::uint64_t rest_ns = total_ns;
  std::size_t rest = rows.size();
  const auto show = [&](const StackRow* row) {
    write(printed(stack_paragraph(*row, total_ns, options.by, profile), options.style.colour));
    rest_ns -= row->ns;
    --rest;
  };
  std::ranges::for_each(shown.stalls, show);
  if (!shown.stalls.empty() && !shown.sleeps.empty()) {
    const TextLine line{"Stalls come first. The sleeps below may be those of threads with nothing to do.", Tone::faint};
    write(printed({{}, line}, options.style.colour));
  }
  std::ranges::for_each(shown.sleeps, show);
  TextLines lines;
  if (!rows.empty()) lines.emplace_back();
  if (rest > 0) {
    lines.push_back({fmt::format("... and {} more, with {}; --top all or -o stacks.html shows all", format_count(rest),
                                 stack_weight_text(profile, rest_ns)),
                     Tone::faint});
  }
  append_lines(lines, note_lines(stack_notes(profile), stack_text_width));
  append_lines(lines, wrap_text(losses_text(profile.lost), stack_text_width));
  write(printed(lines, options.style.colour));
}

}  // namespace waitscope
