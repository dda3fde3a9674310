#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "model/row.hpp"

struct bpf_map;

namespace waitscope {

/// As key_field bits.
std::uint8_t key_fields(const std::optional<Grouping>& by);

/// Our side of one of the probes' tables of aggregates, which bpf/tables.bpf.h describes.
struct Table {
  /// Sizes for a table's hash map. Each entry costs 16 bytes even while it is not in use.
  static constexpr std::uint32_t most_spilled = 1 << 14;
  static constexpr std::uint32_t most_spilled_by_task = 1 << 17;

  /// Often enough that a 32-bit bucket cannot overflow.
  static constexpr std::uint64_t max_epoch_ns = 10'000'000'000;

  /// Makes the loaded banks ready for the probes.
  static Table open(const bpf_map* banks, const bpf_map* spill, std::uint32_t reserved, std::uint32_t* used);

  int banks_fd;
  int spill_fd;
  std::size_t entry_bytes;
  std::uint32_t capacity;  // of a bank
  std::uint32_t reserved;  // the entries at the start of a bank, which take what finds no room
  std::uint32_t* used;     // in each of the two banks

  /// The slot that `empty` gives for an entry from the hash map.
  static constexpr std::uint32_t spilled = UINT32_MAX;

  /// Whether the epoch has taken more than one of this many parts of its bank.
  bool is_past(std::uint32_t epoch, std::uint32_t parts) const;
  /// Visits and removes the entries of an epoch that has ended. Slots count from the start of its bank.
  void empty(std::uint32_t epoch, const std::function<void(const void* entry, std::uint32_t slot)>& visit) const;
};

}  // namespace waitscope
