#include "views/summary_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/blind_spots.hpp"
#include "model/function_rows.hpp"

namespace waitscope {
namespace {

/// Any busy machine has a thread that has just been woken, or has just entered a call.
constexpr std::uint64_t least_listed_ns = 1'000'000;

}  // namespace

TextLines finding_lines(const Findings& findings, bool advice, std::size_t width) {
  TextLines lines;
  for (const std::string& sentence : findings.summary) {
    append_lines(lines, wrap_text(sentence, width, findings.is_all_clear ? Tone::good : Tone::heading));
  }
  const auto add_advice = [&](const std::string& label, const std::string& text) {
    if (advice && !text.empty()) append_lines(lines, wrap_text(label + text, width));
  };
  for (const Finding& finding : findings.list) {
    append_lines(lines, wrap_text(finding.text, width, Tone::alert));
    for (const std::string& step : finding.steps) append_lines(lines, wrap_text("  " + step, width));
    add_advice("  Limit: ", finding.limit);
    add_advice("  Try: ", finding.remedy);
    add_advice("  Ruled out: ", finding.ruled_out);
  }
  add_advice("", findings.unjudged);
  return lines;
}

std::string totals_text(const Row& total, const Snapshot& snapshot) {
  const std::uint64_t count = total.histogram.count();
  std::string text = counted(count, snapshot.kind->noun);
  // Functions call each other, so their times do not add up.
  if (count == 0 || !snapshot.facts.times || snapshot.kind->has_functions) return text;
  if (snapshot.kind->has_calls && snapshot.facts.sees_sleeps()) {
    return fmt::format("{}, {} busy", text, format_duration(total.busy_ns()));
  }
  return fmt::format("{}, {} in all", text, format_duration(total.histogram.sum_ns()));
}

TextLines pending_lines(const Snapshot& waits, std::size_t width) {
  const Pending& pending = waits.pending;
  if (pending.oldest.empty() || pending.oldest.front().ns < least_listed_ns) return {};
  const PendingWait& wait = pending.oldest.front();
  const auto tid = shown_pid(wait.task.tid);
  const std::string several = pending.count > 1 ? format_count(pending.count) + " threads, the oldest " : "";
  return wrap_text(fmt::format("pending: {}{}{}{} for {} on CPU {}", several, terminal_safe(wait.task.comm),
                               tid ? fmt::format(" {}", *tid) : "", waits.owners.in_container(wait.task.cgroup),
                               format_duration(wait.ns), wait.cpu),
                   width);
}

TextLines open_call_lines(const Snapshot& calls, std::size_t width) {
  const CutCalls& open = calls.open_calls;
  TextLines lines;
  std::uint64_t unlisted = open.count;
  for (const CutCall& cut : open.longest) {
    if (cut.ns < least_listed_ns) break;
    unlisted -= cut.threads;
    const auto tid = shown_pid(cut.task.tid);
    const std::uint64_t off_cpu_ns = std::max(cut.asleep_ns, cut.blocked_ns);
    const std::string time = off_cpu_ns < cut.ns / 2       ? "under way for " + format_duration(cut.ns)
                             : off_cpu_ns == cut.asleep_ns ? "asleep for " + format_duration(off_cpu_ns)
                                                           : "blocked for " + format_duration(off_cpu_ns);
    const std::string name = calls.kind->has_functions ? brief_function_name(cut.function)
                             : cut.call                ? terminal_safe(syscall_name(*cut.call))
                                                       : "an unseen call";
    const std::string text = fmt::format(
        "unreturned: {} in {}{}{}, {}{}{}", name, terminal_safe(cut.task.comm), tid ? fmt::format(" {}", *tid) : "",
        calls.owners.in_container(cut.task.cgroup), time,
        cut.call && cut.is_inherited ? ", entered before the trace" : "",
        cut.threads > 1 ? "; the longest of " + counted(cut.threads, calls.kind->has_functions ? "call" : "thread")
                        : "");
    append_lines(lines, wrap_text(text, width));
  }
  if (!lines.empty() && unlisted > 0) lines.push_back({fmt::format("unreturned: {} more", format_count(unlisted))});
  return lines;
}

std::string losses_text(const Losses& lost) {
  std::string text;
  for (std::size_t reason = 0; reason < loss_names.size(); ++reason) {
    if (lost.counts[reason] == 0) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", loss_names[reason], format_count(lost.counts[reason]));
  }
  return "lost: " + (text.empty() ? "none" : text);
}

TextLines source_notes(const Snapshot& snapshot, std::size_t width) {
  return note_lines(blind_spots(snapshot.facts, snapshot.kind), width);
}

TextLines note_lines(const std::vector<std::string>& notes, std::size_t width) {
  TextLines lines;
  for (const std::string& note : notes) append_lines(lines, wrap_text("note: " + note, width, Tone::faint));
  return lines;
}

}  // namespace waitscope
