#include "capture/table.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <vector>

#include "bpf/contract.h"
#include "capture/load_errors.hpp"
#include "capture/mapping.hpp"

namespace waitscope {
namespace {

using EntryVisitor = std::function<void(const void*, std::uint32_t)>;

constexpr std::uint32_t entries_per_batch = 256;

/// The map holds the next epoch's entries too. A key's lowest bit tells them apart.
void empty_spill(const Table& table, std::uint32_t bank, const EntryVisitor& visit) {
  std::vector<std::uint64_t> keys(entries_per_batch);
  std::vector<std::byte> entries(entries_per_batch * table.entry_bytes);
  std::uint32_t bucket = 0;
  for (bool is_last = false; !is_last;) {
    std::uint32_t count = entries_per_batch;
    const int result =
        bpf_map_lookup_batch(table.spill_fd, &bucket, &bucket, keys.data(), entries.data(), &count, nullptr);
    is_last = result == -ENOENT;
    if (result != 0 && !is_last) throw load_error("cannot read a table", errno);
    std::uint32_t taken = 0;
    for (std::uint32_t index = 0; index < count; ++index) {
      if ((keys[index] & 1U) != bank) continue;
      visit(&entries[index * table.entry_bytes], Table::spilled);
      keys[taken++] = keys[index];
    }
    if (bpf_map_delete_batch(table.spill_fd, keys.data(), &taken, nullptr) != 0) {
      throw load_error("cannot empty a table", errno);
    }
  }
}

}  // namespace

std::uint8_t key_fields(const std::optional<Grouping>& by) {
  if (!by) return 0;
  return static_cast<std::uint8_t>(
      (by->has_tid() ? KEY_TID : 0) | (by->has_pid() ? KEY_PID : 0) | (by->has_thread_comm() ? KEY_COMM : 0) |
      (by->has_comm() && !by->has_thread_comm() ? KEY_PROCESS_COMM : 0) | (by->has(GroupKey::cgroup) ? KEY_CGROUP : 0) |
      (by->has(GroupKey::cpu) ? KEY_CPU : 0) | (by->has(GroupKey::syscall) ? KEY_SYSCALL : 0));
}

Table Table::open(const bpf_map* banks, const bpf_map* spill, std::uint32_t reserved, std::uint32_t* used) {
  used[0] = used[1] = reserved;
  return {.banks_fd = bpf_map__fd(banks),
          .spill_fd = bpf_map__fd(spill),
          .entry_bytes = bpf_map__value_size(banks),
          .capacity = bpf_map__max_entries(banks) / 2,
          .reserved = reserved,
          .used = used};
}

bool Table::is_past(std::uint32_t epoch, std::uint32_t parts) const {
  return std::atomic_ref(used[epoch & 1]).load() > reserved + (capacity - reserved) / parts;
}

void Table::empty(std::uint32_t epoch, const EntryVisitor& visit) const {
  const std::uint32_t bank = epoch & 1;
  const std::uint32_t count = std::min(used[bank], capacity);
  // Only the part in use is mapped, and only for now, so that the tables do not weigh on our resident memory.
  const Mapping mapping(banks_fd, entry_bytes * capacity * bank, entry_bytes * count, true);
  for (std::uint32_t slot = 0; slot < count; ++slot) visit(&mapping.as<std::byte>()[slot * entry_bytes], slot);
  std::ranges::fill(mapping.as<std::byte>(), std::byte{});
  if (count >= spill_level(capacity)) empty_spill(*this, bank, visit);
  used[bank] = reserved;
}

}  // namespace waitscope
