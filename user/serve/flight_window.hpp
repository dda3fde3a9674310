#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/wscope/label.hpp"
#include "model/stream.hpp"

namespace waitscope {

/// The blocks of one file, in order. They are shared with the window, so making a clip copies no events.
using FlightClip = std::vector<std::shared_ptr<const std::string>>;

/// The latest blocks of an encoder. They are dropped a part at a time, and each part starts with a checkpoint, so
/// what remains always starts from a known state on every CPU.
class FlightWindow {
 public:
  void add(const wscope::Label& label, std::string_view block);

  /// Whether the oldest part can go without a loss of any event from this time on.
  bool can_drop_before(std::uint64_t time_ns) const { return parts_.size() > 1 && second_start_ns() < time_ns; }
  bool can_drop() const { return parts_.size() > 1; }
  void drop_oldest();

  std::uint64_t bytes() const { return bytes_; }
  /// Of all the blocks that were ever added.
  std::uint64_t added_bytes() const { return added_bytes_; }
  /// Whether the newest part has more events than `bytes`, and enough of them to be worth a checkpoint.
  bool newest_exceeds(std::uint64_t bytes) const;

  /// A whole file with all that the window holds. At least one block of events must have been added.
  FlightClip clip(const StreamHeader& header) const;

 private:
  struct Part {
    wscope::Label first;  // after the header's
    FlightClip blocks;
    std::size_t header_count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t event_bytes = 0;
  };

  std::uint64_t second_start_ns() const { return parts_[1].first.first_ns; }

  std::deque<Part> parts_;
  wscope::Label last_;
  std::uint64_t bytes_ = 0;
  std::uint64_t added_bytes_ = 0;
};

}  // namespace waitscope
