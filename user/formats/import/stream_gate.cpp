#include "formats/import/stream_gate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace waitscope::import {
namespace {

/// Leaves room for sums of times and for signed differences.
constexpr std::uint64_t latest_import_ns = std::uint64_t{1} << 62U;
/// No count that a file gives may make a total wrap.
constexpr std::uint64_t largest_loss = std::uint64_t{1} << 48U;

constexpr std::uint64_t most_held_for_a_process = std::uint64_t{1} << 16U;

class ProcessFiller : public EventSink {
 public:
  ProcessFiller(EventSink& sink, const SettledProcesses& settled) : sink_(sink), settled_(settled) {}

  void begin(const StreamHeader& header) override { sink_.begin(header); }
  void end(std::uint64_t end_ns) override { sink_.end(end_ns); }
  void event(const Event& event) override {
    const auto* update = std::get_if<TaskUpdate>(&event.payload);
    const auto found =
        update != nullptr && update->task->pid == unknown_pid ? settled_.find(event.task) : settled_.end();
    if (found == settled_.end()) return sink_.event(event);
    Task task = *update->task;
    task.pid = found->second.first;
    task.process_comm = task.pid == task.tid ? task.comm : found->second.second;
    sink_.event({event.time_ns, event.cpu, event.task, TaskUpdate{&task}});
  }

 private:
  EventSink& sink_;
  const SettledProcesses& settled_;
};

bool counts_nanoseconds(std::string_view clock) {
  constexpr auto others = std::to_array<std::string_view>({"counter", "uptime", "x86-tsc", "ppc-tb"});
  return std::ranges::count(others, clock) == 0;
}

}  // namespace

StreamGate::StreamGate(EventSink& sink, Preamble preamble) : sink_(sink), preamble_(std::move(preamble)) {
  if (!preamble_.has_facts) held_ = std::make_unique<HeldEvents>();
  preamble_.header.facts.times &= counts_nanoseconds(preamble_.header.clock);
}

void StreamGate::start(std::uint64_t time_ns) {
  StreamHeader& header = preamble_.header;
  if (header.start_ns == 0 || time_ns - header.start_ns > max_step_forward_ns) {
    if (header.start_ns != 0) header.start_unix_ns = header.unix_ns(time_ns);
    header.start_ns = time_ns;
  }
  if (preamble_.unix_offset_ns) header.start_unix_ns = *preamble_.unix_offset_ns + header.start_ns;
  has_started_ = true;
  now_ns_ = time_ns;
  has_begun_ = !held_;
  if (has_begun_) sink_.begin(header);
}

bool StreamGate::accepts(std::uint64_t time_ns) const {
  if (!has_started_) return time_ns < latest_import_ns;
  return time_ns < now_ns_ ? now_ns_ - time_ns <= max_step_back_ns : time_ns - now_ns_ <= max_step_forward_ns;
}

void StreamGate::leave_out() {
  ++untimely_count_;
  lose_track(LossReason::bad_record, 1, no_cpu);
}

bool StreamGate::advance_with_care(std::uint64_t time_ns) {
  if (!accepts(time_ns)) {
    leave_out();
    return false;
  }
  if (!has_started_) start(time_ns);
  if (time_ns < now_ns_) ++moved_count_;
  now_ns_ = std::max(now_ns_, time_ns);
  send_pending();
  return true;
}

void StreamGate::lose(LossReason reason, std::uint64_t count, std::uint32_t cpu) {
  count = std::min(count, largest_loss - lost_[reason]);
  lost_[reason] += count;
  if (count > 0) send(cpu, no_task, Loss{reason, count});
}

void StreamGate::lose_track(LossReason reason, std::uint64_t count, std::uint32_t cpu) {
  needs_care_ = true;
  auto same = std::ranges::find_if(pending_, [&](const Pending& p) { return p.cpu == cpu && p.loss.reason == reason; });
  if (same == pending_.end()) same = pending_.insert(same, {{reason, 0}, cpu});
  same->loss.count = std::min(same->loss.count + std::min(count, largest_loss), largest_loss);
}

void StreamGate::send_pending() {
  for (const Pending& pending : pending_) {
    lose(pending.loss.reason, pending.loss.count, pending.cpu);
    // One gap serves for all the tasks, but each CPU needs its own.
    send(pending.cpu, &pending == &pending_.front() || pending.cpu == no_cpu ? no_task : idle_task, Gap{});
  }
  pending_.clear();
  needs_care_ = false;
}

void StreamGate::add_fact(bool Facts::* fact) {
  Facts& facts = preamble_.header.facts;
  facts.*fact = true;
  // A file that gives processes does so from its first lines, so nothing waits for that fact.
  preamble_.has_facts = facts.switches && facts.wakeups && facts.wakings && facts.calls;
  if (preamble_.has_facts && (awaited_.empty() || !facts.pids)) release();
}

void StreamGate::await_process(TaskId id) {
  if (preamble_.has_facts && !preamble_.header.facts.pids) return;
  if (settled_.size() + awaited_.size() >= most_held_for_a_process) return;
  awaited_.insert(id);
  if (!held_) held_ = std::make_unique<HeldEvents>();
}

void StreamGate::settle_process(const Task& task) {
  if (awaited_.erase(task.id) == 0) return;
  if (task.pid > 0) settled_[task.id] = {task.pid, task.process_comm};
  if (awaited_.empty() && preamble_.has_facts) release();
}

void StreamGate::hold(const Event& event) {
  held_->add(event);
  if (++held_count_ >= most_held_for_a_process && preamble_.has_facts) release();
}

void StreamGate::release() {
  if (!std::exchange(has_begun_, true)) sink_.begin(preamble_.header);
  ProcessFiller filler(sink_, settled_);
  held_->play(filler);
  held_.reset();
  held_count_ = 0;
  awaited_.clear();
  settled_.clear();
}

std::vector<std::string> StreamGate::finish() {
  const bool is_damaged = !pending_.empty();
  if (!has_started_ && (!preamble_.is_ours || is_damaged)) {
    throw Error(preamble_.name + (is_damaged ? " has no event that can be read" : " holds no events"),
                is_damaged ? "it is damaged or cut short: copy it again"
                           : "check that events were enabled and tracing was on while it was recorded");
  }
  if (!has_started_) start(std::min(preamble_.header.start_ns, latest_import_ns));
  send_pending();
  for (std::size_t i = 0; i < loss_names.size(); ++i) {
    const std::uint64_t stated = preamble_.lost.counts[i];
    lose(static_cast<LossReason>(i), stated - std::min(stated, lost_.counts[i]), no_cpu);
  }
  if (held_) release();
  // What a cut file lacks is not part of the time that it covers.
  const bool has_end = preamble_.end_ns && *preamble_.end_ns - now_ns_ <= max_step_forward_ns && !is_damaged;
  sink_.end(has_end ? *preamble_.end_ns : now_ns_);
  return notes();
}

std::vector<std::string> StreamGate::notes() const {
  std::vector<std::string> notes;
  const auto note_if = [&](bool applies, const std::string& text) {
    if (applies) notes.push_back(preamble_.name + ": " + text);
  };
  const auto events = [](std::uint64_t count) { return fmt::format("{} event{}", count, count == 1 ? "" : "s"); };
  const StreamHeader& header = preamble_.header;
  note_if(!counts_nanoseconds(header.clock),
          fmt::format("its clock, {}, does not count nanoseconds; record with the mono clock",
                      terminal_safe(header.clock)));
  note_if(lost_[LossReason::ring_full] > 0,
          fmt::format("at least {} did not fit the kernel's buffer; record with a larger one",
                      events(lost_[LossReason::ring_full])));
  note_if(lost_[LossReason::missed_switch] > 0 && !preamble_.is_ours,
          fmt::format("its switches do not join up ({} missing), as when a trace is filtered or perf lacked -a; time "
                      "across such a gap is "
                      "unknown",
                      lost_[LossReason::missed_switch]));
  note_if(moved_count_ > 0, fmt::format("time steps back at {}, by 1 ms at most; each takes the time of the one before",
                                        events(moved_count_)));
  note_if(untimely_count_ > 0, fmt::format("left out {} with a time far out of order", events(untimely_count_)));
  return notes;
}

}  // namespace waitscope::import
