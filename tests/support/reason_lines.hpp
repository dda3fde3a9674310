// Reasons put into a scenario, and taken out of a stream as lines of text.
#pragma once

#include <fmt/core.h>

#include <deque>

#include "analysis/recorded_reasons.hpp"
#include "support/trace_builder.hpp"

namespace waitscope::test {

/// A scenario whose probes tell reasons.
class TraceWithReasons : public TraceBuilder {
 public:
  TraceWithReasons() { header().facts.reasons = header().facts.samples = true; }

  /// Without `ns`, the span is all of the time from `from` to `to`.
  TraceWithReasons& tell(std::int32_t tid, Time at, Time from, Time to, ReasonSpan span) {
    const auto on_clock = [](Time time) { return trace_start_ns + static_cast<std::uint64_t>(time.count()); };
    span.start_ns = on_clock(from);
    span.end_ns = on_clock(to);
    if (span.ns == 0) span.ns = span.end_ns - span.start_ns;
    TypedEvent typed = encoder_.encode(span, on_clock(at));
    typed.record = records_.emplace_back(typed.record.begin(), typed.record.end());
    add(at, id_of(tid), typed);
    const bool had_stacks = header().facts.stacks;
    if (span.stack) in(span.stack);
    header().facts.stacks = had_stacks;
    return *this;
  }

 private:
  std::uint32_t types_ = 0;
  ReasonEncoder encoder_{
      [this](std::string name, const auto& fields) { return DeclaredType(types_++, std::move(name), fields); }};
  std::deque<std::vector<std::byte>> records_;
};

/// Keeps lines such as "7 lock 1-50 on flock /a by 8", whose times are rounded to milliseconds.
struct ReasonLines {
  explicit ReasonLines(Scope scope = {}) : timeline(std::move(scope)) { timeline.add_observer(reasons, true); }

  void add(const Task& task, const ReasonSpan& span) {
    constexpr std::array forms{"", "under way ", "brief ", "sample ", "birth ", "exec ", "io "};
    const auto ms = [](std::uint64_t ns) { return (ns + 500'000) / 1'000'000; };
    std::string line = fmt::format("{} {}{}{} {}-{}", task.tid, forms.at(static_cast<std::size_t>(span.form)),
                                   entry_of(span.reason).key, span.is_unsure ? "?" : "",
                                   ms(span.start_ns - trace_start_ns), ms(span.end_ns - trace_start_ns));
    if (span.form == ReasonSpan::Form::brief) line += fmt::format(" {} us x{}", (span.ns + 500) / 1000, span.count);
    if (span.on != Obstacle{}) line += " on " + obstacle_text(span.reason, span.on);
    if (span.behind.pid != 0) line += fmt::format(" by {}", span.behind.pid);
    if (span.stack) line += " in " + span.stack->frames.front().name;
    lines.push_back(line);
    spans.emplace_back(task, span);
  }

  std::vector<std::string> lines;
  std::vector<std::pair<Task, ReasonSpan>> spans;
  RecordedReasons reasons{[this](const Task& task, const ReasonSpan& span) { add(task, span); }};
  Timeline timeline;
};

}  // namespace waitscope::test
