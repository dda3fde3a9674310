#include "analysis/why/critical_path.hpp"

#include <algorithm>

#include "analysis/why/chain_tree.hpp"

namespace waitscope {
namespace {

/// Hops that take no time, as down a line of parents that still wait.
constexpr int most_hops_in_place = 64;

/// The path's unbroken time in one thread.
struct PathStay {
  const ThreadHistory* thread;
  std::uint64_t from_ns;
  std::uint64_t to_ns;
};

const ThreadHistory* first_of_command(const Ledger& ledger) {
  const ThreadHistory* first = nullptr;
  const auto rank = [](const ThreadHistory& thread) {
    return std::tuple(thread.creator_tid != 0, thread.entries.front().start_ns, thread.task().tid);
  };
  for (const auto& [id, thread] : ledger.threads()) {
    if (!thread.task().in_scope || thread.entries.empty()) continue;
    if (first == nullptr || rank(thread) < rank(*first)) first = &thread;
  }
  return first;
}

/// The thread before a stay on the path, and when it handed over; null at the path's start.
std::pair<const ThreadHistory*, std::uint64_t> handed_over_by(const Ledger& ledger, const ThreadHistory& thread,
                                                              std::uint64_t until_ns) {
  const auto is_of_command = [&](const ThreadHistory* other) {
    return other != nullptr && other != &thread && other->task().in_scope;
  };
  auto entry = std::ranges::lower_bound(thread.entries, until_ns, {}, &LedgerEntry::start_ns);
  while (entry != thread.entries.begin()) {
    --entry;
    if (entry->is_brief() || (entry->reason != Reason::child && entry->reason != Reason::no_work)) continue;
    const std::uint64_t woke_ns = std::min(entry->end_ns, until_ns);
    const ThreadHistory* waker = ledger.behind(thread, *entry, entry->start_ns, woke_ns);
    if (is_of_command(waker) && waker->entries.front().start_ns < woke_ns) return {waker, woke_ns};
  }
  const std::uint64_t born_ns = std::min(thread.entries.front().start_ns, until_ns);
  const ThreadHistory* creator = ledger.thread_at(thread.creator_tid, born_ns);
  // A process that has been forgotten leaves its time to its parent.
  if (creator == nullptr) creator = ledger.thread_at(thread.task().parent_pid, born_ns);
  return {is_of_command(creator) ? creator : nullptr, born_ns};
}

/// Within a stay, all time of one kind makes one step.
void add_path_steps(const Ledger& ledger, const DiskUsers& disks, const PathStay& stay, std::vector<PathStep>& path) {
  struct Gathered {
    PathStep step;
    ChainTree chains;
    CodeTally code;
  };
  std::vector<Gathered> steps;
  const Task& task = stay.thread->task();
  std::uint64_t left_ns = stay.to_ns - stay.from_ns;
  const auto gather = [&](const Piece& piece) {
    const std::string* line = ledger.command_of(task.pid, piece.to_ns);
    const std::string& command = line != nullptr ? *line : program_of(task);
    const Obstacle on = is_stall(piece.reason) ? obstacle_of(piece) : Obstacle{};
    auto same = std::ranges::find_if(steps, [&](const Gathered& other) {
      return other.step.reason == piece.reason && other.step.on == on && other.step.command == command;
    });
    if (same == steps.end())
      same = steps.insert(same, Gathered{PathStep{command, shown_pid(task.pid), piece.reason, on}});
    same->step.ns += piece.ns;
    same->code.add(piece.particulars().stack, piece.ns);
    if (is_stall(piece.reason)) same->chains.add(ledger, *stay.thread, piece);
    left_ns -= piece.ns;
  };
  ledger.for_each_piece(*stay.thread, stay.from_ns, stay.to_ns, false, gather);
  if (left_ns > 0) gather({.from_ns = stay.from_ns, .to_ns = stay.to_ns, .ns = left_ns});
  for (auto& [step, chains, code] : steps) {
    step.start_ns = path.empty() ? 0 : path.back().start_ns + path.back().ns;
    step.stack = step.reason == Reason::running ? code.common() : code.heaviest();
    step.chain = chains.heaviest(step.ns);
    disks.extend(step.chain, {task.process_comm, task.cgroup}, step.reason, step.on, step.ns);
    path.push_back(std::move(step));
  }
}

}  // namespace

std::vector<PathStep> find_critical_path(const Ledger& ledger, const DiskUsers& disks, std::uint64_t start_ns,
                                         std::uint64_t to_ns) {
  const ThreadHistory* thread = first_of_command(ledger);
  if (thread == nullptr) return {};
  const std::uint64_t from_ns = std::max(start_ns, thread->entries.front().start_ns);
  std::vector<PathStay> stays;
  int hops_in_place = 0;
  for (std::uint64_t until_ns = std::min(thread->entries.back().end_ns, to_ns); until_ns > from_ns;) {
    auto [before, since_ns] = handed_over_by(ledger, *thread, until_ns);
    hops_in_place = since_ns == until_ns ? hops_in_place + 1 : 0;
    if (before == nullptr || hops_in_place > most_hops_in_place) since_ns = from_ns;
    since_ns = std::max(since_ns, from_ns);
    if (since_ns < until_ns) stays.push_back({thread, since_ns, until_ns});
    thread = before;
    until_ns = since_ns;
  }
  std::vector<PathStep> path;
  std::for_each(stays.rbegin(), stays.rend(), [&](const PathStay& stay) { add_path_steps(ledger, disks, stay, path); });
  for (PathStep& step : path) step.start_ns += from_ns - start_ns;
  return path;
}

}  // namespace waitscope
