#include "analysis/why/unseen_calls.hpp"

#include <algorithm>

#include "analysis/thresholds.hpp"
#include "analysis/why/call_split.hpp"

namespace waitscope {
namespace {

/// A thread that is in a call shows it within this time of the start, by a sleep or by a sample of the time in which
/// it had a CPU.
constexpr std::uint64_t first_stack_reach_ns = 100'000'000;

std::string function_of_frame(const Frame& frame) { return (frame.in_kernel ? "kernel:" : "") + frame.name; }

bool shows_a_sleep(const LedgerEntry& entry) { return entry.is_told_sleep() && entry.particulars->stack; }

bool is_asleep_in(const LedgerEntry& entry, const std::string& function) {
  return std::ranges::any_of(entry.particulars->stack->frames,
                             [&](const Frame& frame) { return function_of_frame(frame) == function; });
}

/// As it is in one of the function's probes, which lie just outside its calls.
bool may_be_in_probe(const Stack& stack, const std::string& function) {
  const auto outermost = std::ranges::find(stack.frames, function, &Frame::name);
  const auto inner = outermost != stack.frames.end() ? std::next(outermost) : outermost;
  return inner != stack.frames.end() && inner->in_kernel;
}

}  // namespace

std::vector<FunctionCall> sleeps_of_unended(const ThreadHistory& thread, const std::string& function,
                                            std::uint64_t start_ns, std::uint64_t to_ns) {
  std::vector<FunctionCall> sleeps;
  for (const LedgerEntry& entry : ending_within(thread.entries, start_ns, to_ns)) {
    if (!shows_a_sleep(entry) || entry.is_claimed) continue;
    if (entry.start_ns < start_ns || !is_asleep_in(entry, function)) break;
    FunctionCall& sleep = sleeps.emplace_back(FunctionCall{.start_ns = entry.start_ns, .end_ns = entry.end_ns});
    sleep.time_ns.at(entry.state) = sleep.reasons_ns[index_of(entry.reason)] = entry.ns;
  }
  return sleeps;
}

const std::string& UnseenCalls::function_in(const Stack& stack) {
  const auto [known, is_new] = functions_.try_emplace(stack.hash);
  for (auto frame = stack.frames.begin(); is_new && known->second.empty() && frame != stack.frames.end(); ++frame) {
    if (frame->name.empty()) continue;
    const std::string name = function_of_frame(*frame);
    if (std::ranges::any_of(targets_, [&](const FunctionTarget& target) { return names_function(target, name); })) {
      known->second = name;
    }
  }
  return known->second;
}

std::optional<FunctionCall> UnseenCalls::inherited_by(const ThreadHistory& thread, std::uint64_t from_ns,
                                                      std::uint64_t to_ns) {
  if (thread.entries.empty() || thread.entries.front().start_ns > from_ns) return std::nullopt;
  std::multimap<std::uint64_t, const LedgerEntry*> sightings;
  for (const auto* entries : {&thread.entries, &thread.samples}) {
    for (const LedgerEntry& entry : *entries) {
      const bool shows_place = entry.particulars->stack && (entries == &thread.samples || entry.state != STATE_RUNNING);
      if (shows_place && entry.end_ns > from_ns && entry.start_ns < to_ns) sightings.emplace(entry.end_ns, &entry);
    }
  }
  FunctionCall call{.outcome = FunctionCall::Outcome::under_way, .start_ns = from_ns};
  std::size_t samples = 0;
  bool has_slept = false;
  for (const auto& [end_ns, entry] : sightings) {
    const std::string& function = function_in(*entry->particulars->stack);
    if (call.function.empty() && entry->start_ns <= from_ns + first_stack_reach_ns) call.function = function;
    if (function.empty() || function != call.function) {
      // A walk may fail at any instruction, and then says nothing.
      if (function.empty() && entry->particulars->stack->cut != StackCut::none && !call.function.empty()) continue;
      call.outcome = FunctionCall::Outcome::returned;
      break;
    }
    if (entry->is_claimed || (end_ns > thread.first_call_ns && may_be_in_probe(*entry->particulars->stack, function)))
      continue;
    call.end_ns = std::min(end_ns, to_ns);
    has_slept |= entry->is_told_sleep();
    samples += entry->form == ReasonSpan::Form::sample ? 1 : 0;
  }
  // A sample may also meet the probe at the entry of a call.
  if (!has_slept && samples < threshold::telling_samples) return std::nullopt;
  const std::uint64_t last_ns = std::min(thread.entries.back().end_ns, to_ns);
  const bool has_called_since = thread.first_call_ns >= call.end_ns && thread.first_call_ns < to_ns;
  if (!thread.entries.back().is_under_way() || has_called_since || call.end_ns + first_stack_reach_ns < last_ns)
    call.outcome = FunctionCall::Outcome::returned;
  if (call.outcome == FunctionCall::Outcome::under_way) call.end_ns = std::max(call.end_ns, last_ns);
  split_by_ledger(ledger_, &thread, call);
  return call;
}

bool UnseenCalls::may_be_stalled_in_one(const ThreadHistory& thread, std::uint64_t from_ns) {
  if (thread.entries.empty()) return false;
  const LedgerEntry& first = thread.entries.front();
  return first.is_told_sleep() && !first.is_claimed && first.start_ns <= from_ns && is_stall(first.reason) &&
         first.end_ns >= from_ns + threshold::stall_ns;
}

void UnseenCalls::add_sleeps(const ThreadHistory& thread, std::uint64_t from_ns,
                             std::map<std::string, std::uint64_t>& ns) {
  for (const LedgerEntry& entry : thread.entries) {
    if (entry.is_claimed || !shows_a_sleep(entry) || entry.end_ns <= from_ns) continue;
    const std::string& function = function_in(*entry.particulars->stack);
    if (!function.empty()) ns[function] += entry.end_ns - std::max(entry.start_ns, from_ns);
  }
}

}  // namespace waitscope
