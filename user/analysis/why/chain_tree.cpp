#include "analysis/why/chain_tree.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/thresholds.hpp"

namespace waitscope {
namespace {

constexpr std::size_t most_links = 8;
constexpr std::size_t most_handovers = 64;  // of one lock, during one stall
/// Each short span that another must stand for opens a window of its own, so their number grows with each.
constexpr std::size_t most_guesses = 4;
constexpr std::size_t most_branches = 48;
constexpr std::size_t most_threads_of_a_name = 64;
/// Of a long span that stands for short ones, only the end is like them.
constexpr std::uint64_t exemplar_part_ns = 8'000'000;

bool is_same_lock(const Piece& one, const Piece& other) {
  return one.reason == Reason::lock && other.reason == Reason::lock &&
         one.particulars().object == other.particulars().object && one.particulars().on == other.particulars().on;
}

/// If the switch that gave a waker its CPU was missed, its run seems to reach back over its last sleep.
std::uint64_t wakers_run_start(const ThreadHistory& waker, const LedgerEntry& sleep) {
  std::uint64_t start_ns = sleep.end_ns - sleep.behind_ran_ns;
  for (const LedgerEntry& own : ending_within(waker.entries, start_ns, sleep.end_ns)) {
    if (own.is_told_sleep()) start_ns = own.end_ns;
  }
  return start_ns;
}

}  // namespace

Obstacle obstacle_of(const Piece& piece) {
  if (is_wait_for_cpu(piece.reason) && piece.reason != Reason::throttled && piece.entry != nullptr &&
      piece.entry->cpu != UINT32_MAX) {
    return {fmt::format("CPU {}", piece.entry->cpu)};
  }
  return piece.reason == Reason::running ? Obstacle{} : piece.particulars().on;
}

struct ChainTree::Walk {
  const Ledger& ledger;
  std::vector<const ThreadHistory*> path;
  std::size_t links = 0;
  std::size_t guesses = 0;

  static Node& enter(Node& parent, const Task& task, bool is_rival, const Piece& piece, double ns) {
    Node& node = branch(parent, {task.process_comm, task.comm, task.cgroup, is_rival, piece.reason,
                                 is_rival ? Obstacle{} : obstacle_of(piece)});
    const auto whole_ns = static_cast<std::uint64_t>(std::llround(ns));
    node.ns += whole_ns;
    if (piece.entry != nullptr && piece.entry->is_unsure) node.unsure_ns += whole_ns;
    if (node.ns_by_thread.size() < most_threads_of_a_name || node.ns_by_thread.contains({task.pid, task.tid})) {
      node.ns_by_thread[{task.pid, task.tid}] += whole_ns;
    }
    node.code.add(piece.particulars().stack, whole_ns);
    return node;
  }

  /// For one who competed, sent a signal, or has left no history.
  static void name_only(Node& parent, const LedgerEntry& entry, bool is_rival, double ns) {
    const Particulars& told = *entry.particulars;
    const std::string comm = told.behind_comm.empty() ? fmt::format("pid {}", entry.behind_pid) : told.behind_comm;
    enter(parent,
          {.tid = entry.behind_tid,
           .pid = entry.behind_pid,
           .comm = comm,
           .process_comm = comm,
           .cgroup = told.behind_cgroup},
          is_rival, {.reason = is_rival ? Reason::running : Reason::unexplained}, ns);
  }

  /// `ns` is the part of the victim's stall that this piece of the last thread on the path accounts for.
  void follow(Node& parent, const Piece& piece, double ns) {
    const LedgerEntry* entry = piece.exemplar;
    if (entry == nullptr || links >= most_links || path.size() > most_handovers) return;
    const std::size_t guess = piece.is_exact() ? 0 : 1;
    if (guesses + guess > most_guesses) return;
    if (entry->behind_pid == 0 && entry->particulars->behind_comm.empty()) return;
    if (is_wait_for_cpu(piece.reason) || piece.reason == Reason::stopped) {
      const ThreadHistory* tracer =
          entry->behind_tid != 0 ? ledger.behind(*path.back(), *entry, piece.from_ns, piece.to_ns) : nullptr;
      if (tracer == nullptr || !entry->particulars->behind_comm.empty()) return name_only(parent, *entry, true, ns);
      enter(parent, tracer->task(), true, {.reason = Reason::running}, ns);
      return;
    }
    // Whoever cut the victim's own timer short was not waited for.
    if (path.size() == 1 && piece.reason == Reason::timer) return;
    // A thread without work passes a stall on only to its own process, as a pool's leader does to its workers. The
    // victim is idle only inside a call, which waits for whoever wakes it.
    const bool is_idle = path.size() > 1 && (piece.reason == Reason::no_work || piece.reason == Reason::timer);
    if (is_idle && (!piece.is_exact() || entry->behind_pid != path.back()->task().pid || entry->end_ns > piece.to_ns))
      return;

    const std::uint64_t to_ns = piece.is_exact() ? piece.to_ns : entry->end_ns;
    const std::uint64_t from_ns = piece.is_exact() ? piece.from_ns : to_ns - std::min(entry->ns, exemplar_part_ns);
    const ThreadHistory* thread = ledger.behind(*path.back(), *entry, from_ns, to_ns);
    if (thread == nullptr) return name_only(parent, *entry, false, ns);
    if (std::ranges::find(path, thread) != path.end()) return close_cycle(parent, piece, *thread, ns);

    const double weight = ns / static_cast<double>(std::max<std::uint64_t>(to_ns - from_ns, 1));
    const std::uint64_t ran_from_ns = std::clamp(wakers_run_start(*thread, *entry), from_ns, to_ns);
    std::uint64_t untold_ns = to_ns - from_ns;
    const auto visit = [&](const Piece& part) {
      untold_ns -= std::min(untold_ns, part.ns);
      const double part_ns = weight * static_cast<double>(part.ns);
      // It was in the queue too, so the lock was still another's.
      if (is_same_lock(piece, part) && part.exemplar != nullptr && part.exemplar->behind_pid != 0 &&
          !(part.exemplar->is_under_way() && part.exemplar->behind_tid == path[path.size() - 2]->task().tid)) {
        return follow(parent, part, part_ns);
      }
      Node& node = enter(parent, part.entry != nullptr ? thread->identities[part.entry->identity] : thread->task(),
                         false, part, part_ns);
      ++links;
      follow(node, part, part_ns);
      --links;
    };
    path.push_back(thread);
    guesses += guess;
    ledger.for_each_piece(*thread, from_ns, ran_from_ns, entry->behind_tid != 0, visit);
    if (ran_from_ns < to_ns) {
      ledger.for_each_run(*thread, {Reason::running, STATE_RUNNING, ran_from_ns, to_ns, to_ns - ran_from_ns}, visit);
    }
    if (untold_ns > 0) visit({.ns = untold_ns});
    guesses -= guess;
    path.pop_back();
  }

  /// Two who ask each other in turn make a cycle too, but never with both still waiting.
  void close_cycle(Node& parent, const Piece& piece, const ThreadHistory& thread, double ns) {
    const LedgerEntry& last = thread.entries.back();
    if (!piece.exemplar->is_under_way() || !last.is_under_way() || !is_stall(last.reason)) return;
    if (std::min(piece.exemplar->ns, last.ns) < threshold::stall_ns) return;
    enter(parent, thread.task(), false, {.reason = last.reason, .entry = &last, .exemplar = &last}, ns).closes_cycle =
        true;
  }
};

ChainTree::Node& ChainTree::branch(Node& node, NodeKey key) {
  const auto found = std::ranges::find(node.next, key, &Node::key);
  if (found != node.next.end()) return *found;
  if (node.next.size() < most_branches) return node.next.emplace_back(Node{std::move(key)});
  return *std::ranges::min_element(node.next, {}, &Node::ns) = Node{std::move(key)};
}

void ChainTree::merge(Node& node, const Node& other) {
  node.ns += other.ns;
  node.unsure_ns += other.unsure_ns;
  node.closes_cycle |= other.closes_cycle;
  for (const auto& [thread, ns] : other.ns_by_thread) node.ns_by_thread[thread] += ns;
  node.code.add(other.code);
  for (const Node& next : other.next) merge(branch(node, next.key), next);
}

void ChainTree::add(const Ledger& ledger, const ThreadHistory& thread, const Piece& piece) {
  if (piece.exemplar == nullptr) return;
  Walk{ledger, {&thread}}.follow(root_, piece, static_cast<double>(piece.ns));
}

void ChainTree::add(const ChainTree& other) { merge(root_, other.root_); }

Chain ChainTree::heaviest(std::uint64_t stalled_ns) const {
  Chain chain;
  for (const Node* node = &root_; !node->next.empty();) {
    // First who, then why, and only then on what: a holder's many files do not make it any less the holder.
    const auto weight_of = [&](const NodeKey& key) {
      std::array<std::uint64_t, 3> ns{};
      for (const Node& next : node->next) {
        const NodeKey& other = next.key;
        if (std::get<0>(other) != std::get<0>(key) || std::get<1>(other) != std::get<1>(key) ||
            std::get<2>(other) != std::get<2>(key))
          continue;
        const Reason reason = std::get<Reason>(other);
        const bool is_alike =
            reason == std::get<Reason>(key) || (is_wait_for_cpu(reason) && is_wait_for_cpu(std::get<Reason>(key)));
        ns = {ns[0] + next.ns, ns[1] + (is_alike ? next.ns : 0), ns[2] + (other == key ? next.ns : 0)};
      }
      return ns;
    };
    const Node& next = *std::ranges::max_element(node->next, {}, [&](const Node& each) { return weight_of(each.key); });
    std::uint64_t led_ns = 0;
    for (const Node& each : node->next) led_ns += each.ns;
    if (!threshold::reaches(led_ns, threshold::followed_share, node == &root_ ? stalled_ns : node->ns)) break;

    const auto& [program, comm, cgroup, is_rival, reason, on] = next.key;
    ChainLink& link = chain.emplace_back(ChainLink{.comm = comm,
                                                   .program = program.empty() ? comm : program,
                                                   .reason = reason,
                                                   .on = on,
                                                   .ns = weight_of(next.key)[1],
                                                   .is_rival = is_rival});
    link.stack = reason == Reason::running ? next.code.common() : next.code.heaviest();
    link.is_unsure = 2 * next.unsure_ns > next.ns && !link.stack && on.kind.empty();
    if (!cgroup.empty()) link.cgroup = cgroup;
    const auto lead = std::ranges::max_element(next.ns_by_thread, {}, [](const auto& entry) { return entry.second; });
    const auto [pid, tid] = lead->first;
    const bool is_one = threshold::reaches(lead->second, threshold::one_thread_share, next.ns);
    if (pid > 0 && (is_one || next.ns_by_thread.begin()->first.first == next.ns_by_thread.rbegin()->first.first))
      link.pid = shown_pid(pid);
    if (tid > 0 && is_one) link.tid = shown_pid(tid);
    link.closes_cycle = next.closes_cycle;
    if (next.closes_cycle) break;
    node = &next;
  }
  return chain;
}

}  // namespace waitscope
