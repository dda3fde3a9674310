#include "analysis/why/call_nests.hpp"

#include <algorithm>
#include <span>

#include "analysis/why/ledger.hpp"

namespace waitscope {
namespace {

/// Where the two disagree on a reason, as when only the outer call has lost track, the total still holds.
void deduct_times(std::span<std::uint64_t> times, std::span<const std::uint64_t> inner) {
  std::uint64_t owed_ns = 0;
  for (std::size_t index = 0; index < times.size(); ++index) {
    const std::uint64_t ns = std::min(times[index], inner[index]);
    times[index] -= ns;
    owed_ns += inner[index] - ns;
  }
  for (std::size_t round = 0; owed_ns > 0 && round < times.size(); ++round) {
    std::uint64_t& most_ns = *std::ranges::max_element(times);
    const std::uint64_t ns = std::min(most_ns, owed_ns);
    most_ns -= ns;
    owed_ns -= ns;
  }
}

void deduct_times(CallTimes& times, const CallTimes& inner) {
  deduct_times(times.time_ns, inner.time_ns);
  deduct_times(times.reasons_ns, inner.reasons_ns);
}

/// Rounds so that the states and the reasons still add up to the same.
void scale_times(std::span<std::uint64_t> times, std::uint64_t part, std::uint64_t whole) {
  std::uint64_t before_ns = 0;
  for (std::uint64_t& ns : times) {
    const std::uint64_t after_ns = before_ns + ns;
    ns = scaled_time(after_ns, part, whole) - scaled_time(before_ns, part, whole);
    before_ns = after_ns;
  }
}

}  // namespace

void CallTimes::add(const CallTimes& other) {
  for (std::size_t state = 0; state < time_ns.size(); ++state) time_ns[state] += other.time_ns[state];
  for (std::size_t reason = 0; reason < reasons_ns.size(); ++reason) reasons_ns[reason] += other.reasons_ns[reason];
}

CallTimes CallNests::take(const Strand& strand, const FunctionCall& call) {
  if (size_ >= capacity) make_room();
  std::vector<Taken>& taken = strands_[strand];
  const CallTimes whole{call.time_ns, call.reasons_ns};
  CallTimes own = whole;
  for (; !taken.empty() && taken.back().start_ns >= call.start_ns; --size_) {
    deduct_times(own, taken.back().times);
    taken.pop_back();
  }
  // A sum of neighbours may reach into it, and so may the call of another fiber.
  if (!taken.empty() && taken.back().end_ns > call.start_ns) {
    Taken& last = taken.back();
    CallTimes shared = last.times;
    const std::uint64_t shared_ns = std::min(last.end_ns, call.end_ns) - call.start_ns;
    scale_times(shared.time_ns, shared_ns, last.end_ns - last.start_ns);
    scale_times(shared.reasons_ns, shared_ns, last.end_ns - last.start_ns);
    deduct_times(own, shared);
    deduct_times(last.times, shared);
    last.end_ns = call.start_ns;
  }
  taken.push_back({call.start_ns, call.end_ns, whole});
  ++size_;
  return own;
}

CallTimes CallNests::left_of_first(const Strand& strand, const FunctionCall& call) const {
  CallTimes own{call.time_ns, call.reasons_ns};
  const auto found = strands_.find(strand);
  for (Taken inner : found != strands_.end() ? std::span(found->second) : std::span<const Taken>()) {
    if (inner.start_ns >= call.end_ns) break;
    const std::uint64_t shared_ns = std::min(inner.end_ns, call.end_ns) - inner.start_ns;
    scale_times(inner.times.time_ns, shared_ns, inner.end_ns - inner.start_ns);
    scale_times(inner.times.reasons_ns, shared_ns, inner.end_ns - inner.start_ns);
    deduct_times(own, inner.times);
  }
  return own;
}

void CallNests::insert(const Strand& strand, const FunctionCall& window) {
  if (size_ >= capacity) make_room();
  std::vector<Taken>& taken = strands_[strand];
  const auto next = std::ranges::upper_bound(taken, window.start_ns, {}, &Taken::end_ns);
  if (next != taken.end() && next->start_ns < window.end_ns) {
    next->times.add({window.time_ns, window.reasons_ns});
    return;
  }
  taken.insert(next, {window.start_ns, window.end_ns, {window.time_ns, window.reasons_ns}});
  ++size_;
}

void CallNests::make_room() {
  if (strands_.size() > capacity / 2) {
    std::vector<std::uint64_t> ends;
    for (const auto& [strand, taken] : strands_) ends.push_back(taken.back().end_ns);
    const auto middle = ends.begin() + static_cast<std::ptrdiff_t>(ends.size() / 2);
    std::ranges::nth_element(ends, middle);
    std::erase_if(strands_, [&](const auto& entry) { return entry.second.back().end_ns <= *middle; });
  }
  size_ = 0;
  for (auto& [strand, taken] : strands_) {
    std::vector<Taken> sums;
    for (std::size_t index = 0; index < taken.size(); ++index) {
      if (index % 2 == 0) {
        sums.push_back(taken[index]);
        continue;
      }
      sums.back().end_ns = std::max(sums.back().end_ns, taken[index].end_ns);
      sums.back().times.add(taken[index].times);
    }
    size_ += sums.size();
    taken = std::move(sums);
  }
}

}  // namespace waitscope
