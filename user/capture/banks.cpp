#include "capture/banks.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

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

/// Moves one bank's entries into the snapshots.
class BankReader {
 public:
  BankReader(const Probes& probes, std::uint32_t epoch, Namer& namer, Snapshot* waits, Snapshot* calls)
      : probes_(probes), epoch_(epoch), namer_(namer), waits_(waits), calls_(calls) {}

  void read() {
    probes_.rows().empty(
        epoch_, [&](const void* entry, std::uint32_t slot) { add_row(*static_cast<const row*>(entry), slot); });
    probes_.blames().empty(
        epoch_, [&](const void* entry, std::uint32_t /*slot*/) { add_blame(*static_cast<const blame*>(entry)); });
    for (Snapshot* snapshot : overflowed_) snapshot->mark_partial(KeySketch(probes_.overflowed(epoch_)));
    if (!overflowed_.empty()) probes_.overflowed(epoch_) = {};
    for (Snapshot* snapshot : {waits_, calls_}) {
      if (snapshot != nullptr) snapshot->trim();
    }
  }

 private:
  void add_row(const row& counted, std::uint32_t slot) {
    const bool is_overflow = slot < probes_.plan().reserved_rows();
    const std::uint32_t kind = is_overflow ? slot % ROW_KINDS : counted.label.kind;
    Snapshot* snapshot = kind == ROW_WAITS ? waits_ : calls_;
    Row addition = complete_row(counted, kind);
    if (snapshot == nullptr || (addition.histogram.count() == 0 && addition.time_ns == StateTimes{})) return;
    RowKey key{.overflow = true};
    if (is_overflow) {
      overflowed_.insert(snapshot);
    } else {
      const Task task = namer_.task(counted.identity);
      key = make_key(snapshot->by, task, counted.label.cpu,
                     Syscall{static_cast<Abi>(counted.label.abi), counted.label.number});
      if (kind == ROW_WAITS) addition.waiter = waiter_of(task, counted.sum_ns);
    }
    Row& sum = snapshot->row(key) += addition;
    if (kind == ROW_WAITS) wait_rows_[counted.fingerprint] = &sum;
  }

  void add_blame(const blame& entry) {
    const auto found = wait_rows_.find(entry.row);
    if (found == wait_rows_.end()) return;
    if (entry.limit.cgroup != 0) {
      found->second->add_limit({namer_.limit(entry.limit), entry.ns});
    } else {
      const auto cpu = entry.cpu == SEVERAL_CPUS ? std::nullopt : std::optional(entry.cpu);
      found->second->add_culprit(namer_.culprit(entry.holder, cpu, entry.ns));
    }
  }

  const Probes& probes_;
  std::uint32_t epoch_;
  Namer& namer_;
  Snapshot* waits_;
  Snapshot* calls_;
  std::unordered_map<std::uint64_t, Row*> wait_rows_;  // by fingerprint
  std::set<Snapshot*> overflowed_;
};

}  // namespace

bool bank_is_filling(const Probes& probes, std::uint32_t epoch) {
  return probes.rows().is_past(epoch, 2) || probes.blames().is_past(epoch, 2);
}

void empty_bank(const Probes& probes, std::uint32_t epoch, Namer& namer, Snapshot* waits, Snapshot* calls) {
  BankReader(probes, epoch, namer, waits, calls).read();
}

}  // namespace waitscope
