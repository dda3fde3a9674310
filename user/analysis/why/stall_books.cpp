#include "analysis/why/stall_books.hpp"

#include <algorithm>
#include <functional>

namespace waitscope {
namespace {

constexpr std::size_t most_explained_rows = 16384;
constexpr std::size_t most_stall_places = 8192;
constexpr std::size_t most_places_of_a_kind = 64;  // of one program and reason, beyond which names are left out
constexpr std::size_t most_victims = 64;

/// For an entry that goes on. If that has since been added up with others, it is whatever came last.
const LedgerEntry& retry_of(const ThreadHistory& thread, const LedgerEntry& entry) {
  return *std::find_if(std::min(&entry + 1, &thread.entries.back()), &thread.entries.back(),
                       std::mem_fn(&LedgerEntry::is_told_sleep));
}

}  // namespace

void StallSum::add(const StallSum& other) {
  histogram += other.histogram;
  chains.add(other.chains);
  code.add(other.code);
  under_way += other.under_way;
  answered += other.answered;
  incident_ns += other.incident_ns;
  for (const auto& [thread, ns] : other.ns_by_thread) ns_by_thread[thread] += ns;
}

void ProgramTimes::add(const ProgramTimes& other) {
  for (std::size_t reason = 0; reason < reasons_ns.size(); ++reason) reasons_ns[reason] += other.reasons_ns[reason];
  for (const auto& [kind, ns] : other.unsure_ns) unsure_ns[kind] += ns;
  code.add(other.code);
  is_kernel = other.is_kernel;
}

void StallSum::describe(const Ledger& ledger, const ThreadHistory& thread, const Task& task, const Piece& piece) {
  chains.add(ledger, thread, piece);
  code.add(piece.particulars().stack, piece.ns);
  if (piece.is_exact() && piece.entry->behind_ran_ns > 0) ++answered;
  std::tuple victim(task.comm, task.pid, task.tid);
  if (ns_by_thread.size() >= most_victims && !ns_by_thread.contains(victim)) victim = {task.comm, 0, 0};
  ns_by_thread[victim] += piece.ns;
}

RowKey StallBooks::key_of(const Task& task, const std::string& function) const {
  RowKey key = make_key(by_, task, std::nullopt);
  if (by_.has(GroupKey::function)) key.function = function;
  return rows_.size() < most_explained_rows || rows_.contains(key) ? key : RowKey{.overflow = true};
}

ExplainedRow& StallBooks::row_of(const Task& task, const std::string& function) {
  return rows_[key_of(task, function)];
}

ProgramTimes& StallBooks::program_times(const Task& task, const std::string& function) {
  const ProgramKey key{program_of(task), task.cgroup, function};
  const bool has_room = programs.size() < most_explained_rows || programs.contains(key);
  ProgramTimes& times = programs[has_room ? key : ProgramKey{.function = function}];
  times.is_kernel = (task.standing.flags & STANDING_KERNEL_THREAD) != 0;
  return times;
}

StallSum& StallBooks::sum_for(const Task& task, const std::string& function, Reason of, const Obstacle& obstacle,
                              std::uint64_t ns) {
  Place place{{program_of(task), task.cgroup, function}, of, obstacle, key_of(task, function)};
  auto found = stalls.find(place);
  if (found == stalls.end()) {
    auto& [program, reason, on, key] = place;
    auto next = stalls.lower_bound({program, reason, {}, {}});
    std::size_t alike = 0;
    for (const Obstacle* last = nullptr;
         next != stalls.end() && alike < most_places_of_a_kind && stalls.size() < most_stall_places; ++next) {
      if (std::get<0>(next->first) != program || std::get<1>(next->first) != reason) break;
      if (last == nullptr || *last != std::get<2>(next->first)) ++alike;
      last = &std::get<2>(next->first);
    }
    // A long stall is worth its name, however many there are.
    if ((alike >= most_places_of_a_kind && ns < threshold::stall_ns) || stalls.size() >= most_stall_places)
      on.name.clear();
    if (stalls.size() >= most_stall_places) key = {.overflow = true};
    found = stalls.try_emplace(std::move(place)).first;
  }
  return found->second;
}

void StallBooks::count_stall(const Ledger& ledger, ThreadHistory& thread, const Task& task, const Piece& piece,
                             std::uint64_t cut_ns) {
  const bool goes_on = piece.is_exact() && piece.entry->goes_on && retry_of(thread, *piece.entry).start_ns < cut_ns;
  const bool is_part = piece.is_exact() && piece.entry->is_told_sleep();
  const std::uint64_t ns = piece.ns + (is_part ? std::exchange(thread.stall_so_far_ns, 0) : 0);
  if (goes_on) thread.stall_so_far_ns = ns;
  if (!goes_on && !is_listed(ns / piece.count)) return;

  StallSum& sum = sum_for(task, "", piece.reason, obstacle_of(piece), ns);
  if (!goes_on) sum.histogram.add(ns, piece.count);
  sum.describe(ledger, thread, task, piece);
  if (piece.is_exact() && piece.entry->is_under_way() && ns >= threshold::stall_ns) ++sum.under_way;
  if (task.tid == incident.tid) {
    const std::uint64_t from_ns = std::max<std::uint64_t>(piece.from_ns, elapsed_ns(incident.ns, incident.until_ns));
    sum.incident_ns += std::min<std::uint64_t>(piece.ns, elapsed_ns(from_ns, std::min(piece.to_ns, incident.until_ns)));
  }
}

void StallBooks::count(const Ledger& ledger, ThreadHistory& thread, std::uint64_t until_ns, const Scope& scope,
                       bool is_last) {
  const Task* task = &thread.identities.front();
  const Task* booked = nullptr;
  ExplainedRow* row = nullptr;
  ProgramTimes* program = nullptr;
  ledger.for_each_piece(thread, thread.counted_until_ns, until_ns, false, [&](const Piece& piece) {
    if (piece.entry != nullptr) task = &thread.identities[piece.entry->identity];
    if (!task->in_scope ||
        (piece.entry != nullptr && piece.entry->cpu != UINT32_MAX && !scope.has_cpu(piece.entry->cpu)))
      return;
    if (std::exchange(booked, task) != task) {
      row = &row_of(*task);
      program = &program_times(*task);
    }
    row->time_ns.at(piece.state) += piece.ns;
    row->reasons_ns[index_of(piece.reason)] += piece.ns;
    program->reasons_ns[index_of(piece.reason)] += piece.ns;
    if (piece.reason == Reason::running) program->code.add(piece.particulars().stack, piece.ns);
    if (piece.entry != nullptr && piece.entry->is_unsure)
      program->unsure_ns[piece.entry->particulars->on.kind] += piece.ns;
    if (is_stall(piece.reason)) count_stall(ledger, thread, *task, piece, is_last ? until_ns : UINT64_MAX);
  });
  thread.counted_until_ns = std::max(thread.counted_until_ns, until_ns);
}

std::vector<ExplainedRow> StallBooks::rows() const {
  std::map<std::tuple<RowKey, Reason, Obstacle>, std::pair<ProgramKey, StallSum>> merged;
  for (const auto& [place, sum] : stalls) {
    const auto& [program, reason, on, key] = place;
    auto& [victim, all] = merged[{key, reason, on}];
    if (sum.histogram.sum_ns() > all.histogram.sum_ns()) victim = program;
    all.add(sum);
  }
  std::map<RowKey, ExplainedRow> by_key = rows_;
  for (const auto& [place, entry] : merged) {
    const auto& [key, reason, on] = place;
    const auto& [victim, sum] = entry;
    if (sum.histogram.count() == 0) continue;
    Stalls& listed = by_key[key].stalls.emplace_back(Stalls{
        reason, on, sum.histogram, sum.code.heaviest(), sum.chains.heaviest(sum.histogram.sum_ns()), sum.under_way});
    listed.is_deadlock = ends_in_deadlock(listed.chain);
    disks.extend(listed.chain, victim, reason, on, sum.histogram.sum_ns());
  }
  std::vector<ExplainedRow> rows;
  for (auto& [key, row] : by_key) {
    row.key = key;
    std::ranges::sort(row.stalls, [](const Stalls& a, const Stalls& b) {
      return std::tuple(b.histogram.sum_ns(), a.reason, std::cref(a.on).get()) <
             std::tuple(a.histogram.sum_ns(), b.reason, std::cref(b.on).get());
    });
    rows.push_back(std::move(row));
  }
  std::ranges::sort(rows, [](const ExplainedRow& a, const ExplainedRow& b) {
    return a.stalled_ns() != b.stalled_ns() ? a.stalled_ns() > b.stalled_ns() : a.key < b.key;
  });
  return rows;
}

}  // namespace waitscope
