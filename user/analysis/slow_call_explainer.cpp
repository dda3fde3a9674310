#include "analysis/slow_call_explainer.hpp"

#include <algorithm>
#include <deque>

#include "analysis/recorded_reasons.hpp"
#include "analysis/slow_function.hpp"
#include "analysis/why/call_split.hpp"
#include "model/function_events.hpp"

namespace waitscope {
namespace {

/// It takes two visits to follow a process outside the scope, and to hear what it did.
constexpr std::uint64_t slow_call_patience_ns = 400'000'000;
/// Each round goes through the whole ledger.
constexpr std::uint64_t slow_call_round_ns = 200'000'000;
constexpr std::size_t most_waiting_slow_calls = 8192;
constexpr std::size_t most_disk_reports = 4096;
/// A disk's load is told for the time between two visits.
constexpr std::uint64_t disk_report_reach_ns = 200'000'000;

}  // namespace

class SlowCallExplainer::State {
 public:
  State(std::uint64_t slower_ns, std::function<void(const SlowSpan&)> on_slow)
      : slower_ns_(slower_ns), on_slow_(std::move(on_slow)) {}

  void event(const Event& event) {
    advance_to(event.time_ns);
    reasons.on_event(event);
    const FunctionCall* call = decoder_.decode(event);
    if (call == nullptr || call->outcome != FunctionCall::Outcome::returned || call->ns() <= slower_ns_) return;
    if (event.task == no_task || !timeline->task(event.task).in_scope) return;
    waiting_.push_back(slow_span_of(*call, event, *timeline));
    if (waiting_.size() >= most_waiting_slow_calls) tell_until(0);
  }

  void advance_to(std::uint64_t time_ns) {
    if (waiting_.empty() || time_ns < next_round_ns_ || time_ns < waiting_.front().end_ns + slow_call_patience_ns)
      return;
    next_round_ns_ = time_ns + slow_call_round_ns;
    tell_until(time_ns - slow_call_patience_ns);
  }

  void tell_until(std::uint64_t until_ns) {
    if (!waiting_.empty()) ledger_.prepare();
    while (waiting_.size() > most_waiting_slow_calls / 2 ||
           (!waiting_.empty() && waiting_.front().end_ns <= until_ns)) {
      tell(waiting_.front());
      waiting_.pop_front();
    }
  }

  const Timeline* timeline = nullptr;
  RecordedReasons reasons{[this](const Task& task, const ReasonSpan& span) { add(task, span); }};

 private:
  void add(const Task& task, const ReasonSpan& span) {
    if (span.form == ReasonSpan::Form::io) {
      if (traffic_.size() >= most_disk_reports) traffic_.pop_front();
      return traffic_.push_back(span);
    }
    ledger_.add(task, span);
    if (!ledger_.is_full()) return;
    const std::uint64_t until_ns = ledger_.middle_ns();
    tell_until(until_ns);
    ledger_.blur_before(until_ns);
  }

  void tell(SlowSpan& span) {
    FunctionCall& call = span.function.value();
    const auto known = ledger_.threads().find(span.task.id);
    const ThreadHistory* thread = known != ledger_.threads().end() ? &known->second : nullptr;
    DiskUsers disks;
    for (auto report = traffic_.rbegin(); report != traffic_.rend() && report->end_ns > call.start_ns; ++report) {
      if (report->start_ns < call.end_ns + disk_report_reach_ns) disks.add(*report);
    }
    const CallSplit split = split_call(ledger_, thread, call, call.reasons_ns, ToldSpans::all);
    call.reasons_ns = sampled_reasons(split);
    for (CallPart& part : parts_of_call(ledger_, disks, thread, split, 1)) {
      span.reason = part.reason;
      span.on = std::move(part.on);
      span.stack = std::move(part.stack);
      span.chain = std::move(part.chain);
    }
    const OwnerTable& all = timeline->owners();
    span.find_owners(all);
    span.owners.copy_line(all, obstacles_cgroup(span.reason, span.on));
    for (const ChainLink& link : span.chain) {
      span.owners.copy_line(all, link.cgroup.value_or(""));
      span.owners.copy_line(all, obstacles_cgroup(link.reason, link.on));
    }
    on_slow_(span);
  }

  std::uint64_t slower_ns_;
  std::function<void(const SlowSpan&)> on_slow_;
  FunctionDecoder decoder_;
  Ledger ledger_;
  std::deque<ReasonSpan> traffic_;
  std::deque<SlowSpan> waiting_;
  std::uint64_t next_round_ns_ = 0;
};

SlowCallExplainer::SlowCallExplainer(std::uint64_t slower_ns, std::function<void(const SlowSpan&)> on_slow)
    : state_(std::make_unique<State>(slower_ns, std::move(on_slow))) {}
SlowCallExplainer::~SlowCallExplainer() = default;

void SlowCallExplainer::advance_to(std::uint64_t time_ns) { state_->advance_to(time_ns); }

void SlowCallExplainer::on_begin(const Timeline& timeline) {
  state_->timeline = &timeline;
  state_->reasons.on_begin(timeline);
}

void SlowCallExplainer::on_event(const Event& event) { state_->event(event); }
void SlowCallExplainer::on_change(const ThreadState& thread, const Span& ended) {
  state_->reasons.on_change(thread, ended);
}
void SlowCallExplainer::on_any_wait(const Wait& wait) { state_->reasons.on_any_wait(wait); }
void SlowCallExplainer::on_task_gone(const Task& task) { state_->reasons.on_task_gone(task); }

void SlowCallExplainer::on_end(std::uint64_t end_ns) {
  state_->reasons.on_end(end_ns);
  state_->tell_until(UINT64_MAX);
}

}  // namespace waitscope
