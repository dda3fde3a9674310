#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/snapshot.hpp"

// What to do about those who hold a victim's CPU. All text here is safe to print.

namespace waitscope {

/// Whose waits a finding is about, as far as that is known.
struct Victim {
  Waiter waiter;
  std::optional<std::int32_t> pid;
};

Victim victim_of(const RowKey& key, const Row& row, const Snapshot& snapshot);
Victim victim_of(const Task& task);

/// The part of a culprit's time for which it was the victim's own: in the scope with it, or of its program or service.
/// No remedy may hold those back.
std::uint64_t own_ns(const Culprit& culprit, const Victim& victim, const Snapshot& snapshot);

/// A setting that the scheduler heeds between these two, and failing that a way to part them.
std::string remedy_against(const Culprit& culprit, const Victim& victim, const Snapshot& snapshot);
/// Where no one culprit is worth acting on.
std::string remedy_against_crowd(const std::vector<Culprit>& crowd, const Victim& victim, const OwnerTable& owners);
/// For a deadline or real-time task that the kernel keeps off a CPU which it would otherwise get.
std::string_view remedy_for_budget(sched_rank rank);

}  // namespace waitscope
