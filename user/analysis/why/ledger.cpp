// What goes into the ledger, and what it forgets.
#include "analysis/why/ledger.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "analysis/thresholds.hpp"

namespace waitscope {
namespace {

using EntryForm = ReasonSpan::Form;

constexpr std::size_t most_candidates = 32;  // for the thread of a process that is behind a stall

/// Runtimes wait for their locks and replies with timeouts, so only the last of several sleeps shows the holder.
void join_retries(std::vector<LedgerEntry>& entries) {
  const LedgerEntry* next = nullptr;
  std::uint64_t between_ns = 0;
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (!entry->is_told_sleep()) {
      between_ns += entry->state == STATE_WAITING ? 0 : entry->ns;
      continue;
    }
    if (next != nullptr && entry->reason == next->reason && (next->reason == Reason::lock || next->is_retry) &&
        entry->behind_ran_ns == 0 && between_ns <= threshold::retry_work_ns &&
        entry->particulars->on == next->particulars->on) {
      entry->goes_on = true;
      if (entry->behind_pid == 0)
        std::tie(entry->behind_pid, entry->behind_tid) = std::tie(next->behind_pid, next->behind_tid);
    }
    next = &*entry;
    between_ns = 0;
  }
}

/// Adds the short spans before `until_ns` up, between the long ones.
void blur_entries(std::vector<LedgerEntry>& entries, std::uint64_t until_ns, std::uint64_t long_ns) {
  std::vector<LedgerEntry> kept;
  std::size_t group = 0;  // where the open group starts
  for (LedgerEntry& entry : entries) {
    if (entry.end_ns > until_ns || entry.is_under_way() || (!entry.is_brief() && entry.ns >= long_ns)) {
      kept.push_back(std::move(entry));
      group = kept.size();
      continue;
    }
    const std::span sums = std::span(kept).subspan(group);
    for (LedgerEntry& sum : sums) sum.end_ns = entry.end_ns;
    const auto sum = std::ranges::find(sums, entry.reason, &LedgerEntry::reason);
    if (sum != sums.end()) {
      sum->ns += entry.ns;
      continue;
    }
    if (!sums.empty()) entry.start_ns = sums.front().start_ns;
    entry.form = EntryForm::brief;
    kept.push_back(std::move(entry));
  }
  kept.shrink_to_fit();
  entries = std::move(kept);
}

void drop_unused_identities(ThreadHistory& thread) {
  if (thread.identities.size() == 1) return;
  std::map<std::uint32_t, std::uint32_t> places{{thread.identities.size() - 1, 0}};
  for (const auto* entries : {&thread.entries, &thread.samples}) {
    for (const LedgerEntry& entry : *entries) places.emplace(entry.identity, 0);
  }
  std::vector<Task> kept;
  for (auto& [old, place] : places) {
    place = static_cast<std::uint32_t>(kept.size());
    kept.push_back(std::move(thread.identities[old]));
  }
  for (auto* entries : {&thread.entries, &thread.samples}) {
    for (LedgerEntry& entry : *entries) entry.identity = places[entry.identity];
  }
  thread.identities = std::move(kept);
}

void thin_out(std::vector<LedgerEntry>& samples, std::uint64_t until_ns, std::size_t stride, std::size_t& seen) {
  std::erase_if(samples, [&](const LedgerEntry& sample) { return sample.end_ns <= until_ns && seen++ % stride != 0; });
  samples.shrink_to_fit();
}

}  // namespace

std::shared_ptr<const Particulars> Ledger::intern(const ReasonSpan& span) {
  std::uint64_t hash = span.object + (span.stack ? span.stack->hash : 0);
  for (const std::string* text : {&span.on.kind, &span.on.name, &span.on.limit, &span.behind.comm}) {
    if (!text->empty()) hash = hash * 31 + std::hash<std::string>{}(*text);
  }
  std::shared_ptr<const Particulars>& known = particulars_[hash];
  if (!known || known->on != span.on || known->stack != span.stack || known->object != span.object ||
      known->behind_comm != span.behind.comm || known->behind_cgroup != span.behind.cgroup) {
    known = std::make_shared<Particulars>(
        Particulars{span.on, span.object, span.stack, span.behind.comm, span.behind.cgroup});
    size_ += 4;
  }
  return known;
}

void Ledger::add(const Task& task, const ReasonSpan& span) {
  LedgerEntry entry{
      .start_ns = span.start_ns,
      .end_ns = span.end_ns,
      .ns = span.ns,
      .particulars = intern(span),
      .behind_pid = span.behind.pid,
      .behind_tid = span.behind.tid,
      .behind_ran_ns = static_cast<std::uint32_t>(std::min<std::uint64_t>(span.behind.ran_ns, UINT32_MAX)),
      .count = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(span.count, 1, UINT32_MAX)),
      .cpu = span.cpu,
      .form = span.form,
      .reason = span.reason,
      .state = static_cast<std::uint8_t>(span.state),
      .is_unsure = span.is_unsure,
      .is_inherited = span.is_inherited,
      .is_in_loop = span.is_in_loop,
      .is_retry = span.is_retry};
  ++size_;
  if (span.form == EntryForm::sample && span.reason == Reason::interrupts) interrupts_[span.cpu].push_back(entry);
  if (task.id == no_task) return;
  ThreadHistory& thread = threads_[task.id];
  if (thread.identities.empty() || thread.task() != task) {
    thread.identities.push_back(task);
    size_ += 2;
  }
  entry.identity = static_cast<std::uint32_t>(thread.identities.size() - 1);
  if (span.form == EntryForm::birth) thread.creator_tid = span.behind.tid;
  if (span.form == EntryForm::exec) commands_[{task.pid, span.end_ns}] = span.on.name;
  if (span.form == EntryForm::sample) return thread.samples.push_back(std::move(entry));
  if (span.form > EntryForm::brief) return;

  std::vector<LedgerEntry>& entries = thread.entries;
  if (!entries.empty() && entries.back().is_under_way()) entries.pop_back();
  if (span.reason == Reason::lock && span.object != 0) locks_[span.object] = entry.particulars;
  const bool joins_group = !entries.empty() && entry.is_brief() && entries.back().is_brief() &&
                           entries.back().start_ns == entry.start_ns && entries.back().end_ns == entry.end_ns;
  if (!entries.empty() && !joins_group) entry.start_ns = std::max(entry.start_ns, entries.back().end_ns);
  if (entry.end_ns <= entry.start_ns) return;
  entry.ns = entry.is_brief() ? std::min(entry.ns, entry.end_ns - entry.start_ns) : entry.end_ns - entry.start_ns;
  entries.push_back(std::move(entry));
}

/// A sleep that could have been idle was a stall if it is on what turned out to be a lock, or if its server was
/// stalled.
void Ledger::settle_unsure(ThreadHistory& thread) {
  for (LedgerEntry& entry : thread.entries) {
    if (!entry.is_unsure || entry.is_brief()) continue;
    if (const auto lock = locks_.find(entry.particulars->object); lock != locks_.end()) {
      entry.reason = Reason::lock;
      entry.particulars = lock->second;
    } else if (entry.particulars->on.kind == unsure_reply_kind) {
      const ThreadHistory* server = behind(thread, entry, entry.start_ns, entry.end_ns);
      if (server == nullptr) continue;
      // Among several threads, one on a timer is more likely a housekeeper.
      const bool is_alone = by_pid_.at(server->task().pid).size() == 1;
      std::uint64_t busy_ns = 0;
      for_each_piece(*server, entry.start_ns, entry.end_ns, false, [&](const Piece& piece) {
        const bool is_idle = piece.reason == Reason::no_work || piece.reason == Reason::unexplained ||
                             (!is_alone && (piece.reason == Reason::timer || piece.reason == Reason::child));
        busy_ns += is_idle ? 0 : piece.ns;
      });
      if (threshold::reaches(busy_ns, threshold::busy_server_share, entry.ns)) entry.reason = Reason::peer;
    }
    entry.is_unsure = entry.reason == Reason::no_work;
  }
}

void Ledger::prepare() {
  by_tid_.clear();
  by_pid_.clear();
  std::vector<std::pair<std::uint64_t, const ThreadHistory*>> by_business;
  for (auto& [id, thread] : threads_) {
    thread.exemplars.clear();
    if (thread.entries.empty()) continue;
    by_tid_.emplace(thread.task().tid, &thread);
    std::uint64_t busy_ns = 0;
    for (const LedgerEntry& entry : thread.entries) {
      busy_ns += entry.reason == Reason::no_work ? 0 : entry.reason == Reason::timer ? entry.ns / 1000 : entry.ns;
    }
    by_business.emplace_back(busy_ns, &thread);
  }
  std::ranges::sort(by_business, [](const auto& a, const auto& b) {
    return std::pair(b.first, a.second->task().tid) < std::pair(a.first, b.second->task().tid);
  });
  for (const auto& [busy_ns, thread] : by_business) {
    std::vector<const ThreadHistory*>& candidates = by_pid_[thread->task().pid];
    if (candidates.size() < most_candidates) candidates.push_back(thread);
  }
  for (auto& [id, thread] : threads_) settle_unsure(thread);
  for (auto& [id, thread] : threads_) {
    join_retries(thread.entries);
    for (std::uint32_t place = 0; place < thread.entries.size(); ++place) {
      const LedgerEntry& entry = thread.entries[place];
      if (!entry.is_brief() && entry.reason <= Reason::child) thread.exemplars.emplace_back(entry.reason, place);
    }
    std::ranges::sort(thread.exemplars);
  }
}

std::uint64_t Ledger::middle_ns() const {
  std::vector<std::uint64_t> ends;
  for (const auto& [id, thread] : threads_) {
    for (const auto* entries : {&thread.entries, &thread.samples}) {
      for (const LedgerEntry& entry : *entries) {
        if (entry.end_ns > thread.counted_until_ns) ends.push_back(entry.end_ns);
      }
    }
  }
  if (ends.empty()) return 0;
  const auto middle = ends.begin() + static_cast<std::ptrdiff_t>(ends.size() * 2 / 3);
  std::ranges::nth_element(ends, middle);
  return *middle;
}

void Ledger::blur_before(std::uint64_t until_ns) {
  for (auto& [id, thread] : threads_) thread.counted_until_ns = std::max(thread.counted_until_ns, until_ns);
  blur_counted();
}

void Ledger::blur_counted() {
  std::vector<std::uint64_t> lengths{0};
  std::size_t samples = 0;
  std::uint64_t until_ns = 0;
  for (const auto& [id, thread] : threads_) {
    for (const LedgerEntry& entry : thread.entries) {
      if (!entry.is_brief() && entry.end_ns <= thread.counted_until_ns) lengths.push_back(entry.ns);
    }
    samples += thread.samples.size();
    until_ns = std::max(until_ns, thread.counted_until_ns);
  }
  const auto bar = lengths.begin() + static_cast<std::ptrdiff_t>(std::min(capacity / 32, lengths.size() - 1));
  std::ranges::nth_element(lengths, bar, std::greater{});
  std::size_t seen = 0;
  std::vector<std::pair<std::uint64_t, TaskId>> finished;  // by the time that they were busy
  const auto size_of = [](const ThreadHistory& thread) {
    return thread.entries.size() + thread.samples.size() + 2 * thread.identities.size();
  };
  size_ = 0;
  for (auto& [id, thread] : threads_) {
    blur_entries(thread.entries, thread.counted_until_ns, *bar + 1);
    thin_out(thread.samples, until_ns, samples / (capacity / 8) + 1, seen);
    drop_unused_identities(thread);
    size_ += size_of(thread);
    if (thread.entries.empty() || thread.entries.back().end_ns <= thread.counted_until_ns) {
      finished.emplace_back(thread.entries.empty() ? 0 : thread.entries.back().end_ns - thread.entries[0].start_ns, id);
    }
  }
  std::ranges::sort(finished);
  for (const auto& [lived_ns, id] : finished) {
    if (size_ <= capacity / 2) break;
    size_ -= size_of(threads_.at(id));
    threads_.erase(id);
  }
  for (auto& [cpu, interrupts] : interrupts_) {
    std::erase_if(interrupts, [&](const LedgerEntry& sample) { return sample.end_ns < until_ns; });
  }
  std::set<std::int32_t> pids;
  for (const auto& [id, thread] : threads_) pids.insert(thread.task().pid);
  std::erase_if(commands_, [&](const auto& command) { return !pids.contains(command.first.first); });
  locks_.clear();
  std::erase_if(particulars_, [](const auto& entry) { return entry.second.use_count() == 1; });
  // Whatever is left, the next round is a quarter of the capacity away.
  size_ = std::min(size_ + 4 * particulars_.size(), capacity * 3 / 4);
}

}  // namespace waitscope
