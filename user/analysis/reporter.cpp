#include "analysis/reporter.hpp"

#include <algorithm>
#include <tuple>

#include "analysis/findings.hpp"
#include "analysis/slow_function.hpp"
#include "model/blind_spots.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {
namespace {

void keep_heaviest(std::vector<Delay>& delays) {
  std::ranges::sort(delays, [](const Delay& a, const Delay& b) {
    return std::tie(b.culprit.ns, a.victim, a.victim_cgroup, a.culprit.comm, a.culprit.cgroup) <
           std::tie(a.culprit.ns, b.victim, b.victim_cgroup, b.culprit.comm, b.culprit.cgroup);
  });
  delays.resize(std::min(delays.size(), RecordingReport::max_delays));
}

void add_delays(RecordingReport& report) {
  for (const auto& [key, row] : report.programs.rows) {
    for (const Culprit& culprit : row.culprits) {
      if (culprit.ns == 0) continue;
      report.delays.push_back({key.comm.value_or("(overflow)"), key.cgroup, row.histogram.sum_ns(), culprit});
      ++report.delay_count;
    }
    if (report.delays.size() > 2 * RecordingReport::max_delays) keep_heaviest(report.delays);
  }
  keep_heaviest(report.delays);
}

}  // namespace

Reporter::Reporter(Timeline& timeline, std::size_t worst_count)
    : timeline_(timeline),
      worst_count_(worst_count),
      explainer_(timeline, {.by = {.keys = {GroupKey::comm}, .names_programs = true}},
                 TimelineExplainer::Streams::with_reasons) {
  for (TimelineObserver* observer : std::initializer_list<TimelineObserver*>{this, &programs_, &processes_, &threads_,
                                                                             &calls_, &functions_, &idle_}) {
    timeline.add_observer(*observer, true);
  }
}

void Reporter::on_begin(const Timeline& timeline) {
  const Facts& facts = timeline.header().facts;
  if (facts.stacks && facts.sees_sleeps()) chains_.emplace(timeline);
  processes_.group_by({{facts.pids ? GroupKey::process : GroupKey::thread}});
}

void Reporter::on_change(const ThreadState& thread, const Span& ended) {
  if (chains_) chains_->add(thread, ended);
}

void Reporter::on_task_gone(const Task& task) {
  if (chains_) chains_->forget(task);
}

void Reporter::rank(auto& ranking, std::uint64_t ns, const auto& make_span) {
  if (ns == 0 || (!ranking.empty() && ranking.size() >= worst_count_ && ns <= ranking.rbegin()->first)) return;
  ranking.emplace(ns, make_span());
  if (ranking.size() > worst_count_) ranking.erase(std::prev(ranking.end()));
}

void Reporter::on_event(const Event& event) {
  const FunctionCall* call = function_decoder_.decode(event);
  if (call == nullptr) return;
  function_fields_.add(*call);
  // One that is under way may be a thread's main loop.
  if (call->outcome != FunctionCall::Outcome::returned) return;
  rank(slowest_functions_, call->ns(), [&] { return slow_span_of(*call, event, timeline_); });
}

void Reporter::on_wait(const Wait& wait) {
  rank(worst_waits_, wait.end_ns - wait.start_ns, [&] { return slow_span_of(wait, timeline_); });
}

void Reporter::on_call(const Call& call) {
  const Facts& facts = timeline_.header().facts;
  if (!facts.times) return;
  const StateTimes& time_ns = call.time_ns;
  const std::uint64_t busy_ns = time_ns[STATE_RUNNING] + time_ns[STATE_WAITING] + time_ns[STATE_BLOCKED];
  rank(worst_calls_, facts.sees_sleeps() ? busy_ns : call.end_ns - call.start_ns, [&] {
    const Sleep* sleep = chains_ ? chains_->sleep_in(call) : nullptr;
    return WorstCall{slow_span_of(call, timeline_), sleep != nullptr ? std::optional(*sleep) : std::nullopt};
  });
}

RecordingReport Reporter::report() {
  const StreamHeader& header = timeline_.header();
  const Facts& facts = header.facts;
  RecordingReport report{.header = header,
                         .duration_ns = programs_.total().duration_ns,
                         .event_count = timeline_.event_count(),
                         .lost = timeline_.lost(),
                         .notes = blind_spots(facts),
                         .programs = programs_.total(),
                         .processes = processes_.total(),
                         .threads = threads_.total(),
                         .calls = calls_.total(),
                         .functions = functions_.total(),
                         .function_fields = function_fields_.numeric()};
  for (const auto& [ns, span] : worst_waits_) report.worst_waits.push_back(span);
  for (const auto& [ns, span] : worst_calls_) report.worst_calls.push_back(span);
  for (const auto& [ns, span] : slowest_functions_) report.slowest_functions.push_back(span);
  // A name may have come since.
  for (SlowSpan& span : report.worst_waits) span.find_owners(timeline_.owners());
  for (SlowSpan& span : report.worst_calls) span.find_owners(timeline_.owners());
  for (SlowSpan& span : report.slowest_functions) span.find_owners(timeline_.owners());
  if (chains_) report.hold_ups = chains_->hold_ups().ranked();
  for (const HoldUp& hold_up : report.hold_ups) {
    report.held_up_ns[*make_key(report.programs.by, hold_up.longest.task, std::nullopt).comm] += hold_up.total_ns;
  }
  if (report.is_explained()) report.explanation = explainer_.explain(report.programs);
  report.findings = diagnose(report);
  report.hold_up_count = report.hold_ups.size();
  report.hold_ups.resize(std::min(report.hold_up_count, worst_count_));
  add_delays(report);
  if (facts.switches && header.cpus.size() != 1) report.idle_beside_waits = idle_.total();
  return report;
}

}  // namespace waitscope
