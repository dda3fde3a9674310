#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "model/snapshot.hpp"

namespace waitscope::test {

/// Fills one row of a snapshot so that its histogram, states and causes agree.
class RowBuilder {
 public:
  using Time = std::chrono::nanoseconds;

  explicit RowBuilder(Row& row) : row_(row) {}

  RowBuilder& spends(thread_state state, Time time) {
    row_.time_ns[state] += ns(time);
    return *this;
  }
  RowBuilder& is(const Waiter& waiter) {
    row_.waiter = waiter;
    row_.waiter.lead_ns = 1;
    return *this;
  }
  RowBuilder& waits(std::uint64_t count, Time each, wait_cause cause) {
    row_.cause_ns[cause] += count * ns(each);
    return calls(count, each, STATE_WAITING);
  }
  RowBuilder& waits_for(std::uint64_t count, Time each, Culprit culprit, wait_cause cause = CAUSE_OTHER) {
    culprit.ns = count * ns(each);
    row_.add_culprit(culprit);
    return waits(count, each, cause);
  }
  RowBuilder& throttled(std::uint64_t count, Time each, const Limit& limit) {
    row_.add_limit({limit, count * ns(each)});
    return waits(count, each, CAUSE_THROTTLED);
  }
  RowBuilder& calls(std::uint64_t count, Time each, thread_state state) {
    for (std::uint64_t call = 0; call < count; ++call) row_.histogram.add(ns(each));
    row_.time_ns[state] += count * ns(each);
    return *this;
  }
  RowBuilder& fails(std::uint32_t code, std::uint64_t count) {
    row_.add_error_code(code, count);
    return *this;
  }

 private:
  static std::uint64_t ns(Time time) { return static_cast<std::uint64_t>(time.count()); }

  Row& row_;
};

/// A whole run of ten seconds that ends at 2026-12-25T10:00:05Z, from a source that has every fact.
inline Snapshot ten_seconds(const TableKind* kind = &wait_table) {
  return {
      .kind = kind,
      .by = {{kind->has_causes ? GroupKey::comm : GroupKey::syscall}},
      .facts = {.switches = true, .wakeups = true, .calls = true, .pids = true, .cgroups = true, .throttling = true},
      .cpu_count = 2,
      .final = true,
      .end_unix_ns = 1'798'192'805'000'000'000,
      .duration_ns = 10'000'000'000};
}

inline RowBuilder threads_named(Snapshot& snapshot, const std::string& comm) {
  return RowBuilder(snapshot.row({.comm = comm}));
}

inline RowBuilder calls_named(Snapshot& snapshot, const std::string& name) {
  return RowBuilder(snapshot.row({.syscall = find_syscall(Abi::x86_64, name)}));
}

inline Culprit backup_job() {
  return {.comm = "backup", .cgroup = "/system.slice/backup.service", .pid = 977, .cpu = 1};
}

inline Limit shop_quota() { return {"/shop.slice", 20'000, 100'000, "/sys/fs/cgroup/shop.slice/cpu.max"}; }

}  // namespace waitscope::test
