#include "analysis/why/earnestness.hpp"

#include <algorithm>

namespace waitscope {
namespace {

constexpr std::uint64_t habit_kept_ns = 3'600'000'000'000;
constexpr std::size_t most_habits = 2048;
/// A request that its server sleeps on is taken up within this time.
constexpr std::uint64_t uptake_ns = 60'000'000;

/// Where only the process is known, a lesser thread that sleeps on a timer or for a child is more likely a housekeeper,
/// unless it began to with the stall.
bool is_at_work(const Ledger& ledger, const ChainLink& link, bool is_known, std::uint64_t start_ns) {
  if (link.reason == Reason::no_work) return false;
  if (link.reason == Reason::unexplained) return !link.on.kind.empty();
  if (link.reason != Reason::timer && link.reason != Reason::child) return true;
  if (is_known || (link.tid && link.tid == link.pid)) return true;
  const ThreadHistory* thread = ledger.thread_at(link.tid.value_or(0), UINT64_MAX);
  return thread != nullptr && std::ranges::any_of(thread->entries, [&](const LedgerEntry& entry) {
           return !entry.is_brief() && entry.reason == link.reason && entry.start_ns + uptake_ns >= start_ns &&
                  entry.start_ns <= start_ns + uptake_ns;
         });
}

}  // namespace

Earnestness earnestness_of(const Ledger& ledger, const Piece& piece, const Chain& chain, std::uint64_t start_ns) {
  if (piece.reason != Reason::peer && piece.reason != Reason::lock) return Earnestness::earnest;
  const std::string& kind = piece.particulars().on.kind;
  if (kind == "connection") return Earnestness::earnest;
  const bool is_lock = piece.reason == Reason::lock;
  if (chain.empty() && !is_lock) return Earnestness::remote;
  if (chain.empty()) return piece.state == STATE_ASLEEP ? Earnestness::doubtful : Earnestness::earnest;
  const ChainLink& last = chain.back();
  if (last.closes_cycle || last.is_rival) return Earnestness::earnest;
  if (last.reason == Reason::peer && last.on.kind != "connection") {
    return is_lock ? Earnestness::doubtful : Earnestness::remote;
  }
  if (last.reason == Reason::running && !is_lock) return Earnestness::doubtful;
  if (is_at_work(ledger, last, piece.exemplar->behind_tid != 0, start_ns)) return Earnestness::earnest;
  const bool has_lock = is_lock || std::ranges::count(chain, Reason::lock, &ChainLink::reason) > 0;
  return has_lock || kind == datagram_kind ? Earnestness::doubtful : Earnestness::long_poll;
}

std::uint64_t StallHabits::longest_ns(const std::string& cgroup, const Obstacle& on, std::uint64_t now_ns) const {
  const auto habit = habits_.find({cgroup, on.name});
  return habit != habits_.end() && habit->second.until_ns > now_ns ? habit->second.longest_ns : 0;
}

void StallHabits::note(const std::string& cgroup, const Obstacle& on, std::uint64_t ns, std::uint64_t now_ns) {
  const std::uint64_t before_ns = longest_ns(cgroup, on, now_ns);
  // One outage must not pass for a habit while lesser stalls keep coming.
  if (2 * ns < before_ns) return;
  if (before_ns == 0 && habits_.size() >= most_habits) {
    habits_.erase(std::ranges::min_element(habits_, {}, [](const auto& habit) { return habit.second.until_ns; }));
  }
  habits_[{cgroup, on.name}] = {std::max(before_ns, ns), now_ns + habit_kept_ns};
}

}  // namespace waitscope
