#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "capture/ring.hpp"

namespace waitscope {

class EventStream;

/// Puts the records of all rings in time order, without copying them.
///
/// A probe reads the clock after it has reserved its record. So a record can be overtaken in its ring only by those
/// reserved while it was being written, and sorting a short window of each ring is enough.
class RingMerger {
 public:
  void add(int fd, std::size_t bytes) { lanes_.push_back(std::make_unique<Lane>(fd, bytes)); }

  /// Passes on the records up to `now_ns`, a time that was read before the call. One that is still being written
  /// holds back those behind it, in every ring, until a later call. Returns the time up to which none is left.
  std::uint64_t drain(std::uint64_t now_ns, EventStream& stream);
  double backlog() const;

 private:
  /// More than the probes that can be writing to one ring at once.
  static constexpr std::size_t window_size = 64;

  struct Entry {
    std::uint64_t time_ns;
    std::uint64_t position;
    std::span<const std::byte> record;
  };

  struct Lane {
    Lane(int fd, std::size_t bytes) : ring(fd, bytes) {}
    Entry& at(std::size_t index) { return window[index % window_size]; }
    /// Fills the window, and returns the time up to which its records are sure to be the ring's earliest.
    std::uint64_t fill(std::uint64_t now_ns);
    void release();

    Ring ring;
    std::array<Entry, window_size> window{};  // sorted
    std::size_t first = 0;
    std::size_t last = 0;
    std::uint64_t complete_until_ns = 0;  // every record up to this time has entered the window
  };

  std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace waitscope
