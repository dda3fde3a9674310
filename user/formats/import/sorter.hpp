#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <future>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/spool_file.hpp"

namespace waitscope::import {

/// Puts records in the order of their times, and those of one time in the order in which they came. A batch of them is
/// in memory, and the rest in a nameless file, which a second thread writes and reads. It is quickest where they come
/// in long stretches that are in order.
class Sorter {
 public:
  using Take = std::function<void(std::uint64_t time_ns, std::string_view record)>;

  explicit Sorter(std::size_t batch_bytes = std::size_t{1} << 20U) : batch_bytes_(batch_bytes) {}

  /// The record is its parts, one after the other, and less than 4 GiB.
  [[gnu::always_inline]] void add(std::uint64_t time_ns, std::convertible_to<std::string_view> auto&&... parts) {
    char* at = make_room(time_ns, (std::string_view(parts).size() + ...));
    ((at += std::string_view(parts).copy(at, std::string_view::npos)), ...);
  }
  /// Once only. `on_progress` gets the bytes that are done, and those of all.
  void play(const Take& take, const std::function<void(std::uint64_t, std::uint64_t)>& on_progress = {});

 private:
  /// Records that are in order.
  struct Stretch {
    std::uint64_t first_ns;
    std::uint64_t offset;
  };
  struct Batch {
    std::vector<char> bytes;
    std::size_t used = 0;
    std::vector<Stretch> stretches;
  };
  class Cursor;
  class Merge;

  char* make_room(std::uint64_t time_ns, std::size_t size);
  void spill();

  std::size_t batch_bytes_;
  Batch filled_;
  std::uint64_t last_ns_ = 0;
  // These are the second thread's, until its work is done.
  Batch spilled_;
  std::string merged_;
  std::vector<Stretch> in_file_;
  std::optional<SpoolFile> file_;
  std::future<void> spilling_;  // last, so that its end is awaited first
};

}  // namespace waitscope::import
