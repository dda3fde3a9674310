#include "capture/banks.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

namespace waitscope {
namespace {

/// The kernel leaves out of a row whatever follows from the rest of it.
Row complete_row(const row& counted, std::uint32_t kind) {
  Row result;
  result.histogram = Histogram(counted.buckets, counted.sum_ns, ~counted.inverted_min_ns, counted.max_ns);
  std::ranges::copy(counted.time_ns, result.time_ns.begin());
  std::ranges::copy(counted.cause_ns, result.cause_ns.begin());
  const std::uint64_t count = result.histogram.count();
  if (kind == ROW_WAITS) {
    result.time_ns[STATE_WAITING] += counted.sum_ns;
    return result;
  }
  result.time_ns[STATE_RUNNING] = counted.sum_ns - std::reduce(result.time_ns.begin(), result.time_ns.end());
  result.add_error_code(counted.label.error_code, count);
  if (kind == ROW_FAILED_CALLS) result.errors = count;
  if (kind == ROW_RESTARTED_CALLS) result.restarts = count;
  return result;
}

/// Returns where each slot went.
std::vector<Row*> add_rows(std::span<const row> rows, std::uint32_t reserved, Namer& namer, Snapshot* waits,
                           Snapshot* calls) {
  std::vector<Row*> destinations(rows.size());
  for (std::uint32_t slot = 0; slot < rows.size(); ++slot) {
    const row& counted = rows[slot];
    const bool is_overflow = slot < reserved;
    const std::uint32_t kind = is_overflow ? slot % ROW_KINDS : counted.label.kind;
    Snapshot* snapshot = kind == ROW_WAITS ? waits : calls;
    Row addition = complete_row(counted, kind);
    if (snapshot == nullptr || (addition.histogram.count() == 0 && addition.time_ns == StateTimes{})) continue;
    const Syscall call{static_cast<Abi>(counted.label.abi), counted.label.number};
    const Task task = namer.task(counted.identity);
    const RowKey key = is_overflow ? RowKey{.overflow = true} : make_key(snapshot->by, task, counted.label.cpu, call);
    if (kind == ROW_WAITS && !is_overflow) addition.waiter = waiter_of(task, counted.sum_ns);
    destinations[slot] = &(snapshot->row(key) += addition);
  }
  return destinations;
}

void add_blames(std::span<const blame> blames, std::uint32_t first_slot, const std::vector<Row*>& rows, Namer& namer) {
  for (const blame& entry : blames) {
    const std::uint32_t slot = entry.row_slot - first_slot;
    if (slot >= rows.size() || rows[slot] == nullptr) continue;
    if (entry.limit.cgroup != 0) {
      rows[slot]->add_limit({namer.limit(entry.limit), entry.ns});
    } else {
      const auto cpu = entry.cpu == SEVERAL_CPUS ? std::nullopt : std::optional(entry.cpu);
      rows[slot]->add_culprit(namer.culprit(entry.holder, cpu, entry.ns));
    }
  }
}

}  // namespace

bool bank_is_filling(const Probes& probes, std::uint32_t epoch) {
  counters& shared = probes.shared_counters();
  const settings& values = probes.plan().values;
  return std::atomic_ref(shared.rows_used[epoch & 1]).load() > (values.max_rows + probes.plan().reserved_rows()) / 2 ||
         std::atomic_ref(shared.blames_used[epoch & 1]).load() > values.max_blames / 2;
}

void empty_bank(const Probes& probes, std::uint32_t epoch, Namer& namer, Snapshot* waits, Snapshot* calls) {
  counters& shared = probes.shared_counters();
  const settings& values = probes.plan().values;
  const std::uint32_t bank = epoch & 1;
  const std::uint32_t first_slot = bank * values.max_rows;
  // Only the part in use is mapped, and only for now, so that the tables do not weigh on our resident memory.
  const Mapping rows(probes.rows_fd(), first_slot * sizeof(row),
                     std::min(shared.rows_used[bank], values.max_rows) * sizeof(row), true);
  const Mapping blames(probes.blames_fd(), std::size_t{bank} * values.max_blames * sizeof(blame),
                       std::min(shared.blames_used[bank], values.max_blames) * sizeof(blame), true);
  const std::uint32_t reserved = probes.plan().reserved_rows();
  add_blames(blames.as<blame>(), first_slot, add_rows(rows.as<row>(), reserved, namer, waits, calls), namer);
  std::ranges::fill(rows.as<std::byte>(), std::byte{});
  std::ranges::fill(blames.as<std::byte>(), std::byte{});
  shared.rows_used[bank] = reserved;
  shared.blames_used[bank] = 0;
}

}  // namespace waitscope
