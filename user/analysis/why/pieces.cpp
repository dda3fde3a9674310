// What the ledger answers: what a thread did in some window, and who that is.
#include <algorithm>
#include <span>

#include "analysis/thresholds.hpp"
#include "analysis/why/ledger.hpp"

namespace waitscope {
namespace {

/// A sample stands for running time this far from it, if none is nearer.
constexpr std::uint64_t sample_reach_ns = 1'000'000'000;
/// A wait shares in the interrupts that its CPU served this near to it.
constexpr std::uint64_t interrupt_reach_ns = 100'000'000;

std::uint64_t distance_ns(const LedgerEntry& entry, const Piece& piece) {
  return std::max(elapsed_ns(entry.end_ns, piece.from_ns), elapsed_ns(piece.to_ns, entry.start_ns));
}

const LedgerEntry* nearer(const LedgerEntry* one, const LedgerEntry* other, const Piece& piece) {
  if (one == nullptr || other == nullptr) return one != nullptr ? one : other;
  return distance_ns(*one, piece) < distance_ns(*other, piece) ? one : other;
}

const LedgerEntry* nearest_sample(const std::vector<LedgerEntry>& samples, const Piece& piece) {
  const auto after = std::ranges::upper_bound(samples, piece.to_ns, {}, &LedgerEntry::end_ns);
  const LedgerEntry* nearest =
      nearer(after != samples.begin() ? &after[-1] : nullptr, after != samples.end() ? &*after : nullptr, piece);
  return nearest != nullptr && distance_ns(*nearest, piece) <= sample_reach_ns ? nearest : nullptr;
}

const LedgerEntry* nearest_stall(const ThreadHistory& thread, const Piece& piece) {
  const auto place = static_cast<std::uint32_t>(piece.entry - thread.entries.data());
  const auto after = std::ranges::lower_bound(thread.exemplars, std::pair(piece.reason, place));
  const auto entry_at = [&](auto at) { return at->first == piece.reason ? &thread.entries[at->second] : nullptr; };
  return nearer(after != thread.exemplars.begin() ? entry_at(after - 1) : nullptr,
                after != thread.exemplars.end() ? entry_at(after) : nullptr, piece);
}

/// How likely a thread is to be the one at work, for each nanosecond that it spends so.
std::uint64_t business_of(Reason reason) {
  if (reason == Reason::no_work || reason == Reason::unexplained) return 0;
  return reason == Reason::timer ? 1 : reason == Reason::child ? 2 : 8;
}

}  // namespace

std::uint64_t scaled_time(std::uint64_t ns, std::uint64_t part, std::uint64_t whole) {
  __extension__ using Wide = unsigned __int128;
  return whole == 0 ? 0 : static_cast<std::uint64_t>(Wide{ns} * part / whole);
}

std::span<const LedgerEntry> ending_within(const std::vector<LedgerEntry>& samples, std::uint64_t from_ns,
                                           std::uint64_t to_ns) {
  return {std::ranges::upper_bound(samples, from_ns, {}, &LedgerEntry::end_ns),
          std::ranges::upper_bound(samples, std::max(from_ns, to_ns), {}, &LedgerEntry::end_ns)};
}

const Particulars& Piece::particulars() const {
  static const Particulars none;
  return exemplar != nullptr ? *exemplar->particulars : none;
}

void Ledger::for_each_run(const ThreadHistory& thread, const Piece& run, const PieceVisitor& visit) const {
  std::span<const LedgerEntry> samples = ending_within(thread.samples, run.from_ns, run.to_ns);
  const LedgerEntry* nearest = samples.empty() ? nearest_sample(thread.samples, run) : nullptr;
  if (nearest != nullptr) samples = {nearest, 1};
  if (samples.empty()) return visit(run);
  Piece part = run;
  part.count = 1;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    part.exemplar = &samples[index];
    part.reason = part.exemplar->reason;
    part.ns = scaled_time(run.ns, index + 1, samples.size()) - scaled_time(run.ns, index, samples.size());
    if (part.ns > 0) visit(part);
  }
}

/// A CPU that serves softirqs seems idle to the scheduler, or held by ksoftirqd.
void Ledger::for_each_wait(const Piece& wait, const PieceVisitor& visit) const {
  const auto served = interrupts_.find(wait.entry->cpu);
  const std::string& culprit = wait.particulars().behind_comm;
  const bool is_behind_softirqs = culprit.starts_with("ksoftirqd/");
  if (served == interrupts_.end() || !(wait.reason == Reason::idle || is_behind_softirqs || wait.exemplar == nullptr)) {
    return visit(wait);
  }
  const std::uint64_t from_ns = elapsed_ns(interrupt_reach_ns, wait.from_ns);
  const std::uint64_t window_ns = wait.to_ns + interrupt_reach_ns - from_ns;
  const std::span<const LedgerEntry> samples = ending_within(served->second, from_ns, from_ns + window_ns);
  if (samples.empty()) return visit(wait);
  const std::uint64_t served_ns = is_behind_softirqs ? window_ns : std::min(samples.size() * samples[0].ns, window_ns);
  if (!threshold::reaches(served_ns, threshold::flooded_share, window_ns)) return visit(wait);
  Piece part = wait;
  part.reason = Reason::interrupts;
  part.exemplar = &samples[samples.size() / 2];
  part.ns = scaled_time(wait.ns, served_ns, window_ns);
  if (part.ns > 0) visit(part);
  Piece rest = wait;
  rest.ns -= part.ns;
  if (rest.ns > 0) visit(rest);
}

void Ledger::refine(const ThreadHistory& thread, Piece piece, const PieceVisitor& visit) const {
  if (piece.ns == 0) return;
  if (piece.reason == Reason::running) return for_each_run(thread, piece, visit);
  const bool is_described = !piece.entry->is_brief() || !piece.entry->particulars->on.kind.empty();
  piece.exemplar = is_described ? piece.entry : nearest_stall(thread, piece);
  // A thread sleeps in the same few places, but its rivals for a CPU come and go.
  if (is_wait_for_cpu(piece.reason) && piece.exemplar != nullptr &&
      distance_ns(*piece.exemplar, piece) > TOLD_SPAN_NS) {
    piece.exemplar = nullptr;
  }
  is_wait_for_cpu(piece.reason) && piece.reason != Reason::throttled ? for_each_wait(piece, visit) : visit(piece);
}

void Ledger::for_each_piece(const ThreadHistory& thread, std::uint64_t from_ns, std::uint64_t to_ns, bool is_busy,
                            const PieceVisitor& visit) const {
  const std::vector<LedgerEntry>& entries = thread.entries;
  const bool goes_on = !entries.empty() && entries.back().is_under_way() && entries.back().end_ns >= from_ns;
  auto first = std::ranges::upper_bound(entries, from_ns, {}, &LedgerEntry::end_ns);
  const auto tell_untold = [&](std::uint64_t start_ns, std::uint64_t end_ns, std::uint64_t ns) {
    if (ns > 0) visit({.from_ns = start_ns, .to_ns = end_ns, .ns = ns});
  };
  while (first != entries.end() && from_ns < to_ns) {
    const std::uint64_t start_ns = std::clamp(first->start_ns, from_ns, to_ns);
    const std::uint64_t end_ns = std::min(first->end_ns, to_ns);
    if (first != entries.begin()) tell_untold(from_ns, start_ns, start_ns - from_ns);
    if (start_ns >= end_ns) return;
    const auto last =
        std::find_if(first, entries.end(), [&](const auto& entry) { return entry.end_ns != first->end_ns; });
    const std::uint64_t room_ns = end_ns - start_ns;
    std::uint64_t whole_ns = first->end_ns - first->start_ns;
    std::uint64_t idle_ns = 0;
    for (const LedgerEntry& entry : std::span(first, last)) idle_ns += entry.reason == Reason::no_work ? entry.ns : 0;
    const bool skips_idle = is_busy && first->is_brief() && idle_ns < whole_ns && room_ns <= whole_ns - idle_ns;
    if (skips_idle) whole_ns -= idle_ns;
    std::uint64_t told_ns = 0;
    for (const LedgerEntry& entry : std::span(first, last)) {
      if (skips_idle && entry.reason == Reason::no_work) continue;
      const std::uint64_t before_ns = scaled_time(told_ns, room_ns, whole_ns);
      told_ns = std::min(told_ns + entry.ns, whole_ns);
      refine(thread,
             {entry.reason, static_cast<thread_state>(entry.state), start_ns, end_ns,
              scaled_time(told_ns, room_ns, whole_ns) - before_ns,
              std::max<std::uint64_t>(scaled_time(entry.count, room_ns, whole_ns), 1), &entry},
             visit);
    }
    tell_untold(start_ns, end_ns, room_ns - scaled_time(told_ns, room_ns, whole_ns));
    from_ns = end_ns;
    first = last;
  }
  // It was alive when it was last told of, and its end has not been.
  if (goes_on && from_ns < to_ns) {
    const std::uint64_t start_ns = std::max(from_ns, entries.back().end_ns);
    tell_untold(start_ns, to_ns, elapsed_ns(start_ns, to_ns));
  }
}

void Ledger::for_each_told(const ThreadHistory& thread, std::uint64_t from_ns, std::uint64_t to_ns,
                           const PieceVisitor& visit) const {
  auto entry = std::ranges::upper_bound(thread.entries, from_ns, {}, &LedgerEntry::end_ns);
  for (; entry != thread.entries.end() && entry->start_ns < to_ns; ++entry) {
    if (entry->state == STATE_RUNNING || entry->state == STATE_UNKNOWN) continue;
    Piece piece{.reason = entry->reason,
                .state = static_cast<thread_state>(entry->state),
                .from_ns = std::max(entry->start_ns, from_ns),
                .to_ns = std::min(entry->end_ns, to_ns),
                .entry = &*entry,
                .exemplar = &*entry};
    piece.ns = entry->is_brief() ? entry->ns : piece.to_ns - piece.from_ns;
    // A sum of spans that were once told has the particulars of the first.
    const bool is_described = !entry->particulars->on.kind.empty() || entry->particulars->stack;
    if (entry->is_brief() && (!is_described || entry->start_ns < from_ns || entry->end_ns > to_ns)) continue;
    is_wait_for_cpu(piece.reason) && piece.reason != Reason::throttled ? for_each_wait(piece, visit) : visit(piece);
  }
}

const ThreadHistory* Ledger::thread_at(std::int32_t tid, std::uint64_t time_ns) const {
  const ThreadHistory* best = nullptr;
  const auto rank = [&](const ThreadHistory* thread) {
    const std::uint64_t born_ns = thread->entries.front().start_ns;
    return std::pair(born_ns <= time_ns, born_ns);
  };
  for (auto [entry, last] = by_tid_.equal_range(tid); entry != last; ++entry) {
    if (best == nullptr || rank(entry->second) > rank(best)) best = entry->second;
  }
  return best;
}

const ThreadHistory* Ledger::behind(const ThreadHistory& asker, const LedgerEntry& entry, std::uint64_t from_ns,
                                    std::uint64_t to_ns) const {
  if (entry.behind_tid != 0) return thread_at(entry.behind_tid, to_ns);
  const auto process = entry.behind_pid != 0 ? by_pid_.find(entry.behind_pid) : by_pid_.end();
  if (process == by_pid_.end()) return nullptr;
  if (process->second.size() == 1 && process->second.front() != &asker) return process->second.front();
  const ThreadHistory* busiest = nullptr;
  std::uint64_t most = 0;
  for (const ThreadHistory* thread : process->second) {
    if (thread == &asker) continue;
    std::uint64_t score = 1;
    auto next = std::ranges::upper_bound(thread->entries, from_ns, {}, &LedgerEntry::end_ns);
    for (; next != thread->entries.end() && next->start_ns < to_ns; ++next) {
      const std::uint64_t shared_ns = std::min(next->end_ns, to_ns) - std::max(next->start_ns, from_ns);
      if (next->reason == entry.reason && next->particulars->on == entry.particulars->on) continue;  // a fellow victim
      // What began with the stall is likelier to belong to it.
      score += scaled_time(next->ns, shared_ns, next->end_ns - next->start_ns) * business_of(next->reason) *
               (next->start_ns >= entry.start_ns ? 3 : 2);
    }
    if (score > most) std::tie(most, busiest) = std::tie(score, thread);
  }
  return busiest;
}

const std::string* Ledger::command_of(std::int32_t pid, std::uint64_t time_ns) const {
  // Between its fork and its exec, a process already goes by what it will run.
  auto found = commands_.upper_bound({pid, time_ns});
  if (found != commands_.begin() && std::prev(found)->first.first == pid) --found;
  return found != commands_.end() && found->first.first == pid ? &found->second : nullptr;
}

}  // namespace waitscope
