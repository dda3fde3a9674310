#include "model/row.hpp"

#include <algorithm>
#include <utility>

#include "bpf/rules/call_clock.h"

namespace waitscope {
namespace {

/// Restores the order after one entry has grown or been appended, and the cap. The heavier half of a full list is safe.
/// In the other half a newcomer is credited with the weight of the entry that it displaces (the Space-Saving
/// algorithm), so one that grows in small steps amid a crowd of passers-by outlasts them.
template <typename Share>
void rerank(std::vector<Share>& shares, typename std::vector<Share>::iterator grown) {
  if (shares.size() > Row::max_listed) {
    const auto weight = [](const Share& share) { return share.ns + share.credit_ns; };
    const auto lightest = std::ranges::min_element(shares.begin() + Row::max_listed / 2, grown, {}, weight);
    grown->credit_ns = weight(*lightest);
    shares.erase(lightest);
    grown = shares.end() - 1;
  }
  for (; grown != shares.begin() && (grown - 1)->ns < grown->ns; --grown) std::iter_swap(grown, grown - 1);
}

}  // namespace

bool Grouping::has(GroupKey key) const { return std::ranges::find(keys, key) != keys.end(); }

RowKey make_key(const Grouping& by, const Task& task, std::optional<std::uint32_t> cpu, std::optional<Syscall> call) {
  RowKey key;
  if (by.has_pid()) key.pid = shown_pid(task.pid);
  if (by.has_tid()) key.tid = shown_pid(task.tid);
  if (by.has_comm()) key.comm = by.has_thread_comm() || task.process_comm.empty() ? task.comm : task.process_comm;
  if (by.has(GroupKey::cgroup) && !task.cgroup.empty()) key.cgroup = task.cgroup;
  if (by.has(GroupKey::cpu)) key.cpu = cpu;
  if (by.has(GroupKey::syscall)) key.syscall = call;
  return key;
}

void Row::add_culprit(const Culprit& culprit) {
  auto known = std::ranges::find_if(
      culprits, [&](const Culprit& other) { return other.comm == culprit.comm && other.cgroup == culprit.cgroup; });
  if (known == culprits.end()) {
    known = culprits.insert(known, culprit);
    known->credit_ns = 0;
  } else {
    if (known->pid != culprit.pid) known->pid.reset();
    if (known->cpu != culprit.cpu) known->cpu.reset();
    if (culprit.ns > known->ns) known->standing = culprit.standing;
    known->ns += culprit.ns;
    known->scope_ns += culprit.scope_ns;
  }
  rerank(culprits, known);
}

Waiter waiter_of(const Task& task, std::uint64_t waited_ns) {
  return {task.process_comm.empty() ? task.comm : task.process_comm, task.cgroup, task.standing, waited_ns};
}

// The Boyer-Moore vote. The processes of one program may each have an autogroup, and still vote together.
void Row::add_waiter(const Waiter& other) {
  const bool agrees = other.program == waiter.program && other.cgroup == waiter.cgroup &&
                      rank_of(&other.standing) == rank_of(&waiter.standing);
  const std::uint64_t lead_ns = agrees
                                    ? waiter.lead_ns + other.lead_ns
                                    : std::max(waiter.lead_ns, other.lead_ns) - std::min(waiter.lead_ns, other.lead_ns);
  if (other.lead_ns > waiter.lead_ns) waiter = other;
  waiter.lead_ns = lead_ns;
}

void Row::add_limit(const LimitShare& share) {
  auto known = std::ranges::find(throttled_by, share.limit, &LimitShare::limit);
  if (known == throttled_by.end()) known = throttled_by.insert(known, {share.limit, 0});
  known->ns += share.ns;
  rerank(throttled_by, known);
}

void Row::add_error_code(std::uint32_t code, std::uint64_t count) {
  if (code == 0) return;
  if (is_restart_code(code)) {
    restarts += count;
    return;
  }
  errors += count;
  errnos[code] += count;
}

CauseTimes Row::unlisted_ns() const {
  CauseTimes rest = cause_ns;
  rest[CAUSE_OTHER] += std::exchange(rest[CAUSE_SIBLING], 0);
  for (const Culprit& culprit : culprits) rest[CAUSE_OTHER] -= std::min(rest[CAUSE_OTHER], culprit.ns);
  return rest;
}

Row& Row::operator+=(const Row& other) {
  histogram += other.histogram;
  for (std::size_t state = 0; state < time_ns.size(); ++state) time_ns[state] += other.time_ns[state];
  for (std::size_t cause = 0; cause < cause_ns.size(); ++cause) cause_ns[cause] += other.cause_ns[cause];
  for (const Culprit& culprit : other.culprits) add_culprit(culprit);
  for (const LimitShare& share : other.throttled_by) add_limit(share);
  add_waiter(other.waiter);
  errors += other.errors;
  restarts += other.restarts;
  for (const auto& [code, count] : other.errnos) errnos[code] += count;
  reasons_ns.resize(std::max(reasons_ns.size(), other.reasons_ns.size()));
  for (std::size_t i = 0; i < other.reasons_ns.size(); ++i) reasons_ns[i] += other.reasons_ns[i];
  never_returned += other.never_returned;
  untimed += other.untimed;
  instants += other.instants;
  partial |= other.partial;
  return *this;
}

}  // namespace waitscope
