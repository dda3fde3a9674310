#pragma once

#include <linux/bpf.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "capture/mapping.hpp"

namespace waitscope {

/// The reading end of a BPF ring buffer.
///
/// libbpf's reader frees each record as it passes it on and cannot be told to stop, so merging rings with it takes a
/// second, unbounded copy of the backlog. Here records stay in the ring until they are released.
class Ring {
 public:
  /// No record may be longer. The ring is mapped with this much of its start again behind its end.
  static constexpr std::size_t max_record_bytes = 36864;

  Ring(int fd, std::size_t bytes)
      : consumer_(fd, 0, Mapping::page_bytes(), true),
        producer_(fd, Mapping::page_bytes(), Mapping::page_bytes() + bytes + max_record_bytes, false),
        data_(producer_.as<std::byte>().data() + Mapping::page_bytes()),
        mask_(bytes - 1) {}

  /// Makes visible the records that have been reserved so far.
  void refresh() { end_ = reserved(); }
  double unread_share() const { return static_cast<double>(reserved() - position_) / static_cast<double>(mask_ + 1); }
  bool at_end() const { return position_ == end_; }
  std::uint64_t position() const { return position_; }

  /// The next record. It is empty at the end, or if a probe is still writing it.
  std::span<const std::byte> next() {
    while (!at_end()) {
      const std::byte* header = data_ + (position_ & mask_);
      const std::uint32_t word = __atomic_load_n(reinterpret_cast<const std::uint32_t*>(header), __ATOMIC_ACQUIRE);
      if ((word & BPF_RINGBUF_BUSY_BIT) != 0) break;
      const std::uint32_t bytes = word & ~std::uint32_t{BPF_RINGBUF_DISCARD_BIT};
      position_ += BPF_RINGBUF_HDR_SZ + ((bytes + 7) & ~7U);
      if (bytes == word) return {header + BPF_RINGBUF_HDR_SZ, bytes};
    }
    return {};
  }

  /// Gives everything before a position back to the probes.
  void release(std::uint64_t position) {
    __atomic_store_n(consumer_.as<std::uint64_t>().data(), position, __ATOMIC_RELEASE);
  }

 private:
  std::uint64_t reserved() const { return __atomic_load_n(producer_.as<std::uint64_t>().data(), __ATOMIC_ACQUIRE); }

  Mapping consumer_;
  Mapping producer_;  // its page, then the data
  const std::byte* data_;
  std::uint64_t mask_;
  std::uint64_t position_ = 0;
  std::uint64_t end_ = 0;
};

}  // namespace waitscope
