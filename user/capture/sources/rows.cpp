// The table that waits and calls are counted in, and that of who or what is to blame for the waits.
#include <bit>
#include <numeric>
#include <set>
#include <unordered_map>

#include "capture/sources/list.hpp"
#include "capture/table.hpp"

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

class RowSource : public DataSource {
 public:
  using DataSource::DataSource;

  void configure(probes_bpf& object) override {
    const ProbePlan& plan = probes_.plan();
    settings& values = object.rodata->settings;
    values.wait_key = key_fields(options_.sched_by);
    values.call_key = key_fields(options_.syscalls_by);
    if ((values.call_key & (KEY_COMM | KEY_PROCESS_COMM | KEY_CGROUP)) != 0) values.watch_identity = true;
    values.shard_mask = shards_ - 1;
    values.shards_are_shared = plan.possible_cpus > shards_;
    const std::uint32_t wanted = options_.max_rows != 0 ? options_.max_rows : std::max(plan.online_cpus, 2U) * 1024;
    values.max_rows = std::min<std::uint32_t>(shards_ * ROW_KINDS + wanted, MAX_ROWS);
    values.max_blames = options_.sched_by ? std::min<std::uint32_t>(std::max(wanted, 4096U) * 2, MAX_ROWS) : 1;
    const bool is_by_task = ((values.wait_key | values.call_key) & (KEY_TID | KEY_PID)) != 0;
    const std::uint32_t max_spilled = is_by_task ? Table::most_spilled_by_task : Table::most_spilled;
    bpf_map__set_max_entries(object.maps.rows, 2 * values.max_rows);
    bpf_map__set_max_entries(object.maps.blames, 2 * values.max_blames);
    bpf_map__set_max_entries(object.maps.spilled_rows, max_spilled);
    if (options_.sched_by) bpf_map__set_max_entries(object.maps.spilled_blames, max_spilled);
  }

  void attach(probes_bpf& object) override {
    counters& shared = object.bss->counters;
    rows_ = Table::open(object.maps.rows, object.maps.spilled_rows, shards_ * ROW_KINDS, shared.rows_used);
    blames_ = Table::open(object.maps.blames, object.maps.spilled_blames, 0, shared.blames_used);
    if (options_.sched_by) waits_ = &session_.add_tally(&wait_table, *options_.sched_by).current();
    if (options_.syscalls_by) calls_ = &session_.add_tally(&call_table, *options_.syscalls_by).current();
  }

  bool needs_flip(std::uint32_t epoch, std::uint64_t age_ns) const override {
    return rows_.is_past(epoch, 2) || blames_.is_past(epoch, 2) || age_ns >= Table::max_epoch_ns;
  }

  void empty_bank(std::uint32_t epoch) override {
    Bank bank;
    rows_.empty(epoch,
                [&](const void* entry, std::uint32_t slot) { add_row(bank, *static_cast<const row*>(entry), slot); });
    blames_.empty(epoch, [&](const void* entry, std::uint32_t) { add_blame(bank, *static_cast<const blame*>(entry)); });
    key_groups& overflowed_keys = probes_.object().bss->overflowed[epoch & 1];
    for (Snapshot* snapshot : bank.overflowed) snapshot->mark_partial(KeySketch(overflowed_keys));
    if (!bank.overflowed.empty()) overflowed_keys = {};
    for (Snapshot* snapshot : {waits_, calls_}) {
      if (snapshot != nullptr) snapshot->trim();
    }
  }

 private:
  /// What has been read of one bank.
  struct Bank {
    std::unordered_map<std::uint64_t, Row*> wait_rows;  // by fingerprint
    std::set<Snapshot*> overflowed;
  };

  void add_row(Bank& bank, const row& counted, std::uint32_t slot) {
    const bool is_overflow = slot < rows_.reserved;
    const std::uint32_t kind = is_overflow ? slot % ROW_KINDS : counted.label.kind;
    Snapshot* snapshot = kind == ROW_WAITS ? waits_ : calls_;
    Row addition = complete_row(counted, kind);
    if (snapshot == nullptr || (addition.histogram.count() == 0 && addition.time_ns == StateTimes{})) return;
    RowKey key{.overflow = true};
    if (is_overflow) {
      bank.overflowed.insert(snapshot);
    } else {
      const Task task = namer_.task(counted.identity);
      key = make_key(snapshot->by, task, counted.label.cpu,
                     Syscall{static_cast<Abi>(counted.label.abi), counted.label.number});
      if (kind == ROW_WAITS) addition.waiter = waiter_of(task, counted.sum_ns);
    }
    Row& sum = snapshot->row(key) += addition;
    if (kind == ROW_WAITS) bank.wait_rows[counted.fingerprint] = &sum;
  }

  void add_blame(const Bank& bank, const blame& entry) {
    const auto found = bank.wait_rows.find(entry.row);
    if (found == bank.wait_rows.end()) return;
    if (entry.limit.cgroup != 0) {
      found->second->add_limit({namer_.limit(entry.limit), entry.ns});
    } else {
      const auto cpu = entry.cpu == SEVERAL_CPUS ? std::nullopt : std::optional(entry.cpu);
      found->second->add_culprit(namer_.culprit(entry.holder, cpu, entry.ns));
    }
  }

  std::uint32_t shards_ = std::min<std::uint32_t>(std::bit_ceil(probes_.plan().possible_cpus), MAX_SHARDS);
  Table rows_{};
  Table blames_{};
  Snapshot* waits_ = nullptr;  // the interval under way; null if they are not counted
  Snapshot* calls_ = nullptr;
};

}  // namespace

std::unique_ptr<DataSource> make_rows(Session& session) {
  return session.options.sched_by || session.options.syscalls_by ? std::make_unique<RowSource>(session) : nullptr;
}

}  // namespace waitscope
